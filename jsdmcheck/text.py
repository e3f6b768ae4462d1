"""Bytes to text, for configs and tables alike."""

import os
from pathlib import Path

from charset_normalizer import from_bytes

from jsdmcheck.errors import InputError, suggest

MAX_TABLE_BYTES = 200 * 10**6


def check_readable(path: Path, limit: float) -> None:
    if not path.is_file():
        near = suggest(path.name, (p.name for p in path.parent.glob("*")))
        raise InputError(f"There is no file {path}.{near}")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path} cannot be read: permission denied.")
    if (size := path.stat().st_size) > limit:
        raise InputError(f"{path} has {size / 1e6:,.1f} MB, and the limit is {limit / 1e6:g} MB.")


def read_text(path: Path, limit: int) -> str:
    check_readable(path, limit)
    matches = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"])
    # Text is hardly ever valid UTF-8 by accident, yet a few Chinese names can rank it second.
    match = min(matches, key=lambda own: own.encoding != "utf_8", default=None)
    if match is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(match)
