"""What the commands that plant a truth share: from their arguments to an experiment."""

import json
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from jsdmcheck.config.load import Settings, Source, design_source, load, plants_checklists
from jsdmcheck.config.schema import ChecklistStudy, DesignStudy, Study
from jsdmcheck.engines.external.program import Program
from jsdmcheck.engines.selection import MODEL_OF, select
from jsdmcheck.errors import InputError
from jsdmcheck.fingerprint import content_digest
from jsdmcheck.harness.communities import CommunityExperiment, template
from jsdmcheck.limits import require_memory
from jsdmcheck.model.community import INTERCEPT, Community
from jsdmcheck.simulator.designs import design_scenario
from jsdmcheck.simulator.like import like_scenario
from jsdmcheck.simulator.sources import Side, Tabled
from jsdmcheck.storage.verdicts import design_record

if TYPE_CHECKING:
    from jsdmcheck.harness.checklists import ChecklistExperiment
    from jsdmcheck.storage.fits import SavedFit


@dataclass(frozen=True)
class Origin:
    """A design, or a fit to copy, with the user's changes to it."""

    design: Source | None
    like: str | Path | None
    settings: Settings
    engine: str | None = None
    timeout: float | None = None
    keep: Path | None = None

    def __post_init__(self) -> None:
        if self.design is not None and self.like is not None:
            raise InputError("Give a design or --like, not both.")

    @cached_property
    def saved(self) -> SavedFit | None:
        if self.like is None:
            return None
        from jsdmcheck.storage.fits import load_fit

        return load_fit(self.like)

    def study(self, changes: Settings | None = None) -> Study | ChecklistStudy:
        settings = {**self.settings, **(changes or {})}
        if self.saved:
            copied = self.saved.config.model_dump(include={"name", "model"})
            return load(Study, copied, self._with_engine(settings))
        source = "default" if self.design is None else self.design
        if not plants_checklists(source, settings):
            return load(DesignStudy, design_source(source), self._with_engine(settings))
        if self.engine or self.timeout:
            raise InputError("A design of checklists has no --engine. Choose with sites.methods.")
        return load(ChecklistStudy, design_source(source), settings)

    def _with_engine(self, settings: dict[str, Any]) -> dict[str, Any]:
        model = MODEL_OF.get(self.engine or "")
        return settings | {"model.engine": model} if model else settings

    def variants(self, changes: Settings | None = None) -> list[Variant]:
        """One plan or, for checklists, one for each method and the control, after its labels."""
        if not isinstance(study := self.study(changes), ChecklistStudy):
            return [({}, self.plan(changes))]
        from jsdmcheck.harness.checklists import experiments

        return [({"method": e.method}, MethodPlan(study, e, e.labels)) for e in experiments(study)]

    def plan(self, changes: Settings | None = None) -> Plan:
        if isinstance(study := self.study(changes), ChecklistStudy):
            raise InputError("This needs the design of a community, and not one of checklists.")
        if self.saved:
            scenario = like_scenario(study, self.saved.dataset, self.saved.to_plant())
            copies = {"the fit that is copied": self.saved.record["checksums"]["posterior.nc"]}
        else:
            assert isinstance(study, DesignStudy)
            scenario = design_scenario(study)
            copies = _planned_sites(scenario.sites)
        engine = select(self.engine or study.model.engine, self.timeout, self.keep)
        experiment = CommunityExperiment.of(scenario, study, engine)
        return Plan(study, experiment, copies | design_record(study))

    def command(self, name: str, *extra: str) -> str:
        """The shell command that repeats the run, wherever it writes and with any --jobs."""
        if self.like is not None:
            words = ["--like", str(self.like)]
        else:  # A design given from Python is in run.json.
            words = [
                "DESIGN" if isinstance(self.design, Mapping) else str(self.design or "default")
            ]
        for key, value in self.settings.items():
            text = json.dumps(value, ensure_ascii=False, default=lambda _: "TABLE")
            words += [f"--{key}", text] if key in ("nsim", "seed") else ["--set", f"{key}={text}"]
        engine = ["--engine", self.engine] if self.engine else []
        timeout = ["--timeout", f"{self.timeout:g}"] if self.timeout else []
        return shlex.join(["jsdmcheck", name, *words, *engine, *timeout, *extra])


def _planned_sites(sites: Side) -> dict[str, str]:
    """A hash of the table's planted columns: neither its path nor what the model adds matters."""
    if not isinstance(sites.source, Tabled):
        return {}
    columns = [sites.source.variables[name] for name in sorted(sites.planted.variables)]
    return {"the table of sites": content_digest(sites.source.names, columns)}


@dataclass(frozen=True)
class Plan:
    study: Study
    experiment: CommunityExperiment
    design: dict[str, Any]  # what is planted, in plain values. A baseline must have the same.

    @property
    def samples_rows(self) -> bool:
        """Whether the rows may depend on the seed."""
        return bool((self.labels["class"].value_counts() >= self.study.rows_per_class).any())

    @cached_property
    def community(self) -> Community:
        return template(self.experiment.scenario, self.experiment.seed)

    @cached_property
    def labels(self) -> pd.DataFrame:
        rows = self.experiment.rows
        signed = rows.flags(lambda estimand: estimand.signed)
        table = pd.DataFrame(rows.labels(self.community))
        # An intercept is easily told from zero, and would flatter the power of its class.
        intercept = table["class"].isin(["beta", "comm_mean"]) & (table.term == INTERCEPT)
        return table.assign(signed=signed, effect=signed & ~intercept)


@dataclass(frozen=True)
class MethodPlan:
    study: ChecklistStudy
    experiment: ChecklistExperiment
    labels: pd.DataFrame


type Variant = tuple[dict[str, str], Plan | MethodPlan]


def require_room(plan: Plan | MethodPlan) -> None:
    require_memory(200 * plan.study.nsim * len(plan.labels), "This study")


def require_program(plans: Iterable[Plan | MethodPlan], **options: object) -> None:
    """An option that only a program can honour is refused, rather than ignored."""
    if any(
        isinstance(plan, Plan) and isinstance(plan.experiment.engine, Program) for plan in plans
    ):
        return
    for name in (name for name, value in options.items() if value is not None):
        raise InputError(f"--{name} is for engines that are programs: hmsc, glmmtmb, program:...")
