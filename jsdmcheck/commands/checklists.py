"""What recover and simulate do with a design of checklists."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from jsdmcheck.commands.execution import Execution, Work
from jsdmcheck.commands.study import Origin
from jsdmcheck.config.schema import ChecklistDesign, ChecklistStudy
from jsdmcheck.data.formula import quote
from jsdmcheck.fingerprint import digest
from jsdmcheck.harness.gate import decide
from jsdmcheck.harness.methods import MethodVerdicts
from jsdmcheck.harness.outcome import GATE, Check, Outcome
from jsdmcheck.model.community import INTERCEPT
from jsdmcheck.report.failures import LOG, error_log
from jsdmcheck.report.methods import headline, method_pages
from jsdmcheck.report.outcome import JUNIT, SUMMARY, outcome_files
from jsdmcheck.simulator.checklists import PlantedChecklists, slopes
from jsdmcheck.storage.formats import FORMAT_VERSION, csv_bytes, json_bytes
from jsdmcheck.storage.provenance import run_record

FILES = (
    *("VALIDATION.md", "VALIDATION.html", SUMMARY, JUNIT, LOG),
    *("methods.csv", "recovery.csv", "run.json", "verdict.json"),
)
FIRST_YEAR, SEASON_START, SEASON_DAYS = 2017, "05-15", 56
GRID_SIDE = 100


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


def checklist_tables(
    design: ChecklistDesign, planted: PlantedChecklists
) -> dict[str, pd.DataFrame]:
    own, habitat, effort = planted.checklists, slopes(design.occupancy), slopes(design.detection)
    starts = np.array([f"{FIRST_YEAR + year}-{SEASON_START}" for year in (0, 1)], "M8[D]")
    turn = np.arange(len(own)) % design.n_checklists
    labels = {"checklist": ("C", np.arange(len(own))), "locality": ("L", own.locality)}
    labels |= {"observer": ("O", np.asarray(own.observer)), "true_site": ("T", planted.site)}
    columns = {name: np.char.add(a, (1 + b).astype(str)) for name, (a, b) in labels.items()} | {
        "date": (starts[own.season] + turn * SEASON_DAYS // design.n_checklists).astype(str),
        "longitude": own.longitude,
        "latitude": own.latitude,
    }
    columns |= zip([*habitat, *effort], [*own.x.T[1:], *own.w.T[1:]], strict=True)
    species, cells = _species(design), planted.landscape.grid(GRID_SIDE)
    grid = np.column_stack([*planted.landscape.degrees(cells), planted.landscape.x(cells)[:, 1:]])
    terms = pd.MultiIndex.from_tuples(
        [("occupancy", term) for term in (INTERCEPT, *habitat)]
        + [("detection", term) for term in (INTERCEPT, *effort)],
        names=["part", "term"],
    )
    truth = pd.DataFrame(np.hstack([planted.beta, planted.alpha]).T, terms, species)
    return {
        "checklists": pd.DataFrame(columns | dict(zip(species, own.y.T.astype(int), strict=True))),
        "habitat": pd.DataFrame(grid, columns=["longitude", "latitude", *habitat]),
        "truth": truth.melt(
            var_name="species", value_name="truth", ignore_index=False
        ).reset_index(),
    }


def checklist_config(study: ChecklistStudy) -> bytes:
    design, seasons = study.design, {"train": FIRST_YEAR, "test": FIRST_YEAR + 1}
    effects = {"formula": design.occupancy, "detection": design.detection}
    content = {
        "name": study.name,
        "data": {"checklists": "checklists.csv", "habitat": "habitat.csv", **seasons}
        | {"species": _species(design)},
        "model": {k: f"~ {' + '.join(map(quote, slopes(own))) or 1}" for k, own in effects.items()},
        "sites": study.sites.model_dump(exclude_defaults=True),
        "seed": study.seed,
    }
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode()


def _species(design: ChecklistDesign) -> list[str]:
    return [f"sp{j + 1:03}" for j in range(design.n_species)]
