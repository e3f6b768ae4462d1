"""The parts of two log densities that hold the dispersion but not the mean.

Each writes its value, and two derivatives in the log of the dispersion, by site and species.
"""

import math

from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.jit import entry, inline

DIRECT_TERMS = 12
NEGLIGIBLE = 30  # a term of a series whose log is this far under the largest


@entry("the negative binomial's density")
def rising_product(y: Floats, dispersion: Floats, out: Floats) -> None:
    """The sum of log(1 + r dispersion) over r < y.

    As a difference of log gamma functions, this would be lost to rounding as the dispersion nears
    zero. The first terms are added one by one, and the rest by the Euler-Maclaurin formula.
    """
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            phi, product, first, second = dispersion[j], 1.0, 0.0, 0.0
            for r in range(1, min(int(y[i, j]), DIRECT_TERMS)):
                product *= 1 + r * phi
                rest = 1 / (1 + r * phi)
                first, second = first + r * phi * rest, second + r * phi * rest * rest
            out[0, i, j], out[1, i, j], out[2, i, j] = math.log(product), first, second
            if y[i, j] > DIRECT_TERMS:
                top, bottom = _antisum(y[i, j], phi), _antisum(DIRECT_TERMS, phi)
                for order in range(3):
                    out[order, i, j] += top[order] - bottom[order]


@inline
def _antisum(r: float, phi: float) -> tuple[float, float, float]:
    log, rest = math.log1p(r * phi), 1 / (1 + r * phi)
    share, s = r * phi * rest, phi * rest
    slope, bend = s / 12 - s**3 / 120, s / 12 - s**3 / 40  # s d/ds of the corrections, and twice
    return (
        (1 / phi + r - 0.5) * log - r + s / 12 - s**3 / 360,
        r - log / phi - share / 2 + slope * rest,
        (log - share) / phi - share * rest / 2 + rest * (bend * rest - slope * share),
    )


@entry("the Tweedie density")
def tweedie_series(y: Floats, dispersion: Floats, power: float, out: Floats) -> None:
    """A sum over the number of gamma pieces that make up y (Dunn and Smyth 2005)."""
    shape = (2 - power) / (power - 1)
    for i in range(y.shape[0]):
        for j in range(y.shape[1]):
            if y[i, j] > 0:
                rate = shape * math.log(y[i, j] / (power - 1)) - math.log(2 - power)
                rate -= (1 + shape) * math.log(dispersion[j])
                mode = max(1.0, round(y[i, j] ** (2 - power) / (dispersion[j] * (2 - power)), 0))
                value, mean, variance = _sum_pieces(rate, shape, mode)
                out[0, i, j] = value - math.log(y[i, j])
                out[1, i, j], out[2, i, j] = -(1 + shape) * mean, (1 + shape) ** 2 * variance


@inline
def _sum_pieces(rate: float, shape: float, mode: float) -> tuple[float, float, float]:
    """The log of the sum, and the mean and variance of the number of pieces."""
    top = mode * rate - math.lgamma(mode + 1) - math.lgamma(mode * shape)
    # A broad peak is smooth, so terms half an SD apart give its sum.
    stride = max(1.0, math.sqrt(mode / (1 + shape)) // 2)
    total = first = second = 0.0
    for side in (stride, -stride):
        count, term = mode + min(side, 0.0), 0.0
        while count >= 1 and term > -NEGLIGIBLE:
            term = count * rate - math.lgamma(count + 1) - math.lgamma(count * shape) - top
            weight, gap = math.exp(term), count - mode
            total, first, second = total + weight, first + weight * gap, second + weight * gap**2
            count += side
    mean = first / total
    return top + math.log(stride * total), mode + mean, second / total - mean * mean
