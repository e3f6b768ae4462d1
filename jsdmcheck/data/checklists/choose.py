"""Which checklists are used, and in what order. Every one that is left out is counted."""

import numpy as np
import pandas as pd

from jsdmcheck.data.checklists.ebird import COMPLETE
from jsdmcheck.data.checklists.sheet import Sheet
from jsdmcheck.data.coding import natural_order
from jsdmcheck.data.table import Table
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.numerics.arrays import Flags


def chosen(sheet: Sheet) -> Sheet:
    if found := sheet.find(COMPLETE):
        table, column = found
        sheet = sheet.without(table.numbers(column) != 1, "without all species reported")
    for name, values in sheet.data.only.items():
        others = ~_among(*sheet.require(name), values)
        sheet = sheet.without(others, f"whose {name} is not one of {listing(values)}")
    for name, limit in sheet.data.at_most.items():
        table, column = sheet.require(name)
        values_of = table.numbers(column)
        sheet = sheet.without(values_of > limit, f"with a {name} above {limit:g}")
        sheet = sheet.without(np.isnan(values_of[~(values_of > limit)]), f"without a {name}")
    for role in ("date", "longitude", "latitude"):
        sheet = complete(sheet, sheet.role(role))
    sheet = sheet.without(~sheet.in_scope(), "outside the seasons or the region")
    nowhere = ~np.any(sheet.degrees, axis=0)
    sheet = settle(sheet, nowhere, "at latitude 0 and longitude 0, which stands for no position")
    return _in_order(complete(sheet, sheet.role("locality")))


def complete(sheet: Sheet, found: tuple[Table, int] | None) -> Sheet:
    """Without the checklists that are blank in this column, if the config allows that."""
    if found is None:
        return sheet
    table, column = found
    blank = table.blank([column])
    for row in np.flatnonzero(blank)[:1] if sheet.data.incomplete == "refuse" else ():
        problem = f"it is blank, as are {blank.sum():,} in all. Fill them in"
        raise table.refuse(row, column, f"{problem}, or set data.incomplete to drop.")
    return sheet.without(blank, f"without a {table.header[column]}")


def settle(sheet: Sheet, faulty: Flags, why: str) -> Sheet:
    """Likewise, for a fault that is in no one cell."""
    for row in np.flatnonzero(faulty)[:1] if sheet.data.incomplete == "refuse" else ():
        raise InputError(
            f"{faulty.sum():,} of {len(sheet):,} checklists, such as {sheet.records.sites[row]!r}, "
            f"are {why}. Check their coordinates, or set data.incomplete to drop."
        )
    return sheet.without(faulty, why)


def _among(table: Table, column: int, values: list[str]) -> Flags:
    cells, wanted = pd.Series(table.cells[:, column]), [value.casefold() for value in values]
    found = cells.str.casefold()
    kept = found.isin(wanted).to_numpy()
    for value in (value for value in values if not (found == value.casefold()).any()):
        if near := suggest(value, cells[~kept].unique()):
            raise InputError(f"data.only: no {table.header[column]} is {value!r}.{near}")
    return kept


def _in_order(sheet: Sheet) -> Sheet:
    """By date and then by name, so that the order of the rows changes nothing."""
    names = sheet.records.sites
    order = np.array(sorted(range(len(names)), key=lambda row: natural_order(names[row])))
    if (dates := sheet.dates) is not None:
        order = order[np.argsort(dates[order], kind="stable")]
    return sheet.take(order)
