"""The probit likelihood of a whole site, with its factors integrated out.

Scoring a site given factors that were fitted to it would flatter every model with factors. The
integral is found by importance sampling around the mode. A quarter of the points have the prior's
spread; the integrand is log-concave and falls at least that fast, so no weight can be large.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics import linalg, normal
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.jit import entry, kernel
from jsdmcheck.numerics.normal import ONE, ZERO

POINTS = 128
WIDE_POINTS = 32
NEWTON_STEPS = 20


class _Work(NamedTuple):
    loadings: Singles  # (factors padded, species)
    predictor: Singles  # (species,)
    score: Singles
    curvature: Singles
    mode: Floats  # (factors padded,)
    step: Floats
    factor: Floats  # Cholesky factor of the curvature at the mode
    points: Singles  # (factors padded, POINTS), as departures from the mode
    log_weight: Singles  # (POINTS,)
    margin: Singles
    distance: Singles


def site_log_likelihood(post: Posterior, draw: int, rng: np.random.Generator) -> Floats:
    """log p(y_i | one draw), for each site of the posterior's community."""
    community, loadings = post.community, post.loadings[..., draw]
    (m, k), size = loadings.shape, linalg.padded(loadings.shape[1])
    by_species, by_factor = np.zeros((3, m), f32), np.zeros((2, size))
    by_point = linalg.aligned_zeros(3, POINTS)
    square, points = np.zeros((size, size)), linalg.aligned_zeros(size, POINTS)
    work = _Work._make(
        [np.zeros((size, m), f32), *by_species, *by_factor, square, points, *by_point]
    )
    work.loadings[:k] = loadings.T
    fixed = community.offset[:, None] + community.x @ post.beta[..., draw].T
    sign = np.nan_to_num(2 * community.y - 1).astype(f32, order="C")
    out = np.empty(len(sign))
    _integrate_sites(sign, fixed.astype(f32, order="C"), k, work, out, rng)
    return out


@entry("the site likelihood")
def _integrate_sites(
    sign: Singles, fixed: Singles, k: int, work: _Work, out: Floats, rng: np.random.Generator
) -> None:
    for i in range(out.size):
        _find_mode(sign[i], fixed[i], k, work)
        _draw_points(k, work, rng)
        out[i] = _average_weight(sign[i], k, work)


@kernel
def _find_mode(sign: Singles, fixed: Singles, k: int, work: _Work) -> None:
    """Newton's method. It leaves the predictor and the curvature at the last point tried."""
    work.mode.fill(0)
    for count in range(NEWTON_STEPS):
        linalg.set_scaled(fixed, 1.0, work.predictor)
        linalg.add_combination(work.loadings, work.mode, k, work.predictor)
        for j in range(sign.size):
            t = sign[j] * work.predictor[j]
            mills = normal.rough_mills(t)
            work.score[j] = sign[j] * mills
            work.curvature[j] = abs(sign[j]) * min(max(mills * (mills + t), ZERO), ONE)
        linalg.project(work.loadings, work.score, k, work.step)
        for h in range(k):
            for j in range(sign.size):
                work.score[j] = work.curvature[j] * work.loadings[h, j]
            linalg.project(work.loadings, work.score, h + 1, work.factor[h])
            work.factor[h, h] += 1
            work.step[h] -= work.mode[h]
        linalg.cholesky(work.factor, work.factor, k)
        linalg.solve_lower(work.factor, work.step, k)
        if linalg.dot(work.step, work.step, k) < 0.01 or count == NEWTON_STEPS - 1:
            return
        linalg.solve_upper(work.factor, work.step, k)
        for h in range(k):
            work.mode[h] += work.step[h]


@kernel
def _draw_points(k: int, work: _Work, rng: np.random.Generator) -> None:
    """Antithetic points from the mixture, each with the log of prior over proposal."""
    points, factor = work.points, work.factor
    for h in range(k - 1, -1, -1):
        row, key = points[h], normal.stream_key(rng)
        for r in range(POINTS):
            row[r] = normal.quantile(normal.uniform(key, r >> 1)) * f32(1 - 2 * (r & 1))
        for g in range(h + 1, k):
            linalg.add_scaled(points[g, WIDE_POINTS:], -factor[g, h], row[WIDE_POINTS:])
        linalg.rescale(row[WIDE_POINTS:], factor[h, h])
    work.log_weight.fill(0)
    work.distance.fill(0)  # log of the narrow density over the wide one
    for h in range(k):
        linalg.set_scaled(points[h], 1 / factor[h, h], work.margin)
        for g in range(h + 1, k):
            linalg.add_scaled(points[g], factor[g, h], work.margin)
        mode, log_scale = f32(work.mode[h]), f32(math.log(factor[h, h]))
        for r in range(POINTS):
            work.distance[r] += (points[h, r] ** 2 - work.margin[r] ** 2) / 2 - log_scale
            work.log_weight[r] -= mode * (points[h, r] + mode / 2)
    wide = f32(WIDE_POINTS / POINTS)
    for r in range(POINTS):
        top = max(work.distance[r], ZERO)
        mixture = wide * normal.exp(-top) + (ONE - wide) * normal.exp(work.distance[r] - top)
        work.log_weight[r] -= top + normal.log(mixture)


@kernel
def _average_weight(sign: Singles, k: int, work: _Work) -> float:
    for j in range(sign.size):
        if sign[j]:
            for h in range(work.step.size):
                work.step[h] = sign[j] * work.loadings[h, j]
            work.margin.fill(sign[j] * work.predictor[j])
            linalg.add_combination(work.points, work.step, k, work.margin)
            for r in range(POINTS):
                work.log_weight[r] += normal.log_cdf(work.margin[r])
    top, total = work.log_weight[0], 0.0
    for r in range(POINTS):
        top = max(top, work.log_weight[r])
    for r in range(POINTS):
        total += float(normal.exp(work.log_weight[r] - top))
    return top + math.log(total / POINTS)
