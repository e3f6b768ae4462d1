"""The 2 x 2 table of two probit species, accurate however rare they are."""

import numpy as np
from numpy import float32 as f32
from scipy.special import ndtr, roots_legendre

from jsdmcheck.numerics import normal
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.elementary import HALF, ONE, ZERO, exp, log
from jsdmcheck.numerics.jit import entry

CELLS = ("both", "first_only", "second_only", "neither")
NODES, WEIGHTS = (own.astype(f32) for own in roots_legendre(16))
DROP = f32(14)  # in the log of the integrand, over the range that is integrated
FURTHEST, MOST_CORRELATED = 30.0, 1 - 1e-6  # beyond these, double precision loses a cell
LOG_ROOT_2PI = f32(np.log(2 * np.pi) / 2)


def log_cells(first: Floats, second: Floats, correlation: Floats) -> Floats:
    """The logs of `CELLS`, for standard normals that are present above minus these means.

    Each species is turned so that its rarer state comes first. The table's most delicate cell is
    then integrated by itself, and the others are sums, or differences that cannot cancel.
    """
    first, second, correlation = np.broadcast_arrays(first, second, correlation)
    flip_first, flip_second = first > 0, second > 0
    rho = np.clip(
        np.where(flip_first == flip_second, correlation, -correlation),
        -MOST_CORRELATED,
        MOST_CORRELATED,
    )
    low, high = (-np.minimum(np.abs(own), FURTHEST).astype(float) for own in (first, second))
    swap = low > high
    a, b = np.minimum(low, high), np.maximum(low, high)
    together = (rho < 0) | (b - rho * a < -np.sqrt(1 - rho**2))
    side, share = np.where(together, 1, -1) / np.sqrt(1 - rho**2), np.empty(a.size, f32)
    end, start, slope = (own.astype(f32).ravel() for own in (a, side * (b - rho * a), side * rho))
    _log_share(end, start, slope, share)
    small, p_a, p_b = share.reshape(a.shape).astype(float), ndtr(a), ndtr(b)
    both, only_a = (
        np.log(p_a) + own for own in _ordered(together, small, np.log1p(-np.exp(small)))
    )
    with np.errstate(divide="ignore"):
        only_b = np.logaddexp(only_a, np.log(p_b - p_a))
        neither = np.logaddexp(both, np.log(1 - p_b - p_a))
    only_a, only_b = _ordered(~swap, only_a, only_b)
    both, only_b, only_a, neither = (
        *_ordered(~flip_first, both, only_b),
        *_ordered(~flip_first, only_a, neither),
    )
    return np.array(
        [*_ordered(~flip_second, both, only_a), *_ordered(~flip_second, only_b, neither)]
    )


def log_odds_ratio(cells: Floats) -> Floats:
    return cells[0] + cells[3] - cells[1] - cells[2]


def _ordered(keep: np.ndarray, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    return np.where(keep, first, second), np.where(keep, second, first)


@entry("the odds ratios")
def _log_share(a: Singles, start: Singles, slope: Singles, out: Singles) -> None:
    """The log of the mean of cdf(start + slope (a - t)), over a standard normal t below a.

    The integrand is log-concave, so its slope and least curvature at a bound how far it reaches.
    """
    for i in range(a.size):
        fall = -a[i] - slope[i] * normal.rough_mills(start[i])
        bend = ONE + (f32(0.37) * slope[i] * slope[i] if slope[i] < ZERO else ZERO)
        reach = (DROP + DROP) / (fall + np.sqrt(fall * fall + (DROP + DROP) * bend))
        top, total = normal.log_cdf(start[i]), ZERO
        for node in range(NODES.size):
            gap = HALF * reach * (ONE + NODES[node])
            change = gap * (a[i] - HALF * gap) + normal.log_cdf(start[i] + slope[i] * gap) - top
            total += WEIGHTS[node] * exp(change)
        hazard = -HALF * a[i] * a[i] - LOG_ROOT_2PI - normal.log_cdf(a[i])
        out[i] = log(HALF * reach * total) + top + hazard
