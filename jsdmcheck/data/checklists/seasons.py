"""The season of each checklist, within which a site is taken to be occupied or not throughout."""

import re

import numpy as np
import pandas as pd

from jsdmcheck.config.schema import Season
from jsdmcheck.data.checklists.sheet import Sheet
from jsdmcheck.data.checklists.times import season_of
from jsdmcheck.data.table import loosely
from jsdmcheck.errors import InputError
from jsdmcheck.numerics.arrays import Flags, Floats, Integers

DAY = "day_of_year"
LIKE_A_DATE = re.compile(r"\d{1,4}([-/.])\w{1,3}\1\d{2,4}")
NEAR_NEW_YEAR, OFF_SEASON = 21, 120  # days


def seasons_of(sheet: Sheet) -> tuple[Integers, Flags]:
    """Each checklist's season, and whether that is held out."""
    data, dates = sheet.data, sheet.dates
    named = data.train + data.test
    if dates is None and data.date_column is not False:
        _refuse_unknown_dates(sheet)
    if named and (dates is None or not (sheet.has_days or all(map(str.isdecimal, named)))):
        raise InputError("data.train and data.test need a column of dates, or whole years.")
    if dates is None:
        return np.zeros(len(sheet), int), np.zeros(len(sheet), bool)
    position = season_of(dates, [*map(Season.of, named)])
    for empty in sorted(set(range(len(named))) - set(position))[:1]:
        raise InputError(f"No checklist is in the season {named[empty]}.")
    if (held_out := position >= len(data.train)).all():
        raise InputError("Every checklist is in data.test, so none is left to fit.")
    if not data.train and _runs_through_new_year(_calendar_days(dates)):
        raise InputError(
            "The checklists run through New Year, so calendar years would cut their season in "
            "two. Name it under data.train, as in 2016-11-01 to 2017-02-28."
        )
    years = dates.astype("M8[Y]").astype(int) + 1970
    return np.where(position < 0, -years, position), held_out


def day_of_year(sheet: Sheet) -> Floats:
    """If any season crosses New Year, the count runs on past 365, in every season alike."""
    if (dates := sheet.dates) is None or not sheet.has_days:
        raise InputError(f"{DAY} needs a column of dates. Name it with data.date_column.")
    seasons = map(Season.of, sheet.data.train + sheet.data.test)
    crossing = [own for own in seasons if own.first.year < own.last.year]
    days = _calendar_days(dates)
    if not crossing:
        return days
    firsts, lasts = _calendar_days(np.array(crossing, "M8[D]")).T
    return days + 365 * (days < (firsts.min() + lasts.max()) / 2)


def _calendar_days(dates: np.ndarray) -> Floats:
    return 1.0 + (dates - dates.astype("M8[Y]")).astype(int)


def _runs_through_new_year(days: Floats) -> bool:
    on_both_sides = days.min() <= NEAR_NEW_YEAR and days.max() > 365 - NEAR_NEW_YEAR
    return bool(on_both_sides and np.diff(np.unique(days)).max() > OFF_SEASON)


def _refuse_unknown_dates(sheet: Sheet) -> None:
    """Several years that were taken for one season would overstate occupancy."""
    table = sheet.tables[0]
    for name, cells in zip(table.header, table.cells.T, strict=True):
        texts = pd.unique(cells)
        by_name = {"date", "year", "yr", "season"} & set(loosely(name).split()) and texts.size > 1
        if (by_name and loosely(name) != loosely(DAY)) or all(map(LIKE_A_DATE.match, texts[:20])):
            raise InputError(
                f"{table.source}: {name!r} may hold dates or years. Name it with "
                "data.date_column, or set that to false if all the checklists are of one season."
            )
