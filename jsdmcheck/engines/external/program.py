"""Any program as an engine. It is given a folder of tables, and leaves its answer there."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import numpy as np
import psutil

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.external.inputs import run_length, write_inputs
from jsdmcheck.engines.external.outputs import read_fit
from jsdmcheck.engines.interface import Fit, Task
from jsdmcheck.errors import EngineError, InputError
from jsdmcheck.fingerprint import digest
from jsdmcheck.model.community import Community

PREFIX = "program:"
# Replicates already run side by side.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
KEPT_STDERR = 20_000  # bytes, from the end
LARGEST_SCRIPT = 1_000_000


@dataclass(frozen=True)
class Program:
    name: str
    words: tuple[str, ...]  # the command, which gets the folder as one more argument
    source: str = ""
    scripts: dict[str, bytes] = field(default_factory=dict)  # the words that name small text files
    usual_thin: int = 1
    timeout: float | None = None  # seconds for one fit
    keep: Path | None = None  # to work in, in place of a temporary folder

    @classmethod
    def named(cls, name: str) -> Program:
        """The command is split as a shell would split it, but no shell runs it."""
        try:  # The backslashes of a Windows path would be taken for escapes.
            words = shlex.split(name.removeprefix(PREFIX).replace(os.sep, "/"))
        except ValueError as error:
            raise InputError(f"--engine {name!r} is not a command: {error}.") from None
        if not words:
            raise InputError(f"Give a command after {PREFIX}, as in '{PREFIX}Rscript fit.R'.")
        files = {word: content for word in words if (content := _content(word))}
        scripts = {
            word: content
            for word, content in files.items()
            if len(content) <= LARGEST_SCRIPT and b"\0" not in content
        }
        return cls(name, tuple(words), digest(*files.values()), scripts)

    def prepare(self, community: Community, model: Model) -> None:
        first = self.words[0]
        carried = first in self.scripts and not Path(first).exists()
        if not (carried or shutil.which(first)):
            raise InputError(
                f"{first!r} is not a program that can be run. Give its path, or start the "
                "command with its interpreter."
            )

    def fit(self, community: Community, model: Model, task: Task, rng: np.random.Generator) -> Fit:
        with self.answered(community, model, task, rng) as folder:
            fit, length = read_fit(folder, community, model, task), self._run_length(task)
            sweeps = length["warmup"] + length["draws"] * length["thin"] if fit.draws else 0
            version = (_content(folder / "version.txt") or b"")[:100].decode(errors="replace")
            return replace(fit, sweeps=sweeps, version=version.strip())

    @contextmanager
    def answered(
        self, community: Community, model: Model, task: Task, rng: np.random.Generator
    ) -> Iterator[Path]:
        """The folder, once the program has run. A failure within is given the program's stderr."""
        with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as stderr:
            folder = self.keep or Path(scratch, "fit")
            folder.mkdir(parents=True, exist_ok=True)
            seed = {"seed": int(rng.integers(2**31))}
            write_inputs(folder, community, model, task, seed | self._run_length(task))
            try:
                _run([*self._command(Path(scratch)), str(folder)], stderr, self.timeout)
                yield folder
            except EngineError as error:
                # The random name would make the reports of two equal runs differ.
                texts = (text.replace(scratch, "TEMP") for text in (str(error), _tail(stderr)))
                raise EngineError(*texts) from None

    def _run_length(self, task: Task) -> dict[str, int]:
        return run_length(task.sampler, self.usual_thin)

    def _command(self, scratch: Path) -> list[str]:
        """A copy stands in for a script that this machine lacks, or that has since been edited."""
        words = list(self.words)
        for place, word in enumerate(words):
            if word in self.scripts and _content(word) != self.scripts[word]:
                copy = scratch / "scripts" / Path(word).name
                copy = copy.with_stem(f"{copy.stem}-{place}") if copy.exists() else copy
                copy.parent.mkdir(exist_ok=True)
                copy.write_bytes(self.scripts[word])
                copy.chmod(0o700)
                words[place] = str(copy)
        return words


def _content(name: str | Path) -> bytes | None:
    with suppress(OSError):  # Most words are not files, and some could not even be their names.
        if Path(name).is_file():
            return Path(name).read_bytes()
    return None


def _run(command: Sequence[str], stderr: IO[bytes], timeout: float | None) -> None:
    """stderr is a file, since a pipe could be held open by whatever the program has started."""
    silent, environment = subprocess.DEVNULL, os.environ | ONE_THREAD
    try:
        process = subprocess.Popen(
            command, stdin=silent, stdout=silent, stderr=stderr, env=environment
        )
    except OSError as error:
        raise EngineError(f"It could not be started: {error.strerror}.") from None
    try:
        status = process.wait(timeout)
    except subprocess.TimeoutExpired:
        raise EngineError(f"It was stopped after the time-out of {timeout:g} s.") from None
    finally:
        if process.poll() is None:
            _kill_with_children(process)
    if status:
        ending = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
        raise EngineError(f"It {ending}.")


def _kill_with_children(process: subprocess.Popen) -> None:
    parent = psutil.Process(process.pid)
    for member in (parent, *parent.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()


def _tail(stream: IO[bytes]) -> str:
    stream.seek(max(0, stream.seek(0, os.SEEK_END) - KEPT_STDERR))
    return stream.read().decode(errors="replace").strip()
