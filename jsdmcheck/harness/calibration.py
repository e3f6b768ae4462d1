"""Simulation-based calibration (Talts et al. 2018; Modrak et al. 2023).

Draw parameters from the prior and data from them. If the sampler is right, the rank of each true
value among its posterior draws is uniform. A slightly wrong update converges just as well as a
right one, so this is the test that every update must pass.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import special

from jsdmcheck.config.schema import Model, Priors, Sampler
from jsdmcheck.engines import engine_named
from jsdmcheck.engines.interface import REPLICATE_RULE, Task
from jsdmcheck.harness.parallel import as_finished
from jsdmcheck.model.community import INTERCEPT, Community
from jsdmcheck.model.families import FAMILIES, draw_responses
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.seeds import CALIBRATION, generator

SAMPLER = Sampler(chains=2, warmup=100, draws=25, thin=12)
FALSE_ALARM = 0.001  # for one case, over all of its quantities
LEGENDRE_ORDER = 4


@dataclass(frozen=True)
class Case:
    """Small, because errors in a prior's terms show where the data are weak."""

    name: str
    model: Model
    sites: int = 25
    species: int = 4
    terms: int = 2
    trait_terms: int = 2
    offset_sd: float = 0.0
    missing: float = 0.0


_OTHER_PRIORS = Priors(gamma_sd=0.6, v_scale=2, v_extra_df=4, nu=5, a1=3, b1=4, a2=2.5, b2=1.5)
CASES = (
    Case("probit, traits, three factors", Model(factors=3)),
    Case(
        "offset, missing cells, other priors",
        Model(factors=2, priors=_OTHER_PRIORS),
        sites=40,
        terms=3,
        offset_sd=1.0,
        missing=0.3,
    ),
    Case("no factors, no traits", Model(factors=0), trait_terms=1),
    Case("five factors, more species than sites", Model(), sites=8, species=10),
)


@dataclass(frozen=True)
class Calibration:
    name: str
    draws: int
    quantities: int
    worst: str
    p_value: float  # of the worst quantity, times the number of quantities

    @property
    def passed(self) -> bool:
        return self.p_value > FALSE_ALARM


@dataclass(frozen=True)
class _Trial:
    case: Case
    seed: int

    def __call__(self, number: int) -> tuple[int, dict[str, float]]:
        """Each quantity's rank, spread evenly over (0, 1)."""
        model, rng = self.case.model, generator(self.seed, (*CALIBRATION, number))
        truth = _from_prior(self.case, rng)
        community = truth.community
        rows = Rows.of(community, without=() if model.factors else ("latcor", "rescor"))
        task = Task(rows, REPLICATE_RULE, SAMPLER)
        draws = engine_named(model.engine).fit(community, model, task, rng).draws
        assert draws is not None
        true, drawn = _quantities(truth, rows), _quantities(Posterior(draws, community), rows)
        return number, {name: _rank(true[name][0], drawn[name], rng) for name in true}


def calibrate(case: Case, draws: int, seed: int, jobs: int) -> Calibration:
    engine_named(case.model.engine).prepare()
    trials = dict(as_finished(_Trial(case, seed), range(draws), jobs, f"Calibration: {case.name}"))
    names = list(trials[0])
    p_values = uniformity(np.array([list(trials[number].values()) for number in range(draws)]))
    worst = int(np.argmin(p_values))
    adjusted = float(np.minimum(p_values[worst] * len(names), 1))
    return Calibration(case.name, draws, len(names), names[worst], adjusted)


def uniformity(ranks: Floats) -> Floats:
    """Neyman's smooth test of each column, which is sensitive to shift, spread and skew."""
    orders = np.arange(1, LEGENDRE_ORDER + 1)
    moments = legvander(2 * ranks - 1, LEGENDRE_ORDER)[..., 1:].mean(axis=0)
    return special.chdtrc(LEGENDRE_ORDER, len(ranks) * ((2 * orders + 1) * moments**2).sum(axis=1))


def _rank(truth: float, draws: Floats, rng: np.random.Generator) -> float:
    if np.isnan(draws).any():
        return np.nan
    return ((draws < truth).sum() + rng.random() * (1 + (draws == truth).sum())) / (draws.size + 1)


def _from_prior(case: Case, rng: np.random.Generator) -> Posterior:
    """Written from the model's definition, sharing no code with the sampler."""
    n, m, p, q, k = case.sites, case.species, case.terms, case.trait_terms, case.model.factors
    priors = case.model.priors
    x, t = (
        np.column_stack([np.ones(a), rng.normal(0.3, 1, (a, b - 1))]) for a, b in ((n, p), (m, q))
    )
    gamma = rng.normal(0, priors.gamma_sd, (p, q))
    root = rng.standard_normal((p + int(priors.v_extra_df), p))
    v = priors.v_scale * np.linalg.inv(root.T @ root)
    beta = t @ gamma.T + rng.standard_normal((m, p)) @ np.linalg.cholesky(v).T
    shape, rate = priors.delta(k)
    tau = np.cumprod(rng.gamma(shape, 1 / np.array(rate)))
    loadings = rng.standard_t(priors.nu, (m, k)) / np.sqrt(tau)
    offset = case.offset_sd * rng.normal(0.5, 1, n)
    families = (FAMILIES[case.model.family],) * m
    y = draw_responses(families, offset[:, None] + x @ beta.T, loadings, rng)
    y[rng.random((n, m)) < case.missing] = np.nan
    species = tuple(f"sp{j + 1}" for j in range(m))
    terms, traits = (
        (INTERCEPT, *(f"{s}{a}" for a in range(1, b))) for s, b in (("x", p), ("t", q))
    )
    truth = Parameters(beta, gamma, v, {SITE_LEVEL: loadings})
    community = Community(y, x, t, offset, families, species, terms, traits)
    return Posterior(truth.map(lambda array: array[None, None]), community)


def _quantities(post: Posterior, rows: Rows) -> dict[str, Floats]:
    """The estimands, and what they leave out: V, each factor's size, and the fit to the data."""
    community, loadings = post.community, post.loadings
    names = rows.labels(community)["estimand"]
    found = dict(zip(names, np.concatenate(list(rows.values(post))), strict=True))
    v = post.parameters.pooled().v
    found |= {f"V[{a}, {b}]": v[:, a, b] for a, b in zip(*np.triu_indices(len(v.T)), strict=True)}
    for h in range(loadings.shape[1]):
        found[f"size of factor {h + 1}"] = (loadings[:, h] ** 2).sum(axis=0)
        found[f"first loading on factor {h + 1}"] = np.abs(loadings[0, h])
    # A sampler that ignored the data would pass on every quantity but this.
    found["squared error"] = sum(
        np.nansum((y[:, None] - post.occurrence(j, community.x, community.offset)) ** 2, axis=0)
        for j, y in enumerate(community.y.T)
    ) + np.zeros(post.n_draws)
    return found
