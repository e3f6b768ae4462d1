"""From a sheet of checklists to the seasons that are fitted and held out."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from jsdmcheck.config.schema import ChecklistData, OccupancyModel, Season
from jsdmcheck.data.checklists.ebird import COMPLETE
from jsdmcheck.data.checklists.habitat import DEGREES, Habitat, lacking, open_habitat
from jsdmcheck.data.checklists.picture import Picture, picture_of
from jsdmcheck.data.checklists.sheet import Sheet
from jsdmcheck.data.checklists.tables import read_sheet
from jsdmcheck.data.checklists.times import read_hours, season_of
from jsdmcheck.data.coding import Coding, natural_order, require_full_rank
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.formula import Formula, parse_formula
from jsdmcheck.errors import InputError, listing
from jsdmcheck.model.checklists import Checklists
from jsdmcheck.numerics.arrays import Flags, Floats, Integers

DAY = "day_of_year"
DROP_HINT = "Fill it in, or set data.incomplete to drop."


@dataclass(frozen=True)
class ChecklistSet:
    train: Checklists
    test: Checklists | None
    names: list[str]  # of the training checklists, as are the variables
    variables: Variables
    species: list[str]
    coding: Coding
    visit_coding: Coding
    picture: Picture | None
    notes: list[str]


def read_checklists(data: ChecklistData, model: OccupancyModel) -> ChecklistSet:
    formula, detection = parse_formula(model.formula), parse_formula(model.detection)
    both, habitat = Formula(formula.terms + detection.terms), open_habitat(data, formula)
    sheet = read_sheet(data, [*both.variables, *(habitat.axes if habitat else ())])
    sheet = _in_order(_chosen(sheet))
    sheet, variables = _with_variables(sheet, both, habitat)
    season, held_out = _seasons(sheet)
    if DAY in both.variables and DAY not in variables:
        variables = {**variables, DAY: _day_of_year(sheet, season)}
    names = list(compress(sheet.records.sites, ~held_out))
    fitted = {name: values[~held_out] for name, values in variables.items()}
    coding, visit_coding = (Coding.learn(own, fitted, names) for own in (formula, detection))
    x, w = (own.matrix(variables, sheet.records.sites) for own in (coding, visit_coding))
    require_full_rank(x[~held_out], coding.names, "In model.formula")
    require_full_rank(w[~held_out], visit_coding.names, "In model.detection")
    clustered = _as_numbers(variables, formula, len(sheet))
    every = Checklists(
        *sheet.degrees, *_people_and_places(sheet), season, clustered, x, w, sheet.records.counts
    )
    train, test = every.at(~held_out), every.at(held_out) if held_out.any() else None
    picture, notes = picture_of(habitat, train, fitted, coding)
    notes = sheet.records.notes + _season_notes(data, train.season) + notes
    species = sheet.records.species
    return ChecklistSet(train, test, names, fitted, species, coding, visit_coding, picture, notes)


def _chosen(sheet: Sheet) -> Sheet:
    data = sheet.data
    if found := sheet.find(COMPLETE):
        table, column = found
        sheet = sheet.without(table.numbers(column) != 1, "without all species reported")
    for name, values in data.only.items():
        table, column = sheet.require(name)
        cells, wanted = pd.Series(table.cells[:, column]).str.casefold(), map(str.casefold, values)
        why = f"with a {name} other than {listing(values)}"
        sheet = sheet.without(~cells.isin(list(wanted)).to_numpy(), why)
    for name, limit in data.at_most.items():
        table, column = sheet.require(name)
        sheet = sheet.without(
            ~(table.numbers(column) <= limit), f"without a {name} up to {limit:g}"
        )
    for role in ("date", "longitude", "latitude"):
        sheet = _complete(sheet, sheet.role(role))
    sheet = sheet.without(~sheet.in_scope(), "outside the seasons or the region")
    return _complete(sheet, sheet.role("locality"))


def _complete(sheet: Sheet, found: tuple | None) -> Sheet:
    if found is None:
        return sheet
    table, column = found
    blank = table.blank([column])
    for row in np.flatnonzero(blank)[:1] if sheet.data.incomplete == "refuse" else ():
        raise table.refuse(row, column, f"it is blank, as in {blank.sum():,} in all. {DROP_HINT}")
    return sheet.without(blank, f"without a {table.header[column]}")


def _in_order(sheet: Sheet) -> Sheet:
    """By date and then by name, so that the order of the rows changes nothing."""
    names = sheet.records.sites
    order = np.array(sorted(range(len(names)), key=lambda row: natural_order(names[row])))
    if (dates := sheet.dates) is not None:
        order = order[np.argsort(dates[order], kind="stable")]
    return sheet.take(order)


def _with_variables(
    sheet: Sheet, both: Formula, habitat: Habitat | None
) -> tuple[Sheet, Variables]:
    """A column comes before the grid, which then serves only the map."""
    gridded = [name for name in (habitat.names if habitat else ()) if not sheet.find(name)]
    own = [
        name for name in both.variables if name not in gridded and (name != DAY or sheet.find(DAY))
    ]
    for name in own:
        sheet = _complete(sheet, sheet.require(name))
    variables: dict[str, np.ndarray] = {}
    if habitat and gridded:
        under = habitat.at(_points(sheet, habitat))
        off = lacking({name: under[name] for name in gridded})
        for row in np.flatnonzero(off)[:1] if sheet.data.incomplete == "refuse" else ():
            raise InputError(
                f"data.habitat has no value under {off.sum():,} of {len(sheet):,} checklists, such "
                f"as {sheet.records.sites[row]!r}. Check their coordinates, or set data.incomplete "
                "to drop."
            )
        sheet = sheet.without(off, "with no habitat under them")
        variables = {name: under[name][~off] for name in gridded}
    for name in own:
        table, column = sheet.require(name)
        hours = None if name in both.categories else read_hours(table, column)
        rows = sheet.records.sites
        variables[name] = (
            table.variable(name, rows, name in both.categories) if hours is None else hours
        )
    return sheet, variables


def _points(sheet: Sheet, habitat: Habitat) -> Floats:
    if habitat.axes == DEGREES:
        return np.column_stack(sheet.degrees)
    if not all(map(sheet.find, habitat.axes)):
        raise InputError(
            f"The grid is in {listing(habitat.axes)}, and the checklists have no such columns. "
            "Add them, call the grid's longitude and latitude if they are, or give a GeoTIFF."
        )
    columns = [table.numbers(column) for table, column in map(sheet.require, habitat.axes)]
    return np.nan_to_num(np.column_stack(columns), nan=1e100)


def _seasons(sheet: Sheet) -> tuple[Integers, Flags]:
    """Each checklist's season, as the number of its first day, and whether it is held out."""
    data, dates = sheet.data, sheet.dates
    named = data.train + data.test
    if named and (dates is None or not (sheet.has_days or all(map(str.isdecimal, named)))):
        raise InputError("data.train and data.test need a column of dates, or whole years.")
    if dates is None:
        return np.zeros(len(sheet), int), np.zeros(len(sheet), bool)
    seasons, years = [*map(Season.of, named)], dates.astype("M8[Y]")
    position = season_of(dates, seasons)
    for empty in sorted(set(range(len(named))) - set(position))[:1]:
        raise InputError(f"No checklist is in the season {named[empty]}.")
    if (held_out := position >= len(data.train)).all():
        raise InputError("Every checklist is in data.test, so none is left to fit.")
    firsts = np.array([*(own.first for own in seasons), None], "M8[D]")
    return np.where(position < 0, years.astype("M8[D]"), firsts[position]).astype(int), held_out


