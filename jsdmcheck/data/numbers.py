"""Numbers as spreadsheets in any locale write them."""

import math
import re
from collections.abc import Iterable
from functools import cache

# What R, Excel, pandas, SAS and people write in an empty cell of numbers.
MISSING = {"", "na", "n/a", "nan", "#n/a", "null", "none", "-", "--", ".", "?"}
TRUTH = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
MINUS_SIGN = "\u2212"


@cache
def _pattern(decimal: str) -> re.Pattern[str]:
    group = "[ '\u2019" + {".": ",", ",": "."}[decimal] + "]"
    mark = re.escape(decimal)
    whole = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?", re.ASCII)


def to_number(text: str, decimal: str) -> float | None:
    """NaN for a missing value, and None for text that is no number with this decimal mark."""
    if text.casefold() in MISSING:
        return math.nan
    text = text.replace(MINUS_SIGN, "-").removesuffix("%").rstrip()
    if not _pattern(decimal).fullmatch(text):
        return None
    return float(re.sub(rf"[^-+\deE{decimal}]", "", text).replace(",", "."))


def all_plain(texts: Iterable[str]) -> bool:
    """Whether each is a number as a program writes it. Such a column is converted in one step."""
    plain = r"(?:-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?\n)*+"
    return bool(re.fullmatch(plain, "\n".join([*texts, ""]), re.ASCII))


def decimal_marks(texts: Iterable[str]) -> set[str]:
    """The decimal marks that some cell proves: 1,5 does, but 1,500 could be either."""
    marks: set[str] = set()
    for text in texts:
        if "." in text or "," in text:
            readings = [mark for mark in ".," if to_number(text, mark) is not None]
            marks.update(readings if len(readings) == 1 else ())
    return marks


def looks_numeric(text: str) -> bool:
    """True of 12, but also of 12 m, <0.1 and 2020-05-01, which must not pass for categories."""
    return bool(re.match(rf"[-+<>~(=$€£{MINUS_SIGN} ]*[.,]?\d|[-+]?inf$|#", text, re.IGNORECASE))
