"""Updates of a level that its prior alone decides."""

import math

import numpy as np

from jsdmcheck.engines.gibbs.state import Generator, Level
from jsdmcheck.numerics.arrays import Singles
from jsdmcheck.numerics.jit import inline, kernel


@inline
def delta(level: Level, h: int) -> float:
    return level.tau[h] / level.tau[h - 1] if h else level.tau[0]


@kernel
def update_tau(level: Level, rng: Generator) -> None:
    """delta_h ~ Gamma(shape_h + m (k - h) / 2, rate_h + sum over g >= h of tau_g S_g / 2 delta_h),

    where S_g = sum_j psi_jg l_jg^2 (Bhattacharya and Dunson 2011).
    """
    m, k = level.loadings.shape
    for h in range(k):
        weighted = 0.0
        for j in range(m):
            for g in range(h, k):
                weighted += level.tau[g] * level.psi[j, g] * level.loadings[j, g] ** 2
        shape = level.shape[h] + m * (k - h) / 2
        change = rng.standard_gamma(shape) / (level.rate[h] * delta(level, h) + weighted / 2)
        for g in range(h, k):
            level.tau[g] *= change


@kernel
def rotate_factors(level: Level, eta: Singles, rng: Generator) -> None:
    """Turn each pair of neighbouring factors by a Metropolis step, with psi integrated out.

    The likelihood does not change, so only the Student t prior judges the turn. It leaves psi
    stale until the next species update.
    """
    loadings, tau, nu = level.loadings, level.tau, level.nu
    for h in range(tau.size - 1):
        angle = 2 * rng.standard_normal() / math.sqrt(len(loadings))
        cos, sin, log_ratio = math.cos(angle), math.sin(angle), 0.0
        for j in range(len(loadings)):
            a, b = loadings[j, h], loadings[j, h + 1]
            turned_a, turned_b = cos * a + sin * b, cos * b - sin * a
            before = (nu + tau[h] * a**2) * (nu + tau[h + 1] * b**2)
            after = (nu + tau[h] * turned_a**2) * (nu + tau[h + 1] * turned_b**2)
            log_ratio += (nu + 1) / 2 * math.log(before / after)
        if log_ratio > -rng.standard_exponential():
            _turn(level, eta, h, cos, sin)


@inline
def _turn(level: Level, eta: Singles, h: int, cos: float, sin: float) -> None:
    for j in range(len(level.loadings)):
        a, b = level.loadings[j, h], level.loadings[j, h + 1]
        level.loadings[j, h], level.loadings[j, h + 1] = cos * a + sin * b, cos * b - sin * a
    first, second, c, s = eta[h], eta[h + 1], np.float32(cos), np.float32(sin)
    for i in range(first.size):
        first[i], second[i] = c * first[i] + s * second[i], c * second[i] - s * first[i]


@kernel
def swap_factors(level: Level, eta: Singles, rng: Generator) -> None:
    """Exchange neighbouring factors together with their tau, by a Metropolis step.

    With many species, a weak factor that starts ahead of a strong one would otherwise stay there.
    Like `rotate_factors`, it leaves psi stale.
    """
    tau = level.tau
    for h in range(tau.size - 1):
        before = _log_tau_prior(level)
        tau[h], tau[h + 1] = tau[h + 1], tau[h]
        if _log_tau_prior(level) - before > -rng.standard_exponential():
            _turn(level, eta, h, 0.0, 1.0 if rng.random() < 0.5 else -1.0)
        else:
            tau[h], tau[h + 1] = tau[h + 1], tau[h]


@inline
def _log_tau_prior(level: Level) -> float:
    """The log prior density of log tau, up to a constant."""
    total = 0.0
    for h in range(level.tau.size):
        total += level.shape[h] * math.log(delta(level, h)) - level.rate[h] * delta(level, h)
    return total
