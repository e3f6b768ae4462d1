"""Posterior predictive checks: do communities simulated from the fit resemble the real one?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from jsdmcheck.analysis.intervals import interval
from jsdmcheck.model.community import Community
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.numerics.diagnostics import INTERVAL

SIMULATIONS = 400


@dataclass(frozen=True)
class Checks:
    """Each table has the observed value, the simulated mean, and whether it is extreme.

    A table is empty when no species has a family that it suits.
    """

    prevalence: pd.DataFrame  # sites with each species; the rest are its zeros
    richness_sd: pd.DataFrame  # one row
    richness: pd.DataFrame  # sites with each number of species
    co_occurrence: pd.DataFrame  # sites with both species of each pair
    dispersion: pd.DataFrame  # scatter about the mean, of responses that are more than presence
    residuals: Floats  # Dunn-Smyth, by site and column
    simulations: int

    def table(self) -> pd.DataFrame:
        parts = {name: part for name, part in vars(self).items() if isinstance(part, pd.DataFrame)}
        table = pd.concat(parts, names=["check"]).reset_index("check")
        labels = ["check", "species", "species_2", "richness"]
        return table[labels + [name for name in table if name not in labels]]


class Ranks:
    """Where each observed value falls among simulated ones, which are too many to keep."""

    def __init__(self, observed: Floats) -> None:
        self.observed = observed
        self.total, self.below, self.tied, self.count = np.zeros((4, *observed.shape), np.float32)

    def add(self, simulated: Floats) -> None:
        valid = ~np.isnan(simulated)
        np.add(self.total, simulated, out=self.total, where=valid, casting="unsafe")
        self.below += simulated < self.observed
        self.tied += simulated == self.observed
        self.count += valid

    def outside(self) -> Flags:
        return (
            np.minimum(self.below + self.tied, self.count - self.below) < INTERVAL[0] * self.count
        )

    def normal_scores(self, rng: np.random.Generator) -> Floats:
        """Randomised quantile residuals (Dunn and Smyth 1996): N(0, 1) if the model is right."""
        rank = self.below + rng.random(self.below.shape) * (self.tied + 1)
        return np.where(np.isnan(self.observed), np.nan, ndtri(rank / (self.count + 1)))


def predictive_checks(
    draws: Parameters, community: Community, mean: Floats, rng: np.random.Generator
) -> Checks:
    """New factors are drawn each time, so the co-occurrences are not simply read back.

    `mean` is the expected response to one trial, by site and column.
    """
    draws, columns = draws.pooled(SIMULATIONS), community.columns
    occurs = columns.having("occurs")
    graded = np.setdiff1d(range(len(community.species)), columns.having("presence_only"))
    is_count, expected = np.isin(graded, columns.having("counts")), mean * community.weight

    def statistics(y: Floats) -> tuple[Floats, ...]:
        return _scatter(y[:, graded], expected[:, graded], is_count), *_presence(y[:, occurs])

    *real, real_pairs = statistics(community.y)
    simulated, pairs, cells = [], Ranks(real_pairs), Ranks(community.y)
    for draw in draws.each():
        cells.add(y := community.simulate(draw, rng).y)
        *small, together = statistics(y)
        simulated.append(small)
        pairs.add(together)
    dispersion, prevalence, sd, richness = map(
        _compare, real, zip(*simulated, strict=True), strict=True
    )
    species = np.array(community.species, object)
    first, second = (species[occurs][side] for side in np.triu_indices(occurs.size, 1))
    pair_table = {"species": first, "species_2": second, "observed": real_pairs}
    seen, rows = np.flatnonzero(richness.observed + richness.upper), None if occurs.size else 0
    return Checks(
        prevalence=prevalence.assign(species=species[occurs]),
        richness_sd=sd[:rows],
        richness=richness.assign(richness=richness.index)[seen.min() : seen.max() + 1][:rows],
        co_occurrence=pd.DataFrame(
            pair_table | {"estimate": pairs.total / pairs.count, "outside": pairs.outside()}
        ),
        dispersion=dispersion.assign(species=species[graded]),
        residuals=cells.normal_scores(rng),
        simulations=len(simulated),
    )


def _scatter(y: Floats, expected: Floats, is_count: Flags) -> Floats:
    """Root mean square error. Counts are compared by their roots, or the largest would decide."""
    error = np.where(is_count, np.sqrt(np.abs(y)) - np.sqrt(np.abs(expected)), y - expected)
    return np.sqrt(np.nansum(error**2, axis=0) / np.maximum(np.isfinite(error).sum(axis=0), 1))


def _presence(y: Floats) -> tuple[Floats, ...]:
    present, m = (y > 0).astype(np.float32), y.shape[1]
    richness = present.sum(axis=1)
    return (
        present.sum(axis=0, dtype=float),
        richness.std(ddof=1, keepdims=True, dtype=float),
        np.bincount(richness.astype(int), minlength=m + 1).astype(float),
        (present.T @ present)[~np.tri(m, dtype=bool)],
    )


def _compare(real: Floats, simulated: tuple[Floats, ...]) -> pd.DataFrame:
    table = pd.DataFrame({"observed": real} | interval(np.column_stack(simulated)))
    return table.assign(outside=(table.observed < table.lower) | (table.observed > table.upper))
