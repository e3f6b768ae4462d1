"""From a sheet of checklists to the seasons that are fitted and held out."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from jsdmcheck.config.schema import ChecklistData, OccupancyModel
from jsdmcheck.data.checklists.choose import chosen
from jsdmcheck.data.checklists.covariates import with_variables
from jsdmcheck.data.checklists.habitat import open_habitat
from jsdmcheck.data.checklists.picture import Picture, picture_of
from jsdmcheck.data.checklists.seasons import seasons_of
from jsdmcheck.data.checklists.sheet import Sheet
from jsdmcheck.data.checklists.tables import read_sheet
from jsdmcheck.data.coding import Coding, require_full_rank
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.formula import Formula, parse_formula
from jsdmcheck.model import earth
from jsdmcheck.model.checklists import Checklists
from jsdmcheck.numerics.arrays import Floats, Integers

WIDEST_LOCALITY = 2.0  # km from its centre, unless the config names its column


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
    sheet, variables = with_variables(chosen(sheet), both, habitat)
    season, held_out = seasons_of(sheet)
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
    notes = sheet.records.notes + _remarks(sheet, train) + notes
    species = sheet.records.species
    return ChecklistSet(train, test, names, fitted, species, coding, visit_coding, picture, notes)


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
    if "locality" in codes and not sheet.data.locality_column:
        _require_compact(sheet, earth.radii(longitude, latitude, codes["locality"]))
    return codes.get("locality", pd.factorize(longitude + 1j * latitude)[0]), codes.get("observer")


def _require_compact(sheet: Sheet, radii: Floats) -> None:
    """A column called site may hold whole study areas."""
    if radii.max() > WIDEST_LOCALITY:
        table, column = sheet.needed("locality")
        problem = (
            f"this checklist is {radii.max():,.1f} km from the centre of its locality. Name the "
            "column of localities with data.locality_column, or set that to false to use points."
        )
        raise table.refuse(int(radii.argmax()), column, problem)


def _remarks(sheet: Sheet, train: Checklists) -> list[str]:
    found = ((role, sheet.role(role)) for role in ("locality", "observer", "date"))
    roles = [
        f"{role} from {own[0].header[own[1]]!r}" if own else f"no {role}" for role, own in found
    ]
    seasons, blanks = np.unique(train.season).size, np.isnan(sheet.records.counts).sum()
    kind = "seasons" if sheet.data.train else "calendar years"
    return [
        f"Read: {', '.join(roles)}.",
        *[f"The {seasons} {kind} that are fitted have separate sites."] * (seasons > 1),
        *[f"Blank cells of species, taken as not looked for: {blanks:,}."] * bool(blanks),
    ]


def _as_numbers(variables: Variables, formula: Formula, count: int) -> Floats:
    """A category has a column for each level, so that all are equally far apart."""
    columns = [np.empty((count, 0))]
    for name in formula.variables:
        values = variables[name]
        numeric = values.dtype.kind == "f" and name not in formula.categories
        columns.append(values[:, None] if numeric else 1.0 * (values[:, None] == np.unique(values)))
    return np.hstack(columns)
