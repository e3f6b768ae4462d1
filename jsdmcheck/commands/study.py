"""What recover, power and simulate share: from their arguments to an experiment."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from jsdmcheck.config.load import Settings, Source, load, load_design
from jsdmcheck.config.schema import DesignStudy, Study
from jsdmcheck.errors import InputError
from jsdmcheck.harness.replicate import Experiment, template
from jsdmcheck.model.community import Community
from jsdmcheck.simulator.designs import design_scenario
from jsdmcheck.simulator.like import like_scenario

if TYPE_CHECKING:
    from jsdmcheck.storage.fits import SavedFit


@dataclass(frozen=True)
class Origin:
    """A design, or a fit to copy, with the user's changes to it."""

    design: Source | None
    like: str | Path | None
    settings: Settings
    engine: str | None = None

    def __post_init__(self) -> None:
        if self.design is not None and self.like is not None:
            raise InputError("Give a design or --like, not both.")

    @cached_property
    def saved(self) -> "SavedFit | None":
        if self.like is None:
            return None
        from jsdmcheck.storage.fits import load_fit

        return load_fit(self.like)

    def plan(self, changes: Settings | None = None) -> "Plan":
        settings = {**self.settings, **(changes or {})}
        if self.engine in ("gibbs", "likelihood"):  # Ours differ in their models and defaults.
            settings["model.engine"] = self.engine
        study: Study
        if self.saved:
            copied = self.saved.config.model_dump(include={"name", "model"})
            study = load(Study, copied, settings)
            scenario = like_scenario(study, self.saved.dataset, self.saved.to_plant())
        else:
            study = load_design("default" if self.design is None else self.design, settings)
            assert isinstance(study, DesignStudy)
            scenario = design_scenario(study)
        return Plan(study, Experiment.of(scenario, study, self.engine))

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
        return shlex.join(["jsdmcheck", name, *words, *engine, *extra])


@dataclass(frozen=True)
class Plan:
    study: Study
    experiment: Experiment

    @cached_property
    def community(self) -> Community:
        return template(self.experiment.scenario, self.experiment.seed)

    @cached_property
    def labels(self) -> pd.DataFrame:
        rows = self.experiment.rows
        signed = rows.flags(lambda estimand: estimand.signed)
        return pd.DataFrame(rows.labels(self.community)).assign(signed=signed)
