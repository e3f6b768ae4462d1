"""Measurements."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import float32 as f32

from jsdmcheck.model.families.base import Family, Terms
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.elementary import HALF
from jsdmcheck.numerics.jit import kernel
from jsdmcheck.numerics.taylor import Series, exp


@kernel
def gaussian_cells(
    y: Singles, weight: Singles, predictor: Singles, extra: Floats, out: Terms
) -> None:
    precision, log_variance = f32(1 / extra[0]), f32(math.log(2 * math.pi * extra[0]))
    for i in range(y.size):
        error = y[i] - predictor[i]
        out.density[i] = -HALF * weight[i] * (precision * error * error + log_variance)
        out.score[i] = weight[i] * precision * error
        out.curvature[i] = weight[i] * precision


@dataclass(frozen=True)
class Gaussian(Family):
    """y ~ N(predictor, extra)."""

    name, scale = "gaussian", "response"
    cells = gaussian_cells
    occurs, exact_bound = False, True

    @property
    def extras(self) -> int:
        return 1

    def draw(
        self, predictor: Floats, extra: Floats, trials: Floats, rng: np.random.Generator
    ) -> Floats:
        return predictor + np.sqrt(extra[0]) * rng.standard_normal(predictor.shape)

    def log_density(self, y: Floats, trials: Floats, at: Series, extra: list[Series]) -> Series:
        return self.bound(y, at, 0, extra)

    def bound(self, y: Floats, mean: Series, half: Series | int, extra: list[Series]) -> Series:
        squares = (y - mean) * (y - mean) + 2 * half
        return -0.5 * (squares * exp(-extra[0]) + extra[0] + math.log(2 * math.pi))

    def link(self, y: Floats, trials: Floats) -> Floats:
        return y

    def residual_variance(self, extra: Floats) -> Floats:
        return extra[0]

    def mean(self, fixed: Singles, variance: Floats, extra: Floats) -> Floats:
        return fixed.astype(float)
