"""Kinds of response, and how species with different ones make up a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from jsdmcheck.errors import InputError
from jsdmcheck.model.families.base import Family
from jsdmcheck.model.families.binary import Binomial, BinomialCloglog, Cloglog, Logit, Probit
from jsdmcheck.model.families.counts import LognormalPoisson, NegativeBinomial, Poisson
from jsdmcheck.model.families.gaussian import Gaussian
from jsdmcheck.model.families.inflated import ZeroInflatedNegativeBinomial, ZeroInflatedPoisson
from jsdmcheck.model.families.ordinal import Ordinal
from jsdmcheck.model.families.tweedie import Tweedie
from jsdmcheck.numerics.arrays import Floats, Integers

__all__ = ["Columns", "Family", "Gaussian", "Ordinal", "Poisson", "Probit", "Tweedie"]

HURDLE, ABUNDANCE = "hurdle", "abundance"
_PLAIN = (
    *(Probit(), Logit(), Cloglog(), Binomial(), BinomialCloglog()),
    *(Poisson(), LognormalPoisson(), NegativeBinomial(), Gaussian()),
    *(ZeroInflatedPoisson(), ZeroInflatedNegativeBinomial()),
)


def family_named(name: str, classes: int = 2, power: float = 1.5) -> Family:
    """Of a hurdle, this is the presence part."""
    others = {HURDLE: Probit(), Ordinal.name: Ordinal(classes), Tweedie.name: Tweedie(power)}
    return (others | {family.name: family for family in _PLAIN})[name]


@dataclass(frozen=True)
class Columns:
    """The columns of a response table: the species, then a second one for each hurdle species.

    That holds its log abundance where it is present, is missing elsewhere, and is Gaussian.
    """

    families: tuple[Family, ...]
    hurdles: tuple[int, ...] = ()  # the species of each second column

    @classmethod
    def of(cls, names: Sequence[str], classes: int = 2, power: float = 1.5) -> Columns:
        hurdles = tuple(j for j, name in enumerate(names) if name == HURDLE)
        known = {name: family_named(name, classes, power) for name in set(names)}
        return cls((*(known[name] for name in names), *[Gaussian()] * len(hurdles)), hurdles)

    @property
    def n_species(self) -> int:
        return len(self.families) - len(self.hurdles)

    @property
    def owners(self) -> Integers:
        """Each column's species."""
        return np.array([*range(self.n_species), *self.hurdles])

    @property
    def extras(self) -> int:
        return max(family.extras for family in self.families)

    def having(self, quality: str) -> Integers:
        """The columns whose family has this quality."""
        return np.flatnonzero([getattr(family, quality) for family in self.families])

    def groups(self) -> Iterator[tuple[Family, Integers]]:
        for family in dict.fromkeys(self.families):
            yield family, np.flatnonzero([other == family for other in self.families])

    def names(self, species: Sequence[str]) -> tuple[str, ...]:
        return (*species, *(f"{species[j]} ({ABUNDANCE})" for j in self.hurdles))

    def traits(self, t: Floats, terms: Sequence[str]) -> tuple[Floats, tuple[str, ...]]:
        """Abundance gets a Gamma of its own, written as a difference from that of presence."""
        if not self.hurdles:
            return t, tuple(terms)
        rows, second = t[self.owners], np.arange(len(self.families))[:, None] >= self.n_species
        added = [ABUNDANCE, *(f"{ABUNDANCE}:{term}" for term in terms[1:])]
        return np.hstack([rows, rows * second]), (*terms, *added)

    def relatedness(self, by_species: Floats | None) -> Floats | None:
        """A hurdle's two parts each follow the tree, and are unrelated to one another."""
        if by_species is None:
            return None
        second = np.arange(len(self.families)) >= self.n_species
        return by_species[np.ix_(self.owners, self.owners)] * (second[:, None] == second)

    @property
    def is_presence(self) -> bool:
        """Only then can a species be missed, and nothing else about its record be wrong."""
        return all(family.presence_only for family in self.families)

    def require_intensity(self, key: str) -> None:
        """An area multiplies an intensity, so the link must be its log."""
        if not all(own.scale in ("log", "cloglog") for own in self.families):
            raise InputError(
                f"{key} needs the cloglog family, or counts. Under other links a probability is "
                "that of a point, and cannot be scaled to an area."
            )

    def trials(self, by_site: Floats) -> Floats:
        """By site and column. Only the binomial families have more than one."""
        return np.where([family.repeated for family in self.families], by_site[:, None], 1.0)

    def draw(
        self,
        fixed: Floats,
        loadings: Floats,
        extra: Floats,
        trials: Floats,
        rng: np.random.Generator,
    ) -> Floats:
        """A table of sites by columns, with new site factors added to the fixed predictor."""
        predictor = fixed + rng.standard_normal((len(fixed), loadings.shape[1])) @ loadings.T
        y = np.empty_like(predictor)
        for family, own in self.groups():
            y[:, own] = family.draw(predictor[:, own], extra[own].T, trials[:, own], rng)
        return self.hide_absent(y)

    def hide_absent(self, y: Floats) -> Floats:
        """Blank each abundance, in place, where its species was not seen to be present."""
        abundance = y[:, self.n_species :]
        abundance[y[:, list(self.hurdles)] != 1] = np.nan
        return y
