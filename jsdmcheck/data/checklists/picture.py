"""The pixels of a map, with the model matrix of their habitat."""

from dataclasses import dataclass

import numpy as np

from jsdmcheck.data.checklists.habitat import DEGREES, Habitat, lacking
from jsdmcheck.data.coding import Coding, as_text
from jsdmcheck.data.expression import Variables
from jsdmcheck.errors import listing
from jsdmcheck.model.checklists import Checklists
from jsdmcheck.numerics.arrays import Flags, Floats

SIDE = 160  # pixels along the longer side


@dataclass(frozen=True)
class Picture:
    """Occupancy is drawn only within the range of habitat that the checklists span."""

    axes: tuple[str, str]
    centres: Floats  # (rows, columns, 2), from the south-west
    covered: Flags  # (rows, columns): the habitat is known
    surveyed: Flags
    x: Floats  # of the surveyed pixels

    @property
    def aspect(self) -> float:
        """A unit northwards, in units eastwards."""
        return _aspect(self.axes, self.centres)


def picture_of(
    habitat: Habitat | None, train: Checklists, fitted: Variables, coding: Coding
) -> tuple[Picture | None, list[str]]:
    """The picture, or a note on why there is none."""
    if habitat is None or not coding.formula.variables:
        return None, []
    if absent := [name for name in coding.formula.variables if name not in habitat.names]:
        return None, [f"There is no map, because data.habitat lacks {listing(absent)}."]
    bounds = habitat.bounds(np.column_stack([train.longitude, train.latitude]))
    sides = (bounds[1] - bounds[0]) * [1, _aspect(habitat.axes, bounds)]
    counts = np.maximum(np.round(SIDE * sides / sides.max()), 2).astype(int)
    centres = np.stack(np.meshgrid(*map(np.linspace, *bounds, counts, strict=True)), axis=2)
    under, categories = habitat.at(centres.reshape(-1, 2)), coding.formula.categories
    within = [_within(own, fitted[name], name in categories) for name, own in under.items()]
    if not (surveyed := np.all(within, axis=0)).any():
        return None, [
            "There is no map: no cell's habitat is like the checklists'. Check the units."
        ]
    inside = {name: values[surveyed] for name, values in under.items()}
    x, shape = coding.matrix(inside, ["a map cell"] * surveyed.sum()), centres.shape[:2]
    covered = ~lacking(under).reshape(shape)
    return Picture(habitat.axes, centres, covered, surveyed.reshape(shape), x), []


def _aspect(axes: tuple[str, str], points: Floats) -> float:
    return 1 / np.cos(np.radians(points[..., 1].mean())) if axes == DEGREES else 1.0


def _within(values: np.ndarray, fitted: np.ndarray, is_category: bool) -> Flags:
    if is_category or not values.dtype.kind == fitted.dtype.kind == "f":
        return np.isin(as_text(values), as_text(fitted))
    return (values >= fitted.min()) & (values <= fitted.max())
