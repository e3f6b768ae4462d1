"""The likelihood of a whole site, with its factors integrated out.

Scoring a site given factors that were fitted to it would flatter every model with factors. The
integral is found by importance sampling around the mode. A quarter of the points have the prior's
spread; the integrand is log-concave and falls at least that fast, so no weight can be large.
"""

import numpy as np
from numpy import float32 as f32

from jsdmcheck.model.community import Community
from jsdmcheck.model.families.base import Terms
from jsdmcheck.numerics.arrays import Floats, Singles

POINTS = 128
WIDE_POINTS = 32
NEWTON_STEPS = 50
SITES_AT_ONCE = 256


class SiteLikelihood:
    """log p(y_i | parameters) for each site of one community."""

    def __init__(self, community: Community) -> None:
        self.community = community
        y, weight = np.nan_to_num(community.y), community.weight
        self.y, self.weight = (np.ascontiguousarray(array.T, f32) for array in (y, weight))
        self.constant = sum(
            family.log_constant(y[:, own], weight[:, own]).sum(axis=1)
            for family, own in community.columns.groups()
        )

    def __call__(
        self, beta: Floats, loadings: Floats, extra: Floats, rng: np.random.Generator
    ) -> Floats:
        fixed = (self.community.offset + beta @ self.community.x.T).astype(f32)
        blocks = (slice(i, i + SITES_AT_ONCE) for i in range(0, fixed.shape[1], SITES_AT_ONCE))
        parts = [self._integrate(sites, fixed[:, sites], loadings, extra, rng) for sites in blocks]
        return np.concatenate(parts) + self.constant

    def _integrate(
        self,
        sites: slice,
        fixed: Singles,
        loadings: Floats,
        extra: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        mode, precision = self._find_mode(sites, fixed, loadings, extra)
        points, log_weight = _draw_points(mode, precision, rng)
        flat, count = points.reshape(len(points), log_weight.size), len(log_weight)
        for j, own in enumerate(loadings.astype(f32)):
            predictor = (own @ flat).reshape(log_weight.shape) + fixed[j]
            log_weight += self._terms(j, sites, predictor.ravel(), extra, count).density.reshape(
                count, -1
            )
        top = log_weight.max(axis=0)
        return top + np.log(np.exp(log_weight - top).mean(axis=0))

    def _find_mode(
        self, sites: slice, fixed: Singles, loadings: Floats, extra: Floats
    ) -> tuple[Floats, Floats]:
        """By Newton's method. Returns it by site and factor, with the curvature there."""
        (m, k), n = loadings.shape, fixed.shape[1]
        mode, products = (
            np.zeros((n, k)),
            (loadings[:, :, None] * loadings[:, None]).reshape(m, k * k),
        )
        for _ in range(NEWTON_STEPS):
            predictor = (fixed + loadings @ mode.T).astype(f32, order="C")
            _, score, curvature = np.swapaxes(
                [self._terms(j, sites, predictor[j], extra) for j in range(m)], 0, 1
            )
            gradient = score.T @ loadings - mode
            precision = np.eye(k) + (curvature.T @ products).reshape(n, k, k)
            step = np.linalg.solve(precision, gradient[..., None])[..., 0]
            if (step * gradient).sum(axis=1).max() < 0.02:
                break
            # A log link makes a full step overshoot, so no predictor may move by more than 2.
            mode += step / np.maximum(np.abs(step @ loadings.T).max(axis=1, keepdims=True) / 2, 1)
        return mode, precision

    def _terms(
        self, j: int, sites: slice, predictor: Singles, extra: Floats, copies: int = 1
    ) -> Terms:
        family = self.community.columns.families[j]
        y, weight = self.y[j, sites], self.weight[j, sites]
        if copies > 1:
            y, weight = np.tile(y, copies), np.tile(weight, copies)
        return family.terms(y, weight, predictor, np.ascontiguousarray(extra[j, : family.extras]))


def _draw_points(
    mode: Floats, precision: Floats, rng: np.random.Generator
) -> tuple[Singles, Floats]:
    """Antithetic points by factor, point and site, each with its log of prior over proposal."""
    n, k = mode.shape
    if not k:
        return np.zeros((0, 1, n), f32), np.zeros((1, n))
    root = np.linalg.cholesky(precision)
    half = rng.standard_normal((n, POINTS // 2, k), f32)
    half[:, WIDE_POINTS // 2 :] @= np.linalg.inv(root).astype(f32)
    wide = -np.einsum("irh,irh->ri", half, half) / 2
    white = half @ root.astype(f32)
    narrow = (
        np.log(root.diagonal(axis1=1, axis2=2)).sum(axis=1)
        - np.einsum("irh,irh->ri", white, white) / 2
    )
    share = WIDE_POINTS / POINTS
    proposal = np.logaddexp(np.log(share) + wide, np.log(1 - share) + narrow)
    points = np.ascontiguousarray((mode.astype(f32)[:, None] + np.hstack([half, -half])).T)
    return points, -np.einsum("hri,hri->ri", points, points) / 2 - np.tile(proposal, (2, 1))
