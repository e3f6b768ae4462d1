"""Sites and species on a few axes, in a position that no arbitrary rotation affects."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jsdmcheck.numerics.arrays import Flags, Floats

KINDS = ("unconstrained", "constrained", "concurrent", "fixed")
UNCONSTRAINED, CONSTRAINED, CONCURRENT, FIXED = KINDS


@dataclass(frozen=True)
class Ordination:
    """One set of axes. Each has unit variance, so the loadings carry its size."""

    kind: str  # one of KINDS, or the name of a level
    scores: Floats  # (sites, axes)
    score_covariance: Floats  # (sites, axes, axes)
    # These four hold an estimate and its SD, which are NaN where there is none.
    loadings: Floats  # (2, species, axes)
    coefficients: Floats  # (2, covariates of the axes, axes)
    optima: Floats  # (2, species, axes) in a quadratic model, and otherwise empty
    tolerances: Floats
    residual_sd: Floats  # (axes,): of the part that is random


class AxisDraws(NamedTuple):
    """Versions of one set of axes. The others are aligned to the first."""

    scores: Floats  # (draws, sites, axes)
    loadings: Floats
    coefficients: Floats
    spread: Floats  # (draws, axes, standard normals)
    curvature: Floats

    def aligned(self, covariance: Floats, reliable: Flags) -> AxisDraws:
        """Whiten, turn the first to its principal axes, and match the rest to it by Procrustes.

        `covariance` is that of the scores in each draw. Only `reliable` species have a say.
        Quadratic responses fix their own axes, which are only rescaled.
        """
        variance = covariance.diagonal(axis1=1, axis2=2)[:, None]
        if self.curvature.size:
            forward = np.eye(variance.size // len(variance)) / np.sqrt(variance)
        else:
            values, vectors = np.linalg.eigh(covariance)
            forward = vectors / np.sqrt(np.maximum(values, 1e-12))[:, None]
            loadings = (self.loadings @ np.linalg.inv(forward).mT)[:, reliable]
            forward = forward @ _procrustes(loadings, principal(loadings[0]))
        return AxisDraws(
            self.scores @ forward,
            self.loadings @ np.linalg.inv(forward).mT,
            self.coefficients @ forward,
            forward.mT @ self.spread,
            self.curvature * variance[..., : self.curvature.shape[2]],
        )


def mean_loadings(loadings: Floats) -> Floats:
    """Loadings of the same rank whose Omega is nearest to the posterior mean of Omega."""
    count, _, factors = loadings.shape
    values, vectors = np.linalg.eigh(np.tensordot(loadings, loadings, ((0, 2), (0, 2))) / count)
    scaled = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :factors]
    return np.pad(scaled, ((0, 0), (0, factors - scaled.shape[1])))


def principal(loadings: Floats) -> Floats:
    """Turned so that the first axis is the largest, and each one's loadings sum to more than 0."""
    turned = loadings @ np.linalg.svd(loadings.T @ loadings).Vh.T
    return turned * np.where(turned.sum(axis=0) < 0, -1, 1)


def _procrustes(loadings: Floats, target: Floats) -> Floats:
    left, _, right = np.linalg.svd(loadings.mT @ target)
    return left @ right
