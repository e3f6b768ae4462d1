"""Checklists as numbers: what the methods that make sites are given."""

from dataclasses import dataclass, replace

import numpy as np

from jsdmcheck.numerics.arrays import Floats, Integers


@dataclass(frozen=True)
class Checklists:
    """A row for each checklist, from the earliest to the latest."""

    longitude: Floats
    latitude: Floats
    locality: Integers
    observer: Integers | None
    season: Integers  # no site spans two
    habitat: Floats  # the variables that are clustered, in any units
    x: Floats  # the model matrix of occupancy, at the checklist's own point
    w: Floats  # and that of detection
    y: Floats  # by species: 1 detected, 0 not, NaN not looked for

    def __len__(self) -> int:
        return len(self.y)

    def at(self, rows: np.ndarray) -> Checklists:
        return replace(self, **{k: v[rows] for k, v in vars(self).items() if v is not None})