def _season_notes(data: ChecklistData, season: Integers) -> list[str]:
    count = np.unique(season).size
    kind = "seasons" if data.train else "calendar years"
    return [f"The {count} {kind} that are fitted have separate sites."] * (count > 1)


def _day_of_year(sheet: Sheet, season: Integers) -> Floats:
    """It runs on past New Year in a season that does."""
    if not sheet.has_days:
        raise InputError(f"{DAY} needs a column of dates. Name it with data.date_column.")
    return 1.0 + (sheet.dates - season.astype("M8[D]").astype("M8[Y]")).astype(int)


def _people_and_places(sheet: Sheet) -> tuple[Integers, Integers | None]:
    """Without names of localities, each point is one. An unnamed observer is like no other."""
    codes: dict[str, Integers] = {}
    for role in ("locality", "observer"):
        if found := sheet.role(role):
            table, column = found
            table.require_distinct(column)
            own = pd.factorize(table.cells[:, column])[0]
            codes[role] = np.where(table.blank([column]), -1 - np.arange(own.size), own)
    longitude, latitude = sheet.degrees
    return codes.get("locality", pd.factorize(longitude + 1j * latitude)[0]), codes.get("observer")


def _as_numbers(variables: Variables, formula: Formula, count: int) -> Floats:
    """A category has a column for each level, so that all are equally far apart."""
    columns = [np.empty((count, 0))]
    for name in formula.variables:
        values = variables[name]
        numeric = values.dtype.kind == "f" and name not in formula.categories
        columns.append(values[:, None] if numeric else 1.0 * (values[:, None] == np.unique(values)))
    return np.hstack(columns)
