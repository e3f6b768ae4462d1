"""The model's variables for each checklist, from its columns or from the habitat under it."""

import numpy as np

from jsdmcheck.data.checklists.choose import complete, settle
from jsdmcheck.data.checklists.habitat import DEGREES, Habitat, lacking
from jsdmcheck.data.checklists.seasons import DAY, day_of_year
from jsdmcheck.data.checklists.sheet import Sheet
from jsdmcheck.data.checklists.times import read_hours
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.formula import Formula
from jsdmcheck.errors import InputError, listing
from jsdmcheck.numerics.arrays import Floats

ALIKE = 0.5  # SDs of a column, by which its median may differ from that of the grid under it


def with_variables(
    sheet: Sheet, model: Formula, habitat: Habitat | None
) -> tuple[Sheet, Variables]:
    """A column comes before the grid, which then serves only the map."""
    gridded = [name for name in (habitat.names if habitat else ()) if not sheet.find(name)]
    derived = [DAY] * (DAY in model.variables and not sheet.find(DAY))
    own = [name for name in model.variables if name not in gridded + derived]
    for name in own:
        sheet = complete(sheet, sheet.require(name))
    variables: dict[str, np.ndarray] = {}
    if habitat and gridded:
        under = habitat.at(_points(sheet, habitat))
        off = lacking({name: under[name] for name in gridded})
        sheet = settle(sheet, off, "where data.habitat has no value")
        variables = {name: under[name][~off] for name in gridded}
    variables |= {name: _column(sheet, name, name in model.categories) for name in own}
    variables |= {name: day_of_year(sheet) for name in derived}
    if habitat and set(own) & set(habitat.names) and _can_place(sheet, habitat):
        _require_alike(variables, habitat.at(_points(sheet, habitat)), model)
    return sheet, variables


def _column(sheet: Sheet, name: str, is_category: bool) -> np.ndarray:
    table, column = sheet.require(name)
    hours = None if is_category else read_hours(table, column)
    return table.variable(name, sheet.records.sites, is_category) if hours is None else hours


def _can_place(sheet: Sheet, habitat: Habitat) -> bool:
    return habitat.axes == DEGREES or all(map(sheet.find, habitat.axes))


def _points(sheet: Sheet, habitat: Habitat) -> Floats:
    if not _can_place(sheet, habitat):
        raise InputError(
            f"The grid is in {listing(habitat.axes)}, and the checklists have no such columns. "
            "Add them, call the grid's longitude and latitude if they are, or give a GeoTIFF."
        )
    if habitat.axes == DEGREES:
        return np.column_stack(sheet.degrees)
    columns = [table.numbers(column) for table, column in map(sheet.require, habitat.axes)]
    return np.nan_to_num(np.column_stack(columns), nan=1e100)


def _require_alike(variables: Variables, under: Variables, model: Formula) -> None:
    """A model that was fitted in feet would draw a wrong map of a grid in metres."""
    for name, grid in under.items():
        if name in model.categories or not grid.dtype.kind == variables[name].dtype.kind == "f":
            continue
        column, grid = variables[name][np.isfinite(grid)], grid[np.isfinite(grid)]
        if grid.size and abs(np.median(column) - np.median(grid)) > ALIKE * column.std():
            raise InputError(
                f"The checklists' {name} has a median of {np.median(column):.4g}, and data.habitat "
                f"under them one of {np.median(grid):.4g}. Give both in the same units."
            )
