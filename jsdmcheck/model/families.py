"""Kinds of response. Each is written once, for the simulator, the estimands and prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from jsdmcheck.numerics import normal
from jsdmcheck.numerics.arrays import Floats, Integers, Singles
from jsdmcheck.numerics.jit import entry


class Family(Protocol):
    def draw(self, predictor: Floats, rng: np.random.Generator) -> Floats:
        """Responses, given the linear predictor with its latent factors."""

    def occurrence(self, fixed: Singles, latent_variance: Floats) -> Singles:
        """Pr(y > 0) by site and draw, from the predictor without its factors and their variance."""


@dataclass(frozen=True)
class Probit:
    """y = 1 where the linear predictor plus a standard normal is positive."""

    def draw(self, predictor: Floats, rng: np.random.Generator) -> Floats:
        return (predictor + rng.standard_normal(predictor.shape) > 0).astype(float)

    def occurrence(self, fixed: Singles, latent_variance: Floats) -> Singles:
        scaled = np.divide(fixed, np.sqrt(1 + latent_variance), dtype=np.float32, order="C")
        _apply_cdf(scaled.reshape(-1))
        return scaled


@entry("the probit link")
def _apply_cdf(values: Singles) -> None:
    for i in range(values.size):
        values[i] = normal.cdf(values[i])


FAMILIES: dict[str, Family] = {"probit": Probit()}


def by_family(families: Sequence[Family]) -> Iterator[tuple[Family, Integers]]:
    """Each family, with the positions of the species that have it."""
    for family in dict.fromkeys(families):
        yield family, np.flatnonzero([other == family for other in families])


def draw_responses(
    families: Sequence[Family], fixed: Floats, loadings: Floats, rng: np.random.Generator
) -> Floats:
    """A table of sites by species, with new site factors added to the fixed predictor."""
    predictor = fixed + rng.standard_normal((len(fixed), loadings.shape[1])) @ loadings.T
    y = np.empty_like(predictor)
    for family, species in by_family(families):
        y[:, species] = family.draw(predictor[:, species], rng)
    return y
