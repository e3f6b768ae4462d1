"""Posterior summaries, with the rank-normalised R-hat and ESS of Vehtari et al. (2021).

These are compiled because a replicate's sampling takes less time than NumPy needs to rank it.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.numerics.jit import entry, inline, kernel
from jsdmcheck.numerics.linalg import dot

INTERVAL = (0.025, 0.975)
Z_95 = 1.959964
TAILS = (0.05, 0.95)


class Summary(NamedTuple):
    """One entry per quantity. A quantity that is constant or not finite has NaN diagnostics."""

    estimate: Floats
    sd: Floats
    lower: Floats
    upper: Floats
    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats


def summarise(draws: Floats, median: bool = False) -> Summary:
    """Summarise draws of shape (quantities, chains, draws)."""
    rows, chains, length = draws.shape
    draws = np.ascontiguousarray(draws, float)
    pooled = draws.reshape(rows, chains * length)
    # Chains are split in half, and the middle draw of an odd one belongs to neither.
    split = np.delete(draws, length // 2, axis=2).reshape(rows, -1) if length % 2 else pooled
    ordered = np.sort(pooled, axis=1)
    lower, upper, *tails = (sorted_quantile(ordered, p) for p in (*INTERVAL, *TAILS))
    out = np.full((3, rows), np.nan)
    size = split.shape[1]
    work = _Work(np.empty(size), np.empty(size), np.empty(size, np.int64), np.empty(2 * chains))
    _diagnose(split, np.argsort(split, axis=1), np.array(tails), _normal_scores(size), work, out)
    estimate = sorted_quantile(ordered, 0.5) if median else pooled.mean(axis=1)
    return Summary(estimate, pooled.std(axis=1, ddof=1), lower, upper, *out)


def sorted_quantile(ordered: np.ndarray, p: float) -> Floats:
    """NumPy's default quantile along a last axis that is already sorted."""
    whole, part = divmod(p * (ordered.shape[-1] - 1), 1)
    below, above = ordered[..., int(whole)], ordered[..., int(whole) + bool(part)]
    return below + part * (above - below)


@lru_cache(maxsize=8)
def _normal_scores(size: int) -> Floats:
    """Blom's scores for ranks 1, 1.5, 2, ..., since ties share their mean rank."""
    return ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


class _Work(NamedTuple):
    series: Floats  # the half chains, end to end
    distance: Floats
    order: Integers
    means: Floats  # one per half chain


@entry("the convergence checks")
def _diagnose(
    draws: Floats, orders: Integers, tails: Floats, scores: Floats, work: _Work, out: Floats
) -> None:
    for row in range(len(draws)):
        values, order = draws[row], orders[row]
        if not 0 < values[order[-1]] - values[order[0]] < math.inf:
            continue
        _rank_normalise(values, order, scores, work.series)
        within, total = _centre(work)
        out[1, row] = _ess(work, within, total)
        _fold(values, order, work)
        _rank_normalise(work.distance, work.order, scores, work.series)
        folded_within, folded_total = _centre(work)
        out[0, row] = math.sqrt(np.maximum(total / within, folded_total / folded_within))
        out[2, row] = np.minimum(
            _quantile_ess(values, tails[0, row], work), _quantile_ess(values, tails[1, row], work)
        )


@kernel
def _rank_normalise(values: Floats, order: Integers, scores: Floats, out: Floats) -> None:
    first = 0
    while first < order.size:
        last = first
        while last + 1 < order.size and values[order[last + 1]] == values[order[first]]:
            last += 1
        for rank in range(first, last + 1):
            out[order[rank]] = scores[first + last]
        first = last + 1


@kernel
def _fold(values: Floats, order: Integers, work: _Work) -> None:
    """Distances from the median, and their order, by merging outwards from it."""
    size = order.size
    left, right = size // 2 - 1, size // 2
    median = (values[order[left]] + values[order[right]]) / 2
    for i in range(size):
        work.distance[i] = abs(values[i] - median)
    for rank in range(size):
        below, above = order[max(left, 0)], order[min(right, size - 1)]
        nearer = work.distance[below] <= work.distance[above]
        leftwards = (right == size) | ((left >= 0) & nearer)
        work.order[rank] = below if leftwards else above
        left, right = left - leftwards, right + 1 - leftwards


@kernel
def _centre(work: _Work) -> tuple[float, float]:
    """Centre each half chain. Returns the variance within them, and the pooled variance."""
    halves = work.means.size
    length = work.series.size // halves
    for c in range(halves):
        half = work.series[c * length : (c + 1) * length]
        work.means[c] = mean = _mean(half)
        for i in range(length):
            half[i] -= mean
    grand, between = _mean(work.means), 0.0
    for c in range(halves):
        between += (work.means[c] - grand) ** 2 / (halves - 1)
    spread = _autocovariance(work, 0)
    return spread * length / (length - 1), spread + between


@inline
def _mean(values: Floats) -> float:
    total = 0.0
    for i in range(values.size):
        total += values[i]
    return total / values.size


@kernel
def _autocovariance(work: _Work, lag: int) -> float:
    length, total = work.series.size // work.means.size, 0.0
    for start in range(0, work.series.size, length):
        total += dot(work.series[start:], work.series[start + lag :], length - lag)
    return total / work.series.size


@kernel
def _ess(work: _Work, within: float, total: float) -> float:
    """Sum the autocorrelations in pairs while they stay positive and falling (Geyer 1992)."""
    size = work.series.size
    length = size // work.means.size
    time, ceiling, lag = -1.0, math.inf, 0
    while True:
        even = 1 - (within - _autocovariance(work, lag)) / total if lag else 1.0
        odd = 1 - (within - _autocovariance(work, lag + 1)) / total
        if not even + odd > 0 or lag >= length - 4:
            return size / np.maximum(time + max(even, 0.0), 1 / math.log10(size))
        ceiling = min(ceiling, even + odd)
        time += 2 * ceiling
        lag += 2


@kernel
def _quantile_ess(values: Floats, quantile: float, work: _Work) -> float:
    for i in range(values.size):
        work.series[i] = values[i] <= quantile
    within, total = _centre(work)
    return _ess(work, within, total)
