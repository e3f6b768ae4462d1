"""Dates and times of day as people write them, and the season that a date falls in."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jsdmcheck.config.schema import Season
from jsdmcheck.data.numbers import MISSING
from jsdmcheck.data.table import Table
from jsdmcheck.numerics.arrays import Floats, Integers

# Any separator has become a space by the time these are tried.
DATE_FORMATS = (
    "%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y",
    "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y",
)  # fmt: skip
CLOCK = re.compile(r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?", re.I)


def read_dates(table: Table, column: int) -> np.ndarray:
    """One format must read the whole column, and every format that does must agree."""
    codes, texts = pd.factorize(table.cells[:, column])
    days = pd.Series(texts, dtype=str).str.replace(r"[T ]\d\d?:\d\d.*", "", regex=True)
    days = days.str.replace(r"[-/., ]+", " ", regex=True)
    readings = [pd.to_datetime(days, format=own, errors="coerce") for own in DATE_FORMATS]
    best = max(readings, key=pd.Series.count)
    others = [own != best for own in readings if own.notna().all()]
    doubts = {"cannot be read as a date": best.isna(), "can be read two ways": sum(others) > 0}
    for problem, wrong in doubts.items():
        for row in np.flatnonzero(wrong[codes])[:1]:
            text = table.cells[row, column]
            raise table.refuse(int(row), column, f"{text!r} {problem}. Write it as 2024-05-31.")
    return best.to_numpy("datetime64[D]")[codes]


def read_hours(table: Table, column: int) -> Floats | None:
    """Hours after midnight, if the column holds times of day."""
    codes, texts = pd.factorize(table.cells[:, column])
    clocks = [CLOCK.fullmatch(text) for text in texts]
    if not any(clocks):
        return None
    for code, (text, clock) in enumerate(zip(texts, clocks, strict=True)):
        if not clock and text.casefold() not in MISSING:
            row = int(np.argmax(codes == code))
            raise table.refuse(row, column, f"{text!r} is not a time such as 06:30. Correct it.")
    return np.array([_hours(*clock.groups()) if clock else np.nan for clock in clocks])[codes]


def _hours(hour: str, minute: str, second: str | None, half: str | None) -> float:
    whole = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    return whole + int(minute) / 60 + float(second or 0) / 3600


def season_of(dates: np.ndarray, seasons: Sequence[Season]) -> Integers:
    """Each date's position among the seasons, or -1."""
    found = np.full(dates.size, -1)
    for position, (first, last) in enumerate(seasons):
        found[(dates >= np.datetime64(first)) & (dates <= np.datetime64(last))] = position
    return found
