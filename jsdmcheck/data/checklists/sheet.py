"""Checklists as a table of text, with their detections."""

from dataclasses import dataclass, replace

import numpy as np

from jsdmcheck.config.schema import ChecklistData, Season
from jsdmcheck.data.checklists.times import read_dates, season_of
from jsdmcheck.data.levels import LATITUDES, LONGITUDES
from jsdmcheck.data.records import Records
from jsdmcheck.data.table import Table
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.model.earth import wrapped
from jsdmcheck.numerics.arrays import Flags, Floats

# Each role's headers, from the surest to the least sure.
HEADERS = {
    "checklist": ("checklist id", "checklist", "sampling event identifier", "event id", "id"),
    "latitude": LATITUDES,
    "longitude": LONGITUDES,
    "locality": (
        *("locality id", "location id", "site id", "locality", "location", "site"),
        *("station", "point", "plot"),
    ),
    "observer": ("observer id", "observer", "recordedby"),
    "date": ("observation date", "date", "eventdate", "year"),
}


@dataclass(frozen=True)
class Sheet:
    """Tables with one row for each checklist: its own, then its locality's."""

    tables: list[Table]
    records: Records
    data: ChecklistData

    @classmethod
    def of(cls, table: Table, data: ChecklistData) -> Sheet:
        """Before its detections are known."""
        return cls([table], Records(np.empty((len(table), 0)), [], [], []), data)

    def __len__(self) -> int:
        return len(self.tables[0])

    def take(self, rows: np.ndarray) -> Sheet:
        names = np.array(self.records.sites, object)[rows].tolist()
        records = replace(self.records, counts=self.records.counts[rows], sites=names)
        return replace(self, tables=[own.take(rows) for own in self.tables], records=records)

    def without(self, rows: Flags, why: str) -> Sheet:
        if rows.all():
            raise InputError(f"No checklist is left in {self.tables[0].source}: all are {why}.")
        notes = [f"Checklists {why}, left out: {rows.sum():,}."] * bool(rows.any())
        return self.take(~rows).noting(*notes)

    def noting(self, *notes: str) -> Sheet:
        return replace(self, records=replace(self.records, notes=[*self.records.notes, *notes]))

    def find(self, name: str) -> tuple[Table, int] | None:
        found = ((table, table.find(name)) for table in self.tables)
        return next(((table, column) for table, column in found if column is not None), None)

    def require(self, name: str) -> tuple[Table, int]:
        if found := self.find(name):
            return found
        known = [header for table in self.tables for header in table.header]
        raise InputError(
            f"{listing(table.source for table in self.tables)} has no column {name!r}."
            f"{suggest(name, known)} There are {listing(known, 20)}."
        )

    def role(self, role: str) -> tuple[Table, int] | None:
        declared = getattr(self.data, f"{role}_column")
        names = HEADERS[role] if declared is None else [declared] * bool(declared)
        return next(filter(None, map(self.find, names)), None)

    def needed(self, role: str) -> tuple[Table, int]:
        return self.role(role) or self.require(getattr(self.data, f"{role}_column") or role)

    @property
    def degrees(self) -> tuple[Floats, Floats]:
        """Longitude and latitude."""
        found = []
        for role, limit in (("longitude", 360), ("latitude", 90)):
            table, column = self.needed(role)
            found.append(table.numbers(column, "Write it in decimal degrees."))
            for row in np.flatnonzero(np.abs(found[-1]) > limit)[:1]:
                problem = f"this is no {role} in degrees. Are the two swapped, or projected?"
                raise table.refuse(int(row), column, problem)
        return wrapped(found[0]), found[1]

    @property
    def has_days(self) -> bool:
        if (found := self.role("date")) is None:
            return False
        table, column = found
        return not all(len(text) == 4 and text.isdecimal() for text in set(table.cells[:, column]))

    @property
    def dates(self) -> np.ndarray | None:
        """A bare year stands for its first day."""
        if (found := self.role("date")) is None:
            return None
        table, column = found
        if self.has_days:
            return read_dates(table, column)
        return (table.numbers(column).astype(int) - 1970).astype("M8[Y]").astype("M8[D]")

    def in_scope(self) -> Flags:
        """In the region, and in a season if those to fit are named."""
        inside, data = np.ones(len(self), bool), self.data
        if data.region and len(self):
            longitude, latitude = self.degrees
            (west, east), (south, north) = data.region.longitude, sorted(data.region.latitude)
            inside &= (longitude - west) % 360 <= east - west + 360 * (east < west)
            inside &= (latitude >= south) & (latitude <= north)
        if data.train and len(self) and (dates := self.dates) is not None:
            inside &= season_of(dates, [*map(Season.of, data.train + data.test)]) >= 0
        return inside
