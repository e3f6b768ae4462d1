"""The distinct points of a set of checklists, with their habitat."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jsdmcheck.model import earth
from jsdmcheck.model.checklists import Checklists
from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.numerics.distances import diameter
from jsdmcheck.numerics.groups import group_means


@dataclass(frozen=True)
class Locations:
    """They are sorted by their coordinates, so the order of the checklists breaks no tie."""

    of_checklist: Integers
    position: Floats  # in km through space, or in degrees
    habitat: Floats  # each variable from 0 to 1
    in_degrees: bool

    @classmethod
    def of(cls, checklists: Checklists, in_degrees: bool = False) -> Locations:
        points, which = np.unique(
            checklists.longitude + 1j * checklists.latitude, return_inverse=True
        )
        position = np.column_stack([points.real, points.imag])
        if not in_degrees:
            position = earth.upright(earth.on_sphere(*position.T))
        habitat = group_means(unit_range(checklists.habitat), which)
        return cls(which, position - position.mean(axis=0) * in_degrees, habitat, in_degrees)

    def __len__(self) -> int:
        return len(self.position)

    @property
    def plane(self) -> Floats:
        return self.position if self.in_degrees else earth.stereographic(self.position)

    @cached_property
    def diameters(self) -> tuple[float, float]:
        """Of habitat and of position; 1 in place of 0, so that they can divide."""
        return diameter(self.habitat) or 1.0, diameter(self.position) or 1.0

    @cached_property
    def on_one_scale(self) -> Floats:
        """Position beside habitat. In km its axes shrink together, and so keep their shape."""
        extent = np.ptp(self.position, axis=0).max() or 1.0
        position = unit_range(self.position) if self.in_degrees else self.position / extent
        return np.hstack([position, self.habitat])


def unit_range(values: Floats) -> Floats:
    """A constant column becomes 0."""
    spread = np.ptp(values, axis=0)
    return (values - values.min(axis=0)) / np.where(spread > 0, spread, 1)
