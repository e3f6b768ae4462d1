"""Match the rows of a sites or traits table to the records, by name."""

from collections.abc import Sequence

import numpy as np

from jsdmcheck.data.expression import Variables
from jsdmcheck.data.formula import Formula
from jsdmcheck.data.numbers import looks_numeric
from jsdmcheck.data.table import Table, loosely
from jsdmcheck.errors import InputError, listing, suggest

_UNITS = ("station", "plot", "sample", "location", "point", "transect", "quadrat", "trap")
# Headers that mark a column of names, from the surest to the least sure.
ID_HEADERS = {
    "site": (
        ("site",),
        ("sites", "site id", "siteid", "site name"),
        (*_UNITS, *(f"{unit} id" for unit in _UNITS)),
        ("id",),
    ),
    "species": (("species",), ("taxon", "species name", "scientific name", "sp", "spp")),
}
SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "richness"}


def id_headers(kind: str) -> list[str]:
    return [name for tier in ID_HEADERS[kind] for name in tier]


def named_column(table: Table, kind: str, declared: str | None) -> int | None:
    """The column whose header says that it holds the names of sites, or of species."""
    if declared is not None and (column := table.find(declared)) is not None:
        return column
    for tier in ID_HEADERS[kind]:
        found = [i for i, name in enumerate(table.header) if loosely(name) in tier]
        if len(found) > 1:
            raise InputError(
                f"{table.source}: any of {listing(table.header[i] for i in found)} could name "
                f"the {kind}. Choose one with data.{kind}_column."
            )
        if found:
            return found[0]
    return None


def id_column(
    table: Table, kind: str, declared: str | None, used: Sequence[str] = ()
) -> int | None:
    """A named column, or else a first one that is unnamed, or is text that the model ignores."""
    if (column := named_column(table, kind, declared)) is not None:
        return column
    header, is_text = loosely(table.header[0]), not all(map(looks_numeric, table.cells[:, 0]))
    return 0 if not header or (is_text and header not in map(loosely, used)) else None


def is_row_counter(table: Table, column: int) -> bool:
    """R and pandas number the rows of a table without names. A join on those is by position."""
    counters = ([str(row + first) for row in range(len(table))] for first in (0, 1))
    return not table.header[column] and table.cells[:, column].tolist() in counters


def no_names(table: Table, kind: str) -> InputError:
    return InputError(
        f"{table.source} has no column of {kind} names; its header reads {listing(table.header)}. "
        f"Add one, or name it with data.{kind}_column, or set data.join to position."
    )


def unique_names(table: Table, column: int, kind: str) -> list[str]:
    names = table.names(column)
    seen: dict[str, int] = {}
    for row, name in enumerate(names):
        if (first := seen.setdefault(name, row)) != row:
            problem = f"{name!r} is also in row {table.lines[first]}. Give each {kind} one row."
            raise table.refuse(row, column, problem)
    return names


def refuse_summaries(table: Table, column: int) -> None:
    for row, name in enumerate(table.cells[:, column]):
        if name.casefold().rstrip(":") in SUMMARIES:
            raise table.refuse(row, column, f"{name!r} looks like a summary row. Delete it.")


def rows_for(table: Table, column: int, wanted: Sequence[str], kind: str, origin: str) -> Table:
    """The table's rows in the order of `wanted`, which came from the file `origin`."""
    used = table.take(np.flatnonzero(np.isin(table.cells[:, column].astype(str), wanted)))
    position = {name: row for row, name in enumerate(unique_names(used, column, kind))}
    if absent := [name for name in wanted if name not in position]:
        spare = set(table.cells[:, column]) - set(position)
        near = suggest(absent[0], sorted(spare)) or suggest(absent[0], position)
        more = f" Also missing: {listing(absent[1:], most=4)}." if absent[1:] else ""
        raise InputError(
            f"The {kind} {absent[0]!r} is in {origin} but not in {table.source}.{near}{more} "
            "Correct the spelling, or add its row."
        )
    return used.take([position[name] for name in wanted])


def first_row_of_each(table: Table, column: int, names: list[str], used: list[str]) -> Table:
    """A long table that carries its own covariates must repeat them unchanged."""
    first: dict[str, int] = {}
    leaders = [first.setdefault(name, row) for row, name in enumerate(table.names(column))]
    for other in map(table.require, used):
        for row in np.flatnonzero(table.cells[:, other] != table.cells[leaders, other])[:1]:
            problem = f"it differs from row {table.lines[leaders[row]]}, of the same site or visit."
            raise table.refuse(row, other, problem)
    return table.take([first[name] for name in names])


def read_variables(
    table: Table, rows: Sequence[str], formula: Formula, others: Formula | None = None
) -> Variables:
    """Only what the model uses is typed, so other columns may hold anything."""
    names = dict.fromkeys([*formula.variables, *(others.variables if others else ())])
    return {name: table.variable(name, rows, name in formula.categories) for name in names}


def read_sites(source_table: Table, declared: str | None, used: Sequence[str]) -> list[str]:
    """The names in a table of sites that stands alone; its row numbers, if it has none."""
    column = id_column(source_table, "site", declared, used)
    if column is None:
        return [str(row + 1) for row in range(len(source_table))]
    refuse_summaries(source_table, column)
    return unique_names(source_table, column, "site")
