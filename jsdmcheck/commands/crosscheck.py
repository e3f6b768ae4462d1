"""Several engines on the same data sets."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from jsdmcheck.commands.execution import Execution, Places, Sharded, Work
from jsdmcheck.commands.study import Origin, require_program
from jsdmcheck.config.load import Settings, Source, with_options
from jsdmcheck.errors import InputError
from jsdmcheck.fingerprint import digest
from jsdmcheck.harness.agreement import Entrant, pairings
from jsdmcheck.limits import cores
from jsdmcheck.progress import verbose
from jsdmcheck.report.crosscheck import crosscheck_pages, headline
from jsdmcheck.report.failures import LOG, error_log
from jsdmcheck.storage.folder import default_folder
from jsdmcheck.storage.formats import csv_bytes
from jsdmcheck.storage.provenance import run_record

FILES = ("CROSSCHECK.md", "CROSSCHECK.html", LOG, "run.json", "crosscheck.csv")


@dataclass(frozen=True)
class Crosscheck:
    classes: pd.DataFrame  # crosscheck.csv
    complete: bool  # every pair of engines could be compared
    summary: str
    folder: Path


def crosscheck(
    design: Source | None = None,
    *,
    engines: Sequence[str],
    like: str | Path | None = None,
    out: str | Path | None = None,
    nsim: int | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    timeout: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    shard: str | None = None,
    merge: Places = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Crosscheck | Sharded:
    """Fit the same `nsim` data sets with each engine, and compare every pair of them by class."""
    started, execution = time.monotonic(), Execution.of(cores(jobs), scheduler, shard, merge)
    if isinstance(engines, str) or not 2 <= len(set(engines)) == len(engines):
        raise InputError("Give at least two different engines, as in --engine gibbs --engine hmsc.")
    settings = with_options(settings, nsim=nsim, seed=seed)
    with verbose(not quiet):
        plans = {name: Origin(design, like, settings, name, timeout).plan() for name in engines}
        require_program(plans.values(), timeout=timeout)
        experiments = {name: plan.experiment for name, plan in plans.items()}
        study, key = plans[engines[0]].study, digest(*(own.key for own in experiments.values()))
        path = default_folder(out, study.name, "crosscheck")
        work = Work("crosscheck", key, experiments, study.nsim, path, overwrite)
        if execution.shard:
            return execution.run_shard(work)
        with execution.running(work, FILES) as (folder, runner):
            fits = {name: runner.whole_pass(own, 1, name) for name, own in experiments.items()}
            entrants = [Entrant(name, plans[name].labels, fits[name]) for name in engines]
            paired = list(pairings(entrants))
            classes = pd.DataFrame([pairing.figures() for pairing in paired])
            named = (word for name in engines for word in ("--engine", name))
            command = Origin(design, like, settings, None, timeout).command("crosscheck", *named)
            folder.publish(
                crosscheck_pages(entrants, paired, classes, study, experiments, command)
                | error_log(fits)
                | {
                    "run.json": run_record(study, started, **execution.record, engines=engines),
                    "crosscheck.csv": csv_bytes(classes),
                }
            )
    pairs = {(own.a.engine, own.b.engine) for own in paired}
    complete = len(pairs) == math.comb(len(engines), 2)
    return Crosscheck(classes, complete, headline(entrants, classes), path)
