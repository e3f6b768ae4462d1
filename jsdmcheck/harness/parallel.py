"""Independent jobs over processes, each with one BLAS thread."""

from collections.abc import Callable, Iterator, Sequence

from joblib import Parallel, delayed, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError
from threadpoolctl import threadpool_limits

from jsdmcheck.errors import KEPT, USE_LESS, InputError
from jsdmcheck.progress import track


def as_finished(function: Callable, items: Sequence, jobs: int, description: str) -> Iterator:
    """Results in the order in which they arrive, behind a progress bar."""
    # One thread here too: the sums of a threaded BLAS could differ in their last digit.
    with parallel_config("loky", inner_max_num_threads=1), threadpool_limits(1):
        workers = max(1, min(jobs, len(items)))
        # Small batches, so that a killed run loses little.
        run = Parallel(workers, return_as="generator_unordered", batch_size=1, max_nbytes=None)
        try:
            yield from track(run(map(delayed(function), items)), len(items), description)
        except TerminatedWorkerError:
            raise InputError(
                f"A worker was killed, most often for want of memory. {USE_LESS} {KEPT}"
            ) from None
