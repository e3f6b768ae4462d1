"""Updates of the factors that their prior alone decides."""

import math
from typing import Any

import numpy as np

from jsdmcheck.engines.gibbs.state import Factors, Generator
from jsdmcheck.numerics.arrays import Singles
from jsdmcheck.numerics.jit import inline, kernel


@inline
def delta(factors: Factors, h: int) -> float:
    first = h == 0 or is_last(factors, h - 1)
    return factors.tau[h] if first else factors.tau[h] / factors.tau[h - 1]


@inline
def is_last(factors: Factors, h: int) -> bool:
    """Of its level."""
    return h == factors.tau.size - 1 or factors.level[h + 1] != factors.level[h]


@kernel
def update_tau(factors: Factors, rng: Generator) -> None:
    """delta_h ~ Gamma(shape_h + m (k - h) / 2, rate_h + sum over g >= h of tau_g S_g / 2 delta_h),

    where S_g = sum_j psi_jg l_jg^2 (Bhattacharya and Dunson 2011).
    """
    m, k = factors.loadings.shape
    for h in range(k):
        weighted, end = 0.0, h + 1
        while not is_last(factors, end - 1):
            end += 1
        for j in range(m):
            for g in range(h, end):
                weighted += factors.tau[g] * factors.psi[j, g] * factors.loadings[j, g] ** 2
        shape = factors.shape[h] + m * (end - h) / 2
        change = rng.standard_gamma(shape) / (factors.rate[h] * delta(factors, h) + weighted / 2)
        for g in range(h, end):
            factors.tau[g] *= change


@kernel
def reorder_factors(factors: Factors, eta: Singles, rng: Generator) -> None:
    """Turn and exchange the neighbours of a level. psi is stale until the next species update."""
    for h in range(factors.tau.size):
        if not is_last(factors, h):
            rotate(factors, h, h + 1, eta[h], eta[h + 1], rng)
    for h in range(factors.tau.size):
        if not is_last(factors, h):
            swap(factors, h, h + 1, eta[h], eta[h + 1], rng)


@kernel
def rotate(
    factors: Factors, h: int, g: int, first: Singles, second: Singles, rng: Generator
) -> None:
    """Turn two factors, which have these values, by a Metropolis step with psi integrated out.

    The likelihood does not change, so only the Student t prior judges the turn. Factors with
    different ranges cannot be blended, so they take a quarter turn and exchange their ranges.
    """
    loadings, tau, nu = factors.loadings, factors.tau, factors.nu
    angle = 2 * rng.standard_normal() / math.sqrt(len(loadings))
    if factors.range[h] != factors.range[g]:
        angle = math.copysign(math.pi / 2, angle)
    cos, sin, log_ratio = math.cos(angle), math.sin(angle), 0.0
    for j in range(len(loadings)):
        a, b = loadings[j, h], loadings[j, g]
        turned_a, turned_b = cos * a + sin * b, cos * b - sin * a
        before = (nu + tau[h] * a**2) * (nu + tau[g] * b**2)
        after = (nu + tau[h] * turned_a**2) * (nu + tau[g] * turned_b**2)
        log_ratio += (nu + 1) / 2 * math.log(before / after)
    if log_ratio > -rng.standard_exponential():
        _turn(loadings[:, h], loadings[:, g], cos, sin)
        _turn(first, second, np.float32(cos), np.float32(sin))
        factors.range[h], factors.range[g] = factors.range[g], factors.range[h]


@kernel
def swap(factors: Factors, h: int, g: int, first: Singles, second: Singles, rng: Generator) -> None:
    """Exchange two factors together with their tau and range, by a Metropolis step.

    With many species, a weak factor that starts ahead of a strong one would otherwise stay there.
    """
    tau, reach, before = factors.tau, factors.range, _log_tau_prior(factors)
    tau[h], tau[g] = tau[g], tau[h]
    if _log_tau_prior(factors) - before > -rng.standard_exponential():
        sin = 1.0 if rng.random() < 0.5 else -1.0
        _turn(factors.loadings[:, h], factors.loadings[:, g], 0.0, sin)
        _turn(first, second, np.float32(0), np.float32(sin))
        reach[h], reach[g] = reach[g], reach[h]
    else:
        tau[h], tau[g] = tau[g], tau[h]


@inline
def _turn(first: np.ndarray, second: np.ndarray, cos: Any, sin: Any) -> None:
    for i in range(first.size):
        first[i], second[i] = cos * first[i] + sin * second[i], cos * second[i] - sin * first[i]


@inline
def _log_tau_prior(factors: Factors) -> float:
    """The log prior density of log tau, up to a constant."""
    total = 0.0
    for h in range(factors.tau.size):
        own = delta(factors, h)
        total += factors.shape[h] * math.log(own) - factors.rate[h] * own
    return total
