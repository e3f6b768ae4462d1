"""Fit the user's data, and write the report."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from jsdmcheck.analysis.findings import analyse, fitted_rows
from jsdmcheck.config.load import Settings, Source, load_analysis, with_options
from jsdmcheck.config.schema import Analysis, Config
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.data.read import describe, read_dataset
from jsdmcheck.engines import engine_named
from jsdmcheck.engines.interface import FIT_RULE, Fit, Task
from jsdmcheck.fingerprint import content_digest
from jsdmcheck.limits import cores, fit_bytes, require_memory
from jsdmcheck.progress import note, verbose
from jsdmcheck.report.fit import FIGURE_FILES, figure_files, headline, report_pages
from jsdmcheck.seeds import CHAINS, generator
from jsdmcheck.storage.fits import VALIDATION, SavedFit, fit_files
from jsdmcheck.storage.folder import claim, default_folder
from jsdmcheck.storage.formats import csv_bytes, json_bytes
from jsdmcheck.storage.provenance import numerical_version, run_record

TABLES = ("estimates", "changes", "contrasts", "gradients", "variance", "scores", "checks")
FILES = (
    *("report.html", "report.md", "posterior.nc", "data.json", "run.json", "fit.json"),
    *(f"{name}.csv" for name in (*TABLES, "correlograms")),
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
            result, sweep_seconds = _sample(dataset, analysis, jobs)
            assert result.draws is not None
            note("Writing the report.")
            findings = analyse(
                dataset, result.draws, result.scored, analysis.seed, jobs, result.summary
            )
            tables = findings.tables()
            files = {name: csv_bytes(table) for name, table in tables.items()}
            stored, record = fit_files(dataset, result, analysis, analysis.data.units, key)
            record["waic"] = asdict(findings.waic)
            files |= stored | figure_files(findings, record)
            if validation := SavedFit(
                path, record, dataset, result.draws, result.scored
            ).validation():
                files[VALIDATION] = json_bytes(validation)
            files |= report_pages(findings, record, files, validation)
            timing = {"jobs": jobs, "cpu_seconds_per_sweep": sweep_seconds}
            files["run.json"] = run_record(analysis, started, **timing)
            folder.publish(files | {"fit.json": json_bytes(record)})
    return Fitted(result.converged, findings.estimates, tables, headline(record), path)


def _require_room(dataset: Dataset, analysis: Analysis) -> None:
    (n, m), p = dataset.community.y.shape, len(dataset.community.terms)
    chains = fit_bytes(n, m, p, analysis.model, analysis.sampler)
    classes = 3 + 2 * len(dataset.community.levels) + len(dataset.community.lags)
    require_memory(
        chains + BYTES_PER_PAIR * classes * m * m / 2, f"A fit of {n:,} sites by {m:,} species"
    )


def _key(dataset: Dataset, analysis: Analysis) -> str:
    settings = analysis.model_dump(include=set(Config.model_fields) - {"name", "description"})
    return content_digest(numerical_version(), dataset.community, dataset.survey.sites, settings)


def _sample(dataset: Dataset, analysis: Analysis, jobs: int) -> tuple[Fit, float]:
    """The fit, and the CPU seconds that it took for each sweep of a chain."""
    engine, sampler = engine_named(analysis.model.engine), analysis.sampler
    engine.prepare(dataset.community)
    note(f"Sampling {sampler.chains} chains.")
    task = Task(
        fitted_rows(dataset), FIT_RULE, sampler, threads=jobs, report=note, with_scores=True
    )
    before = time.process_time()
    result = engine.fit(dataset.community, analysis.model, task, generator(analysis.seed, CHAINS))
    return result, (time.process_time() - before) / (sampler.chains * result.sweeps)
