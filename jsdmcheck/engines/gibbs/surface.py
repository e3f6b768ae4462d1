"""The two-process model, where a species' probit noise is a short-range process with precision Q.

Given its latent values z, a species' likelihood is that of N(z; predictor, Q^-1). The other updates
take that as one more family.
"""

import numpy as np
from numpy import float32 as f32

from jsdmcheck.engines.gibbs.state import Generator, Surface
from jsdmcheck.model.families.base import Terms
from jsdmcheck.numerics import normal
from jsdmcheck.numerics.arrays import Singles
from jsdmcheck.numerics.elementary import HALF, ONE, ZERO
from jsdmcheck.numerics.jit import inline, kernel
from jsdmcheck.numerics.normal import FAR_TAIL

PASSES = 3


@kernel
def surface_cells(surface: Surface, latent: Singles, predictor: Singles, out: Terms) -> None:
    """The densities have the right sum, though no single one is a site's own."""
    residual = out.curvature
    for i in range(residual.size):
        residual[i] = latent[i] - predictor[i]
    for i in range(residual.size):
        out.score[i] = surface.diagonal[i] * residual[i] + _pull(surface, residual, i)
        out.density[i] = -HALF * residual[i] * out.score[i]
    for i in range(residual.size):
        out.curvature[i] = surface.diagonal[i]


@kernel
def draw_surface(
    surface: Surface, sign: Singles, predictor: Singles, latent: Singles, rng: Generator
) -> None:
    """With r = z - predictor: r_i ~ N(-sum over k of Q_ik r_k / Q_ii, 1 / Q_ii), given z's sign."""
    for i in range(latent.size):
        latent[i] -= predictor[i]
    for _ in range(PASSES):
        key = normal.stream_key(rng)
        for i in range(surface.sites):
            sd, side = ONE / np.sqrt(surface.diagonal[i]), sign[i] if sign[i] != ZERO else ONE
            mean = -_pull(surface, latent, i) * sd * sd
            margin = side * (predictor[i] + mean) / sd
            mass = normal.cdf(margin) if sign[i] != ZERO else ONE
            noise = -normal.quantile(normal.uniform(key, i) * mass)
            if sign[i] != ZERO and margin < FAR_TAIL:
                noise = f32(normal.far_tail(float(-margin), rng))
            latent[i] = mean + side * sd * noise
    for i in range(latent.size):
        latent[i] = latent[i] + predictor[i] if i < surface.sites else ZERO


@inline
def _pull(surface: Surface, residual: Singles, i: int) -> f32:
    total = ZERO
    for entry in range(surface.starts[i], surface.starts[i + 1]):
        total += surface.values[entry] * residual[surface.sites_of[entry]]
    return total
