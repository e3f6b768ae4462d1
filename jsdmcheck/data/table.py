"""A table of text with a header, whose columns are found by name and typed on demand."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from jsdmcheck.data import files
from jsdmcheck.data.numbers import (
    MISSING,
    TRUTH,
    all_plain,
    decimal_marks,
    looks_numeric,
    to_number,
)
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.numerics.arrays import Flags, Floats, Integers

# Stands for a cell past the end of a short row. Tidied text has no line breaks.
CUT_SHORT = "\n"
HEADER_SEARCH = 50
LARGEST = 1e30  # A value taken from an empty cell of a raster is often -3.4e38.


def loosely(name: str) -> str:
    """A name without its case, and with R's dots and underscores as spaces."""
    folded = unicodedata.normalize("NFKC", files.tidy(name)).casefold()
    return re.sub(r"[ ._]+", " ", folded).strip()


@dataclass(frozen=True)
class Table:
    source: str
    header: list[str]
    cells: np.ndarray  # of str, rows by columns
    lines: Integers  # each row's number in its file
    decimal: str | None = None  # as the user declared it
    point_is_decimal: bool = True  # false where the delimiter suggests a decimal-comma locale

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: Sequence[int] | np.ndarray) -> Table:
        return replace(self, cells=self.cells[rows], lines=self.lines[rows])

    def only(self, columns: Sequence[int]) -> Table:
        return replace(self, header=[self.header[i] for i in columns], cells=self.cells[:, columns])

    def find(self, name: str) -> int | None:
        """The column with this name: spelt exactly so, or else but for case and spacing."""
        for spell, columns in self._columns_by_spelling.items():
            found = columns.get(spell(name), [])
            if len(found) > 1:
                places = " and ".join(str(i + 1) for i in found)
                raise InputError(f"{self.source}: columns {places} are both {name!r}. Rename one.")
            if found:
                return found[0]
        return None

    def require(self, name: str) -> int:
        if (column := self.find(name)) is None:
            raise InputError(
                f"{self.source} has no column {name!r}.{suggest(name, self.header)} "
                f"Its header reads {listing(self.header, most=12)}."
            )
        return column

    def refuse(self, row: int, column: int, problem: str) -> InputError:
        label = self.header[column] or column + 1
        if self.cells[row, column] == CUT_SHORT:
            problem = "the row ends before this column. Add its missing cells."
        return InputError(f"{self.source}, row {self.lines[row]}, column {label!r}: {problem}")

    def names(self, column: int) -> list[str]:
        for row in np.flatnonzero(np.isin(self.cells[:, column], ["", CUT_SHORT]))[:1]:
            raise self.refuse(row, column, "the name is blank. Fill it in, or delete the row.")
        return self.cells[:, column].tolist()

    def blank(self, columns: Sequence[int]) -> Flags:
        """The rows that lack a value in any of these columns. "none" may be a category."""
        cells = pd.DataFrame(self.cells[:, columns], dtype=object)
        texts = pd.unique(cells.to_numpy().ravel())
        empty = [t for t in texts if t == CUT_SHORT or t.casefold() in MISSING - {"none"}]
        return cells.isin(empty).any(axis=1).to_numpy()

    def numbers(self, column: int, hint: str = "Correct it.") -> Floats:
        """NaN marks a missing value."""
        codes, texts = pd.factorize(self.cells[:, column])
        if (self.decimal == "." if self.decimal else self.point_is_decimal) and all_plain(texts):
            return texts.astype(float)[codes]
        mark = self._decimal_mark(column, texts)
        values = [TRUTH.get(text.casefold(), to_number(text, mark)) for text in texts]
        if None in values:
            row = int(np.argmax(codes == values.index(None)))
            raise self.refuse(row, column, f"{self.cells[row, column]!r} is not a number. {hint}")
        percent = [
            text.endswith("%") for text, v in zip(texts, values, strict=True) if v and v == v
        ]
        if any(percent) and not all(percent):
            row = next(i for i, text in enumerate(self.cells[:, column]) if text.endswith("%"))
            raise self.refuse(row, column, "only some values have a % sign. Use one scale.")
        return np.array(values, float)[codes]

    def variable(self, name: str, rows: Sequence[str], is_category: bool) -> np.ndarray:
        """A covariate or trait, as floats or as text. `rows` names the rows, for messages."""
        column = self.require(name)
        texts = self.cells[:, column]
        for row in np.flatnonzero(self.blank([column]))[:1]:
            problem = (
                f"{rows[row]!r} has no value ({texts[row]!r}). Fill it in, or remove that row."
            )
            raise self.refuse(row, column, problem)
        if is_category or not any(map(looks_numeric, set(texts))):
            self.require_distinct(column)
            return texts.astype(str)
        hint = f"Correct it, or write factor({name}) if this is a category."
        values = self.numbers(column, hint)
        for row in np.flatnonzero(~(np.abs(values) < LARGEST))[:1]:
            raise self.refuse(row, column, f"{texts[row]!r} is not a usable number. {hint}")
        return values

    def require_distinct(self, column: int) -> None:
        """Refuse two spellings that are almost surely one name."""
        seen: dict[str, str] = {}
        for text in dict.fromkeys(self.cells[:, column]):
            if (other := seen.setdefault(loosely(text), text)) != text:
                row = int(np.argmax(self.cells[:, column] == text))
                problem = f"{text!r} is also spelt {other!r}. Use one spelling, or distinct names."
                raise self.refuse(row, column, problem)

    @cached_property
    def _columns_by_spelling(self) -> dict[Callable[[str], str], dict[str, list[int]]]:
        index: dict = {files.tidy: {}, loosely: {}}
        for spell, columns in index.items():
            for i, label in enumerate(self.header):
                columns.setdefault(spell(label), []).append(i)
        return index

    @cached_property
    def _marks_in_file(self) -> set[str]:
        return decimal_marks(set(self.cells.ravel()))

    def _decimal_mark(self, column: int, texts: Collection[str]) -> str:
        """Settled by the user, the column, the rest of the file or the delimiter, in that order."""
        doubtful = [t for t in texts if ("." in t or "," in t) and t not in MISSING]
        if self.decimal or not doubtful:
            return self.decimal or "."
        marks = decimal_marks(doubtful)
        if not marks and all(to_number(text, ".") is not None for text in doubtful):
            commas = any("," in text for text in doubtful)
            marks = {"."} if self.point_is_decimal and not commas else self._marks_in_file
            if len(marks) != 1:
                row = int(np.argmax(self.cells[:, column] == doubtful[0]))
                problem = f"{doubtful[0]!r} can be read two ways. Set data.decimal to '.' or ','."
                raise self.refuse(row, column, problem)
        return "," if marks == {","} else "."


