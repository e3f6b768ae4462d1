"""Which checklists are visits to the same site."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from jsdmcheck.model import earth
from jsdmcheck.model.checklists import Checklists
from jsdmcheck.numerics.arrays import Flags, Integers

DROPPED = -1


@dataclass(frozen=True)
class Partition:
    site: Integers  # by checklist, numbered from 0 in the order of their first ones
    tuning: dict[str, float] = field(default_factory=dict)

    @classmethod
    def by(cls, *keys: np.ndarray, **tuning: float) -> Partition:
        """A site for each combination of the keys."""
        site = np.zeros(len(keys[0]), np.int64)
        for key in keys:
            codes, values = pd.factorize(key)
            site = pd.factorize(site * len(values) + codes)[0]
        return cls(site, tuning)

    @property
    def kept(self) -> Flags:
        return self.site != DROPPED

    @property
    def sizes(self) -> Integers:
        return np.bincount(self.site[self.kept])

    def only(self, kept: Flags) -> Partition:
        site, kept = np.full(self.site.size, DROPPED), kept & self.kept
        site[kept] = pd.factorize(self.site[kept])[0]
        return Partition(site, self.tuning)

    def turns(self, order: Integers) -> Integers:
        """How many checklists of its site come before each one, when they are taken in `order`."""
        site = pd.Series(self.site[order])
        return site.groupby(site).cumcount().to_numpy()[np.argsort(order)]

    def description(self, checklists: Checklists) -> dict[str, float]:
        sizes, site = pd.Series(self.sizes), self.site[self.kept]
        radii = earth.radii(checklists.longitude[self.kept], checklists.latitude[self.kept], site)
        reach = pd.Series(radii).groupby(site).max().round(6)
        return {
            "checklists_kept": sizes.sum(),
            "checklists_lost": self.site.size - sizes.sum(),
            "sites": sizes.size,
            **{f"size_{name}": sizes.agg(name) for name in ("min", "max", "mean")},
            "size_sd": sizes.std(),
            "single_visit_share": (sizes == 1).mean(),
            "radius_km_mean": reach.mean(),
            "radius_km_max": reach.max(),
        } | self.tuning
