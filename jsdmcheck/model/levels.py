"""A random level beside that of the sites: plots, regions, years or places."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from jsdmcheck.model.space import Space
from jsdmcheck.numerics.arrays import Flags, Floats, Integers, Singles

type Selection = Integers | Flags | slice


class Placement(NamedTuple):
    """Where some sites stand in a fitted level."""

    unit: Integers  # (sites,); -1 for a unit that the fit has not seen
    points: Floats | None = None  # (sites, axes)

    def at(self, sites: Selection) -> Placement:
        return Placement(self.unit[sites], None if self.points is None else self.points[sites])


@dataclass(frozen=True)
class Level:
    name: str
    unit_of: Integers  # (sites,); every unit has a site
    space: Space | None = None

    @property
    def sizes(self) -> Integers:
        return np.bincount(self.unit_of)

    @property
    def first_sites(self) -> Integers:
        """One site of each unit."""
        return np.unique(self.unit_of, return_index=True)[1]

    @property
    def is_site_sized(self) -> bool:
        """Then only distance tells its factors from those of the sites."""
        return self.sizes.size == self.unit_of.size

    def is_constant(self, by_site: np.ndarray) -> Flags:
        """Whether each column is the same throughout every unit."""
        return (by_site == by_site[self.first_sites[self.unit_of]]).all(axis=0)

    def at(self, sites: Selection) -> Level:
        kept, unit_of = np.unique(self.unit_of[sites], return_inverse=True)
        space = self.space and replace(self.space, points=self.space.points[kept])
        return Level(self.name, unit_of, space)

    def held_out(self, training: Flags) -> Placement:
        """The other sites, in the level `at` the training ones."""
        seen, own = (
            np.isin(np.arange(self.sizes.size), self.unit_of[training]),
            self.unit_of[~training],
        )
        unit = np.where(seen, seen.cumsum() - 1, -1)[own]
        return Placement(unit, self.space.points[own] if self.space else None)

    def factors_at(self, placement: Placement, scores: Singles, ranges: Floats) -> Singles:
        """Their mean and their variance, each by site, factor and draw, given the units' scores."""
        new = placement.unit < 0
        found = np.zeros((2, new.size, *ranges.shape), np.float32)
        found[0, ~new], found[1, new] = scores[placement.unit[~new]], 1
        if self.space and placement.points is not None and new.any():
            found[:, new] = self.space.interpolate(scores, ranges, placement.points[new])
        return found

    def draw(self, ranges: Floats, rng: np.random.Generator) -> Floats:
        """New factors with these ranges, by site."""
        if self.space is None or not ranges.size:
            return rng.standard_normal((self.sizes.size, ranges.size))[self.unit_of]
        return np.column_stack([self.space.draw(reach, rng) for reach in ranges])[self.unit_of]
