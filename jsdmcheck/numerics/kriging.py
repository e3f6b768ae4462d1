"""A unit Gaussian process with exponential correlation, as each point given some others."""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from jsdmcheck.numerics import linalg
from jsdmcheck.numerics.arrays import Floats, Integers, Singles
from jsdmcheck.numerics.jit import entry, inline, kernel

type Indices = NDArray[np.uint32]  # unsigned, so that compiled code need not test for negative ones


class Neighbours(NamedTuple):
    which: Indices  # (points, most); a row's entries beyond its number are 0
    number: Indices  # (points,)


class Process(NamedTuple):
    """value_u ~ N(weights_u' values of u's neighbours, 1 / precision_u). They come before u."""

    neighbours: Neighbours
    weights: Singles  # (points, most)
    precision: Singles  # (points,)


def nearest(points: Floats, targets: Floats, most: int) -> Neighbours:
    from scipy.spatial import KDTree

    most = min(most, len(points))
    index = np.sort(KDTree(points).query(targets, range(1, most + 1))[1])
    return Neighbours(index.astype(np.uint32), np.full(len(targets), most, np.uint32))


def nearest_earlier(points: Floats, most: int) -> Neighbours:
    """Each point's nearest neighbours among those that come before it."""
    from scipy.spatial import KDTree

    most = min(most, len(points) - 1)
    index = np.zeros((len(points), most), np.uint32)
    index[: most + 1] = np.tril(np.tile(np.arange(most), (most + 1, 1)), -1)
    done = most + 1
    while done < len(points):
        tree, reach = KDTree(points[: 2 * done]), most
        todo = np.arange(done, done := tree.n)
        while todo.size:
            reach = min(3 * reach, tree.n)
            found = tree.query(points[todo], reach)[1]
            earlier = found < todo[:, None]
            enough = earlier.sum(axis=1) >= most
            chosen = (earlier & (earlier.cumsum(axis=1) <= most))[enough]
            index[todo[enough]] = np.sort(found[enough][chosen].reshape(-1, most))
            todo = todo[~enough]
    return Neighbours(index, np.minimum(np.arange(len(points)), most).astype(np.uint32))


def coarse_to_fine(points: Floats) -> Integers:
    """An order in which early points are far apart, as suits few neighbours (Guinness 2018).

    First comes one point from each cell of a coarse grid, then of one twice as fine, and so on.
    """
    order = np.lexsort(points.T)[np.random.default_rng(0).permutation(len(points))]
    scaled = (points[order] - points.min(axis=0)) / np.ptp(points, axis=0).max()
    depth = np.full(len(points), np.inf)
    for level in range(18, -1, -1):
        cells = (scaled * (2**level - 0.001)).astype(np.int64) @ (2**20) ** np.arange(len(points.T))
        depth[np.unique(cells, return_index=True)[1]] = level
    return order[np.argsort(depth, kind="stable")]


def krige(
    points: Floats, targets: Floats, neighbours: Neighbours, ranges: Floats
) -> tuple[Singles, Singles]:
    """Each target's weights on its neighbours, and the variance that is left, for each range."""
    most = neighbours.which.shape[1]
    weights = np.zeros((ranges.size, len(targets), most), f32)
    variance = np.ones((ranges.size, len(targets)), f32)
    points, targets, ranges = (np.array(a, float, order="C") for a in (points, targets, ranges))
    factor, vector = np.zeros((most, most)), np.zeros(most)
    _krige(points, targets, ranges, neighbours, factor, vector, weights, variance)
    return weights, variance


@entry("the spatial correlations")
def _krige(
    points: Floats,
    targets: Floats,
    ranges: Floats,
    neighbours: Neighbours,
    factor: Floats,
    vector: Floats,
    weights: Singles,
    variance: Singles,
) -> None:
    for r in range(ranges.size):
        for u in range(len(targets) if ranges[r] else 0):
            own, count = neighbours.which[u], int(neighbours.number[u])
            if not (u and _as_before(neighbours, u)):
                for a in range(count):
                    for b in range(a + 1):
                        factor[a, b] = _correlation(points[own[a]], points[own[b]], ranges[r])
                linalg.cholesky(factor, factor, count)
            for a in range(count):
                vector[a] = _correlation(points[own[a]], targets[u], ranges[r])
            linalg.solve_lower(factor, vector, count)
            variance[r, u] = max(1 - linalg.dot(vector, vector, count), 0.0)
            linalg.solve_upper(factor, vector, count)
            for a in range(count):
                weights[r, u, a] = vector[a]


@inline
def _as_before(neighbours: Neighbours, u: int) -> bool:
    """Cells of a map often share their neighbours, and then one factorisation serves them."""
    same = neighbours.number[u] == neighbours.number[u - 1]
    for a in range(neighbours.number[u]):
        same &= neighbours.which[u, a] == neighbours.which[u - 1, a]
    return same


@inline
def _correlation(first: Floats, second: Floats, reach: float) -> float:
    squares = 0.0
    for axis in range(first.size):
        squares += (first[axis] - second[axis]) ** 2
    return math.exp(-math.sqrt(squares) / reach)


@inline
def expected(process: Process, values: Singles, u: int) -> f32:
    """The mean of point u, given its neighbours."""
    total = f32(0)
    for a in range(process.neighbours.number[u]):
        total += process.weights[u, a] * values[process.neighbours.which[u, a]]
    return total


@kernel
def whiten(process: Process, values: Singles, out: Singles) -> float:
    """Write the independent standard normals behind the values. Returns their sum of squares."""
    squares = 0.0
    for u in range(process.precision.size):
        out[u] = (values[u] - expected(process, values, u)) * np.sqrt(process.precision[u])
        squares += out[u] * out[u]
    return squares


@kernel
def colour(process: Process, normals: Singles, out: Singles) -> None:
    """The inverse of `whiten`."""
    for u in range(process.precision.size):
        out[u] = expected(process, out, u) + normals[u] / np.sqrt(process.precision[u])
