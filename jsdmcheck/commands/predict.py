"""Predictions from a saved fit, at new sites or along a gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from jsdmcheck.analysis.gradients import along
from jsdmcheck.analysis.prediction import FIGURES, MEAN_FIGURES, predict_sites

SITE_FIGURES: list[str] = []
from jsdmcheck.analysis.spatial import map_of
from jsdmcheck.data import joins
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.formula import site_expressions
from jsdmcheck.data.table import read_table
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.fingerprint import content_digest
from jsdmcheck.limits import require_memory
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.progress import verbose
from jsdmcheck.report.pages import plural
from jsdmcheck.report.spatial_figures import map_files
from jsdmcheck.report.terms import Wording
from jsdmcheck.storage.fits import SavedFit, load_fit
from jsdmcheck.storage.folder import claim, default_folder
from jsdmcheck.storage.formats import csv_bytes

FILES = ("map.png", "map.pdf", "richness.csv", "predictions.csv")
BYTES_PER_ROW = 400
LEVEL_COLUMN = "unit_of_"
Tables = tuple[pd.DataFrame, pd.DataFrame]  # by site and species, and richness by site


@dataclass(frozen=True)
class Prediction:
    predictions: pd.DataFrame  # probability by site and species
    richness: pd.DataFrame
    converged: bool
    summary: str
    folder: Path


def predict(
    fit: str | Path,
    sites: str | Path | pd.DataFrame | None = None,
    *,
    gradient: str | None = None,
    site_column: str | None = None,
    decimal: str | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Prediction:
    """Each species' probability and mean response, and expected richness, with 95% intervals.

    Give a table of new `sites`, or the covariate to use as a `gradient`.
    """
    if (sites is None) == (gradient is None):
        raise InputError("Give either --sites FILE or --gradient COVARIATE.")
    saved = load_fit(fit)
    dataset, files = saved.dataset, {}
    dataset.require_predictions()
    known = dataset.coding.formula.variables
    if gradient is not None and gradient not in known:
        raise InputError(
            f"{gradient!r} is not a covariate of the fit.{suggest(gradient, known)} "
            f"It has {listing(known) or 'none'}."
        )
    names, covariates = ([], {}) if gradient else _read(sites, dataset, site_column, decimal)
    path = default_folder(out, saved.config.name, "predict")
    key = content_digest(saved.record["key"], gradient, names, covariates)
    with (
        verbose(not quiet),
        threadpool_limits(1),
        claim(path, "predict", key, FILES, overwrite) as folder,
    ):
        if gradient:
            cells, richness = _from(saved, saved.draws, partial(along, dataset, name=gradient))
        else:
            cells, richness = _at_sites(saved, names, covariates)
            if found := map_of(dataset, covariates, cells, richness):
                files = map_files(found, Wording.of(dataset, saved.record))
        tables = {"richness.csv": richness, "predictions.csv": cells}
        folder.publish(files | {name: csv_bytes(own) for name, own in tables.items() if len(own)})
    summary = _summary(cells, saved.record)
    return Prediction(cells, richness, saved.record["converged"], summary, path)


def _at_sites(saved: SavedFit, names: list[str], covariates: Variables) -> Tables:
    dataset = saved.dataset
    placements = dataset.place(covariates, len(names))
    labels = pd.DataFrame({"site": names} | _extrapolation(dataset, covariates, len(names)))
    for level, placement in zip(dataset.community.levels, placements, strict=True):
        otherwise = "new" if placement.points is None else "interpolated"
        labels[LEVEL_COLUMN + level.name] = np.where(placement.unit >= 0, "known", otherwise)
    x, offset = dataset.at(covariates, names)
    return _from(
        saved,
        saved.scored or saved.draws,
        lambda post: predict_sites(post, dataset.survey, x, offset, labels, placements),
    )


def _from(saved: SavedFit, draws: Parameters, tables: Callable[[Posterior], Tables]) -> Tables:
    """By likelihood, the draws give only the intervals, and a diverging species gets nothing."""
    cells, richness = tables(Posterior(draws, saved.dataset.community))
    if saved.maximum:
        at_estimates = tables(Posterior(saved.maximum.point, saved.dataset.community))
        for table, own in zip((cells, richness), at_estimates, strict=True):
            table.update(own.filter(["estimate", "mean"]))
        columns = saved.dataset.community.columns
        diverging = columns.owners[saved.maximum.diverging]
        lacking = np.isin(np.arange(len(cells)) % columns.n_species, diverging)
        cells.loc[lacking, cells.columns.intersection([*FIGURES, *MEAN_FIGURES])] = np.nan
        if diverging.size:
            richness[richness.columns.intersection([*FIGURES, *SITE_FIGURES])] = np.nan
    return cells, richness


def _read(
    source: object, dataset: Dataset, site_column: str | None, decimal: str | None
) -> tuple[list[str], Variables]:
    saved, levels = dataset.survey.covariates, dataset.model.levels
    table = read_table(source, "sites", [*saved, *joins.id_headers("site")], decimal)
    # A level may be left out altogether. Its units are then new, and averaged over.
    optional = [[name] for name in levels if name in saved] + [
        v.coordinates for v in levels.values()
    ]
    given = [n for own in optional if any(table.find(n) is not None for n in own) for n in own]
    fitted = {name: saved[name] for name in _predictors(dataset) + given}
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


def _summary(cells: pd.DataFrame, record: dict) -> str:
    species = record["n_species"]
    points = cells[::species]
    lines = [f"Predicted {species:,} species at {plural(len(points), 'point')}."]
    if "extrapolated" in points and (count := int(points.extrapolated.sum())):
        lines.append(
            f"Outside the fitted range, and marked as extrapolated: {plural(count, 'site')}."
        )
    for column in (name for name in points if name.startswith(LEVEL_COLUMN)):
        counts = (f"{count:,} {kind}" for kind, count in points[column].value_counts().items())
        lines.append(
            f"Sites by their unit of {column.removeprefix(LEVEL_COLUMN)}: {', '.join(counts)}."
        )
    if lacking := record.get("diverging_species"):
        lines.append(
            f"Blank, with richness, since some of their estimates do not exist: {listing(lacking)}."
        )
    if not record["converged"]:
        lines.append("The fit did NOT converge, so these predictions are unreliable.")
    return "\n".join(lines)
