"""Candidate models, scored on sites that they were not fitted to."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from jsdmcheck.analysis.folds import (
    Candidate,
    assign_folds,
    hold_out,
    score_candidates,
    spatial_blocks,
)
from jsdmcheck.config.load import Settings, Source, load_analysis, with_options
from jsdmcheck.config.schema import Analysis
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.data.read import describe, read_dataset
from jsdmcheck.engines import engine_named
from jsdmcheck.errors import InputError
from jsdmcheck.fingerprint import content_digest
from jsdmcheck.harness.parallel import as_finished
from jsdmcheck.limits import cores, fit_bytes, require_memory
from jsdmcheck.progress import note, verbose
from jsdmcheck.report.comparison import comparison_pages, headline
from jsdmcheck.storage.folder import claim, default_folder
from jsdmcheck.storage.formats import csv_bytes
from jsdmcheck.storage.provenance import numerical_version, run_record

FILES = (
    "COMPARISON.md",
    "COMPARISON.html",
    "scores.csv",
    "folds.csv",
    "run.json",
    "comparison.csv",
)


@dataclass(frozen=True)
class Comparison:
    models: pd.DataFrame  # comparison.csv, with the best first
    species: pd.DataFrame  # scores.csv
    summary: str
    folder: Path


def compare(
    *configs: Source,
    formulas: Sequence[str] = (),
    factors: Sequence[int] = (),
    families: Sequence[str] = (),
    folds: int = 5,
    group: str | None = None,
    blocks: float | None = None,
    out: str | Path | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Comparison:
    """Cross-validate each config with each of `formulas`, `factors` and `families`.

    `group` is a column of the sites table whose groups are held out whole. With `blocks`,
    they are squares with sides of that length, in km for longitude and latitude.
    """
    started, jobs = time.monotonic(), cores(jobs)
    if group and blocks is not None:
        raise InputError("Give --group or --blocks, not both.")
    with verbose(not quiet):
        options = {"model.formula": formulas, "model.factors": factors, "model.family": families}
        analyses = _analyses(configs, options, with_options(settings, seed=seed))
        candidates = _candidates(analyses, group, jobs)
        first, survey = analyses[0], candidates[0].dataset.survey
        groups = np.arange(len(survey.sites)) if survey.groups is None else survey.groups
        if blocks is not None:
            groups = spatial_blocks([candidate.dataset for candidate in candidates], blocks)
            group = f"block of side {blocks:g}"
        assigned = assign_folds(groups, folds, first.seed)
        contents = [(c.dataset.community, c.dataset.model, c.sampler) for c in candidates]
        key = content_digest(numerical_version(), contents, assigned, first.seed)
        path = default_folder(out, first.name, "compare")
        with claim(path, "compare", key, FILES, overwrite) as folder:
            for candidate in candidates:
                engine_named(candidate.dataset.model.engine).prepare(candidate.dataset.community)
            work = [
                (each, assigned, fold, first.seed) for each in candidates for fold in range(folds)
            ]
            results = list(as_finished(hold_out, work, jobs, "Folds"))
            models, species = score_candidates(candidates, assigned, groups, results)
            membership = pd.DataFrame({"site": survey.sites, "fold": assigned + 1})
            folder.publish(
                comparison_pages(models, species, first.name, np.bincount(assigned), group)
                | {
                    "scores.csv": csv_bytes(species),
                    "folds.csv": csv_bytes(membership),
                    "run.json": run_record(first, started, jobs=jobs, folds=folds, group=group),
                    "comparison.csv": csv_bytes(models),
                }
            )
    return Comparison(models, species, headline(models), path)


def _analyses(
    configs: Sequence[Source], options: dict[str, Sequence], settings: Settings
) -> list[Analysis]:
    if not configs:
        raise InputError("Give at least one config to compare.")
    varied = {key: values for key, values in options.items() if values}
    return [
        load_analysis(config, {**settings, **dict(zip(varied, values, strict=True))})
        for config, *values in product(configs, *varied.values())
    ]


def _candidates(analyses: list[Analysis], group: str | None, jobs: int) -> list[Candidate]:
    datasets = [read_dataset(analysis, group) for analysis in analyses]
    candidates = []
    for number, (analysis, dataset) in enumerate(zip(analyses, datasets, strict=True), 1):
        if _records(dataset) != _records(datasets[0]):
            raise InputError(
                f"Model {number} and model 1 have different records, so their scores cannot be "
                "compared. They need the same sites and species, in one order, and families that "
                "read them alike. Either all have model.detection, or none."
            )
        (n, m), p = dataset.community.y.shape, len(dataset.community.terms)
        require_memory(
            jobs * fit_bytes(n, m, p, dataset.model, analysis.sampler), "This comparison"
        )
        candidates.append(Candidate(f"{analysis.name} {number}", dataset, analysis.sampler))
    note(describe(datasets[0]))
    return candidates


def _records(dataset: Dataset) -> str:
    """A density and a probability are not on one scale, even when they are of the same numbers."""
    survey = dataset.survey
    discrete = dataset.community.columns.having("occurs")
    y = np.nan_to_num(survey.y, nan=np.inf)
    return content_digest(
        survey.sites, survey.species, y, discrete, survey.visits and survey.visits.y
    )
