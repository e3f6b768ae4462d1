"""Where a level's units are, in space or time. Each factor is a Gaussian process over them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import float32 as f32

from jsdmcheck.numerics import kriging
from jsdmcheck.numerics.arrays import Floats, Integers, Singles
from jsdmcheck.numerics.jit import from_python

# A range, like rho, has half its prior mass at zero, and the rest even over this many steps.
STEPS = 100
EXACT_UP_TO, NEIGHBOURS = 50, 10
# A planted field must not share the fit's approximation, so it is exact for far more units.
DRAWN_EXACTLY_UP_TO, DRAWING_NEIGHBOURS = 500, 25


def grid_prior() -> Floats:
    return np.r_[0.5, np.full(STEPS, 0.5 / STEPS)]


def correlation(distance: Floats | float, ranges: Floats) -> Floats:
    """Between distinct places. At range zero they are independent."""
    with np.errstate(divide="ignore"):
        return np.exp(-distance / ranges)


@dataclass(frozen=True)
class Space:
    points: Floats  # (units, axes), all distinct
    extent: float  # the diagonal of the bounding box, and the largest range
    distances: tuple[float, ...]  # at which correlations are reported
    most_neighbours: int | None = None
    short_range: float | None = None  # of each species' own surface, in the two-process model

    @property
    def ranges(self) -> Floats:
        return np.linspace(0, self.extent, STEPS + 1)

    @property
    def neighbours(self) -> int:
        """With every other unit as a neighbour, the process is exact."""
        units = len(self.points)
        return min(self.most_neighbours or (units if units <= EXACT_UP_TO else NEIGHBOURS), units)

    @property
    def is_exact(self) -> bool:
        return self.neighbours >= len(self.points) - 1

    @cached_property
    def order(self) -> Integers:
        return kriging.coarse_to_fine(self.points) if len(self.points) > 1 else np.zeros(1, int)

    def process(self, ranges: Floats, most: int) -> kriging.Process:
        """The nearest-neighbour process (Datta et al. 2016) in `order`, by range."""
        points = self.points[self.order]
        neighbours = kriging.nearest_earlier(points, most)
        weights, variance = kriging.krige(points, points, neighbours, ranges)
        return kriging.Process(neighbours, weights, np.reciprocal(variance))

    def draw(self, reach: float, rng: np.random.Generator) -> Floats:
        """One factor at every unit."""
        normals = rng.standard_normal(len(self.points))
        if not reach:
            return normals
        if reach not in self._roots:
            self._roots[reach] = self._root(reach)
        if isinstance(root := self._roots[reach], np.ndarray):
            return root @ normals
        ordered = np.empty(normals.size, f32)
        from_python(kriging.colour)(root, normals.astype(f32), ordered)
        normals[self.order] = ordered
        return normals

    def interpolate(self, scores: Singles, ranges: Floats, targets: Floats) -> Singles:
        """The mean and the variance at other places, each by target, factor and draw.

        `scores` is by unit, factor and draw, and `ranges` by factor and draw.
        """
        distinct, which = np.unique(ranges, return_inverse=True)
        neighbours = kriging.nearest(self.points, targets, self.neighbours)
        weights, variance = kriging.krige(self.points, targets, neighbours, distinct)
        mean = np.zeros((len(targets), *ranges.shape), f32)
        for own, index in zip(weights.T, neighbours.which.T, strict=True):
            mean += own[:, which] * scores[index]
        return np.array([mean, variance.T[:, which]])

    @cached_property
    def _roots(self) -> dict[float, Floats | kriging.Process]:
        return {}

    def _root(self, reach: float) -> Floats | kriging.Process:
        if len(self.points) <= DRAWN_EXACTLY_UP_TO:
            distance = np.linalg.norm(self.points[:, None] - self.points, axis=-1)
            return np.linalg.cholesky(np.exp(-distance / reach))
        neighbours, weights, precision = self.process(np.array([reach]), DRAWING_NEIGHBOURS)
        return kriging.Process(neighbours, weights[0], precision[0])
