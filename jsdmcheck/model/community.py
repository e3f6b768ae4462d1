"""What an engine is given."""

from dataclasses import dataclass, replace

import numpy as np

from jsdmcheck.model.families import Columns
from jsdmcheck.model.levels import Level, Selection
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.model.visits import Visits
from jsdmcheck.numerics.arrays import Flags, Floats

INTERCEPT = "intercept"


@dataclass(frozen=True)
class Community:
    """Records of species at sites, with the model matrices. Each starts with its intercept.

    To an engine, the abundance part of a hurdle is one more species.
    """

    y: Floats  # (sites, species); NaN where a species was not surveyed
    x: Floats  # (sites, terms)
    t: Floats  # (species, trait terms)
    offset: Floats  # (sites,)
    trials: Floats  # (sites,), for the binomial families
    columns: Columns  # each species' family
    species: tuple[str, ...]
    terms: tuple[str, ...]
    trait_terms: tuple[str, ...]
    levels: tuple[Level, ...] = ()  # beside the site level
    relatedness: Floats | None = None  # (species, species): the phylogenetic correlation
    visits: Visits | None = None  # with these, y says whether any visit recorded a species
    in_axes: tuple[int, ...] = ()  # the terms that act only through an ordination's axes

    @property
    def observed(self) -> Flags:
        return ~np.isnan(self.y)

    @property
    def surveyed(self) -> Flags:
        """The sites at which any species was looked for."""
        return self.observed.sum(axis=1) > 0

    @property
    def weight(self) -> Floats:
        """Each record's trials, or 1; 0 where there is none."""
        return self.columns.trials(self.trials) * self.observed

    @property
    def mean_site(self) -> tuple[Floats, Floats]:
        """The mean row of x, and the mean offset."""
        return self.x.mean(axis=0, keepdims=True), self.offset.mean(keepdims=True)

    @property
    def level_names(self) -> tuple[str, ...]:
        return (SITE_LEVEL, *(level.name for level in self.levels))

    @property
    def lags(self) -> list[tuple[int, float]]:
        """Each distance at which correlations are reported, after its place in `level_names`."""
        spaces = ((r, level.space) for r, level in enumerate(self.levels, 1))
        return [(r, distance) for r, space in spaces if space for distance in space.distances]

    @property
    def surface(self) -> Level | None:
        """The level over which each species has a short-range process, in place of white noise."""
        return next((own for own in self.levels if own.space and own.space.short_range), None)

    def at(self, sites: Selection) -> Community:
        """The same species at some of the sites."""
        by_site = {name: getattr(self, name)[sites] for name in ("y", "x", "offset", "trials")}
        levels = tuple(level.at(sites) for level in self.levels)
        return replace(self, **by_site, levels=levels, visits=self.visits and self.visits.at(sites))

    def simulate(self, draw: Parameters, rng: np.random.Generator) -> Community:
        """New records, with new factors at every level. What was not surveyed stays missing."""
        columns, fixed = self.columns, self.offset[:, None] + self.x @ draw.beta.T
        for level in self.levels:
            fixed += level.draw(draw.ranges_of(level.name), rng) @ draw.levels[level.name].T
        trials = columns.trials(self.trials)
        if (surface := self.surface) and surface.space:
            fixed += (
                rng.standard_normal((len(fixed), draw.levels[SITE_LEVEL].shape[1]))
                @ draw.levels[SITE_LEVEL].T
            )
            y = 1.0 * (
                fixed + surface.draw(np.full(fixed.shape[1], surface.space.short_range), rng) > 0
            )
        else:
            y = columns.draw(fixed, draw.levels[SITE_LEVEL], draw.extra, trials, rng)
        y[~self.observed[:, columns.owners]] = np.nan
        if self.visits is None or draw.detection is None:
            return replace(self, y=y)
        visits = self.visits.simulate(y, draw.detection.beta, rng)
        return replace(self, y=visits.records, visits=visits)
