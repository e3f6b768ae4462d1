"""The normal distribution in single precision, for loops that must vectorise."""

import math

import numpy as np
from numpy import float32 as f32
from scipy import special

from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.elementary import FOUR, HALF, ONE, ZERO, exp, horner, interpolate, log
from jsdmcheck.numerics.jit import inline

# Below this, u * cdf(t) could fall outside the range on which `quantile` was interpolated.
FAR_TAIL = f32(-8)


def _scaled_tail(u: Floats) -> Floats:
    """cdf(-t) exp(t^2 / 2) / u, where u = 4 / (4 + t) maps the half line on to (0, 1]."""
    return special.erfcx((4 / u - 4) / math.sqrt(2)) / (2 * u)


def _scaled_quantile(centred: Floats) -> Floats:
    """v quantile(p) / (2p - 1), where v = (4 - log(4p(1 - p)))^-1/2 = centred + 0.3."""
    v = centred + 0.3
    w = v**-2 - 4
    x = np.sqrt(-np.expm1(-w))
    return -special.ndtri(np.exp(-w) / (2 + 2 * x)) * v / x


def _root_of_mills(t: Floats) -> Floats:
    """The fourth root of pdf / cdf, which decays gently enough for a short polynomial."""
    return np.exp((-(t**2) / 2 - math.log(2 * math.pi) / 2 - special.log_ndtr(t)) / 4)


_TAIL = interpolate(_scaled_tail, 0, 1, 9)
_QUANTILE = interpolate(_scaled_quantile, -0.18, 0.2, 14)
_MILLS = interpolate(_root_of_mills, -3, 5, 6)


@inline
def _tail_factor(t: f32) -> f32:
    u = FOUR / (FOUR + abs(t))
    return u * horner(_TAIL, u)


@inline
def cdf(t: f32) -> f32:
    tail = _tail_factor(t) * exp(-HALF * t * t)
    return tail if t < ZERO else ONE - tail


@inline
def log_cdf(t: f32) -> f32:
    """log cdf(t), which keeps its relative accuracy however negative t is."""
    factor, exponent = _tail_factor(t), -HALF * t * t
    upper = ONE - factor * exp(exponent)
    return log(factor if t < ZERO else upper) + (exponent if t < ZERO else ZERO)


@inline
def quantile(p: f32) -> f32:
    """The inverse of `cdf` for 1e-28 < p < 1, after Giles (2011)."""
    root = np.sqrt(FOUR - log(FOUR * p * (ONE - p)))
    return (p + p - ONE) * root * horner(_QUANTILE, ONE / root - f32(0.3))


@inline
def rough_mills(t: f32) -> f32:
    """pdf(t) / cdf(t) to about 1%: enough to steer a proposal that Metropolis then corrects."""
    root = horner(_MILLS, min(max(t, f32(-3)), f32(5)))
    square = root * root
    return square * square + max(f32(-3) - t, ZERO)


@inline
def uniform(key: np.uint64, index: int) -> f32:
    """The index-th uniform of the SplitMix64 stream (Steele et al. 2014) that starts at key.

    A NumPy generator yields one number per call, which would keep the loop scalar; so it only
    draws the key. The result is never 0 or 1.
    """
    x = key + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return min((f32(np.int32(x >> np.uint64(33))) + HALF) * f32(2.0**-31), f32(1 - 2.0**-24))


@inline
def stream_key(rng: np.random.Generator) -> np.uint64:
    return np.uint64(rng.random() * 2.0**64)


@inline
def add_normals(values: Singles, rng: np.random.Generator) -> None:
    key = stream_key(rng)
    for i in range(values.size):
        values[i] += quantile(uniform(key, i))


@inline
def far_tail(bound: float, rng: np.random.Generator) -> float:
    """A standard normal given that it exceeds a large bound (Marsaglia 1964)."""
    while True:
        proposal = math.sqrt(bound * bound + 2 * rng.standard_exponential())
        if not rng.random() * proposal > bound:  # Written so that NaN ends the loop.
            return proposal
