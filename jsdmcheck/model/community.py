"""What an engine is given."""

from dataclasses import dataclass, replace

import numpy as np

from jsdmcheck.model.families import Family
from jsdmcheck.numerics.arrays import Flags, Floats, Integers

INTERCEPT = "intercept"


@dataclass(frozen=True)
class Community:
    """Records of species at sites, with the model matrices. Each starts with its intercept."""

    y: Floats  # (sites, species); NaN where a species was not surveyed
    x: Floats  # (sites, terms)
    t: Floats  # (species, trait terms)
    offset: Floats  # (sites,)
    families: tuple[Family, ...]  # one per species
    species: tuple[str, ...]
    terms: tuple[str, ...]
    trait_terms: tuple[str, ...]

    @property
    def observed(self) -> Flags:
        return ~np.isnan(self.y)

    @property
    def surveyed(self) -> Flags:
        """The sites at which any species was looked for."""
        return self.observed.sum(axis=1) > 0

    def at(self, sites: Integers | Flags) -> "Community":
        """The same species at some of the sites."""
        return replace(self, y=self.y[sites], x=self.x[sites], offset=self.offset[sites])
