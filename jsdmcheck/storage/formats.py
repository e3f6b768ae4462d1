"""Tables and records as bytes that are the same on every run."""

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from jsdmcheck.errors import KEPT

FORMAT_VERSION = 3


def csv_bytes(frame: pd.DataFrame, digits: int = 6) -> bytes:
    """A spreadsheet would run text that starts with = + - or @, so that gets an apostrophe."""
    safe = frame.copy()
    for name in frame.select_dtypes(["object", "str"]):
        safe[name] = frame[name].map({value: _as_text(value) for value in frame[name].unique()})
    safe.columns = pd.Index(map(_as_text, frame.columns))
    return safe.to_csv(index=False, float_format=f"%.{digits}g", lineterminator="\n").encode()


def _as_text(value: object) -> object:
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


def json_bytes(record: dict) -> bytes:
    return (json.dumps(_plain(record), indent=2, ensure_ascii=False) + "\n").encode()


def _plain(value: Any) -> Any:
    """JSON has no NaN, so an undefined number is null."""
    if isinstance(value, pd.DataFrame):
        return "(a data frame)"
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def stage(path: Path, content: bytes) -> Path:
    """Write beside `path` under a hidden name, ready to be moved into place in one step."""
    partial = path.with_name(f".{path.name}.jsdmcheck-partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise OSError(
            f"Cannot write {path}: {error.strerror}. Mend that, or use another --out. {KEPT}"
        ) from None
    return partial


def write_atomically(path: Path, content: bytes) -> None:
    stage(path, content).replace(path)
