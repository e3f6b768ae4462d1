"""A sheet of checklists from plain tables, wide or long, or from eBird's files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from jsdmcheck.config.schema import MAX_CHECKLISTS, ChecklistData, Data, Model
from jsdmcheck.data import joins
from jsdmcheck.data.checklists import ebird
from jsdmcheck.data.checklists.sheet import HEADERS, Sheet
from jsdmcheck.data.records import COUNT_HEADERS, Records, is_long, read_long
from jsdmcheck.data.responses import read_values
from jsdmcheck.data.table import Table, loosely, read_table
from jsdmcheck.errors import InputError

DISTANCE = "effort_distance_km"


def read_sheet(data: ChecklistData, used: Sequence[str]) -> Sheet:
    declared = [name for role in HEADERS if (name := getattr(data, f"{role}_column"))]
    used = [*used, *data.only, *data.at_most, *declared]
    if not ebird.is_ebird(data.checklists):
        table, records = _read_plain(data, used)
    elif isinstance(data.observations, str | Path):
        files = Path(data.checklists), Path(data.observations)
        table, records = ebird.read_ebird(
            *files, used, data.species, lambda part: Sheet.of(part, data).in_scope()
        )
    else:
        raise InputError("With eBird's sampling events, give its other file as data.observations.")
    sheet = Sheet([_without_travel(table)], records, data)
    sheet = sheet if data.locations is None else _with_locations(sheet, used)
    for name in declared:
        sheet.require(name)
    return sheet


def _without_travel(table: Table) -> Table:
    """eBird leaves the distance of a stationary count blank."""
    protocols = map(table.find, (ebird.PROTOCOL, "protocol_type"))
    protocol, distance = next((i for i in protocols if i is not None), None), table.find(DISTANCE)
    if protocol is None or distance is None:
        return table
    cells = table.cells.copy()
    cells[(cells[:, protocol] == "Stationary") & table.blank([distance]), distance] = "0"
    return replace(table, cells=cells)


def _open(data: ChecklistData, role: str, used: Sequence[str]) -> Table:
    expected = [*used, *(data.species or ()), *(name for own in HEADERS.values() for name in own)]
    sheet = {str(key): name for key, name in data.sheets.items()}.get(role)
    return read_table(getattr(data, role), role, expected, data.decimal, sheet)


def _read_plain(data: ChecklistData, used: Sequence[str]) -> tuple[Table, Records]:
    table = _open(data, "checklists", used)
    if data.count_column is None and table.find(ebird.ZERO_FILLED) is not None:
        data = data.model_copy(update={"count_column": ebird.ZERO_FILLED})
    as_fit = Data(
        community=None, **data.model_dump(include={"species", "species_column", "count_column"})
    )
    if data.observations is not None and table.find(ebird.GROUP) is not None:
        raise InputError(
            f"{table.source} is one of eBird's files, saved in another form. Give both as they "
            "were downloaded, so that shared checklists can be merged."
        )
    if data.observations is not None:
        return _with_observations(table, _open(data, "observations", ()), data, as_fit, used)
    if is_long(table, as_fit):
        return _with_observations(None, table, data, as_fit, used)
    if data.species is None:
        raise InputError(
            f"Name the columns of species in {table.source} under data.species. Those that hold "
            f"only 0 and 1 are [{', '.join(_binary_columns(table, used))}]."
        )
    _require_few_enough(table)
    found = Sheet.of(table, data).role("checklist")
    names = joins.unique_names(*found, "checklist") if found else [f"row {n}" for n in table.lines]
    columns = [table.require(name) for name in data.species]
    table = _counting_x(table, columns)
    counts = [read_values(table, i, "logit", as_fit, "Correct it.") for i in columns]
    return table, Records(np.sign(np.array(counts, np.float32).T), names, data.species, [])


def _with_observations(
    table: Table | None, long: Table, data: ChecklistData, as_fit: Data, used: Sequence[str]
) -> tuple[Table, Records]:
    """Without a table of checklists, each one's first row describes it."""
    column, whole = Sheet.of(long, data).needed("checklist")[1], table is None
    recorded = list(dict.fromkeys(long.names(column)))
    if table is None:
        roles = filter(None, map(Sheet.of(long, data).role, HEADERS))
        own = [*(long.header[i] for _, i in roles), *(n for n in used if long.find(n) is not None)]
        table, names, used = joins.first_row_of_each(long, column, recorded, own), recorded, own
    else:
        found = Sheet.of(table, data).needed("checklist")
        joins.rows_for(*found, recorded, "checklist", long.source)
        names = joins.unique_names(*found, "checklist")
    _require_few_enough(table)
    headers = [loosely(data.count_column)] if data.count_column else COUNT_HEADERS
    counts = [i for i, name in enumerate(long.header) if loosely(name) in headers]
    records = read_long(_counting_x(long, counts), column, as_fit, Model(), names, used)
    if whole and records.only_detections:
        raise InputError(
            f"{long.source} lists only detections, so a checklist that found nothing has no row. "
            "Give it as data.observations, with a row for every checklist in data.checklists."
        )
    notes = [note.replace("a site", "a checklist") for note in records.notes]
    return table, replace(records, counts=np.sign(records.counts, dtype=np.float32), notes=notes)


def _counting_x(table: Table, columns: list[int]) -> Table:
    """Birders write X for present but not counted."""
    cells, own = table.cells.copy(), table.cells[:, columns]
    cells[:, columns] = np.where((own == "X") | (own == "x"), "1", own)
    return replace(table, cells=cells)


def _binary_columns(table: Table, used: Sequence[str]) -> list[str]:
    pairs = zip(table.header, table.cells.T, strict=True)
    return [name for name, cells in pairs if name not in used and set(cells) <= {"0", "1", ""}]


def _require_few_enough(table: Table) -> None:
    if len(table) > MAX_CHECKLISTS:
        raise InputError(
            f"{table.source} has {len(table):,} checklists, and the limit is {MAX_CHECKLISTS:,}."
        )


def _with_locations(sheet: Sheet, used: Sequence[str]) -> Sheet:
    table, column = sheet.needed("locality")
    locations = _open(sheet.data, "locations", used)
    own = locations.find(table.header[column])
    own = Sheet.of(locations, sheet.data).needed("locality")[1] if own is None else own
    rows = joins.rows_for(locations, own, table.names(column), "locality", table.source)
    return replace(sheet, tables=[table, rows])
