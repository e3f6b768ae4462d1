"""The three ways in which a function is compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numba

from jsdmcheck.numerics import cache
from jsdmcheck.progress import note

P = ParamSpec("P")
R = TypeVar("R")

_OPTIONS: dict[str, Any] = {
    # Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
    "fastmath": {"nsz", "arcp", "contract", "reassoc"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
_NO_HEAP: dict[str, Any] = _OPTIONS | {"_nrt": False}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """A step of compiled code. It cannot allocate, which spares it all reference counting."""
    return numba.njit(**_NO_HEAP)(function)


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """A kernel that is pasted into its callers, because it is tiny or in the innermost loop."""
    return numba.njit(forceinline=True, **_NO_HEAP)(function)


def entry(purpose: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """A function that Python calls: it releases the GIL, and its machine code is kept on disk."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)

        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            if not compiled.signatures:
                _load_or_compile(compiled, tuple(map(numba.typeof, args)), purpose)
            return compiled(*args, **kwargs)

        return call

    return decorate


def _load_or_compile(compiled: Any, signature: tuple, purpose: str) -> None:
    place = cache.folder() / compiled.__name__
    with cache.checked(place) as intact:
        if not intact:
            note(f"Compiling {purpose}. This happens once.")
        # The setting is global, and other numba code in this process must not inherit it.
        previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(place)  # type: ignore[attr-defined]
        try:
            compiled.enable_caching()
        finally:
            numba.config.CACHE_DIR = previous  # type: ignore[attr-defined]
        with suppress(OSError):  # A full disk loses the copy, not the compiled function.
            compiled.compile(signature)
