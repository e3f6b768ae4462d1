"""The three ways in which a function is compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache as memoise
from functools import wraps
from pathlib import Path
from threading import Lock
from typing import Any, cast

import numba
from numba.core.registry import CPUDispatcher

from jsdmcheck.numerics import cache
from jsdmcheck.progress import note

_OPTIONS: dict[str, Any] = {
    # Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
    "fastmath": {"nsz", "arcp", "contract", "reassoc"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_NO_HEAP: dict[str, Any] = _OPTIONS | {"_nrt": False}
_LOADING = Lock()


class _Step(CPUDispatcher):
    """Unpacking Python's arguments is a third of all compilation, so it waits for a call."""

    def __init__(self, function: Callable, **options: bool) -> None:
        options = {"nopython": True, "no_cpython_wrapper": True} | options
        super().__init__(function, targetoptions=_NO_HEAP | options)
        self._callable = numba.njit(**_NO_HEAP)(function)

    def __call__(self, *args: Any) -> Any:
        return self._callable(*args)


def kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A step of compiled code. It cannot allocate, which spares it all reference counting."""
    return cast(Callable[P, R], _Step(function))


def inline[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that is pasted into its callers, because it is tiny or in the innermost loop."""
    return cast(Callable[P, R], _Step(function, forceinline=True))


def entry[**P, R](purpose: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """A function that Python calls: it releases the GIL, and its machine code is kept on disk.

    An optional part is an argument that may be None. Code for it is then not compiled at all, and
    each pattern of such arguments is cached by itself.
    """

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        variants: dict[str, Any] = {}

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            absent = "".join(f"-{i}" for i, arg in enumerate(args) if arg is None)
            if absent not in variants:
                place = cache.folder() / f"{function.__name__}{absent}"
                with _LOADING:
                    variants[absent] = _load_or_compile(function, args, place, purpose)
            return variants[absent](*args, **kwargs)

        return call

    return decorate


@memoise
def from_python(step: Any) -> Callable:
    """A kernel that Python calls in every run, so that it is worth keeping on disk."""
    return entry("")(step.py_func)


def _load_or_compile(function: Callable, args: tuple, place: Path, purpose: str) -> Callable:
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    with cache.checked(place) as intact:
        if purpose and not intact:
            note(f"Compiling {purpose}. This happens once.")
        # The setting is global, and other numba code in this process must not inherit it.
        config: Any = numba.config
        previous, config.CACHE_DIR = config.CACHE_DIR, str(place)
        try:
            compiled.enable_caching()
        finally:
            config.CACHE_DIR = previous
        with suppress(OSError):  # A full disk loses the copy, not the compiled function.
            compiled.compile(tuple(map(numba.typeof, args)))
    return compiled
