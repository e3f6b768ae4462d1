"""From the text of --engine to something that fits, and that can be sent to a worker."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from jsdmcheck.config.schema import Model
from jsdmcheck.engines import OURS, engine_named
from jsdmcheck.engines.external.glmmtmb import GLMMTMB
from jsdmcheck.engines.external.hmsc import HMSC
from jsdmcheck.engines.external.plugins import Plugin, installed
from jsdmcheck.engines.external.program import PREFIX, Program
from jsdmcheck.engines.interface import Engine, Fit, Task
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.model.community import Community

R_PACKAGES = {package.name: package for package in (HMSC, GLMMTMB)}
# These fit one of our kinds of model, whatever the config says. The kinds differ in their
# defaults and their estimands.
MODEL_OF = {name: name for name in OURS} | {GLMMTMB.name: "likelihood"}


class Selected(Engine, Protocol):
    @property
    def name(self) -> str: ...

    @property
    def source(self) -> str:
        """A hash of any code that is not ours, so that an edited engine fits afresh."""


@dataclass(frozen=True)
class Ours:
    name: str
    source: str = ""

    def prepare(self, community: Community, model: Model) -> None:
        engine_named(self.name).prepare(community, model)

    def fit(self, community: Community, model: Model, task: Task, rng: np.random.Generator) -> Fit:
        return engine_named(self.name).fit(community, model, task, rng)


def select(name: str, timeout: float | None = None, keep: Path | None = None) -> Selected:
    """`timeout` and `keep` are those of `Program`, and mean nothing to any other engine."""
    if timeout is not None and not 0 < timeout < 1e6:
        raise InputError(f"The time-out is in seconds, above 0 and under a million, not {timeout}.")
    if name in OURS:
        return Ours(name)
    if name in R_PACKAGES or name.startswith(PREFIX):
        return replace(R_PACKAGES.get(name) or Program.named(name), timeout=timeout, keep=keep)
    if name in installed():
        return Plugin.named(name)
    known = [*OURS, *R_PACKAGES, *installed()]
    raise InputError(
        f"There is no engine {name!r}.{suggest(name, known)} Choose from {listing(known, 99)}, "
        f"or give a command, as in '{PREFIX}Rscript fit.R'."
    )
