"""Ordered classes, such as a cover scale."""

from dataclasses import dataclass

import numpy as np
from numpy import float32 as f32

from jsdmcheck.config.schema import Priors
from jsdmcheck.model.families.base import Terms
from jsdmcheck.model.families.binary import Probit
from jsdmcheck.numerics import normal, taylor
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.elementary import HALF, ONE, ZERO, exp, log
from jsdmcheck.numerics.jit import kernel
from jsdmcheck.numerics.taylor import Series

WIDTH_SHAPE, WIDTH_RATE = 2.0, 3.0  # each class's latent width has a gamma prior
UNBOUNDED = f32(1000)
LOG_ROOT_2PI = f32(np.log(2 * np.pi) / 2)


@kernel
def ordinal_cells(
    y: Singles, weight: Singles, predictor: Singles, extra: Floats, out: Terms
) -> None:
    below, above, cut = out.score, out.curvature, ZERO  # First they hold each record's bounds.
    below.fill(-UNBOUNDED)
    above.fill(UNBOUNDED)
    for c in range(extra.size + 1):
        for i in range(y.size):
            below[i] = cut if y[i] == f32(c + 1) else below[i]
            above[i] = cut if y[i] == f32(c) else above[i]
        cut += f32(extra[c]) if c < extra.size else ZERO
    for i in range(y.size):
        # Mirrored if need be into the lower tail, where log_cdf is accurate.
        low, high = below[i] - predictor[i], above[i] - predictor[i]
        side = -ONE if low + high > ZERO else ONE
        a, b = min(side * low, side * high), max(side * low, side * high)
        outer = normal.log_cdf(b)
        density = outer + log(max(ONE - exp(normal.log_cdf(a) - outer), f32(1e-7)))
        at_a = exp(-HALF * a * a - LOG_ROOT_2PI - density)
        at_b = exp(-HALF * b * b - LOG_ROOT_2PI - density)
        curvature = (at_a - at_b) * (at_a - at_b) + b * at_b - a * at_a
        out.density[i] = weight[i] * density
        below[i] = weight[i] * side * (at_a - at_b)
        above[i] = weight[i] * min(max(curvature, ZERO), ONE)


@dataclass(frozen=True)
class Ordinal(Probit):
    """y counts the cut-points below the predictor plus a standard normal.

    The first is 0, so y > 0 follows the probit model. The extras are the gaps to the others.
    """

    classes: int
    name, presence_only = "ordinal", False
    cells = ordinal_cells

    @property
    def extras(self) -> int:
        return self.classes - 2

    def extra_prior(self, priors: Priors) -> tuple[float, float, float]:
        return WIDTH_SHAPE, WIDTH_RATE, 0.0

    def log_density(self, y: Floats, trials: Floats, at: Series, extra: list[Series]) -> Series:
        widths = [taylor.exp(own) for own in extra]
        low = sum((y > c + 1) * w for c, w in enumerate(widths)) - at - 1000.0 * (y == 0)
        high = sum((y > c) * w for c, w in enumerate(widths)) - at + 1000.0 * (y > len(widths))
        mirrored = low.value + high.value > 0
        inner, outer = (
            taylor.log_cdf(taylor.where(mirrored, -a, b)) for a, b in ((high, low), (low, high))
        )
        return outer + taylor.log_complement(inner - outer)

    def cutpoints(self, extra: Floats) -> list:
        return [0.0, *np.cumsum(extra[: self.extras], axis=0)]

    def draw(
        self, predictor: Floats, extra: Floats, trials: Floats, rng: np.random.Generator
    ) -> Floats:
        latent = predictor + rng.standard_normal(predictor.shape)
        return np.sum([latent > cut for cut in self.cutpoints(extra)], axis=0, dtype=float)

    def mean(self, fixed: Singles, variance: Floats, extra: Floats) -> Floats:
        """The mean class, counting from 0."""
        return np.sum(
            [self.occurrence(fixed - c, variance, extra) for c in self.cutpoints(extra)], axis=0
        )
