"""AUC on held-out checklists, thinned so that no hotspot and neither outcome dominates it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from jsdmcheck.checklists.partition import Partition
from jsdmcheck.config.schema import Clustering
from jsdmcheck.engines.occupancy.species import Occupancy
from jsdmcheck.model import earth
from jsdmcheck.model.checklists import Checklists
from jsdmcheck.numerics.arrays import Flags, Floats, Integers

USUAL_SPACING, FEWEST_ACROSS = 5.0, 20  # km; hexagons, over a small area


@dataclass(frozen=True)
class Holdout:
    checklists: Checklists
    hexagon: Integers
    spacing: float
    repeats: int
    elsewhere: Flags  # at no locality or point that the fit saw

    @classmethod
    def of(cls, train: Checklists, test: Checklists, settings: Clustering) -> Holdout:
        plane = earth.equal_area(earth.on_sphere(test.longitude, test.latitude))
        across = float(np.ptp(plane, axis=0).max()) or np.inf
        spacing = settings.hexagon_km or min(USUAL_SPACING, across / FEWEST_ACROSS)
        points = [own.longitude + 1j * own.latitude for own in (test, train)]
        known = np.isin(test.locality, train.locality) | np.isin(points[0], points[1])
        hexagon = Partition.by(*earth.hexagons(plane, spacing).T).site
        return cls(test, hexagon, float(spacing), settings.repeats, ~known)

    def draw(self, j: int, rng: np.random.Generator, among: Flags | bool = True) -> Integers:
        """By outcome and repeat: equally many detections and misses, each from its own hexagon."""
        y = self.checklists.y[:, j]
        picks = [self._one_a_hexagon(np.flatnonzero((y == seen) & among), rng) for seen in (1, 0)]
        size = min(own.shape[1] for own in picks)
        return np.array([rng.permuted(own, axis=1)[:, :size] for own in picks])

    def _one_a_hexagon(self, rows: Integers, rng: np.random.Generator) -> Integers:
        rows = rows[np.argsort(self.hexagon[rows], kind="stable")]
        _, starts, counts = np.unique(self.hexagon[rows], return_index=True, return_counts=True)
        return rows[starts + rng.integers(counts, size=(self.repeats, counts.size))]

    def chances(self, fit: Occupancy) -> Floats:
        """Of a detection on each checklist, from its own habitat and effort."""
        beta, alpha = fit.coefficients
        return expit(self.checklists.x @ beta) * expit(self.checklists.w @ alpha)


def mean_auc(chances: Floats, draws: Integers) -> float:
    """The share of pairs in which the detection has the higher chance. A tie counts half."""
    if not draws.size:
        return np.nan
    found, missed = np.sort(chances[draws], axis=2)
    below = sum(
        np.searchsorted(misses, detections, side).sum()
        for detections, misses in zip(found, missed, strict=True)
        for side in ("left", "right")
    )
    return float(below / (2 * found.size * found.shape[1]))
