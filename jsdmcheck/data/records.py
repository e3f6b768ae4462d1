"""The community table, wide or long, as a matrix of sites by species."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jsdmcheck.config.schema import MAX_SPECIES, Data, Model
from jsdmcheck.data import joins
from jsdmcheck.data.coding import natural_order
from jsdmcheck.data.numbers import MISSING, TRUTH, looks_numeric, to_number
from jsdmcheck.data.responses import NOT_SUMMED, family_of, read_values
from jsdmcheck.data.table import CUT_SHORT, Table, loosely
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.model.families import HURDLE, Tweedie
from jsdmcheck.numerics.arrays import Floats

COUNT_HEADERS = (
    *("count", "counts", "abundance", "n", "number", "individuals", "value", "cover", "biomass"),
    *("presence", "present", "occurrence", "detected", "detection", "detections"),
)
VISIT_HEADERS = ("visit", "occasion", "survey", "date")
NOT_SPECIES = ("count", "abundance", "year", "effort", "latitude", "longitude", "elevation")
MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class Records:
    counts: Floats  # (sites, species), NaN where not surveyed
    sites: list[str]
    species: list[str]
    notes: list[str]
    only_detections: bool = False  # so a survey that found nothing has left no trace


def is_long(table: Table, data: Data) -> bool:
    if data.layout:
        return data.layout == "long"
    if data.species_column and table.find(data.species_column) is not None:
        return True
    column = joins.named_column(table, "species", None)
    if column is None or loosely(table.header[column]) not in ("sp", "spp"):
        return column is not None
    return not any(map(looks_numeric, table.cells[:, column]))  # "sp" may also be a species.


def read_wide(
    table: Table, site_column: int | None, data: Data, model: Model, others: Sequence[str]
) -> Records:
    """`others` are the columns of the sites table, which must not be taken for species."""
    columns, notes = _species_columns(table, site_column, data, others)
    hint = "Correct it or, if this is not a species, list the species under data.species."
    species = data.species or [table.header[column] for column in columns]
    families = [family_of(name, model) for name in species]
    pairs = zip(columns, families, strict=True)
    counts = np.column_stack([read_values(table, i, family, data, hint) for i, family in pairs])
    if site_column is None:
        return Records(counts, [str(row + 1) for row in range(len(table))], species, notes)
    joins.refuse_summaries(table, site_column)
    if data.sites is None or data.join == "position" or set(families) & set(NOT_SUMMED):
        return Records(counts, joins.unique_names(table, site_column, "site"), species, notes)
    summed = pd.DataFrame(counts).groupby(np.array(table.names(site_column)), sort=False)
    totals = summed.sum(min_count=1)
    if repeats := len(counts) - len(totals):
        notes.append(f"Rows that repeat a site were combined ({repeats:,} of them).")
    return Records(totals.to_numpy(), totals.index.tolist(), species, notes)


def _species_columns(
    table: Table, site_column: int | None, data: Data, others: Sequence[str]
) -> tuple[list[int], list[str]]:
    if data.species is not None:
        return [table.require(name) for name in data.species], []
    columns, skipped = [], []
    not_species = {*NOT_SPECIES, *joins.SUMMARIES, *map(loosely, others), *joins.id_headers("site")}
    for column, name in enumerate(table.header):
        if column == site_column or (column == 0 and not name):
            continue
        if loosely(name) in VISIT_HEADERS or _is_prose(table.cells[:, column]):
            skipped.append(name)
        elif not name or loosely(name) in not_species:
            raise InputError(
                f"{table.source}: column {column + 1} ({name!r}) does not look like a species. "
                "Delete it, or list the species under data.species."
            )
        else:
            columns.append(table.require(name))
    if not columns:
        raise InputError(
            f"{table.source} has no species: its header reads {listing(table.header)}."
        )
    return columns, [f"Not read as species: {listing(skipped)}."] if skipped else []


def _is_prose(cells: np.ndarray) -> bool:
    """Remarks or dates. Marks such as x, + or "present" are a species, and must be refused."""
    texts = {text.casefold() for text in set(cells)} - MISSING - {CUT_SHORT}
    marks = {*TRUTH, "present", "absent", "few", "many", "rare", "common"}
    has_record = any(
        text in marks or len(text) < 2 or any(to_number(text, mark) is not None for mark in ".,")
        for text in texts
    )
    return bool(texts) and not has_record


def read_long(
    table: Table, site_column: int, data: Data, model: Model, sites: list[str], used: Sequence[str]
) -> Records:
    """`sites` is every site surveyed, since one with no detections may have no row."""
    column = joins.named_column(table, "species", data.species_column)
    column = table.require(data.species_column or "species") if column is None else column
    count_column = _count_column(table, data, [table.header[site_column], *used], column)
    families = np.array([family_of(name, model) for name in table.cells[:, column]])
    counts, notes = _long_values(table, count_column, families, data)
    _refuse_repeats(table.take(np.isin(families, NOT_SUMMED)), site_column, column)
    # A row without a species says that the site was surveyed and nothing was found.
    empty = np.isin(table.cells[:, column], ["", CUT_SHORT])
    for row in np.flatnonzero(empty & (counts > 0))[:1] if count_column is not None else ():
        raise table.refuse(row, column, "this count has no species. Fill it in, or delete the row.")
    table, counts = table.take(np.flatnonzero(~empty)), counts[~empty]
    table.require_distinct(column)
    joins.refuse_summaries(table, column)
    found = sorted(set(table.names(column)), key=natural_order)
    species = _chosen_species(table, found, data.species, len(sites))
    keys = [table.cells[:, site_column], table.cells[:, column]]
    totals = pd.Series(counts).groupby(keys, sort=False).sum(min_count=1)
    absent = 0.0 if data.absent_rows == "absent" else np.nan
    matrix = np.full((len(sites), len(species)), absent)
    rows = pd.Index(sites).get_indexer(totals.index.get_level_values(0))
    columns = pd.Index(species).get_indexer(totals.index.get_level_values(1))
    matrix[rows[columns >= 0], columns[columns >= 0]] = totals.to_numpy()[columns >= 0]
    meaning = "absent" if data.absent_rows == "absent" else "not surveyed"
    notes.append(f"A species with no row for a site is taken as {meaning} there.")
    if repeats := len(counts) - len(totals):
        notes.append(f"Rows that repeat a site and species were combined ({repeats:,} of them).")
    if left_out := sorted(set(found) - set(species)):
        notes.append(f"Recorded, but not listed under data.species: {listing(left_out)}.")
    return Records(matrix, sites, species, notes, not empty.any() and bool((counts > 0).all()))


def _chosen_species(
    table: Table, found: list[str], listed: list[str] | None, n_sites: int
) -> list[str]:
    for name in sorted(set(listed or ()) - set(found)):
        if near := suggest(name, sorted(set(found) - set(listed or ()))):
            raise InputError(f"data.species has {name!r}, which is not in {table.source}.{near}")
    species = listed or found
    if not species:
        raise InputError(f"{table.source} records no species.")
    if len(species) > MAX_SPECIES or len(species) * n_sites > MAX_CELLS:
        raise InputError(
            f"{table.source} has {len(species):,} species at {n_sites:,} sites. The limits are "
            f"{MAX_SPECIES:,} species and {MAX_CELLS:,} cells."
        )
    return species


def _long_values(
    table: Table, column: int | None, families: np.ndarray, data: Data
) -> tuple[Floats, list[str]]:
    values = np.ones(len(table))
    if column is None:
        if set(families) & {*NOT_SUMMED, HURDLE, Tweedie.name}:
            raise InputError(f"{table.source}: name its column of values with data.count_column.")
        return values, ["There is no column of counts, so each row is one detection."]
    for family in dict.fromkeys(families):
        own = table.take(families == family)
        values[families == family] = read_values(own, column, family, data, "Correct it.")
    return values, []


def _refuse_repeats(table: Table, site_column: int, species_column: int) -> None:
    repeated = pd.DataFrame(table.cells[:, [site_column, species_column]]).duplicated()
    for row in np.flatnonzero(repeated)[:1]:
        problem = "this site and species have an earlier row, and such values cannot be added up."
        raise table.refuse(row, species_column, problem)


def _count_column(table: Table, data: Data, used: Sequence[str], species_column: int) -> int | None:
    """None if each row is simply a detection."""
    if data.count_column is not None:
        return table.require(data.count_column) if data.count_column else None
    headers = list(map(loosely, table.header))
    named = [i for i, name in enumerate(headers) if name in COUNT_HEADERS]
    if len(named) == 1:
        return named[0]
    # Taking a row that records an absence for a detection would be silently wrong.
    zeros = {"0", "0.0", "0,0", "absent", "n", "f", *(word for word in TRUTH if not TRUTH[word])}
    doubtful = named or [
        i
        for i, name in enumerate(headers)
        if name and i != species_column and name not in (*map(loosely, used), *VISIT_HEADERS)
        if zeros & {text.casefold() for text in set(table.cells[:, i])}
    ]
    if doubtful:
        raise InputError(
            f"{table.source}: {listing(table.header[i] for i in doubtful)} may hold the counts. "
            "Name that column with data.count_column, or set it to false if all are detections."
        )
    return None
