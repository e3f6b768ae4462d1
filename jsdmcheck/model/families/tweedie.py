"""Biomass or cover: a positive amount, or exactly zero."""

from dataclasses import dataclass

import numpy as np

from jsdmcheck.model.families.base import Family
from jsdmcheck.model.families.counts import Poisson
from jsdmcheck.model.families.normalisers import tweedie_series
from jsdmcheck.model.families.occurrence import chance_of_any
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.taylor import Series, exp


@dataclass(frozen=True)
class Tweedie(Family):
    """A Poisson number of gamma pieces, with variance extra mean^power and a log link."""

    power: float
    name, scale = "tweedie", "log"
    counts = dispersed = exact_bound = True

    @property
    def extras(self) -> int:
        return 1

    def log_density(self, y: Floats, trials: Floats, at: Series, extra: list[Series]) -> Series:
        return self.bound(y, at, 0, extra)

    def bound(self, y: Floats, mean: Series, half: Series | int, extra: list[Series]) -> Series:
        first, second = (
            exp(a * mean + a * a * half - extra[0]) for a in (1 - self.power, 2 - self.power)
        )
        return y / (1 - self.power) * first - 1 / (2 - self.power) * second

    def normaliser(self, y: Floats, trials: Floats, extra: Floats) -> Floats:
        out = np.zeros((3, *y.shape))
        tweedie_series(np.ascontiguousarray(y), np.ascontiguousarray(extra[0]), self.power, out)
        return out

    def draw(
        self, predictor: Floats, extra: Floats, trials: Floats, rng: np.random.Generator
    ) -> Floats:
        p, phi = self.power, extra[0]
        pieces = Poisson().draw((2 - p) * predictor - np.log((2 - p) * phi), extra, trials, rng)
        return rng.gamma(pieces * (2 - p) / (p - 1), phi * (p - 1) * np.exp((p - 1) * predictor))

    def link(self, y: Floats, trials: Floats) -> Floats:
        return np.log(y + 0.2 * np.fmax(np.nanmean(y, axis=0), 1e-9))

    def residual_variance(self, extra: Floats) -> float:
        return 0.0

    def dispersion(self, extra: Floats) -> Floats:
        return extra[0]

    def sampling_variance(self, mean: Floats, extra: Floats) -> Floats:
        return np.log1p(extra[0] * mean ** (self.power - 2))

    def occurrence(self, fixed: Singles, variance: Floats, extra: Floats) -> Singles:
        slope = 2 - self.power
        log_pieces = (slope * fixed - np.log(slope * extra[0])).astype(np.float32)
        return chance_of_any(log_pieces, slope**2 * variance)

    def mean(self, fixed: Singles, variance: Floats, extra: Floats) -> Floats:
        return Poisson().mean(fixed, variance, extra)
