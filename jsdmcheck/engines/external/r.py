"""An R package as an engine: a program whose script comes with jsdmcheck."""

import shutil
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.external.program import Program
from jsdmcheck.errors import InputError
from jsdmcheck.model.community import Community


@dataclass(frozen=True, kw_only=True)
class RPackage(Program):
    package: str
    problems: Callable[[Community, Model], Iterable[str]]  # why it cannot fit such a model
    words: tuple[str, ...] = ("Rscript",)

    def prepare(self, community: Community, model: Model) -> None:
        for problem in self.problems(community, model):
            raise InputError(f"The {self.name} engine {problem}")
        if not (rscript := shutil.which("Rscript")) or not _loads(rscript, self.package):
            raise InputError(
                f"The {self.name} engine needs Rscript on the PATH, with {self.package}. "
                f"Try: conda install -c conda-forge r-{self.name}"
            )

    def _command(self, scratch: Path) -> list[str]:
        """Each machine uses the script of its own installation."""
        return [*self.words, str(Path(__file__).with_name(f"{self.name}.R"))]


@cache
def _loads(rscript: str, package: str) -> bool:
    return not subprocess.run(
        [rscript, "-e", f"library({package})"], capture_output=True
    ).returncode
