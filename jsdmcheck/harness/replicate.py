"""What the harness knows of an experiment, and of each of its replicates. It knows no model."""

import time
import traceback
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from jsdmcheck.errors import EngineError
from jsdmcheck.numerics.arrays import Floats


class Address(NamedTuple):
    """With the master seed, this is a replicate's seed. Both numbers count from 1."""

    round: int
    number: int

    def __str__(self) -> str:
        return f"{self.round}:{self.number}"


@dataclass(frozen=True)
class Replicate:
    address: Address
    # Truth, estimate, lower and upper, by row.
    values: Floats = field(default_factory=lambda: np.empty((4, 0)))
    converged: bool = False
    capped: bool = False
    max_rhat: float = np.nan
    sweeps: int = 0
    error: str = ""
    rand_index: float = np.nan  # of the representative partition against the planted one
    mcse: Floats | float = np.nan  # of each estimate, if chains gave it
    version: str = ""  # of an outside engine
    stderr: str = ""  # with an error: what the program wrote there, or Python's traceback
    seconds: float = np.nan  # the one thing here that differs when it is run again


class Experiment(Protocol):
    """All that determines a replicate, but for its address. It is pickled for the workers."""

    @property
    def key(self) -> str:
        """A hash of all that, and of the code. Replicates are stored under it."""

    @property
    def memory(self) -> float:
        """The bytes that one replicate needs while it runs."""

    def prepare(self) -> None:
        """Compile, or refuse with an InputError. Each machine does so before its replicates."""

    def run(self, address: Address) -> Replicate:
        """Plant a truth, fit it back, and keep the summaries."""


def attempt(experiment: Experiment, address: Address) -> Replicate:
    """A replicate that raises is a result too: it is counted and shown, never drawn again."""
    started = time.perf_counter()
    try:
        found = experiment.run(address)
    except EngineError as error:
        return Replicate(address, error=f"The engine failed. {error}", stderr=error.stderr)
    except MemoryError:  # It says nothing of the design, so it must not become a verdict.
        raise
    except (Exception, SystemExit) as error:  # A plug-in may call sys.exit.
        message = f"{type(error).__name__}: {error}"
        return Replicate(address, error=message, stderr=traceback.format_exc())
    return replace(found, seconds=time.perf_counter() - started)
