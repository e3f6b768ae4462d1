"""The two files of eBird's Basic Dataset, streamed, to complete checklists with their zeros."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from jsdmcheck.config.schema import MAX_CHECKLISTS, MAX_SPECIES
from jsdmcheck.data.checklists.times import read_dates
from jsdmcheck.data.coding import natural_order
from jsdmcheck.data.files import WORKBOOKS
from jsdmcheck.data.records import Records
from jsdmcheck.data.table import Table, loosely
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.limits import require_memory
from jsdmcheck.numerics.arrays import Flags
from jsdmcheck.text import check_readable

ROWS_AT_ONCE = 100_000
MOST_BEYOND = 0.1
EVENT, GROUP, COMPLETE = "sampling_event_identifier", "group_identifier", "all_species_reported"
PROTOCOL = "protocol_name"
ZERO_FILLED = "species_observed"  # The R package auk adds this column.
SHARED = (EVENT, COMPLETE, "latitude", "longitude", "observation_date")
OF_EVENTS = (*SHARED, GROUP, "locality_id", "observer_id", PROTOCOL)
OF_OBSERVATIONS = (*SHARED, "category", "common_name", "scientific_name", "observation_count")
EARLIER_NAMES = {"protocol_type": PROTOCOL, "project_code": "project_identifiers"}
# Any other category is a species or part of one, and its names are already the species'.
NOT_ONE_SPECIES = ("spuh", "slash", "hybrid")

type Scope = Callable[[Table], Flags]  # the rows within the seasons and the region


def is_ebird(source: object) -> bool:
    if not isinstance(source, str | Path) or Path(source).suffix.lower() in WORKBOOKS:
        return False
    check_readable(Path(source), np.inf)
    try:
        return set(_header(Path(source))) & {EVENT, ZERO_FILLED} == {EVENT}
    except ValueError:  # The reader of plain tables will say what is wrong with it.
        return False


def read_ebird(
    events: Path, observations: Path, used: Sequence[str], species: list[str] | None, scope: Scope
) -> tuple[Table, Records]:
    """A row for each checklist, with the `used` columns, and its detections."""
    if "common_name" in _header(events):
        raise InputError(f"{events} holds observations. data.checklists is the sampling events.")
    table, notes = _read_events(events, used, scope)
    event, group = (table.cells[:, table.require(name)] for name in (EVENT, GROUP))
    checklist, names = pd.factorize(np.where(group == "", event, group))
    leaders = np.unique(checklist, return_index=True)[1]
    if merged := len(table) - leaders.size:
        notes.append(f"Copies of a shared checklist were merged ({merged:,} of them).")
    found = _Detections.read(observations, pd.Index(event), species, scope)
    notes += _beyond(table, found.reached)
    y = np.zeros((leaders.size, len(found.species)), np.float32)
    y[checklist[found.events], found.columns] = 1
    table = table.take(leaders)
    table.cells[:, table.require(EVENT)] = names
    return table, Records(y, list(names), found.species, notes + found.notes)


def _beyond(events: Table, reached: Flags) -> list[str]:
    """Zeros are false if the observations were cut to a smaller area or period than the events."""
    where = [events.numbers(events.require(name)) for name in ("longitude", "latitude")]
    values = np.array(
        [*where, read_dates(events, events.require("observation_date")).astype(float)]
    ).T
    outside = ((values < values[reached].min(axis=0)) | (values > values[reached].max(axis=0))).any(
        axis=1
    )
    return [
        f"CHECK: {outside.mean():.0%} of the checklists lie beyond the dates or the area of all "
        "the observations, and are filled with zeros. If the observations were downloaded for "
        "less than the events, those zeros are false: narrow data.train or data.region."
    ] * bool(outside.mean() > MOST_BEYOND)


def _read_events(path: Path, used: Sequence[str], scope: Scope) -> tuple[Table, list[str]]:
    """The complete ones in scope, from the lowest event code up."""
    wanted = [name for name in _header(path) if loosely(name) in map(loosely, used)]
    parts, counts = [], Counter[str]()
    for part in _stream(path, list(dict.fromkeys([*OF_EVENTS, *wanted]))):
        inside, complete = scope(part), _is_complete(part)
        parts.append(part.take(inside & complete))
        counts["Outside the seasons or the region"] += int((~inside).sum())
        counts["Without all species reported, so with no zeros"] += int((inside & ~complete).sum())
        if sum(map(len, parts)) > MAX_CHECKLISTS:
            raise InputError(
                f"{path} has over {MAX_CHECKLISTS:,} complete checklists, which is the limit. "
                "Narrow data.train or data.region."
            )
    if not sum(map(len, parts)):
        raise InputError(f"{path} has no complete checklist in the seasons and the region.")
    cells, lines = (np.concatenate([vars(p)[key] for p in parts]) for key in ("cells", "lines"))
    table = replace(parts[0], cells=cells, lines=lines)
    event = pd.Series(table.names(table.require(EVENT)), dtype=object).drop_duplicates()
    counts["Listed twice"] = len(table) - len(event)
    order = event.sort_values().sort_values(key=lambda own: own.str.len(), kind="stable").index
    notes = [f"{why}, and left out: {count:,} events." for why, count in counts.items() if count]
    return table.take(order.to_numpy()), notes


@dataclass(frozen=True)
class _Detections:
    events: np.ndarray
    columns: np.ndarray
    reached: Flags  # by event: it has an observation of any species
    species: list[str]
    notes: list[str]

    @classmethod
    def read(
        cls, path: Path, events: pd.Index, listed: list[str] | None, scope: Scope
    ) -> _Detections:
        taxa: dict[tuple[str, str], int] = {}
        pairs, orphans, vague = [np.empty((2, 0), np.int32)], [], 0
        for part in _stream(path, OF_OBSERVATIONS):
            rows = pd.DataFrame(part.cells, columns=part.header, dtype=object)
            rows["event"] = events.get_indexer(rows[EVENT])
            lost = part.take(rows.event.to_numpy() < 0)
            orphans.append(lost.lines[scope(lost) & _is_complete(lost)])
            rows = rows[(rows.event >= 0) & (rows.observation_count != "0")]
            vague += (unsure := rows.category.isin(NOT_ONE_SPECIES)).sum()
            names = zip(rows.common_name[~unsure], rows.scientific_name[~unsure], strict=True)
            taxon = [taxa.setdefault(name, len(taxa)) for name in names]
            pairs.append(np.array([rows.event[~unsure], taxon], np.int32))
        species, column_of = _choose(path, list(taxa), listed)
        require_memory(16.0 * len(events) * len(species), f"{len(species):,} species' zeros")
        event, taxon = np.hstack(pairs)
        reached = np.bincount(event, minlength=len(events)) > 0
        columns, lines = column_of[taxon], np.concatenate(orphans)
        notes = [f'Observations of a "sp.", slash or hybrid left out: {vague:,}.'] * bool(vague)
        notes += [
            f"Observations whose checklist is missing from the sampling events, left out: "
            f"{lines.size:,}, the first in row {line}."
            for line in lines[:1]
        ]
        return cls(event[columns >= 0], columns[columns >= 0], reached, species, notes)


def _choose(
    path: Path, taxa: list[tuple[str, str]], listed: list[str] | None
) -> tuple[list[str], np.ndarray]:
    """The species, by either of their names, and each taxon's place among them or -1."""
    species = listed or sorted({common for common, _ in taxa}, key=natural_order)
    if not 0 < len(species) <= MAX_SPECIES:
        raise InputError(
            f"{path} has {len(species):,} species on these checklists, and 1 to {MAX_SPECIES:,} "
            "can be fitted. Check that the two files belong together, or set data.species."
        )
    place = {loosely(name): j for j, name in enumerate(species)}
    column_of = np.array([max(place.get(loosely(name), -1) for name in own) for own in taxa], int)
    # A download may be of some species only. All zeros for another would be false absences.
    if absent := [name for j, name in enumerate(species) if j not in column_of]:
        near = suggest(absent[0], [name for own in taxa for name in own])
        raise InputError(f"{path} has no {listing(absent)} on these checklists.{near}")
    return species, column_of


