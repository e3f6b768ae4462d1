"""Records visit by visit, for a model of detection."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from jsdmcheck.config.schema import Data, Model
from jsdmcheck.data import joins
from jsdmcheck.data.coding import natural_order
from jsdmcheck.data.dataset import VisitRecords
from jsdmcheck.data.formula import parse_formula
from jsdmcheck.data.records import VISIT_HEADERS, Records, is_long, read_long, read_wide
from jsdmcheck.data.table import Table
from jsdmcheck.errors import InputError, listing
from jsdmcheck.model.visits import Visits


def read_visits(
    table: Table,
    column: int,
    schedule: Table | None,
    site_rows: Table,
    sites: list[str],
    data: Data,
    model: Model,
    used: Sequence[str],
) -> tuple[Records, VisitRecords]:
    """`column` names the records' sites, and `site_rows` has a row for each of `sites`."""
    formula, header = parse_formula(model.detection), _visit_header(table, schedule, data)
    keyed, site_named = _keyed(table, column, header)
    if schedule is None:
        names = sorted(site_named, key=natural_order)
        own = [name for name in formula.variables if table.find(name) is not None]
        rows = joins.first_row_of_each(keyed, column, names, own)
    else:
        rows, names, site_named = _scheduled(schedule, header, keyed, column, data)
    site = pd.Index(sites).get_indexer([site_named[name] for name in names])
    for v in np.flatnonzero(site < 0)[:1]:
        raise InputError(f"{rows.source} has {names[v]!r}, but data.sites has no such site.")
    others = [header, *used, *formula.variables]
    records = _by_visit(keyed, column, names, data, model, others, schedule)
    y = np.sign(records.counts)
    repeated = np.bincount(site[~np.isnan(y).all(axis=1)], minlength=1).max() > 1
    if not repeated and model.engine != "occupancy":  # That engine flags every estimate.
        raise InputError("No site was visited twice, so a miss cannot be told from an absence.")
    covariates = {}
    for name in formula.variables:
        of_site = rows.find(name) is None and site_rows.find(name) is not None
        source = site_rows.take(site) if of_site else rows
        covariates[name] = source.variable(name, names, name in formula.categories)
    totals = Visits(y, np.ones((len(y), 1)), (), site, len(sites)).records
    counts = np.bincount(site, minlength=len(sites))
    note = f"There are {len(names):,} visits, from {counts.min()} to {counts.max():,} at a site."
    notes = [note, *(_of_visits(text) for text in records.notes)]
    return Records(totals, sites, records.species, notes), VisitRecords(y, names, site, covariates)


def _of_visits(note: str) -> str:
    return note.replace("a site", "a visit").replace("as absent there", "as not recorded on it")


def _visit_header(table: Table, schedule: Table | None, data: Data) -> str:
    tables = [table] if schedule is None else [table, schedule]
    for name in [data.visit_column] if data.visit_column else VISIT_HEADERS:
        if all(own.find(name) is not None for own in tables):
            return name
    raise InputError(
        f"model.detection needs a column of visits in {listing(own.source for own in tables)}. "
        "Name it with data.visit_column."
    )


def _keyed(table: Table, column: int, header: str) -> tuple[Table, dict[str, str]]:
    """The table with a visit's full name in place of its site's, and each such name's site."""
    sites, visits = table.names(column), table.names(table.require(header))
    table.require_distinct(table.require(header))
    cells = table.cells.copy()
    cells[:, column] = [f"{site}, visit {visit}" for site, visit in zip(sites, visits, strict=True)]
    return replace(table, cells=cells), dict(zip(cells[:, column], sites, strict=True))


def _scheduled(
    schedule: Table, header: str, records: Table, column: int, data: Data
) -> tuple[Table, list[str], dict[str, str]]:
    own = joins.id_column(schedule, "site", data.site_column, [header])
    if own is None:
        raise joins.no_names(schedule, "site")
    keyed, site_named = _keyed(schedule, own, header)
    joins.rows_for(keyed, own, list(dict.fromkeys(records.names(column))), "visit", records.source)
    names = sorted(joins.unique_names(keyed, own, "visit"), key=natural_order)
    return joins.rows_for(keyed, own, names, "visit", records.source), names, site_named


def _by_visit(
    table: Table,
    column: int,
    names: list[str],
    data: Data,
    model: Model,
    others: list[str],
    schedule: Table | None,
) -> Records:
    if is_long(table, data):
        records = read_long(table, column, data, model, names, others)
        if schedule is None and records.only_detections:
            raise InputError(
                f"{table.source} lists only detections, so a visit that found nothing has no row. "
                "Give every visit a row in a table under data.visits."
            )
        return records
    dropped = {table.find(name) for name in others} - {column}
    kept = [i for i in range(len(table.header)) if i not in dropped]
    table = table.only(kept)
    records = read_wide(table, kept.index(column), data, model, schedule.header if schedule else ())
    if unrecorded := sorted(set(names) - set(records.sites), key=natural_order):
        raise InputError(
            f"{table.source} has no row for {listing(unrecorded, most=3)}. Add a row of zeros if "
            "nothing was found, or take the visit out of data.visits if it was not made."
        )
    return replace(records, counts=records.counts[pd.Index(records.sites).get_indexer(names)])
