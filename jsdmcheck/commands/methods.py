"""What recover does with a design of checklists: a verdict on each method."""

from functools import partial
from pathlib import Path

from jsdmcheck.commands.execution import Execution, Work
from jsdmcheck.commands.study import Origin
from jsdmcheck.config.schema import ChecklistStudy
from jsdmcheck.fingerprint import digest
from jsdmcheck.harness.gate import decide
from jsdmcheck.harness.methods import MethodVerdicts
from jsdmcheck.harness.outcome import GATE, Check, Outcome
from jsdmcheck.report.failures import LOG, error_log
from jsdmcheck.report.methods import headline, method_pages
from jsdmcheck.report.outcome import JUNIT, SUMMARY, outcome_files
from jsdmcheck.storage.formats import FORMAT_VERSION, csv_bytes, json_bytes
from jsdmcheck.storage.provenance import run_record

FILES = (
    *("VALIDATION.md", "VALIDATION.html", SUMMARY, JUNIT, LOG),
    *("methods.csv", "recovery.csv", "run.json", "verdict.json"),
)


def method_work(origin: Origin, path: Path, overwrite: bool) -> Work:
    experiments = {own["method"]: plan.experiment for own, plan in origin.variants()}
    key = digest(*(own.key for own in experiments.values()))
    return Work("recover", key, experiments, origin.study().nsim, path, overwrite)


def judge_methods(origin: Origin, work: Work, how: Execution, started: float) -> MethodVerdicts:
    study = origin.study()
    assert isinstance(study, ChecklistStudy)
    with how.running(work, FILES) as (folder, runner):
        verdicts = {}
        for own, plan in origin.variants():
            run_pass = partial(runner.whole_pass, plan.experiment, title=own["method"])
            verdicts[own["method"]] = decide(run_pass, plan.labels, study.gate)
        found = MethodVerdicts(verdicts)
        folder.publish(
            method_pages(found, study, origin.command("recover"))
            | outcome_files(_outcome(found), [], study.name, headline(found))
            | error_log({method: own.replicates for method, own in verdicts.items()})
            | {"methods.csv": csv_bytes(found.table), "recovery.csv": csv_bytes(found.rows)}
            | {"run.json": run_record(study, started, **how.record)}
            | {"verdict.json": json_bytes(_record(found, study))}
        )
    return found


def _outcome(found: MethodVerdicts) -> Outcome:
    detail = "{} of {} rows pass".format
    return Outcome(
        [
            Check(GATE, method, own.done, detail(own.rows.passed.sum(), len(own.rows)))
            for method, own in found.of_methods.items()
        ]
    )


def _record(found: MethodVerdicts, study: ChecklistStudy) -> dict:
    """The counts are those of the worst method, and the rows those of all but the control."""
    table = found.table.set_index("method")
    methods = table.loc[list(found.of_methods)]
    return {
        "format_version": FORMAT_VERSION,
        "verdict": found.word,
        "passed": found.word == "DONE",
        "weak": found.weak,
        "nsim": study.nsim,
        "converged": methods.converged.min(),
        "errors": methods.errors.max(),
        "seed": study.seed,
        "interpreted_rows": methods.interpreted_rows.sum(),
        "passed_rows": methods.passed_rows.sum(),
        "methods": table.round(4).to_dict("index"),
    }
