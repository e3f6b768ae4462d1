"""A verdict as it is read back. verdict.json and recovery.csv are all that it needs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, PositiveInt

from jsdmcheck.config.schema import DesignStudy, Study
from jsdmcheck.errors import InputError
from jsdmcheck.storage.formats import FORMAT_VERSION

FIGURES = ["bias", "mcse", "coverage", "rmse"]
AGAIN = "Run recover again to make a new baseline."


class _Class(BaseModel):
    rows: int
    slope: float | None


class Record(BaseModel):
    """The part of verdict.json that is read. Before version 0.3 it lacked the last two."""

    verdict: str
    nsim: PositiveInt
    converged: int
    seed: int
    classes: dict[str, _Class]
    design: dict[str, Any] | None = None
    rows_seed: int | None = None


@dataclass(frozen=True)
class StoredVerdict:
    folder: Path
    record: Record
    design: dict[str, Any]
    rows: pd.DataFrame  # the interpreted ones, by estimand


def design_record(study: Study) -> dict[str, Any]:
    """What a file plants, in plain values that are the same on any machine and in any version."""
    record = study.design.model_dump(exclude_defaults=True, exclude={"sites"})
    if isinstance(study, DesignStudy):
        if study.design.community == "fixed":
            record["seed of the fixed community"] = study.seed
        if "tweedie" in (study.design.family, *study.design.families.values()):
            record["tweedie_power"] = study.model.tweedie_power
    return record


def load_verdict(folder: Path) -> StoredVerdict:
    for name in ("verdict.json", "recovery.csv"):
        if not (folder / name).is_file():
            raise InputError(f"{folder} has no {name}. A baseline is a folder that recover wrote.")
    record = _read_record(folder / "verdict.json")
    design = _design_of_run(folder / "run.json") if record.design is None else record.design
    return StoredVerdict(folder, record, design, _read_rows(folder / "recovery.csv", record))


def _read_record(path: Path) -> Record:
    try:
        content = json.loads(path.read_bytes())
        if (found := content["format_version"]) <= FORMAT_VERSION:
            return Record.model_validate(content)
    except ValueError, KeyError, TypeError:
        raise InputError(f"{path} is damaged. {AGAIN}") from None
    raise InputError(f"{path} has format {found}, from a newer jsdmcheck. Upgrade to open it.")


def _design_of_run(path: Path) -> dict[str, Any]:
    try:
        return design_record(DesignStudy.model_validate(json.loads(path.read_bytes())["config"]))
    except OSError, ValueError, KeyError, TypeError:
        raise InputError(
            f"{path.parent} is from before version 0.3, and has no run.json that gives its design. "
            f"So it cannot be shown to share this one. {AGAIN}"
        ) from None


def _read_rows(path: Path, record: Record) -> pd.DataFrame:
    kinds = {"estimand": str, "class": str, "interpreted": bool} | dict.fromkeys(FIGURES, float)
    try:
        rows = pd.read_csv(path, dtype=kinds)[list(kinds)].set_index("estimand")
    except ValueError, KeyError:
        raise InputError(f"{path} is damaged. {AGAIN}") from None
    sizes = {name: own.rows for name, own in record.classes.items()}
    interpreted = rows[rows.interpreted]
    complete = record.converged < 2 or np.isfinite(interpreted[FIGURES]).all(axis=None)
    if rows["class"].value_counts().to_dict() != sizes or not (complete and rows.index.is_unique):
        raise InputError(f"{path} is damaged, or is not that of its verdict.json. {AGAIN}")
    return interpreted
