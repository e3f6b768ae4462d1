"""Counts, with a log link.

Densities are written relative to a perfect fit (Loader 2000). Otherwise a count of a million would
be the small difference of huge terms, which single precision cannot hold.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy import float32 as f32
from scipy.special import gammaln, polygamma, wrightomega, xlogy

from jsdmcheck.config.schema import MAX_COUNT
from jsdmcheck.model.families.base import Family, Terms
from jsdmcheck.model.families.normalisers import rising_product
from jsdmcheck.model.families.occurrence import chance_of_any
from jsdmcheck.numerics import taylor
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.elementary import (
    HALF,
    ONE,
    ZERO,
    exp,
    exp_excess,
    log,
    log1p,
    softplus,
    stirling_error,
)  # fmt: skip
from jsdmcheck.numerics.jit import inline, kernel
from jsdmcheck.numerics.taylor import Series

# The lognormal's integral, in SDs about its mode. Under a zero count its left tail is long.
FIRST_NODE, NODE_STEP, NODES = f32(-8), f32(0.55), 24
EXACT_NODES = 15


@inline
def poisson_terms(y: f32, log_mean: f32) -> tuple[f32, f32, f32]:
    base = max(y, ONE)
    gap = log_mean - log(base)
    excess, mean = exp_excess(gap), base * exp(gap)
    if_positive = -y * excess, -y * (excess + gap), mean
    return if_positive if y > ZERO else (-mean, -mean, mean)


@kernel
def poisson_cells(
    y: Singles, weight: Singles, predictor: Singles, extra: Floats, out: Terms
) -> None:
    for i in range(y.size):
        density, score, curvature = poisson_terms(y[i], predictor[i])
        out.density[i], out.score[i] = weight[i] * density, weight[i] * score
        out.curvature[i] = weight[i] * curvature


@kernel
def negative_binomial_cells(
    y: Singles, weight: Singles, predictor: Singles, extra: Floats, out: Terms
) -> None:
    exact = 1 / extra[0]
    log_stirling = (exact + 0.5) * math.log(exact) - exact + math.log(2 * math.pi) / 2
    size, size_error = f32(exact), f32(math.lgamma(exact + 1) - log_stirling)
    for i in range(y.size):
        count, mean = y[i], exp(max(predictor[i], f32(-40)))
        both, per_mean = count + size, ONE / (mean + size)
        change = (count - mean) * per_mean
        of_size = size * log1p(change, both * per_mean)
        per_both = ONE / (mean * both)
        of_count = count * log1p(size * (count - mean) * per_both, count * (mean + size) * per_both)
        perfect = HALF * log(size / both) + stirling_error(both) - size_error
        out.density[i] = weight[i] * (of_size + (perfect - of_count if count > ZERO else ZERO))
        out.score[i] = weight[i] * size * change
        out.curvature[i] = weight[i] * (size * per_mean) * (mean * per_mean) * both


@inline
def _lognormal_mode(y: f32, predictor: f32, variance: f32) -> f32:
    """Solves z + variance e^z = predictor + variance y, from an approximation to Lambert's W."""
    target = predictor + variance * y
    size = softplus(target + log(variance))
    w = size * (ONE - log(ONE + size) / (f32(2) + size))
    z = log(w / variance) if w > HALF else target - w
    for _ in range(2):
        _, score, curvature = poisson_terms(y, z)
        z += (variance * score + predictor - z) / (ONE + variance * curvature)
    return z


@kernel
def lognormal_poisson_cells(
    y: Singles, weight: Singles, predictor: Singles, extra: Floats, out: Terms
) -> None:
    """With each record's own normal integrated out. The derivatives are Laplace's."""
    variance, rate, sd = f32(extra[0]), out.score, out.curvature  # First they describe the mode.
    for i in range(y.size):
        rate[i] = exp(_lognormal_mode(y[i], predictor[i], variance))
        sd[i] = np.sqrt(variance / (ONE + variance * rate[i]))
    out.density.fill(0)
    for node in range(NODES):
        for i in range(y.size):
            gap = sd[i] * (FIRST_NODE + NODE_STEP * f32(node))
            out.density[i] += exp(-rate[i] * exp_excess(gap) - HALF * gap * gap / variance)
    step = NODE_STEP / np.sqrt(f32(2 * np.pi) * variance)
    for i in range(y.size):
        mode = _lognormal_mode(y[i], predictor[i], variance)
        density, _, curvature = poisson_terms(y[i], mode)
        score = (mode - predictor[i]) / variance
        density += log(out.density[i] * sd[i] * step) - HALF * score * score * variance
        out.density[i], rate[i] = weight[i] * density, weight[i] * score
        sd[i] = weight[i] * curvature / (ONE + variance * curvature)


