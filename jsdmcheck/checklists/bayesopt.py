"""Bayesian optimisation over the unit square, by a Gaussian process's upper confidence bound."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular
from scipy.spatial.distance import cdist

from jsdmcheck.numerics.arrays import Floats

RANDOM_STEPS, GUIDED_STEPS = 20, 10
OPTIMISM = 2.576  # in SDs
CANDIDATES = 2000
LENGTHS = np.geomspace(0.05, 2, 12)
NUGGET = 1e-4  # A silhouette moves in small jumps, which no smooth surface passes through.


def maximise(function: Callable[[Floats], float], rng: np.random.Generator) -> Floats:
    """The best of the points that were tried."""
    points = rng.random((RANDOM_STEPS, 2))
    values = np.array([function(point) for point in points])
    for _ in range(GUIDED_STEPS):
        # Some candidates fall on the edges, where the best point often is.
        candidates = rng.uniform(-0.05, 1.05, (CANDIDATES, 2)).clip(0, 1)
        mean, sd = _predict(points, (values - values.mean()) / (values.std() or 1), candidates)
        chosen = candidates[np.argmax(mean + OPTIMISM * sd)]
        points, values = np.vstack([points, chosen]), np.append(values, function(chosen))
    return points[values.argmax()]


def _predict(points: Floats, values: Floats, new: Floats) -> tuple[Floats, Floats]:
    """With the length scale and variance of greatest likelihood."""
    fits = []
    for length in LENGTHS:
        root = np.linalg.cholesky(_kernel(points, points, length) + NUGGET * np.eye(len(points)))
        white = solve_triangular(root, values, lower=True)
        variance = np.mean(white**2) + 1e-12
        loglik = -np.log(root.diagonal()).sum() - len(points) * np.log(variance) / 2
        fits.append((loglik, length, root, white, variance))
    _, length, root, white, variance = max(fits, key=lambda fit: fit[0])
    weights = solve_triangular(root, _kernel(points, new, length), lower=True)
    return white @ weights, np.sqrt(variance * np.maximum(1 - (weights**2).sum(axis=0), 0))


def _kernel(first: Floats, second: Floats, length: float) -> Floats:
    return np.exp(-cdist(first, second, "sqeuclidean") / (2 * length**2))
