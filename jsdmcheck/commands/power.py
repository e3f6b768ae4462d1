"""Recovery along one or more design keys."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from jsdmcheck.commands.execution import Execution, Places, Sharded, Work
from jsdmcheck.commands.like import announce_time
from jsdmcheck.commands.study import MethodPlan, Origin, Plan, require_program, require_room
from jsdmcheck.config.load import Settings, Source, value_at, with_options
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.fingerprint import digest
from jsdmcheck.harness.curves import curves
from jsdmcheck.harness.gate import decide
from jsdmcheck.limits import cores
from jsdmcheck.progress import verbose
from jsdmcheck.report.failures import LOG, error_log, first_error
from jsdmcheck.report.power import headline, power_pages
from jsdmcheck.storage.folder import default_folder
from jsdmcheck.storage.formats import csv_bytes
from jsdmcheck.storage.provenance import run_record

FILES = ("POWER.md", "POWER.html", LOG, "run.json", "power.csv")
MAX_POINTS = 400


@dataclass(frozen=True)
class Power:
    rows: pd.DataFrame  # power.csv
    classes: pd.DataFrame
    curve: pd.DataFrame  # the chosen estimand at each point
    smallest: pd.DataFrame  # empty if no point reaches the target
    summary: str
    folder: Path


def power(
    design: Source | None = None,
    *,
    vary: Mapping[str, Sequence[float] | None],
    estimand: str | None = None,
    target: float = 0.8,
    like: str | Path | None = None,
    out: str | Path | None = None,
    nsim: int | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    engine: str | None = None,
    timeout: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    shard: str | None = None,
    merge: Places = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Power | Sharded:
    """Run one pass of recovery at every combination of the values in `vary`.

    None in place of a key's values means half, once and twice the design's own. The answer is the
    smallest value of the first key at which `estimand`, a row or a class, has `target` power.
    """
    started, execution = time.monotonic(), Execution.of(cores(jobs), scheduler, shard, merge)
    if not 0 < target <= 1:
        raise InputError(f"The target is a power, above 0 and at most 1, not {target}.")
    origin = Origin(design, like, with_options(settings, nsim=nsim, seed=seed), engine, timeout)
    with verbose(not quiet):
        variants = origin.variants()
        base = variants[0][1]
        require_program([base], timeout=timeout)
        require_room(base)
        grid, points, plans = _grid(base, vary), [], []
        for values in product(*grid.values()):
            point = dict(zip(grid, values, strict=True))
            for own, plan in origin.variants({_full(key): v for key, v in point.items()}):
                points.append(point | own)
                plans.append(plan)
        name = _chosen(estimand, plans)
        gate = base.study.gate.model_copy(update={"confirm": False})
        path = default_folder(out, base.study.name, "power")
        key = digest(*(plan.experiment.key for _, plan in variants), *sorted(grid))
        titled = {_title(point): plan for point, plan in zip(points, plans, strict=True)}
        experiments = {title: plan.experiment for title, plan in titled.items()}
        work = Work("power", key, experiments, base.study.nsim, path, overwrite)
        if execution.shard:
            return execution.run_shard(work)
        with execution.running(work, FILES) as (folder, runner):
            announce_time(origin, [own for own in plans if isinstance(own, Plan)], execution)
            verdicts = [
                decide(partial(runner.whole_pass, plan.experiment, title=title), plan.labels, gate)
                for title, plan in titled.items()
            ]
            fits = {title: own.replicates for title, own in zip(titled, verdicts, strict=True)}
            found = curves(points, verdicts, name, target)
            varied = [f"--vary={key}={','.join(map(str, values))}" for key, values in grid.items()]
            command = origin.command("power", *varied, f"--estimand={name}", f"--target={target}")
            folder.publish(
                power_pages(found, name, target, base.study, base.experiment, command)
                | error_log(fits)
                | {
                    "run.json": run_record(base.study, started, **execution.record, vary=grid),
                    "power.csv": csv_bytes(found.rows),
                }
            )
    errors = first_error([replicate for own in fits.values() for replicate in own])
    summary = "\n".join([headline(found, name, target, gate.effect_size), *errors])
    return Power(found.rows, found.classes, found.chosen, found.smallest, summary, path)


def _title(point: Mapping[str, object]) -> str:
    return ", ".join(f"{key} = {value}" for key, value in point.items())


def _full(key: str) -> str:
    return key if key.startswith("model.") else f"design.{key}"


def _grid(base: Plan | MethodPlan, vary: Mapping[str, Sequence[float] | None]) -> dict[str, list]:
    grid = {}
    for typed, values in vary.items():
        key = typed.removeprefix("design.")
        values = _around(base, key) if values is None else list(values)
        if not values or not all(isinstance(v, Real) and not isinstance(v, bool) for v in values):
            raise InputError(f"--vary {key} takes numbers, as in {key}=50,100,200.")
        grid[key] = sorted({int(v) if float(v).is_integer() else float(v) for v in values})
    if not len(grid) > 0 or math.prod(map(len, grid.values())) > MAX_POINTS:
        raise InputError(f"Give --vary at least one key, and at most {MAX_POINTS} combinations.")
    return grid


def _around(base: Plan | MethodPlan, key: str) -> list:
    content: dict[str, Any] = base.study.model_dump()
    if isinstance(base, Plan):
        scenario = base.experiment.scenario
        content["design"] |= {"n_sites": scenario.sites.size, "n_species": scenario.species.size}
    own = value_at(content, _full(key))
    if not isinstance(own, int | float) or not own:
        raise InputError(
            f"The design has no number at {key} to halve and double."
            f"{suggest(key, content['design'])} Give values, as in --vary {key}=1,2,4."
        )
    return [math.ceil(own / 2) if isinstance(own, int) else own / 2, own, 2 * own]


def _chosen(estimand: str | None, plans: Sequence[Plan | MethodPlan]) -> str:
    """The estimand, once it is known to have a power at every point. By default the first class."""
    for labels in (plan.labels for plan in plans):
        known = [*labels["class"][labels.signed].unique(), *labels.estimand[labels.signed]]
        estimand = estimand or known[0]
        if estimand not in known:
            raise InputError(
                f"{estimand!r} is not a class or gated row with a sign at every point."
                f"{suggest(estimand, known)} Choose from {listing(known, 12)}."
            )
    return str(estimand)
