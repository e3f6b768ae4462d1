"""What an engine is given."""

from dataclasses import dataclass, replace

import numpy as np

from jsdmcheck.model.families import Columns
from jsdmcheck.numerics.arrays import Flags, Floats, Integers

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

    def at(self, sites: Integers | Flags | slice) -> "Community":
        """The same species at some of the sites."""
        by_site = {name: getattr(self, name)[sites] for name in ("y", "x", "offset", "trials")}
        return replace(self, **by_site)

    def simulate(
        self, beta: Floats, loadings: Floats, extra: Floats, rng: np.random.Generator
    ) -> Floats:
        """New records at these sites, with new factors. What was not surveyed stays missing."""
        columns, fixed = self.columns, self.offset[:, None] + self.x @ beta.T
        y = columns.draw(fixed, loadings, extra, columns.trials(self.trials), rng)
        y[~self.observed[:, columns.owners]] = np.nan
        return y
