"""Updates of the factors that their prior alone decides."""

import math

import numpy as np

from jsdmcheck.engines.gibbs.state import Factors, Generator
from jsdmcheck.numerics import linalg
from jsdmcheck.numerics.arrays import Singles
from jsdmcheck.numerics.jit import from_python, inline, kernel

DECISIVE = 5.0  # log odds. An order with better odds may be a real mode, which R-hat should see.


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
                square = factors.share[j] * factors.loadings[j, g] ** 2
                weighted += factors.tau[g] * factors.psi[j, g] * square
        shape = factors.shape[h] + linalg.total(factors.share) * (end - h) / 2
        change = rng.standard_gamma(shape) / (factors.rate[h] * delta(factors, h) + weighted / 2)
        for g in range(h, end):
            factors.tau[g] *= change


@kernel
def reorder_factors(factors: Factors, eta: Singles, rng: Generator) -> None:
    """Turn and exchange the neighbours of a level. psi is stale until the next species update."""
    for h in range(factors.tau.size):
        if not is_last(factors, h):
            _rotate(factors, eta, h, rng)
    for h in range(factors.tau.size):
        if not is_last(factors, h):
            _swap(factors, eta, h, rng)


def sort_if_stuck(factors: Factors, eta: Singles) -> None:
    """Put each level's strongest factors first. This is not reversible, so only for warm-up.

    Two strong factors can arise behind the weak ones. That mode is negligible, but neither can
    leave it alone, so with many species no exchange of neighbours is ever accepted.
    """
    order, log_prior = np.lexsort((factors.tau, factors.level)), from_python(_log_tau_prior)
    if log_prior(factors._replace(tau=factors.tau[order])) - log_prior(factors) > DECISIVE:
        for by_factor in (factors.loadings.T, factors.psi.T, factors.tau, factors.range, eta):
            by_factor[: order.size] = by_factor[order]


@inline
def _rotate(factors: Factors, eta: Singles, h: int, rng: Generator) -> None:
    """Turn factor h and the next by a Metropolis step, with psi integrated out.

    The likelihood does not change, so only the Student t prior judges the turn. Factors with
    different ranges cannot be blended, so they take a quarter turn.
    """
    loadings, tau, nu = factors.loadings, factors.tau, factors.nu
    angle = 2 * rng.standard_normal() / math.sqrt(linalg.total(factors.share))
    if factors.range[h] != factors.range[h + 1]:
        angle = math.copysign(math.pi / 2, angle)
    cos, sin, log_ratio = math.cos(angle), math.sin(angle), 0.0
    for j in range(len(loadings)):
        a, b = loadings[j, h], loadings[j, h + 1]
        turned_a, turned_b = cos * a + sin * b, cos * b - sin * a
        before = (nu + tau[h] * a**2) * (nu + tau[h + 1] * b**2)
        after = (nu + tau[h] * turned_a**2) * (nu + tau[h + 1] * turned_b**2)
        log_ratio += factors.share[j] * (nu + 1) / 2 * math.log(before / after)
    if log_ratio > -rng.standard_exponential():
        _turn(factors, eta, h, cos, sin)


@inline
def _swap(factors: Factors, eta: Singles, h: int, rng: Generator) -> None:
    """Exchange factor h and the next together with their tau, by a Metropolis step.

    With many species, a weak factor that starts ahead of a strong one would otherwise stay there.
    """
    tau, before = factors.tau, _log_tau_prior(factors)
    tau[h], tau[h + 1] = tau[h + 1], tau[h]
    if _log_tau_prior(factors) - before > -rng.standard_exponential():
        _turn(factors, eta, h, 0.0, 1.0 if rng.random() < 0.5 else -1.0)
    else:
        tau[h], tau[h + 1] = tau[h + 1], tau[h]


@inline
def _turn(factors: Factors, eta: Singles, h: int, cos: float, sin: float) -> None:
    for j in range(len(factors.loadings)):
        a, b = factors.loadings[j, h], factors.loadings[j, h + 1]
        factors.loadings[j, h], factors.loadings[j, h + 1] = cos * a + sin * b, cos * b - sin * a
    first, second, c, s = eta[h], eta[h + 1], np.float32(cos), np.float32(sin)
    for i in range(first.size):
        first[i], second[i] = c * first[i] + s * second[i], c * second[i] - s * first[i]
    factors.range[h], factors.range[h + 1] = factors.range[h + 1], factors.range[h]


@inline
def _log_tau_prior(factors: Factors) -> float:
    """The log prior density of log tau, up to a constant."""
    total = 0.0
    for h in range(factors.tau.size):
        own = delta(factors, h)
        total += factors.shape[h] * math.log(own) - factors.rate[h] * own
    return total