def _is_complete(table: Table) -> Flags:
    return table.numbers(table.require(COMPLETE)) == 1


def _read(path: Path, **options: object) -> pd.DataFrame:
    """The files have no quoting, so a quotation mark in a comment is only a character."""
    plain = {"dtype": object, "na_filter": False, "index_col": False, "encoding_errors": "replace"}
    return pd.read_csv(path, sep="\t", quoting=csv.QUOTE_NONE, **plain, **options)


def _header(path: Path) -> list[str]:
    names = (loosely(name).replace(" ", "_") for name in _read(path, nrows=0).columns)
    return [EARLIER_NAMES.get(name, name) for name in names]


def _stream(path: Path, names: Sequence[str]) -> Iterator[Table]:
    check_readable(path, np.inf)
    try:
        header = _header(path)
        if absent := [name.upper().replace("_", " ") for name in names if name not in header]:
            raise InputError(f"{path} is not as eBird writes it: it lacks {listing(absent)}.")
        columns = sorted(map(header.index, names))
        with _read(path, usecols=columns, chunksize=ROWS_AT_ONCE, skip_blank_lines=False) as parts:
            for part in parts:
                cells, lines = part.to_numpy(object), part.index.to_numpy() + 2
                table = Table(str(path), [header[i] for i in columns], cells, lines, ".")
                yield _whole_rows(table.take((cells != "").any(axis=1)))
    except InputError:
        raise
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is damaged, cut short, or not yet unpacked: {error}") from None


def _whole_rows(table: Table) -> Table:
    """A row that was cut short or shifted has lost this late column, which is never blank."""
    column = table.require(COMPLETE)
    for row in np.flatnonzero(table.cells[:, column] == "")[:1]:
        raise table.refuse(int(row), column, "it is blank. Was the file cut short, or edited?")
    return table
