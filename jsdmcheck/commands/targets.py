"""The sites at which predict is asked to predict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jsdmcheck.analysis.gradients import grid
from jsdmcheck.data import joins
from jsdmcheck.data.coding import trial_counts
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.formula import parse_offset, site_expressions
from jsdmcheck.data.given import read_given
from jsdmcheck.data.table import read_table
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.limits import require_memory
from jsdmcheck.model.community import Community
from jsdmcheck.model.levels import Placement
from jsdmcheck.numerics.arrays import Floats

BYTES_PER_ROW = 400
LEVEL_COLUMN = "unit_of_"


@dataclass(frozen=True)
class Targets:
    x: Floats
    offset: Floats
    labels: pd.DataFrame
    placements: Sequence[Placement] = ()
    covariates: Variables | None = None  # of real sites
    records: Community | None = None  # what is known there of the species


def along_gradient(dataset: Dataset, name: str) -> Targets:
    known = dataset.coding.formula.variables
    if name not in known:
        raise InputError(
            f"{name!r} is not a covariate of the fit.{suggest(name, known)} "
            f"It has {listing(known) or 'none'}."
        )
    return Targets(*grid(dataset, name))


def at_sites(
    dataset: Dataset, source: object, given: object, site_column: str | None, decimal: str | None
) -> Targets:
    trials = None if given is None else dataset.model.trials
    names, covariates = _read(source, dataset, trials, site_column, decimal)
    placements, (x, offset) = dataset.place(covariates, len(names)), dataset.at(covariates, names)
    labels = pd.DataFrame({"site": names} | _extrapolation(dataset, covariates, len(names)))
    if dataset.model.area:
        labels["area"] = np.exp(dataset.log_areas(covariates, names))
    for level, placement in zip(dataset.community.levels, placements, strict=True):
        otherwise = "new" if placement.points is None else "interpolated"
        labels[LEVEL_COLUMN + level.name] = np.where(placement.unit >= 0, "known", otherwise)
    if given is None:
        return Targets(x, offset, labels, placements, covariates)
    y, counts = (
        read_given(given, dataset, names, site_column, decimal),
        trial_counts(parse_offset(trials), covariates, names),
    )
    records = replace(dataset.community, y=y, x=x, offset=offset, trials=counts, levels=())
    if (y > records.weight)[:, records.columns.having("repeated")].any():
        raise InputError("A species that is given has more records than its site has trials.")
    return Targets(x, offset, labels, placements, covariates, records)


def _read(
    source: object,
    dataset: Dataset,
    trials: str | None,
    site_column: str | None,
    decimal: str | None,
) -> tuple[list[str], Variables]:
    saved, levels = dataset.survey.covariates, dataset.model.levels
    table = read_table(source, "sites", [*saved, *joins.id_headers("site")], decimal)
    # A level may be left out altogether. Its units are then new, and averaged over.
    optional = [[name] for name in levels if name in saved] + [
        v.coordinates for v in levels.values()
    ]
    given = [n for own in optional if any(table.find(n) is not None for n in own) for n in own]
    fitted = {
        name: saved[name]
        for name in _predictors(dataset) + given + site_expressions(trials).variables
    }
    if site_column:
        table.require(site_column)
    # Sites without names of their own must not be named after their plots.
    columns = [i for i in range(len(table.header)) if i not in map(table.find, levels)] or [0]
    names = joins.read_sites(
        table if site_column else table.only(columns), site_column, list(fitted)
    )
    require_memory(BYTES_PER_ROW * len(names) * len(dataset.survey.species), "This prediction")
    covariates = {}
    for name, values in fitted.items():
        if values.dtype.kind == "f":
            table.numbers(table.require(name))  # Text here must not pass for a category.
        covariates[name] = table.variable(name, names, is_category=values.dtype.kind != "f")
    return names, covariates


def _predictors(dataset: Dataset) -> list[str]:
    return [
        *dataset.coding.formula.variables,
        *site_expressions(dataset.model.known_part).variables,
    ]


def _extrapolation(dataset: Dataset, covariates: Variables, count: int) -> dict:
    """Whether each site lies outside the fitted range of a covariate, and of which."""
    outside: list[list[str]] = [[] for _ in range(count)]
    for name in dict.fromkeys(_predictors(dataset)):
        fitted = dataset.survey.covariates[name]
        if fitted.dtype.kind == "f":
            for row in np.flatnonzero(
                (covariates[name] < fitted.min()) | (covariates[name] > fitted.max())
            ):
                outside[row].append(name)
    return {"extrapolated": list(map(bool, outside)), "outside": list(map("; ".join, outside))}
