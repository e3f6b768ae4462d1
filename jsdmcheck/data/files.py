"""A file or data frame as rows of text, before anything is known about its contents."""

import csv
import datetime
import io
import unicodedata
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.limits import require_memory
from jsdmcheck.text import MAX_TABLE_BYTES, check_readable, read_text

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
DELIMITERS = "\t;,"
CELL_BYTES, ROW_BYTES = 36, 300  # at the peak of reading

type Line = tuple[int, list[str]]  # the row's number as an editor shows it, and its cells


def read_delimited(path: Path) -> tuple[list[Line], str]:
    """The rows, and the delimiter that splits them most evenly."""
    text = read_text(path, MAX_TABLE_BYTES)
    delimiter = max(DELIMITERS, key=lambda candidate: _evenness(text[:500_000], candidate))
    require_memory(
        CELL_BYTES * text.count(delimiter) + ROW_BYTES * text.count("\n"), f"Reading {path}"
    )
    reader = _reader(text, delimiter)
    lines: list[Line] = []
    start = 1
    try:
        for cells in reader:
            lines.append((start, list(map(tidy, cells))))
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, row {start}: {error}. Is a quotation mark unclosed?") from None
    return lines, delimiter


def read_workbook(path: Path, sheet: str | None, role: str) -> list[Line]:
    """The named sheet, or else the one called after the table's role, or the only one in use."""
    from python_calamine import CalamineError, CalamineWorkbook

    check_readable(path, MAX_TABLE_BYTES // 4)
    try:
        book = CalamineWorkbook.from_path(path)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
    except (CalamineError, OSError) as error:
        raise InputError(f"{path} is not a readable workbook: {error}.") from None
    used = [name for name, found in sheets.items() if found.height]
    chosen = [name for name in used if name.casefold() == (sheet or role).casefold()]
    if not chosen and (sheet or len(used) != 1):
        raise InputError(
            f"{path} has the sheets {listing(used)}. Choose one with data.sheets.{role}."
            + suggest(sheet or role, used)
        )
    rows = sheets[(chosen or used)[0]].to_python(skip_empty_area=False)
    return [(number, list(map(cell_text, row))) for number, row in enumerate(rows, 1)]


def read_frame(frame: pd.DataFrame) -> list[Line]:
    """An index that has a name, or holds text, is a column like any other."""
    header, cells = list(frame.columns), frame.to_numpy(object).tolist()
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        header = [frame.index.name, *header]
        cells = [[name, *row] for name, row in zip(frame.index, cells, strict=True)]
    return [(number, list(map(cell_text, row))) for number, row in enumerate([header, *cells])]


def cell_text(value: object) -> str:
    if isinstance(value, str):
        return tidy(value)
    if value is None or value is pd.NA or value != value:
        return ""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, bool):
        return str(value).upper()
    return value.isoformat() if isinstance(value, datetime.date) else str(value)


@lru_cache(maxsize=2**16)
def tidy(text: str) -> str:
    """Remove differences that nobody can see: odd or outer spaces, and decomposed accents."""
    visible = text.replace("\u200b", "").replace("\ufeff", "")
    return unicodedata.normalize("NFC", " ".join(visible.split()))


def _reader(text: str, delimiter: str) -> Any:
    # Strict reading would refuse a space after a closing quote, so those spaces go first.
    stream = io.StringIO(text.replace(f'" {delimiter}', f'"{delimiter}'), newline="")
    return csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)


def _evenness(text: str, delimiter: str) -> int:
    """How many of the first rows split into the commonest number of cells, if that exceeds one."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):  # The sample may end inside a quoted cell.
        widths.update(len(cells) for cells in islice(_reader(text, delimiter), 200))
    return max((count for width, count in widths.items() if width > 1), default=0)
