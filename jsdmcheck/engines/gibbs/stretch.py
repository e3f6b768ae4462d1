"""Draw the factor g > 0 by which a block of parameters is multiplied (Liu and Sabatti 2000)."""

import math
from typing import NamedTuple

from jsdmcheck.engines.gibbs.state import Generator
from jsdmcheck.numerics.jit import inline, kernel

SLICE_WIDTH = 1.5  # in log g


class Stretch(NamedTuple):
    """The log density of u = log g, which has one form for a species and for a factor:

    -sites/2 log(v) - (a g^2 + b g + c) / (2 v) + power u - square g^2 + linear g - inverse / g^2,
    where v = 1 + variance g^2 and (a, b, c) = residuals.
    """

    sites: int
    variance: float
    residuals: tuple[float, float, float]
    power: float
    square: float
    linear: float
    inverse: float


@inline
def log_density(stretch: Stretch, u: float) -> float:
    g = math.exp(u)
    a, b, c = stretch.residuals
    v = 1 + stretch.variance * g * g
    likelihood = -(stretch.sites * math.log(v) + ((a * g + b) * g + c) / v) / 2
    prior = (stretch.linear - stretch.square * g) * g - stretch.inverse / (g * g)
    return likelihood + prior + stretch.power * u


@kernel
def draw_stretch(stretch: Stretch, rng: Generator) -> float:
    """One slice-sampling step from g = 1, shrinking a fixed interval (Neal 2003)."""
    height = log_density(stretch, 0.0) - rng.standard_exponential()
    low = -SLICE_WIDTH * rng.random()
    high = low + SLICE_WIDTH
    while high - low > 1e-12:
        u = low + (high - low) * rng.random()
        if log_density(stretch, u) >= height:
            return math.exp(u)
        low, high = (u, high) if u < 0 else (low, u)
    return 1.0
