"""What each family accepts in a cell, and how the cells become the responses that are fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jsdmcheck.config.schema import MAX_CLASSES, MAX_COUNT, Data, Model
from jsdmcheck.data.numbers import MISSING
from jsdmcheck.data.table import Table
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.model.families import HURDLE, Columns, Gaussian, Ordinal, Tweedie
from jsdmcheck.numerics.arrays import Floats

NOT_SUMMED = (Gaussian.name, Ordinal.name)


@dataclass(frozen=True)
class Encoded:
    """A fitted Gaussian response is (the recorded one - centre) / spread."""

    y: Floats  # with a second column for each hurdle species
    classes: list[str]
    centre: list[float]
    spread: list[float]
    notes: list[str]


def family_of(species: str, model: Model) -> str:
    by_fold = {name.casefold(): family for name, family in model.families.items()}
    return model.families.get(species) or by_fold.get(species.casefold(), model.family)


def families_of(species: Sequence[str], model: Model, section: str = "model") -> list[str]:
    known = {name.casefold() for name in species}
    for name in model.families:
        if name.casefold() not in known:
            raise InputError(
                f"{section}.families: there is no species {name!r}.{suggest(name, species)}"
            )
    return [family_of(name, model) for name in species]


def read_values(table: Table, column: int, family: str, data: Data, hint: str) -> Floats:
    """NaN marks a missing value. A named ordinal class becomes its position."""
    if family == Ordinal.name and data.classes:
        return _class_positions(table, column, data.classes)
    if family == Ordinal.name:
        hint = "List the classes in order under data.classes."
    values = table.numbers(column, hint)
    if family == Gaussian.name:
        wrong, wanted = np.abs(values) > 1e100, "a usable number"
    elif family in (HURDLE, Ordinal.name, Tweedie.name):
        wrong, wanted = (values < 0) | (values > 1e100), "zero or a positive number"
    else:
        wrong = (values < 0) | (values > np.floor(values)) | (values > MAX_COUNT)
        wanted = f"a count (0, 1, 2, ... up to {MAX_COUNT:,}, or blank)"
    for row in np.flatnonzero(wrong)[:1]:
        raise table.refuse(row, column, f"{table.cells[row, column]!r} is not {wanted}. {hint}")
    return values


def _class_positions(table: Table, column: int, classes: list[str]) -> Floats:
    position = dict.fromkeys(MISSING, np.nan)
    for i, name in enumerate(classes):
        position |= dict.fromkeys([name.casefold(), name.replace(".", ",")], float(i))
    for row, text in enumerate(table.cells[:, column]):
        if text.casefold() not in position:
            problem = f"{text!r} is not among data.classes: {listing(classes, MAX_CLASSES)}."
            raise table.refuse(row, column, problem)
    return np.array([position[text.casefold()] for text in table.cells[:, column]])


def as_fitted(values: Floats, columns: Columns) -> Floats:
    """Counts as presences where a family needs those, and each hurdle's log abundance."""
    y, presence = values[:, columns.owners], columns.having("presence_only")
    y[:, presence] = np.sign(y[:, presence])
    y[:, columns.n_species :] = np.log(columns.hide_absent(y)[:, columns.n_species :])
    return y


def encode(values: Floats, species: Sequence[str], data: Data, model: Model) -> Encoded:
    names = np.array(families_of(species, model))
    columns, notes = Columns.of(list(names)), []
    y = as_fitted(values, columns)
    presence, ordinal = columns.having("presence_only"), np.flatnonzero(names == Ordinal.name)
    if (values[:, np.setdiff1d(presence, columns.hurdles)] > 1).any():
        notes.append("Counts were reduced to presence and absence.")
    classes: list[str] = []
    if ordinal.size:
        classes, y[:, ordinal] = _classes(y[:, ordinal], data.classes)
        notes.append(
            f"The ordinal classes, from absent upwards, are {listing(classes, MAX_CLASSES)}."
        )
    centre, spread = np.zeros(y.shape[1]), np.ones(y.shape[1])
    abundance = y[:, columns.n_species :]
    if data.standardise and np.isfinite(abundance).any():
        # One centre for all, so that differences between species remain.
        centre[columns.n_species :] = np.nanmean(abundance)
        notes.append(
            "Abundance is fitted as its natural log, less the mean of that over all species."
        )
    if data.standardise and (gaussian := np.flatnonzero(names == Gaussian.name)).size:
        for j in gaussian.tolist():
            centre[j], spread[j] = _scale(y[:, j], species[j], model)
        notes.append("Each Gaussian response was standardised, so its effects are in SDs of it.")
    return Encoded((y - centre) / spread, classes, centre.tolist(), spread.tolist(), notes)


def _classes(values: Floats, declared: list[str] | None) -> tuple[list[str], Floats]:
    found = np.union1d([0], values[~np.isnan(values)])
    classes = declared or [f"{value:g}" for value in found]
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"An ordinal response takes 2 to {MAX_CLASSES} classes, not {len(classes):,}. "
            "Group them or, for a measured cover, use the hurdle family."
        )
    positions = np.where(np.isnan(values), np.nan, np.searchsorted(found, values))
    return classes, values if declared else positions


def _scale(values: Floats, species: str, model: Model) -> tuple[float, float]:
    recorded = values[~np.isnan(values)]
    if model.offset:
        raise InputError(
            "An offset has no meaning for a standardised Gaussian response. Subtract it from the "
            "response yourself, or set data.standardise to false."
        )
    if len(set(recorded)) < 2:
        raise InputError(
            f"{species!r} never varies, so a Gaussian model cannot fit it. Leave it out."
        )
    return float(recorded.mean()), float(recorded.std(ddof=1))
