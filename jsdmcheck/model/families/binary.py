"""Presence, and successes out of a number of trials."""

import math
from dataclasses import dataclass

import numpy as np
from numpy import float32 as f32
from scipy.special import gammaln

from jsdmcheck.model.families.base import Family, Terms
from jsdmcheck.model.families.occurrence import chance_of_any
from jsdmcheck.numerics import normal, taylor
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.elementary import ONE, ZERO, exp, exp_complement, log, softplus
from jsdmcheck.numerics.jit import entry, inline, kernel
from jsdmcheck.numerics.taylor import Series


@inline
def probit_curvature(margin: f32) -> f32:
    mills = normal.rough_mills(margin)
    return min(max(mills * (mills + margin), ZERO), ONE)


@kernel
def probit_cells(
    y: Singles, weight: Singles, predictor: Singles, extra: Floats, out: Terms
) -> None:
    for i in range(y.size):
        write_probit(weight[i] * (y[i] + y[i] - ONE), predictor[i], out, i)


@inline
def write_probit(sign: f32, predictor: f32, out: Terms, i: int) -> None:
    """The sign is 1 for a presence, -1 for an absence, and 0 for no survey."""
    margin = sign * predictor
    out.density[i] = abs(sign) * normal.log_cdf(margin)
    out.score[i] = sign * normal.rough_mills(margin)
    out.curvature[i] = abs(sign) * probit_curvature(margin)


@kernel
def logit_cells(y: Singles, weight: Singles, predictor: Singles, extra: Floats, out: Terms) -> None:
    for i in range(y.size):
        log_success, log_failure = -softplus(-predictor[i]), -softplus(predictor[i])
        p = exp(log_success)
        out.density[i] = y[i] * log_success + (weight[i] - y[i]) * log_failure
        out.score[i] = y[i] - weight[i] * p
        out.curvature[i] = weight[i] * p * (ONE - p)


@kernel
def cloglog_cells(
    y: Singles, weight: Singles, predictor: Singles, extra: Floats, out: Terms
) -> None:
    for i in range(y.size):
        rate, failures = exp(predictor[i]), weight[i] - y[i]
        p = exp_complement(rate)
        slope = rate * (ONE - p) / p  # of log p
        out.density[i] = y[i] * log(p) - failures * rate
        out.score[i] = y[i] * slope - failures * rate
        out.curvature[i] = y[i] * max(slope * (slope + rate - ONE), ZERO) + failures * rate


@kernel
def allow_for_misses(missed: Singles, terms: Terms, absent: Singles) -> None:
    """Turn the terms of an absence into those of no record, where `missed` is not 0.

    That is the chance of no record if the species is present. `absent` gets the chance that it
    truly is absent. The curvature is clipped, since this likelihood is not log-concave.
    """
    for i in range(missed.size):
        chance, score = exp(terms.density[i]), terms.score[i]
        total = missed[i] + (ONE - missed[i]) * chance
        absent[i] = chance / total if missed[i] > ZERO else ONE
        share = (ONE - missed[i]) * absent[i]
        terms.density[i] = log(total) if missed[i] > ZERO else terms.density[i]
        terms.score[i] = share * score
        terms.curvature[i] = share * max(terms.curvature[i] - (ONE - share) * score * score, ZERO)


@entry("the probit link")
def _apply_cdf(values: Singles) -> None:
    for i in range(values.size):
        values[i] = normal.cdf(values[i])


@dataclass(frozen=True)
class Probit(Family):
    """y = 1 where the predictor plus a standard normal is positive."""

    name = scale = "probit"
    cells = probit_cells
    threshold = presence_only = loose_bound = latent_normal = True

    def log_density(self, y: Floats, trials: Floats, at: Series, extra: list[Series]) -> Series:
        return taylor.log_cdf((2 * y - 1) * at)

    def bound(self, y: Floats, mean: Series, half: Series, extra: list[Series]) -> Series:
        """The curvature of the log density never exceeds 1."""
        return self.log_density(y, y, mean, extra) - half

    def draw(
        self, predictor: Floats, extra: Floats, trials: Floats, rng: np.random.Generator
    ) -> Floats:
        return (predictor + rng.standard_normal(predictor.shape) > 0).astype(float)

    def residual_variance(self, extra: Floats) -> float:
        return 1.0

    def occurrence(self, fixed: Singles, variance: Floats, extra: Floats) -> Singles:
        scaled = np.divide(fixed, np.sqrt(1 + variance), dtype=f32, order="C")
        _apply_cdf(scaled.reshape(-1))
        return scaled


@dataclass(frozen=True)
class Binomial(Family):
    """y ~ Binomial(trials, 1 / (1 + exp(-predictor)))."""

    name, scale = "binomial", "logit"
    cells = logit_cells
    threshold = repeated = True

    @staticmethod
    @np.errstate(over="ignore")
    def probability(predictor: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-predictor))

    def log_density(self, y: Floats, trials: Floats, at: Series, extra: list[Series]) -> Series:
        return y * at - trials * taylor.softplus(at)

    def draw(
        self, predictor: Floats, extra: Floats, trials: Floats, rng: np.random.Generator
    ) -> Floats:
        return rng.binomial(trials.astype(int), self.probability(predictor)).astype(float)

    def log_constant(self, y: Floats, trials: Floats) -> Floats:
        return gammaln(trials + 1) - gammaln(y + 1) - gammaln(trials - y + 1)

    def residual_variance(self, extra: Floats) -> float:
        return math.pi**2 / 3

    def occurrence(self, fixed: Singles, variance: Floats, extra: Floats) -> Singles:
        return chance_of_any(fixed, variance, dispersion=1.0)


@dataclass(frozen=True)
class BinomialCloglog(Binomial):
    """y ~ Binomial(trials, 1 - exp(-exp(predictor))): the chance of any Poisson event."""

    name, scale = "binomial_cloglog", "cloglog"
    cells = cloglog_cells

    @staticmethod
    @np.errstate(over="ignore")
    def probability(predictor: np.ndarray) -> np.ndarray:
        return -np.expm1(-np.exp(predictor))

    def log_density(self, y: Floats, trials: Floats, at: Series, extra: list[Series]) -> Series:
        # Either part may be infinite where no trial needs it.
        success, failure = (taylor.exp(at * (count > 0)) for count in (y, trials - y))
        return y * taylor.log_complement(-success) - (trials - y) * failure

    def residual_variance(self, extra: Floats) -> float:
        return math.pi**2 / 6

    def occurrence(self, fixed: Singles, variance: Floats, extra: Floats) -> Singles:
        return chance_of_any(fixed, variance)


@dataclass(frozen=True)
class Logit(Binomial):
    name, presence_only, repeated = "logit", True, False


@dataclass(frozen=True)
class Cloglog(BinomialCloglog):
    name, presence_only, repeated = "cloglog", True, False
