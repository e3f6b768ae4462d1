"""Counts with extra zeros. The last of a species' extras is the odds of one."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from jsdmcheck.model.families.base import Family
from jsdmcheck.model.families.counts import NegativeBinomial, Poisson
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.taylor import Series, softplus, where


@dataclass(frozen=True)
class ZeroInflatedPoisson(Family):
    name, scale = "zero_inflated_poisson", "log"
    counts = inflated = loose_bound = True
    plain: ClassVar[Poisson] = Poisson()

    @property
    def extras(self) -> int:
        return self.plain.extras + 1

    def kept(self, extra: Floats) -> Floats:
        return 1 / (1 + extra[self.plain.extras])

    def log_density(self, y: Floats, trials: Floats, at: Series, extra: list[Series]) -> Series:
        return self._mix(y, self.plain.log_density(y, trials, at, extra), extra[-1])

    def bound(self, y: Floats, mean: Series, half: Series, extra: list[Series]) -> Series | None:
        plain = self.plain.bound(y, mean, half, extra)
        return plain and self._mix(y, plain, extra[-1])

    @staticmethod
    def _mix(y: Floats, plain: Series, log_odds: Series) -> Series:
        return where(y > 0, plain, log_odds + softplus(plain - log_odds)) - softplus(log_odds)

    def normaliser(self, y: Floats, trials: Floats, extra: Floats) -> Floats:
        return self.plain.normaliser(y, trials, extra)

    def draw(
        self, predictor: Floats, extra: Floats, trials: Floats, rng: np.random.Generator
    ) -> Floats:
        counts = self.plain.draw(predictor, extra, trials, rng)
        return counts * (rng.random(predictor.shape) < self.kept(extra))

    def link(self, y: Floats, trials: Floats) -> Floats:
        return self.plain.link(y, trials)

    def residual_variance(self, extra: Floats) -> Floats | float:
        return self.plain.residual_variance(extra)

    def dispersion(self, extra: Floats) -> Floats:
        return self.plain.dispersion(extra)

    def occurrence(self, fixed: Singles, variance: Floats, extra: Floats) -> Singles:
        return self.plain.occurrence(fixed, variance, extra) * self.kept(extra).astype(np.float32)

    def mean(self, fixed: Singles, variance: Floats, extra: Floats) -> Floats:
        return self.plain.mean(fixed, variance, extra) * self.kept(extra)


@dataclass(frozen=True)
class ZeroInflatedNegativeBinomial(ZeroInflatedPoisson):
    name, plain, dispersed = "zero_inflated_negative_binomial", NegativeBinomial(), True
