"""Posterior predictive checks: do communities simulated from the fit resemble the real one?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jsdmcheck.analysis.intervals import interval
from jsdmcheck.model.community import Community
from jsdmcheck.model.families import draw_responses
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.numerics.diagnostics import INTERVAL

SIMULATIONS = 400


@dataclass(frozen=True)
class Checks:
    """Each table has the observed value, the simulated mean, and whether it is extreme."""

    prevalence: pd.DataFrame  # sites with each species
    richness_sd: pd.DataFrame  # one row
    richness: pd.DataFrame  # sites with each number of species
    co_occurrence: pd.DataFrame  # sites with both species of each pair
    simulations: int

    def table(self) -> pd.DataFrame:
        parts = {name: part for name, part in vars(self).items() if isinstance(part, pd.DataFrame)}
        table = pd.concat(parts, names=["check"]).reset_index("check")
        labels = ["check", "species", "species_2", "richness"]
        return table[labels + [name for name in table if name not in labels]]


def predictive_checks(draws: Parameters, community: Community, rng: np.random.Generator) -> Checks:
    """New site factors are drawn each time, so the co-occurrences are not simply read back."""
    draws, observed = draws.pooled(SIMULATIONS), community.observed
    *real, real_pairs = _statistics(community.y == 1)
    simulated, count = [], len(draws.beta)
    total, at_most, at_least = np.zeros((3, real_pairs.size))
    for beta, loadings in zip(draws.beta, draws.loadings, strict=True):
        fixed = community.offset[:, None] + community.x @ beta.T
        *small, pairs = _statistics(
            (draw_responses(community.families, fixed, loadings, rng) > 0) & observed
        )
        simulated.append(small)
        total += pairs
        at_most += pairs <= real_pairs
        at_least += pairs >= real_pairs
    prevalence, sd, richness = map(_compare, real, zip(*simulated, strict=True))
    species = np.array(community.species, object)
    first, second = np.triu_indices(species.size, 1)
    pair_table = {"species": species[first], "species_2": species[second], "observed": real_pairs}
    outside = np.minimum(at_most, at_least) / count < INTERVAL[0]
    seen = np.flatnonzero(richness.observed + richness.upper)
    return Checks(
        prevalence=prevalence.assign(species=species),
        richness_sd=sd,
        richness=richness.assign(richness=richness.index)[seen.min() : seen.max() + 1],
        co_occurrence=pd.DataFrame(pair_table | {"estimate": total / count, "outside": outside}),
        simulations=count,
    )


def _statistics(present: Flags) -> tuple[Floats, Floats, Floats, Floats]:
    richness, m = present.sum(axis=1), present.shape[1]
    ones = present.astype(np.float32)
    return (
        present.sum(axis=0).astype(float),
        richness.std(ddof=1, keepdims=True),
        np.bincount(richness, minlength=m + 1).astype(float),
        (ones.T @ ones)[~np.tri(m, dtype=bool)],
    )


def _compare(real: Floats, simulated: tuple[Floats, ...]) -> pd.DataFrame:
    table = pd.DataFrame({"observed": real} | interval(np.column_stack(simulated)))
    return table.assign(outside=(table.observed < table.lower) | (table.observed > table.upper))
