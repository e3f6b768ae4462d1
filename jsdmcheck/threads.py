"""Work on several cores within one process. Compiled code and NumPy's loops release the GIL."""

from collections.abc import Callable, Iterable

from joblib import Parallel, delayed


def in_threads(function: Callable, items: Iterable, threads: int) -> list:
    """Map in order."""
    if threads == 1:
        return [function(item) for item in items]
    return Parallel(threads, backend="threading")(delayed(function)(item) for item in items)
