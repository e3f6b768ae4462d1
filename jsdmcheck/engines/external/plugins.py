"""Python engines that other packages offer through an entry point."""

import sys
from dataclasses import dataclass, replace
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.external import answers
from jsdmcheck.engines.interface import Fit, Task
from jsdmcheck.errors import EngineError, InputError
from jsdmcheck.fingerprint import digest
from jsdmcheck.model.community import Community
from jsdmcheck.model.parameters import Parameters

GROUP = "jsdmcheck.engines"

_loaded: dict[str, str] = {}  # each plug-in's source, when this process imported it


def installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=GROUP)}


@dataclass(frozen=True)
class Plugin:
    """The entry point is a function like `Engine.fit`, or anything that has one."""

    name: str
    target: str  # module:attribute
    version: str
    source: str

    @classmethod
    def named(cls, name: str) -> Plugin:
        if (point := installed().get(name)) is None:
            raise InputError(f"The plug-in {name!r} is not installed on every worker.")
        try:
            point.load()
        except Exception as error:
            raise InputError(
                f"The plug-in {name!r} cannot be loaded: {type(error).__name__}: {error}"
            ) from None
        version = f"{point.dist.name} {point.dist.version}" if point.dist else ""
        source = digest(version, point.value, *_code(point.module))
        if _loaded.setdefault(name, source) != source:
            raise InputError(
                f"The plug-in {name!r} has changed since it was loaded. Restart Python, and any "
                "workers, or its old code would be judged as the new."
            )
        return cls(name, point.value, version, source)

    def prepare(self, community: Community, model: Model) -> None:
        if self.named(self.name) != self:
            raise InputError(f"A worker has another version of the plug-in {self.name!r}.")
        if prepare := getattr(self._load(), "prepare", None):
            prepare(community, model)

    def fit(self, community: Community, model: Model, task: Task, rng: np.random.Generator) -> Fit:
        engine = self._load()
        answer = getattr(engine, "fit", engine)(community, model, task, rng)
        return replace(_as_fit(answer, community, task), version=self.version)

    def _load(self) -> Any:
        return EntryPoint(self.name, self.target, GROUP).load()


def _as_fit(answer: object, community: Community, task: Task) -> Fit:
    if isinstance(answer, Parameters):
        return answers.from_draws(answer, community, task)
    if isinstance(answer, pd.DataFrame):
        return answers.from_estimates(answers.Answer.of("The data frame", answer), community, task)
    if isinstance(answer, Fit):
        return answer
    raise EngineError(f"It returned {type(answer).__name__}, not Parameters or a data frame.")


def _code(module: str) -> list[bytes]:
    """All the Python of its top package, which changes more often than its version does."""
    top = sys.modules[module.partition(".")[0]]
    folders = map(Path, getattr(top, "__path__", []))
    files = [path for folder in folders for path in sorted(folder.rglob("*.py"))]
    return [path.read_bytes() for path in files or [Path(str(top.__file__))] if path.is_file()]
