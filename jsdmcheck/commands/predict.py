"""Predictions from a saved fit, at new sites or along a gradient."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from jsdmcheck.analysis import pairs as by_pair
from jsdmcheck.analysis.conditional import conditional_chances
from jsdmcheck.analysis.prediction import FIGURES, MEAN_FIGURES, predict_sites, site_richness
from jsdmcheck.analysis.spatial import map_of
from jsdmcheck.commands.targets import LEVEL_COLUMN, Targets, along_gradient, at_sites
from jsdmcheck.errors import InputError, listing
from jsdmcheck.fingerprint import content_digest
from jsdmcheck.limits import cores
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.progress import verbose
from jsdmcheck.report.pages import plural, significant
from jsdmcheck.report.spatial_figures import map_files
from jsdmcheck.report.terms import Wording
from jsdmcheck.seeds import CHECKS, generator
from jsdmcheck.storage.fits import SavedFit, load_fit
from jsdmcheck.storage.folder import claim, default_folder
from jsdmcheck.storage.formats import csv_bytes

FILES = ("map.png", "map.pdf", "pairs.csv", "richness.csv", "predictions.csv")
MOST_PAIR_ROWS = 2_000_000
type Source = str | Path | pd.DataFrame
type Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Prediction:
    predictions: pd.DataFrame  # probability by site and species
    richness: pd.DataFrame
    converged: bool
    summary: str
    folder: Path
    pairs: pd.DataFrame = field(default_factory=pd.DataFrame)


def predict(
    fit: str | Path,
    sites: Source | None = None,
    *,
    gradient: str | None = None,
    given: Source | None = None,
    pairs: bool = False,
    area: float | None = None,
    site_column: str | None = None,
    decimal: str | None = None,
    out: str | Path | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Prediction:
    """Each species' probability and mean response, and richness, with 95% intervals.

    Give a table of new `sites`, or the covariate to use as a `gradient`. With a wide table of
    records at those sites, each species is predicted `given` the others. `pairs` adds each pair's
    2 x 2 table and odds ratio. `area` is the one size of plot to predict for.
    """
    if (sites is None) == (gradient is None):
        raise InputError("Give either --sites FILE or --gradient COVARIATE.")
    if given is not None and (sites is None or pairs):
        raise InputError("--given needs --sites, and cannot be combined with --pairs.")
    saved, jobs = load_fit(fit), cores(jobs)
    saved.dataset.require_predictions()
    dataset = saved.dataset if area is None else saved.dataset.for_area(area)
    targets = (
        along_gradient(dataset, gradient)
        if gradient is not None
        else at_sites(dataset, sites, given, site_column, decimal)
    )
    path = default_folder(out, saved.config.name, "predict")
    asked = (
        targets.x,
        targets.offset,
        targets.labels.to_dict("list"),
        targets.covariates,
        targets.records,
    )
    with (
        verbose(not quiet),
        threadpool_limits(1),
        claim(
            path, "predict", content_digest(saved.record["key"], asked, pairs), FILES, overwrite
        ) as folder,
    ):
        tables, files = _predicted(saved, targets, pairs, jobs), {}
        cells, richness = tables["predictions"], tables["richness"]
        if targets.covariates and (found := map_of(dataset, targets.covariates, cells, richness)):
            files = map_files(found, Wording.of(dataset, saved.record))
        folder.publish(
            files | {f"{name}.csv": csv_bytes(own) for name, own in tables.items() if len(own)}
        )
    summary = _summary(cells, saved.record)
    return Prediction(cells, richness, saved.record["converged"], summary, path, tables["pairs"])


def _predicted(saved: SavedFit, targets: Targets, pairs: bool, jobs: int) -> Tables:
    """By likelihood, the draws give only the intervals, and a diverging species gets nothing."""
    community, rng = saved.dataset.community, generator(saved.config.seed, CHECKS)
    post = Posterior(
        saved.scored if saved.scored and targets.placements else saved.draws, community, jobs
    )
    tables = _tables(saved, post, targets, pairs, rng)
    if len(tables["richness"]):
        spread = site_richness(post, targets.x, targets.offset, targets.placements, rng)
        tables["richness"] = tables["richness"].join(spread)
    if saved.maximum is None:
        return tables
    at_estimates = _tables(saved, Posterior(saved.maximum.point, community), targets, pairs, rng)
    lacking = [community.species[j] for j in community.columns.owners[saved.maximum.diverging]]
    for name, table in tables.items():
        table.update(at_estimates[name].filter(["estimate", "mean", "marginal", *by_pair.CENTRES]))
        figures = table.columns.difference([*targets.labels, "species", "species_2"])
        named, pooled = (
            table.filter(["species", "species_2"]),
            name == "richness" or targets.records,
        )
        table.loc[named.isin(lacking).any(axis=1) | bool(lacking and pooled), figures] = np.nan
    return tables


def _tables(
    saved: SavedFit, post: Posterior, targets: Targets, pairs: bool, rng: np.random.Generator
) -> Tables:
    at = targets.x, targets.offset, targets.labels, targets.placements
    rows = len(targets.x) * by_pair.every_pair(post).shape[1] if pairs else 1
    if not 0 < rows <= MOST_PAIR_ROWS:
        raise InputError(
            f"--pairs needs two probit, ordinal or hurdle species, and gives up to "
            f"{MOST_PAIR_ROWS:,} rows of sites by pairs. This would be {rows:,}."
        )
    cells, richness = predict_sites(post, saved.dataset.survey, *at)
    if targets.records:
        if not len(richness):
            raise InputError("--given predicts presence, which Gaussian responses do not have.")
        chances = conditional_chances(post, targets.records, targets.placements, rng)
        cells = cells.drop(columns=MEAN_FIGURES, errors="ignore").assign(marginal=cells.estimate)
        cells[FIGURES], richness = chances[:, : post.columns.n_species].reshape(-1, 3), richness[:0]
    table = by_pair.pair_tables(post, *at) if pairs else pd.DataFrame()
    return {"pairs": table, "richness": richness, "predictions": cells}


def _summary(cells: pd.DataFrame, record: dict) -> str:
    species = record["n_species"]
    points, how = cells[::species], ", each given the others' records" * ("marginal" in cells)
    lines = [f"Predicted {species:,} species at {plural(len(points), 'point')}{how}."]
    if "area" in points:
        areas = " to ".join(dict.fromkeys(map(significant, (points.area.min(), points.area.max()))))
        lines.append(f"These are for plots of area {areas}, in the units of the fit.")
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
        lines.append(f"What depends on {listing(lacking)} is blank: their estimates do not exist.")
    if not record["converged"]:
        lines.append("The fit did NOT converge, so these predictions are unreliable.")
    return "\n".join(lines)
