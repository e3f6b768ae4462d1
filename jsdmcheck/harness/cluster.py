"""Replicates on a Dask cluster. Each travels with its experiment, so workers share no disk."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from joblib import Parallel, delayed
from joblib._dask import DaskDistributedBackend
from threadpoolctl import threadpool_limits

from jsdmcheck.errors import KEPT, InputError
from jsdmcheck.harness.replicate import Address, Experiment, Replicate, attempt
from jsdmcheck.progress import note, track
from jsdmcheck.storage.provenance import NUMERICAL_LIBRARIES, numerical_version

QUEUED = 1000  # replicates that are handed to the scheduler at a time

_prepared: set[str] = set()
_preparing = threading.Lock()


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. In a clone of jsdmcheck, run: pip install '.[cluster]'"
        ) from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address!r}: {error}.") from None
    with client:
        yield Cluster(client)


@dataclass(frozen=True)
class Cluster:
    client: Any

    def attempts(
        self, experiment: Experiment, addresses: Sequence[Address], title: str
    ) -> Iterator[Replicate]:
        from distributed import KilledWorker

        if not self.client.nthreads():
            note("The scheduler has no workers yet. Waiting for some.")
        job, backend = _Job(experiment, numerical_version()), _Backend(client=self.client)
        run = Parallel(-1, backend, "generator_unordered", batch_size=1, pre_dispatch="n_jobs")
        try:
            yield from track(run(map(delayed(job.run), addresses)), len(addresses), title)
        except KilledWorker:
            raise InputError(
                "One replicate was on several workers when they died. Give them more memory or "
                f"time. {KEPT}"
            ) from None
        except CancelledError:
            raise InputError(f"The connection to the scheduler was lost. {KEPT}") from None


@dataclass(frozen=True)
class _Job:
    """It goes as a function: joblib would scatter an argument, to be lost if its worker died."""

    experiment: Experiment
    version: str

    def run(self, address: Address) -> Replicate:
        """Workers may join at any time, so each is checked and prepared by its first replicate."""
        if numerical_version() != self.version:
            raise InputError(
                "A worker's numerical code differs from this machine's. Install the same versions "
                f"of jsdmcheck, {', '.join(NUMERICAL_LIBRARIES)} on every one."
            )
        with _preparing:
            if self.experiment.key not in _prepared:
                self.experiment.prepare()
                threadpool_limits(1)  # for good, since the worker's threads share the limit
                _prepared.add(self.experiment.key)
        return attempt(self.experiment, address)


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        """joblib counts workers once: late ones would idle, and a lone one never be used."""
        return QUEUED

    def submit(self, func: Callable, callback: Callable) -> Future:
        """joblib is not told of a task that Dask gives up on, and would wait for ever."""
        future = super().submit(func, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future