@dataclass(frozen=True)
class Poisson(Family):
    """y ~ Poisson(exp(predictor))."""

    name, scale = "poisson", "log"
    cells = poisson_cells
    counts = exact_bound = True

    def multiplier(self, shape: tuple, extra: Floats, rng: np.random.Generator) -> Floats | float:
        """What each record's mean is multiplied by."""
        return 1.0

    @np.errstate(over="ignore")
    def draw(
        self, predictor: Floats, extra: Floats, trials: Floats, rng: np.random.Generator
    ) -> Floats:
        mean = np.exp(predictor) * self.multiplier(predictor.shape, extra, rng)
        # NumPy cannot draw beyond 1e18. Anything near that is refused wherever it would be fitted.
        return rng.poisson(np.fmin(mean, 1e6 * MAX_COUNT)).astype(float)

    def log_density(self, y: Floats, trials: Floats, at: Series, extra: list[Series]) -> Series:
        return y * at - taylor.exp(at)

    def bound(self, y: Floats, mean: Series, half: Series, extra: list[Series]) -> Series | None:
        return y * mean - taylor.exp(mean + half)

    def normaliser(self, y: Floats, trials: Floats, extra: Floats) -> Floats:
        return np.array([-gammaln(y + 1), 0 * y, 0 * y])

    def link(self, y: Floats, trials: Floats) -> Floats:
        return np.log(y + 0.5)

    def log_constant(self, y: Floats, trials: Floats) -> Floats:
        return xlogy(y, y) - y - gammaln(y + 1)

    def residual_variance(self, extra: Floats) -> Floats | float:
        return 0.0

    def occurrence(self, fixed: Singles, variance: Floats, extra: Floats) -> Singles:
        return chance_of_any(fixed, variance + self.residual_variance(extra))

    def mean(self, fixed: Singles, variance: Floats, extra: Floats) -> Floats:
        # A draw far in the tail must not overflow, or it would have no rank.
        return np.exp(np.minimum(fixed + (variance + self.residual_variance(extra)) / 2, 150))


@dataclass(frozen=True)
class LognormalPoisson(Poisson):
    """y ~ Poisson(exp(predictor + e)), with e ~ N(0, extra)."""

    name = "lognormal_poisson"
    cells = lognormal_poisson_cells
    exact_bound = False

    @property
    def extras(self) -> int:
        return 1

    def multiplier(self, shape: tuple, extra: Floats, rng: np.random.Generator) -> Floats:
        return np.exp(np.sqrt(extra[0]) * rng.standard_normal(shape))

    def log_density(self, y: Floats, trials: Floats, at: Series, extra: list[Series]) -> Series:
        """By quadrature about the mode of e, which Wright's omega function gives."""
        sd = taylor.exp(0.5 * extra[0])
        omega = wrightomega(at.value + sd.value**2 * y + extra[0].value)
        centre, width = sd.value * y - omega / sd.value, (1 + omega) ** -0.5
        mode, total = at.value + sd.value * centre, Series({}, at.order)
        top = y * mode - np.exp(mode) - centre**2 / 2
        # A method may have nodes of its own, and all pairs of nodes at once overflow the cache.
        for node, weight in zip(*taylor.normal_nodes(EXACT_NODES), strict=True):
            e = centre + width * node
            given = super().log_density(y, trials, at + sd * e, extra)
            total += taylor.exp(given + (np.log(weight) + (node**2 - e**2) / 2 - top))
        return taylor.log(total * width) + top

    def bound(self, y: Floats, mean: Series, half: Series, extra: list[Series]) -> None:
        return None

    def residual_variance(self, extra: Floats) -> Floats:
        return extra[0]

    def dispersion(self, extra: Floats) -> Floats:
        return np.expm1(extra[0])


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    """y ~ Poisson(g exp(predictor)), where g is gamma with mean 1 and variance extra."""

    name = "negative_binomial"
    cells = negative_binomial_cells
    dispersed, exact_bound, loose_bound = True, False, True

    @property
    def extras(self) -> int:
        return 1

    def multiplier(self, shape: tuple, extra: Floats, rng: np.random.Generator) -> Floats:
        return rng.gamma(1 / extra[0], extra[0], shape)

    def log_density(self, y: Floats, trials: Floats, at: Series, extra: list[Series]) -> Series:
        return y * at - (y + taylor.exp(-extra[0])) * taylor.softplus(at + extra[0])

    def bound(self, y: Floats, mean: Series, half: Series, extra: list[Series]) -> Series:
        """By Jensen's inequality. It is loose for a species that is nearly Poisson."""
        return self.log_density(y, y, mean - half, extra) - taylor.exp(-extra[0]) * half

    def normaliser(self, y: Floats, trials: Floats, extra: Floats) -> Floats:
        out = np.empty((3, *y.shape))
        rising_product(np.ascontiguousarray(y), np.ascontiguousarray(extra[0]), out)
        out[0] -= gammaln(y + 1)
        return out

    def residual_variance(self, extra: Floats) -> Floats:
        """The variance of log g."""
        return polygamma(1, 1 / extra[0])

    def dispersion(self, extra: Floats) -> Floats:
        return extra[0]

    def occurrence(self, fixed: Singles, variance: Floats, extra: Floats) -> Singles:
        return chance_of_any(fixed, variance, extra[0])

    def mean(self, fixed: Singles, variance: Floats, extra: Floats) -> Floats:
        return Poisson().mean(fixed, variance, extra)