def read_table(
    source: object,
    role: str,
    expected: Collection[str] = (),
    decimal: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a path or a data frame. Names that are `expected` help to find the header row."""
    delimiter = ","
    if isinstance(source, pd.DataFrame):
        (_, header), *body = files.read_frame(source)
        return _build(f"The {role} data frame", header, body)
    if not isinstance(source, str | Path):
        raise InputError(f"The {role} table must be a path or a data frame, not {source!r}.")
    path = Path(source)
    if path.suffix.lower() in files.WORKBOOKS:
        lines = files.read_workbook(path, sheet, role)
    else:
        lines, delimiter = files.read_delimited(path)
    lines = [(number, cells) for number, cells in lines if any(cells)]
    if len(lines) < 2:
        raise InputError(f"{path} needs a header and at least one row of data.")
    start = _header_row([cells for _, cells in lines[: 2 * HEADER_SEARCH]], expected)
    header = lines[start][1]
    # Files that were pasted together repeat their header.
    body = [line for line in lines[start + 1 :] if line[1] != header]
    if all(len(cells) == len(header) + 1 for _, cells in body) and any(c[-1] for _, c in body):
        header = ["", *header]  # R's write.table gives the row names no header cell.
    table = _build(str(path), header, body)
    return replace(table, decimal=decimal, point_is_decimal=delimiter != ";")


def _header_row(rows: list[list[str]], expected: Collection[str]) -> int:
    """The first row that is about as full as the data; titles and notes are shorter."""
    filled = [sum(map(bool, cells)) for cells in rows]
    usual = Counter(filled[len(filled) // 2 :]).most_common(1)[0][0]
    known = set(map(loosely, expected))
    full = [
        i
        for i, cells in enumerate(rows[:HEADER_SEARCH])
        if filled[i] + (not cells[0]) >= min(usual, 2) and filled[i] >= usual - 1
    ] or [0]
    # A species may be called "Plot"; a row of data is told from a header by its numbers.
    first_data = next((i for i in full if _has_numbers(rows[i])), len(rows))
    named = [
        i for i, cells in enumerate(rows[: first_data + 1]) if known & set(map(loosely, cells))
    ]
    return (
        [i for i in named if i in full] or [i for i in named if filled[i] == usual - 1] or full
    )[0]


def _has_numbers(cells: list[str]) -> bool:
    return any(cell and to_number(cell, ".") is not None for cell in cells[1:])


def _build(source: str, header: list[str], body: list[files.Line]) -> Table:
    if not body:
        raise InputError(f"{source} has a header, but no rows of data.")
    width = len(header)
    for number, cells in body:
        # With a delimiter inside a value, the extra cell shifts all that follow it.
        if len(cells) > width and any(cells[width:]):
            raise InputError(
                f"{source}, row {number}: {len(cells)} cells under a header of {width}. "
                "Put quotes around any value that contains the delimiter."
            )
    grid = np.array([(row + [CUT_SHORT] * (width - len(row)))[:width] for _, row in body], object)
    used = [i for i in range(width) if header[i] or not set(grid[:, i]) <= {"", CUT_SHORT}]
    return Table(source, [header[i] for i in used], grid[:, used], np.array([n for n, _ in body]))
