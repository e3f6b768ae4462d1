"""Fit the user's data, and write the report."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from jsdmcheck.analysis import ordination
from jsdmcheck.analysis.estimates import Estimated, fitted_rows
from jsdmcheck.analysis.findings import Findings
from jsdmcheck.analysis.maximum import (
    MaximumFindings,
    criteria,
    explained_covariation,
    in_recorded_units,
)
from jsdmcheck.commands.redraw import findings_of
from jsdmcheck.config.load import Settings, Source, load_analysis, with_options
from jsdmcheck.config.schema import Analysis, Config
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.data.read import describe, read_dataset
from jsdmcheck.engines import engine_named
from jsdmcheck.engines.interface import FIT_RULE, Fit, Task
from jsdmcheck.fingerprint import content_digest
from jsdmcheck.limits import cores, fit_bytes, require_memory
from jsdmcheck.progress import note, verbose
from jsdmcheck.report.figures import FIGURE_FILES, figure_files
from jsdmcheck.report.fit import headline, report_pages
from jsdmcheck.seeds import CHAINS, generator
from jsdmcheck.storage.fits import VALIDATION, SavedFit, fit_files
from jsdmcheck.storage.folder import claim, default_folder
from jsdmcheck.storage.formats import csv_bytes, json_bytes
from jsdmcheck.storage.provenance import numerical_version, run_record

TABLES = ("estimates", "changes", "contrasts", "gradients", "variance", "scores", "checks")
FILES = (
    *("report.html", "report.md", "posterior.nc", "data.json", "run.json", "fit.json"),
    *(f"{name}.csv" for name in (*TABLES, "correlograms", "pairs", "clusters", *ordination.TABLES)),
    *FIGURE_FILES,
)
BYTES_PER_PAIR = 500  # in one class of estimates, or in the checks, as a table and as text


@dataclass(frozen=True)
class Fitted:
    converged: bool
    estimates: pd.DataFrame  # estimates.csv
    tables: dict[str, pd.DataFrame]  # every CSV file, under its name
    summary: str
    folder: Path
    record: dict  # fit.json


def fit(
    config: Source,
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Fitted:
    """Fit the model of a config file, or of a mapping whose tables may be data frames."""
    started, jobs = time.monotonic(), cores(jobs)
    with verbose(not quiet), threadpool_limits(1):
        analysis = load_analysis(config, with_options(settings, seed=seed))
        dataset = read_dataset(analysis)
        note(describe(dataset))
        _require_room(dataset, analysis)
        path, key = default_folder(out, analysis.name, "fit"), _key(dataset, analysis)
        with claim(path, "fit", key, FILES, overwrite) as folder:
            result, timing = _run_engine(dataset, analysis, jobs)
            assert result.draws is not None
            note("Writing the report.")
            files, record = fit_files(dataset, result, analysis, analysis.data.units, key)
            fitted = result.draws, result.scored, result.maximum, result.summary
            saved = SavedFit(path, record, dataset, *fitted)
            findings = findings_of(saved, jobs)
            record |= _measures(findings, analysis.seed, jobs)
            tables = findings.tables()
            files |= {name: csv_bytes(table) for name, table in tables.items()}
            files |= figure_files(findings, record)
            if validation := saved.validation():
                files[VALIDATION] = json_bytes(validation)
            files |= report_pages(findings, record, files, validation)
            files["run.json"] = run_record(analysis, started, jobs=jobs, **timing)
            folder.publish(files | {"fit.json": json_bytes(record)})
    return Fitted(result.converged, findings.estimates, tables, headline(record), path, record)


def _measures(findings: Estimated, seed: int, jobs: int) -> dict:
    if isinstance(findings, Findings):
        return {"waic": asdict(findings.waic)}
    assert isinstance(findings, MaximumFindings)
    explained = explained_covariation(findings.dataset, findings.maximum, seed, jobs)
    return criteria(findings.dataset, findings.maximum) | {
        "explained_covariation": explained,
        "caveats": findings.caveats,
    }


def _require_room(dataset: Dataset, analysis: Analysis) -> None:
    (n, m), p = dataset.community.y.shape, len(dataset.community.terms)
    chains = fit_bytes(n, m, p, analysis.model, analysis.sampler)
    classes = (
        6
        + p * ("logodds" in analysis.model.estimands)
        + 2 * len(dataset.community.levels)
        + len(dataset.community.lags)
    )
    require_memory(
        chains + BYTES_PER_PAIR * classes * m * m / 2, f"A fit of {n:,} sites by {m:,} species"
    )


def _key(dataset: Dataset, analysis: Analysis) -> str:
    settings = analysis.model_dump(include=set(Config.model_fields) - {"name", "description"})
    return content_digest(numerical_version(), dataset.community, dataset.survey.sites, settings)


def _run_engine(dataset: Dataset, analysis: Analysis, jobs: int) -> tuple[Fit, dict]:
    """The fit, and the CPU time that it took."""
    engine, sampler = engine_named(analysis.model.engine), analysis.sampler
    engine.prepare(dataset.community, analysis.model)
    sampled = not analysis.model.by_likelihood
    note(f"Sampling {sampler.chains} chains." if sampled else "Maximising the likelihood.")
    task = Task(
        fitted_rows(dataset), FIT_RULE, sampler, threads=jobs, report=note, with_scores=True
    )
    before = time.process_time()
    result = engine.fit(dataset.community, analysis.model, task, generator(analysis.seed, CHAINS))
    seconds = time.process_time() - before
    if sampled:
        return result, {"cpu_seconds_per_sweep": seconds / (sampler.chains * result.sweeps)}
    return in_recorded_units(dataset, result), {"cpu_seconds": seconds}
