"""Hashes that decide whether stored work may be used again."""

import ast
import hashlib
import json
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parent


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return total.hexdigest()[:20]


@cache
def source_digest(patterns: tuple[str, ...], libraries: tuple[str, ...]) -> str:
    """A hash of the package's files that match `patterns`, and of the libraries' versions."""
    files = sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))
    return digest(*(path.read_bytes() for path in files), *map(version, libraries))


def content_digest(*values: object) -> str:
    """A hash of records, configs and arrays that depends on their content alone."""
    return digest(json.dumps(values, default=_plain))


def _plain(value: Any) -> object:
    if is_dataclass(value):
        return [type(value).__name__, *(getattr(value, field.name) for field in fields(value))]
    if isinstance(value, ast.AST):
        return ast.dump(value)
    if hasattr(value, "model_dump"):
        return value.model_dump()
    return [value.shape, digest(value.tobytes())] if value.dtype.kind in "fb" else value.tolist()
