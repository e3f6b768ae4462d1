"""Rank each true value among its posterior draws, and test that the ranks are uniform."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import special

from jsdmcheck.config.schema import Sampler
from jsdmcheck.engines import engine_named
from jsdmcheck.engines.interface import REPLICATE_RULE, Task
from jsdmcheck.harness.calibration.cases import Case
from jsdmcheck.harness.calibration.prior import blank_community, from_prior
from jsdmcheck.harness.parallel import as_finished
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.seeds import CALIBRATION, generator

SAMPLER = Sampler(chains=2, warmup=100, draws=25, thin=12)
FALSE_ALARM = 0.001  # for one case, over all of its quantities
LEGENDRE_ORDER = 4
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
        truth = from_prior(self.case, rng)
        # Choosing data sets by their records alone leaves each one's posterior as it is.
        while (truth.community.y > LARGEST_COUNT).any():
            truth = from_prior(self.case, rng)
        community = truth.community
        rows = Rows.fitted(community, model, () if model.all_factors else ("latcor",))
        task = Task(rows, REPLICATE_RULE, SAMPLER)
        draws = engine_named(model.engine).fit(community, model, task, rng).draws
        assert draws is not None
        true, drawn = _quantities(truth, rows), _quantities(Posterior(draws, community), rows)
        return number, {name: _rank(true[name][0], drawn[name], rng) for name in true}


def calibrate(case: Case, draws: int, seed: int, jobs: int) -> Calibration:
    engine_named(case.model.engine).prepare(
        blank_community(case, generator(seed, CALIBRATION)), case.model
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
