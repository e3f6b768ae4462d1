"""Simulate, fit and gate."""

import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from jsdmcheck.commands.execution import Execution, Places, Sharded, Work
from jsdmcheck.commands.like import announce_time, mark_report
from jsdmcheck.commands.study import MethodPlan, Origin, Plan, require_program, require_room
from jsdmcheck.config.load import Settings, Source, with_options
from jsdmcheck.config.schema import ChecklistStudy
from jsdmcheck.errors import InputError
from jsdmcheck.harness.baseline import require_comparable
from jsdmcheck.harness.gate import Verdict, decide
from jsdmcheck.harness.outcome import Outcome, conclude, judged_classes, require_named_classes
from jsdmcheck.harness.replicate import Address
from jsdmcheck.limits import cores
from jsdmcheck.progress import verbose
from jsdmcheck.report.failures import LOG, error_log
from jsdmcheck.report.outcome import JUNIT, SUMMARY, outcome_files, outcome_lines
from jsdmcheck.report.validation import headline, validation_pages
from jsdmcheck.storage.folder import default_folder
from jsdmcheck.storage.formats import FORMAT_VERSION, csv_bytes, json_bytes
from jsdmcheck.storage.provenance import run_record
from jsdmcheck.storage.verdicts import StoredVerdict, load_verdict

CHANGES = "baseline.csv"
FILES = (
    *("VALIDATION.md", "VALIDATION.html", SUMMARY, JUNIT, LOG),
    *("recovery.csv", "run.json", "verdict.json"),
)


@dataclass(frozen=True)
class Recovery:
    verdict: str  # DONE or OPEN
    weak: list[str]
    rows: pd.DataFrame  # recovery.csv
    classes: pd.DataFrame
    summary: str
    folder: Path
    passed: bool  # what the exit status says: DONE, or as expected, or no worse than the baseline
    changes: pd.DataFrame | None  # baseline.csv


