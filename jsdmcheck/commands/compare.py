"""Candidate models, scored on sites that they were not fitted to."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from jsdmcheck.analysis.folds import Candidate, assign_folds, hold_out, score_candidates
from jsdmcheck.config.load import Settings, Source, load_analysis, with_options
from jsdmcheck.config.schema import Analysis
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
    folds: int = 5,
    group: str | None = None,
    out: str | Path | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Comparison:
    """Cross-validate each config with each of `formulas` and `factors`, on the same folds.

    `group` is a column of the sites table whose groups are held out whole.
    """
    started, jobs = time.monotonic(), cores(jobs)
    with verbose(not quiet):
        analyses = _analyses(configs, formulas, factors, with_options(settings, seed=seed))
        candidates = _candidates(analyses, group, jobs)
        first, survey = analyses[0], candidates[0].dataset.survey
        groups = np.arange(len(survey.sites)) if survey.groups is None else survey.groups
        assigned = assign_folds(groups, folds, first.seed)
        contents = [(c.dataset.community, c.dataset.model, c.sampler) for c in candidates]
        key = content_digest(numerical_version(), contents, assigned, first.seed)
        path = default_folder(out, first.name, "compare")
        with claim(path, "compare", key, FILES, overwrite) as folder:
            engine_named(first.model.engine).prepare()
            work = [
                (each, assigned, fold, first.seed) for each in candidates for fold in range(folds)
            ]
            results = list(as_finished(hold_out, work, jobs, "Folds"))
            models, species = score_candidates(candidates, assigned, results)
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
    configs: Sequence[Source], formulas: Sequence[str], factors: Sequence[int], settings: Settings
) -> list[Analysis]:
    if not configs:
        raise InputError("Give at least one config to compare.")
    by_formula: list[Settings] = [{"model.formula": text} for text in formulas] or [{}]
    by_factors: list[Settings] = [{"model.factors": count} for count in factors] or [{}]
    return [
        load_analysis(config, {**settings, **formula, **count})
        for config, formula, count in product(configs, by_formula, by_factors)
    ]


def _candidates(analyses: list[Analysis], group: str | None, jobs: int) -> list[Candidate]:
    candidates: list[Candidate] = []
    for number, analysis in enumerate(analyses, 1):
        dataset = read_dataset(analysis, group)
        survey, first = (
            dataset.survey,
            candidates[0].dataset.survey if candidates else dataset.survey,
        )
        same_names = (survey.sites, survey.species) == (first.sites, first.species)
        if not same_names or not np.array_equal(survey.y, first.y, equal_nan=True):
            raise InputError(
                f"{analysis.name} and {analyses[0].name} have different records, or the same ones "
                "in another order, so their scores cannot be compared."
            )
        n, m, p = len(survey.sites), len(survey.species), len(dataset.community.terms)
        each = fit_bytes(n, m, p, dataset.model, analysis.sampler)
        require_memory(jobs * each, "This comparison")
        candidates.append(Candidate(f"{analysis.name} {number}", dataset, analysis.sampler))
    note(describe(candidates[0].dataset))
    return candidates
