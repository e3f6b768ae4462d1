"""Simulation-based calibration (Talts et al. 2018; Modrak et al. 2023).

Draw parameters from the prior and data from them. If the sampler is right, the rank of each true
value among its posterior draws is uniform. A slightly wrong update converges just as well as a
right one, so this is the test that every update must pass.
"""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import special

from jsdmcheck.config.schema import Level, Model, PlantedLevel, Priors, SampledFamily, Sampler
from jsdmcheck.data.levels import build_levels
from jsdmcheck.engines import engine_named
from jsdmcheck.engines.interface import REPLICATE_RULE, Task
from jsdmcheck.harness.parallel import as_finished
from jsdmcheck.model.community import INTERCEPT, Community
from jsdmcheck.model.families import Columns
from jsdmcheck.model.families.ordinal import WIDTH_RATE, WIDTH_SHAPE
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows
from jsdmcheck.model.visits import Visits
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.seeds import CALIBRATION, generator
from jsdmcheck.simulator.trees import pure_birth
from jsdmcheck.simulator.units import draw_units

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
    families: tuple[str, ...] = ("probit",)  # taken in turn by the species
    tree: bool = False
    visits: int = 0  # the most to a site


_OTHER_PRIORS = Priors(gamma_sd=0.6, v_scale=2, v_extra_df=4, nu=5, a1=3, b1=4, a2=2.5, b2=1.5)
CASES: tuple[Case, ...] = (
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
# The default priors have tails in which counts are astronomical.
_MODEST = Model(
    factors=2,
    priors=Priors(
        v_scale=2, v_extra_df=6, nu=6, a1=4, b1=2, dispersion_shape=3, dispersion_scale=1
    ),
)
FAMILY_NAMES: tuple[str, ...] = get_args(SampledFamily)
CASES += (
    Case(
        "all families together, offset, missing cells",
        _MODEST,
        20,
        len(FAMILY_NAMES),
        offset_sd=0.5,
        missing=0.1,
        families=FAMILY_NAMES,
    ),
)
# Places are nested in regions, and years are crossed with both.
_UNITS = {
    "region": PlantedLevel(units=3, unbalanced=True),
    "place": PlantedLevel(units=18, unbalanced=True, within="region", coordinates=["x", "y"]),
    "year": PlantedLevel(units=4, coordinates=["time"]),
    "point": PlantedLevel(coordinates=["east", "north"]),
}
_LEVELS = {
    "region": Level(factors=1),
    "place": Level(factors=2, coordinates=["x", "y"], neighbours=8, distances=[0.1]),
    "year": Level(factors=2, coordinates=["time"], distances=[0.1]),
}
_SURFACE = {
    "point": Level(factors=2, coordinates=["east", "north"], distances=[0.1], short_range=0.15)
}


def _with_levels(*names: str) -> Model:
    return _MODEST.model_copy(update={"levels": {name: _LEVELS[name] for name in names}})


_EVERYTHING = Case(
    "probit with a tree, nested, spatial and temporal levels, and detection",
    _with_levels(*_LEVELS),
    offset_sd=0.5,
    missing=0.1,
    tree=True,
    visits=4,
)
_CLUSTERED = Case(
    "clusters of loadings",
    _MODEST.model_copy(update={"clusters": "loadings"}),
    sites=40,
    species=6,
    missing=0.1,
    # Large Poisson counts would pin a species to its cluster for longer than these short chains.
    families=("probit", "negative_binomial"),
)
CASES += (
    _EVERYTHING,
    _CLUSTERED,
    replace(
        _CLUSTERED,
        name="clusters of responses",
        model=_MODEST.model_copy(update={"clusters": "responses"}),
        terms=3,
        trait_terms=1,
    ),
    replace(
        _CLUSTERED,
        name="clusters of loadings on spatial factors",
        model=_with_levels("place").model_copy(update={"clusters": "loadings", "factors": 1}),
    ),
    Case(
        "two processes",
        _MODEST.model_copy(update={"levels": _SURFACE, "factors": 0}),
        sites=30,
        missing=0.1,
    ),
)
# Each of these has a sampler of its own to compile, or is a part of a case above.
PART_CASES = (
    *(
        Case(name, _MODEST, offset_sd=0.5, missing=0.1, families=(name,))
        for name in FAMILY_NAMES[1:]
    ),
    Case("a tree", _MODEST, species=10, terms=3, tree=True),
    Case("a nested level", _with_levels("region")),
    Case("a nearest-neighbour level", _with_levels("place"), sites=40),
    Case("an exact temporal level", _with_levels("year")),
    Case("detection", _MODEST, sites=40, visits=4),
    replace(
        _EVERYTHING,
        name="the three links with a tree, levels and detection",
        families=("probit", "logit", "cloglog"),
    ),
    replace(
        _EVERYTHING,
        name="all families with a tree and levels",
        species=len(FAMILY_NAMES),
        families=FAMILY_NAMES,
        visits=0,
    ),
)
LARGEST_COUNT = 1e5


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
        # Choosing data sets by their records alone leaves each one's posterior as it is.
        while (truth.community.y > LARGEST_COUNT).any():
            truth = _from_prior(self.case, rng)
        community = truth.community
        rows = Rows.fitted(community, model, () if model.all_factors else ("latcor",))
        task = Task(rows, REPLICATE_RULE, SAMPLER)
        draws = engine_named(model.engine).fit(community, model, task, rng).draws
        assert draws is not None
        true, drawn = _quantities(truth, rows), _quantities(Posterior(draws, community), rows)
        return number, {name: _rank(true[name][0], drawn[name], rng) for name in true}


def calibrate(case: Case, draws: int, seed: int, jobs: int) -> Calibration:
    engine_named(case.model.engine).prepare(
        _blank_community(case, generator(seed, CALIBRATION)), case.model
    )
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


def _blank_community(case: Case, rng: np.random.Generator) -> Community:
    def matrix(rows: int, columns: int, letter: str) -> tuple[Floats, tuple[str, ...]]:
        values = np.column_stack([np.ones(rows), rng.normal(0.3, 1, (rows, columns - 1))])
        return values, (INTERCEPT, *(f"{letter}{a}" for a in range(1, columns)))

    n, m = case.sites, case.species
    columns = Columns.of([case.families[j % len(case.families)] for j in range(m)], classes=4)
    (x, terms), (t, traits) = (
        matrix(n, case.terms, "x"),
        columns.traits(*matrix(m, case.trait_terms, "t")),
    )
    y = np.where(rng.random((n, len(t))) < case.missing, np.nan, 0)
    offset, trials = case.offset_sd * rng.normal(0.5, 1, n), 1.0 * rng.integers(1, 9, n)
    species = columns.names([f"sp{j + 1}" for j in range(m)])
    community = Community(y, x, t, offset, trials, columns, species, terms, traits)
    if case.tree:
        related = columns.relatedness(pure_birth(species[:m], rng).relatedness)
        community = replace(community, relatedness=related)
    if case.visits:
        site = np.repeat(np.arange(n), rng.integers(1, case.visits + 1, n))
        visits = Visits(y[site], *matrix(site.size, 2, "w"), site, n)
        community = replace(community, visits=visits)
    return replace(
        community,
        levels=build_levels(
            case.model.levels, draw_units(_UNITS if case.model.levels else {}, n, rng)
        ),
    )


def _from_prior(case: Case, rng: np.random.Generator) -> Posterior:
    """Written from the model's definition, sharing no code with the sampler."""
    blank, model, priors = _blank_community(case, rng), case.model, case.model.priors
    m, rho = len(blank.t), _on_grid((), rng)
    related = np.eye(m) if blank.relatedness is None else blank.relatedness
    among = rho * related + (1 - rho) * np.eye(m)
    pooled = 1 if model.clusters == "responses" else case.terms
    beta, gamma, v = _draw_pool(blank.t, pooled, among, priors.gamma_sd, priors, rng)
    beta = np.hstack([beta, rng.normal(0, priors.gamma_sd, (m, case.terms - pooled))])
    beta[:, 0] -= blank.offset.mean()
    gamma[0, 0] -= blank.offset.mean()
    counts = {SITE_LEVEL: model.factors} | {name: own.factors for name, own in model.levels.items()}
    levels = {name: _draw_loadings(m, count, priors, rng) for name, count in counts.items()}
    ranges = {
        v.name: v.space.extent * _on_grid(counts[v.name], rng) for v in blank.levels if v.space
    }
    truth = Parameters(beta, gamma, v, levels, _draw_extra(blank.columns, priors, rng), ranges, rho)
    if model.clusters:
        truth = _clustered(truth, model, rng)
    if blank.visits:
        pool = _draw_pool(np.ones((m, 1)), 2, np.eye(m), priors.detection_sd, priors, rng)
        truth = replace(truth, detection=Parameters(*pool, {}, np.empty((m, 0))))
    return Posterior(truth.map(lambda array: array[None, None]), blank.simulate(truth, rng))


def _clustered(drawn: Parameters, model: Model, rng: np.random.Generator) -> Parameters:
    """By the Chinese restaurant process: each species copies an earlier one, or keeps its own."""
    concentration = rng.gamma(model.priors.concentration_shape, 1 / model.priors.concentration_rate)
    leader = np.arange(len(drawn.beta))
    for j in range(1, leader.size):
        if rng.random() < j / (j + concentration):
            leader[j] = leader[rng.integers(j)]
    if model.clusters == "loadings":
        return replace(
            drawn, levels={k: own[leader] for k, own in drawn.levels.items()}, clusters=leader
        )
    return replace(
        drawn, beta=np.hstack([drawn.beta[:, :1], drawn.beta[leader, 1:]]), clusters=leader
    )


def _on_grid(size: int | tuple, rng: np.random.Generator) -> Floats:
    return np.asarray(rng.integers(2, size=size) * rng.integers(1, 101, size) / 100)


def _draw_pool(
    t: Floats, terms: int, among: Floats, sd: float, priors: Priors, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    gamma = rng.normal(0, sd, (terms, t.shape[1]))
    root = rng.standard_normal((terms + int(priors.v_extra_df), terms))
    v = priors.v_scale * np.linalg.inv(root.T @ root)
    scatter = np.linalg.cholesky(np.kron(among, v)) @ rng.standard_normal(len(t) * terms)
    return t @ gamma.T + scatter.reshape(-1, terms), gamma, v


def _draw_loadings(m: int, factors: int, priors: Priors, rng: np.random.Generator) -> Floats:
    shape, rate = priors.delta(factors)
    tau = np.cumprod(rng.gamma(shape, 1 / np.array(rate)))
    return rng.standard_t(priors.nu, (m, factors)) / np.sqrt(tau)


def _draw_extra(columns: Columns, priors: Priors, rng: np.random.Generator) -> Floats:
    size, ordinal = (
        (len(columns.families), columns.extras),
        [[f.name == "ordinal"] for f in columns.families],
    )
    variances = priors.dispersion_scale / rng.gamma(priors.dispersion_shape, size=size)
    return np.where(ordinal, rng.gamma(WIDTH_SHAPE, 1 / WIDTH_RATE, size), variances)


def _quantities(post: Posterior, rows: Rows) -> dict[str, Floats]:
    """The estimands, and what they leave out: V, factors' sizes and ranges, and the fit."""
    community, loadings = post.community, post.loadings
    names = rows.labels(community)["estimand"]
    found = dict(zip(names, rows.values(post), strict=True))
    v = post.parameters.pooled().v
    found |= {f"V[{a}, {b}]": v[:, a, b] for a, b in zip(*np.triu_indices(len(v.T)), strict=True)}
    for h in range(loadings.shape[1]):
        found[f"size of factor {h + 1}"] = (loadings[:, h] ** 2).sum(axis=0)
        found[f"first loading on factor {h + 1}"] = np.abs(loadings[0, h])
    for name, (_, ranges) in post.levels.items():
        spatial = any(level.space for level in community.levels if level.name == name)
        found |= {f"range {h + 1} of {name}": own for h, own in enumerate(ranges) if spatial}
    if community.visits:
        found["mean detection"] = post.detection.gamma[0, 0]
        found["scatter of detection"] = post.detection.parameters.pooled().v[:, 0, 0]
    found["squared error"] = np.zeros(post.n_draws)
    for j, family in enumerate(community.columns.families):
        found |= {
            f"extra {a + 1} of {community.species[j]}": post.extra[j, a]
            for a in range(family.extras)
        }
        # A sampler that ignored the data would pass on every quantity but this.
        rough = family.link(np.nan_to_num(community.y[:, j]), community.weight[:, j])[:, None]
        error = rough - post.fixed(j, community.x, community.offset)
        found["squared error"] += (error[community.observed[:, j]] ** 2).sum(axis=0)
    return found