def recover(
    design: Source | None = None,
    *,
    like: str | Path | None = None,
    out: str | Path | None = None,
    nsim: int | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    engine: str | None = None,
    timeout: float | None = None,
    baseline: str | Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    shard: str | None = None,
    shard_passes: int = 1,
    merge: Places = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Recovery | Sharded:
    """Plant a design's truth `nsim` times, fit it back, and judge the recovery.

    `design` is a path, a bundled name or a mapping. `like` is a fit's folder, whose design is
    copied and whose report is then marked. `settings` maps dotted keys to values, as --set does.
    `baseline` is an earlier verdict's folder. `shard`, such as "3/8", fits only that part of the
    replicates, and `merge` takes the folders in which all the parts are.
    """
    started = time.monotonic()
    execution = Execution.of(cores(jobs), scheduler, shard, merge, shard_passes)
    origin = Origin(design, like, with_options(settings, nsim=nsim, seed=seed), engine, timeout)
    with verbose(not quiet):
        if isinstance(of_checklists := origin.study(), ChecklistStudy):
            if baseline is not None:
                raise InputError("A design of checklists cannot be compared with a baseline.")
            path = default_folder(out, of_checklists.name, "recover")
            return _recover_methods(origin, execution, path, overwrite, started)
        stored = None if baseline is None else load_verdict(Path(baseline))
        origin, plan = _checked_plan(origin, stored)
        study, experiment = plan.study, plan.experiment
        path = default_folder(out, study.name, "recover")
        if stored and path.resolve().is_relative_to(stored.folder.resolve()):
            raise InputError(f"A baseline is never written to. Choose an --out outside {baseline}.")
        work = Work(
            "recover", experiment.key, {"Replicates": experiment}, study.nsim, path, overwrite
        )
        if execution.shard:
            return execution.run_shard(work)
        with execution.running(work, [*FILES, *[CHANGES] * bool(stored)]) as (folder, runner):
            announce_time(origin, [plan], execution)
            verdict = decide(partial(runner.whole_pass, experiment), plan.labels, study.gate)
            outcome = conclude(verdict, study, plan.labels, stored)
            command = origin.command("recover", *(["--baseline", str(baseline)] if stored else []))
            run = run_record(study, started, **execution.record, engine=experiment.engine.name)
            record = _record(verdict, outcome, plan)
            folder.publish(
                _reports(verdict, outcome, plan, command)
                | {"run.json": run, "verdict.json": json_bytes(record)}
            )
        mark_report(origin, plan, record, command, execution.jobs)
    summary = "\n".join([headline(verdict), *outcome_lines(outcome)])
    return Recovery(
        *(verdict.word, verdict.weak, verdict.rows, verdict.classes, summary, path),
        passed=outcome.passed,
        changes=outcome.changes,
    )


def _recover_methods(
    origin: Origin, execution: Execution, path: Path, overwrite: bool, started: float
) -> Recovery | Sharded:
    from jsdmcheck.commands.methods import judge_methods, method_work
    from jsdmcheck.report import methods

    work = method_work(origin, path, overwrite)
    if execution.shard:
        return execution.run_shard(work)
    found = judge_methods(origin, work, execution, started)
    tables, summary = (found.rows, found.classes), methods.headline(found)
    return Recovery(found.word, found.weak, *tables, summary, work.path, found.word == "DONE", None)


def _checked_plan(origin: Origin, stored: StoredVerdict | None) -> tuple[Origin, Plan]:
    """Refuse all that can be refused before any fit. Beside a baseline, sample its rows."""
    plan = origin.plan()
    if stored and plan.samples_rows and plan.study.rows_seed is None:
        theirs = stored.record.seed if stored.record.rows_seed is None else stored.record.rows_seed
        origin = replace(origin, settings={**origin.settings, "rows_seed": theirs})
        plan = origin.plan()
    require_room(plan)
    require_program([plan], timeout=origin.timeout)
    require_named_classes(plan.study, plan.labels)
    if stored:
        require_comparable(stored, plan.design, plan.labels, plan.study.nsim)
    return origin, plan


def _reports(verdict: Verdict, outcome: Outcome, plan: Plan, command: str) -> dict[str, bytes]:
    return (
        validation_pages(verdict, outcome, plan.study, plan.experiment, plan.community, command)
        | outcome_files(
            outcome, list(judged_classes(verdict).values()), plan.study.name, headline(verdict)
        )
        | error_log({"Replicate": verdict.replicates})
        | ({} if outcome.changes is None else {CHANGES: csv_bytes(outcome.changes)})
        | {"recovery.csv": csv_bytes(verdict.rows)}
    )


def replay(
    address: str,
    design: Source | None = None,
    *,
    like: str | Path | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    engine: str | None = None,
    timeout: float | None = None,
    keep: str | Path | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Run the replicate "PASS:INDEX" alone, in this process, and let any error through.

    `keep` is a new folder for the files that an outside program is given, and those it writes.
    """
    numbers = address.split(":")
    if len(numbers) != 2 or not all(part.isdecimal() and int(part) for part in numbers):
        raise InputError(f"Name a replicate as PASS:INDEX, such as 1:17, not {address!r}.")
    kept = None if keep is None else Path(keep).resolve()
    if kept and kept.exists() and any(kept.iterdir()):
        raise InputError(f"--keep needs a new or empty folder, and {keep} has files in it.")
    origin = Origin(design, like, with_options(settings, seed=seed), engine, timeout, kept)
    with verbose(not quiet):
        variants = origin.variants()
        require_program([plan for _, plan in variants], timeout=timeout, keep=keep)
        tables = (
            _replayed(plan, Address(*map(int, numbers))).assign(**own) for own, plan in variants
        )
        return pd.concat(tables, ignore_index=True)


def _replayed(plan: Plan | MethodPlan, address: Address) -> pd.DataFrame:
    plan.experiment.prepare()
    replicate = plan.experiment.run(address)
    values = dict(zip(("truth", "estimate", "lower", "upper"), replicate.values, strict=True))
    return plan.labels[["estimand", "class"]].assign(**values, converged=replicate.converged)


def _record(verdict: Verdict, outcome: Outcome, plan: Plan) -> dict:
    first, interpreted = verdict.passes[0], verdict.rows[verdict.rows.interpreted]
    kept = ["interpreted", "status", "rows", "passed", "coverage", "slope", "power", "rmse"]
    return {
        "format_version": FORMAT_VERSION,
        "verdict": verdict.word,
        "passed": outcome.passed,
        "weak": verdict.weak,
        "nsim": len(first.replicates),
        "converged": first.converged,
        "errors": first.errors,
        "capped": sum(replicate.capped for replicate in first.replicates),
        "passes": len(verdict.passes),
        "seed": plan.study.seed,
        "rows_seed": plan.study.rows_seed,
        "engine": plan.experiment.engine.name,
        "design": plan.design,
        "interpreted_rows": len(interpreted),
        "passed_rows": int(interpreted.passed.sum()),
        "classes": verdict.classes.set_index("class")[kept].round(4).to_dict("index"),
    } | ({"adjusted_rand_index": first.rand_index} if first.rand_index else {})
