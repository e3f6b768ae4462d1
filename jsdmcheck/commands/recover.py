"""Simulate, fit and gate."""

import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from jsdmcheck.commands.like import announce_time, mark_report
from jsdmcheck.commands.study import Origin
from jsdmcheck.config.load import Settings, Source, with_options
from jsdmcheck.errors import InputError
from jsdmcheck.harness.gate import Verdict, decide
from jsdmcheck.harness.passes import pass_runner
from jsdmcheck.harness.replicate import Address
from jsdmcheck.harness.store import experiment_key
from jsdmcheck.limits import cores
from jsdmcheck.progress import verbose
from jsdmcheck.report.validation import headline, validation_pages
from jsdmcheck.storage.folder import claim, default_folder
from jsdmcheck.storage.formats import FORMAT_VERSION, csv_bytes, json_bytes
from jsdmcheck.storage.provenance import run_record

FILES = ("VALIDATION.md", "VALIDATION.html", "recovery.csv", "run.json", "verdict.json")


@dataclass(frozen=True)
class Recovery:
    verdict: str  # DONE or OPEN
    weak: list[str]
    rows: pd.DataFrame  # recovery.csv
    classes: pd.DataFrame
    summary: str
    folder: Path


def recover(
    design: Source | None = None,
    *,
    like: str | Path | None = None,
    out: str | Path | None = None,
    nsim: int | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    engine: str | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Recovery:
    """Plant a design's truth `nsim` times, fit it back, and judge the recovery.

    `design` is a path, a bundled name or a mapping. `like` is a fit's folder, whose design is
    copied and whose report is then marked. `settings` maps dotted keys to values, as --set does.
    """
    started, jobs = time.monotonic(), cores(jobs)
    origin = Origin(design, like, with_options(settings, nsim=nsim, seed=seed), engine)
    with verbose(not quiet):
        plan = origin.plan()
        study, experiment = plan.study, plan.experiment
        path = default_folder(out, study.name, "recover")
        with claim(path, "recover", experiment_key(experiment), FILES, overwrite) as folder:
            announce_time(origin, [plan], jobs)
            run_pass = pass_runner(experiment, study.nsim, folder.store, jobs)
            verdict = decide(run_pass, plan.labels, study.gate)
            command, record = origin.command("recover"), _record(verdict, study.seed)
            folder.publish(
                validation_pages(verdict, study, experiment, plan.community, command)
                | {
                    "recovery.csv": csv_bytes(verdict.rows),
                    "run.json": run_record(study, started, jobs=jobs, engine=experiment.engine),
                    "verdict.json": json_bytes(record),
                }
            )
        mark_report(origin, plan, record, command, jobs)
    return Recovery(
        verdict.word, verdict.weak, verdict.rows, verdict.classes, headline(verdict), path
    )


def replay(
    address: str,
    design: Source | None = None,
    *,
    like: str | Path | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    engine: str | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Run the replicate "PASS:INDEX" alone, in this process, and let any error through."""
    numbers = address.split(":")
    if len(numbers) != 2 or not all(part.isdecimal() and int(part) for part in numbers):
        raise InputError(f"Name a replicate as PASS:INDEX, such as 1:17, not {address!r}.")
    with verbose(not quiet):
        plan = Origin(design, like, with_options(settings, seed=seed), engine).plan()
        replicate = plan.experiment.run(Address(*map(int, numbers)))
    values = dict(zip(("truth", "estimate", "lower", "upper"), replicate.values, strict=True))
    return plan.labels[["estimand", "class"]].assign(**values, converged=replicate.converged)


def _record(verdict: Verdict, seed: int) -> dict:
    first, interpreted = verdict.passes[0], verdict.rows[verdict.rows.interpreted]
    kept = ["interpreted", "status", "rows", "passed", "coverage", "slope", "power", "rmse"]
    return {
        "format_version": FORMAT_VERSION,
        "verdict": verdict.word,
        "weak": verdict.weak,
        "nsim": len(first.replicates),
        "converged": first.converged,
        "errors": first.errors,
        "capped": sum(replicate.capped for replicate in first.replicates),
        "passes": len(verdict.passes),
        "seed": seed,
        "interpreted_rows": len(interpreted),
        "passed_rows": int(interpreted.passed.sum()),
        "classes": verdict.classes.set_index("class")[kept].round(4).to_dict("index"),
    } | ({"adjusted_rand_index": first.rand_index} if first.rand_index else {})
