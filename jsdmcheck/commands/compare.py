"""Candidate models, scored on held-out sites or ranked by an information criterion."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from jsdmcheck.analysis import selection
from jsdmcheck.analysis.folds import (
    Candidate,
    assign_folds,
    hold_out,
    score_candidates,
    spatial_blocks,
)
from jsdmcheck.commands.candidates import load_analyses, read_candidates
from jsdmcheck.config.load import Settings, Source, with_options
from jsdmcheck.config.schema import Analysis
from jsdmcheck.engines import engine_named
from jsdmcheck.errors import InputError
from jsdmcheck.fingerprint import content_digest
from jsdmcheck.harness.parallel import as_finished
from jsdmcheck.limits import cores, fit_bytes, require_memory
from jsdmcheck.progress import verbose
from jsdmcheck.report import comparison as held_out_report
from jsdmcheck.report import selection as criteria_report
from jsdmcheck.storage.folder import claim, default_folder
from jsdmcheck.storage.formats import csv_bytes
from jsdmcheck.storage.provenance import numerical_version, run_record

FILES = (
    *("COMPARISON.md", "COMPARISON.html", "scores.csv", "folds.csv", "tests.csv"),
    *("run.json", "comparison.csv"),
)
FOLDS = 5
CRITERIA = ("aicc", "aic", "bic")
DIGITS = 10  # differences of log-likelihoods must survive rounding


@dataclass(frozen=True)
class Comparison:
    models: pd.DataFrame  # comparison.csv, with the best first
    species: pd.DataFrame  # scores.csv, of cross-validation
    summary: str
    folder: Path
    tests: pd.DataFrame = field(default_factory=pd.DataFrame)  # tests.csv, by likelihood


@dataclass(frozen=True)
class _Run:
    candidates: list[Candidate]
    first: Analysis
    path: Path
    overwrite: bool
    jobs: int
    started: float

    def key(self, *details: object) -> str:
        contents = [(c.dataset.community, c.dataset.model, c.sampler) for c in self.candidates]
        return content_digest(numerical_version(), contents, *details, self.first.seed)

    def prepare(self) -> None:
        for own in (candidate.dataset for candidate in self.candidates):
            engine_named(own.model.engine).prepare(own.community, own.model)


def compare(
    *configs: Source,
    formulas: Sequence[str] = (),
    factors: Sequence[int] = (),
    families: Sequence[str] = (),
    vary: Mapping[str, Sequence] | None = None,
    subsets: bool = False,
    criterion: str = "aicc",
    folds: int | None = None,
    group: str | None = None,
    blocks: float | None = None,
    out: str | Path | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Comparison:
    """Compare each config with each of `formulas`, `factors`, `families` and the values in `vary`.

    `subsets` adds every subset of each formula's covariates. Models of the likelihood engine are
    ranked by `criterion`, unless `folds`, `group` or `blocks` asks for cross-validation.

    `group` is a column of the sites table whose groups are held out whole. With `blocks`,
    they are squares with sides of that length, in km for longitude and latitude.
    """
    started, jobs = time.monotonic(), cores(jobs)
    if group and blocks is not None:
        raise InputError("Give --group or --blocks, not both.")
    if criterion not in CRITERIA:
        raise InputError(f"The criterion is aicc, aic or bic, not {criterion!r}.")
    with verbose(not quiet):
        options = {"model.formula": formulas, "model.factors": factors, "model.family": families}
        analyses = load_analyses(
            configs, {**options, **(vary or {})}, with_options(settings, seed=seed)
        )
        candidates, first = read_candidates(analyses, group, subsets), analyses[0]
        path = default_folder(out, first.name, "compare")
        run = _Run(candidates, first, path, overwrite, jobs, started)
        by_likelihood = all(analysis.model.by_likelihood for analysis in analyses)
        if by_likelihood and (folds, group, blocks) == (None, None, None):
            return _by_criterion(run, criterion)
        return _cross_validate(run, FOLDS if folds is None else folds, group, blocks)


def _by_criterion(run: _Run, criterion: str) -> Comparison:
    selection.require_one_objective(run.candidates)
    with claim(run.path, "compare", run.key(), FILES, run.overwrite) as folder:
        run.prepare()
        work = [(candidate, run.first.seed) for candidate in run.candidates]
        found = {
            own["model"]: own
            for own in as_finished(selection.fit_candidate, work, run.jobs, "Models")
        }
        models = selection.ranked([found[own.name] for own in run.candidates], criterion)
        tests = selection.ratio_tests(run.candidates, models)
        folder.publish(
            criteria_report.pages(models, tests, run.first.name, criterion)
            | {
                "tests.csv": csv_bytes(tests),
                "run.json": run_record(run.first, run.started, jobs=run.jobs, criterion=criterion),
                "comparison.csv": csv_bytes(models, DIGITS),
            }
        )
    return Comparison(
        models, pd.DataFrame(), criteria_report.headline(models, criterion), run.path, tests
    )


def _cross_validate(run: _Run, folds: int, group: str | None, blocks: float | None) -> Comparison:
    candidates, first, survey = run.candidates, run.first, run.candidates[0].dataset.survey
    for own in candidates:
        (n, m), p = own.dataset.community.y.shape, len(own.dataset.community.terms)
        require_memory(
            run.jobs * fit_bytes(n, m, p, own.dataset.model, own.sampler), "This comparison"
        )
        own.dataset.require_predictions()
    groups = np.arange(len(survey.sites)) if survey.groups is None else survey.groups
    if blocks is not None:
        groups = spatial_blocks([candidate.dataset for candidate in candidates], blocks)
        group = f"block of side {blocks:g}"
    assigned = assign_folds(groups, folds, first.seed)
    with claim(run.path, "compare", run.key(assigned), FILES, run.overwrite) as folder:
        run.prepare()
        work = [(each, assigned, fold, first.seed) for each in candidates for fold in range(folds)]
        results = list(as_finished(hold_out, work, run.jobs, "Folds"))
        models, species = score_candidates(candidates, assigned, groups, results)
        membership = pd.DataFrame({"site": survey.sites, "fold": assigned + 1})
        folder.publish(
            held_out_report.comparison_pages(
                models, species, first.name, np.bincount(assigned), group
            )
            | {
                "scores.csv": csv_bytes(species),
                "folds.csv": csv_bytes(membership),
                "run.json": run_record(first, run.started, jobs=run.jobs, folds=folds, group=group),
                "comparison.csv": csv_bytes(models),
            }
        )
    return Comparison(models, species, held_out_report.headline(models), run.path)
