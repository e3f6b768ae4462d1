"""Elementary functions in single precision, without branches or calls.

LLVM cannot vectorise a loop that calls the C library, and the sampler spends its time in loops
over sites. These polynomials run 16 sites at a time. They are accurate to a few parts in a
million, a thousandth of any Monte Carlo error, and their coefficients are interpolated on import.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy import float32 as f32
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import gammaln

from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.jit import inline

ZERO, HALF, ONE, FOUR = f32(0), f32(0.5), f32(1), f32(4)
SMALL = f32(0.25)  # within this of zero, a series replaces a difference that would cancel
LOG_2 = f32(math.log(2))
MANTISSA_BITS = 23
SQRT_HALF_BITS = int(f32(math.sqrt(0.5)).view(np.int32))


def interpolate(
    function: Callable[[Floats], Floats], low: float, high: float, degree: int
) -> tuple[f32, ...]:
    """Coefficients of a Chebyshev interpolant, highest power first."""
    series = Chebyshev.interpolate(function, degree, [low, high]).convert(kind=Polynomial)
    return tuple(series.coef[::-1].astype(f32))


def exact_stirling_error(x: Floats) -> Floats:
    """log x! less Stirling's approximation to it."""
    return gammaln(x + 1) - (x + 0.5) * np.log(x) + x - math.log(2 * math.pi) / 2


_EXP2 = interpolate(np.exp2, -0.5, 0.5, 5)
_EXCESS = interpolate(lambda x: (np.expm1(x) - x) / x**2, -0.25, 0.25, 5)
_LOG1P = interpolate(lambda x: np.log1p(x) / x, math.sqrt(0.5) - 1, math.sqrt(2) - 1, 7)
_STIRLING = interpolate(lambda u: exact_stirling_error(1 / u), 0, 1, 7)


@inline
def horner(coefficients: tuple[f32, ...], x: f32) -> f32:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@inline
def exp(x: f32) -> f32:
    """e^x, levelling off at 2^-126 and 2^60 so that products of it stay finite."""
    power = min(max(x * f32(1 / LOG_2), f32(-126)), f32(60))
    whole = np.rint(power)
    two_to_whole = np.int32((np.int32(whole) + 127) << MANTISSA_BITS).view(f32)
    return two_to_whole * horner(_EXP2, power - whole)


@inline
def log(x: f32) -> f32:
    """The logarithm of a positive x, split into 2^whole times a number near 1."""
    bits = f32(x).view(np.int32)
    whole = np.int32(np.int32(bits - SQRT_HALF_BITS) >> MANTISSA_BITS)
    rest = np.int32(bits - (whole << MANTISSA_BITS)).view(f32) - ONE
    return f32(whole) * LOG_2 + rest * horner(_LOG1P, rest)


@inline
def exp_excess(x: f32) -> f32:
    """e^x - 1 - x, with full relative accuracy near zero."""
    series, direct = x * x * horner(_EXCESS, x), exp(x) - ONE - x
    return series if abs(x) < SMALL else direct


@inline
def exp_complement(x: f32) -> f32:
    """1 - e^-x for a positive x, with full relative accuracy near zero."""
    series, direct = x - x * x * horner(_EXCESS, -x), ONE - exp(-x)
    return series if x < SMALL else direct


@inline
def log1p(x: f32, one_plus_x: f32) -> f32:
    """log(1 + x). The caller gives both forms, since either may be the one that is accurate."""
    series, direct = x * horner(_LOG1P, x), log(one_plus_x)
    return series if abs(x) < SMALL else direct


@inline
def softplus(x: f32) -> f32:
    """log(1 + e^x)."""
    small = exp(-abs(x))
    return max(x, ZERO) + log1p(small, ONE + small)


@inline
def stirling_error(x: f32) -> f32:
    """`exact_stirling_error` for x >= 1."""
    return horner(_STIRLING, ONE / x)
