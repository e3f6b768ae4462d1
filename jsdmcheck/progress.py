"""Notes and progress bars on stderr. Silent unless the caller asks for them with `verbose`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_verbose = ContextVar("verbose", default=False)


@contextmanager
def verbose(on: bool = True) -> Iterator[None]:
    """Show notes and progress bars within this block."""
    token = _verbose.set(on)
    try:
        yield
    finally:
        _verbose.reset(token)


def printable(text: str) -> str:
    """Text without the control characters by which a species name could steer a terminal."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def note(message: str) -> None:
    if _verbose.get():
        print(printable(message), file=sys.stderr, flush=True)


def track(items: Iterable, total: int, description: str) -> Iterable:
    """The same items, behind a bar that shows the count and the time left."""
    if not _verbose.get() or not total:
        return items
    return _with_bar(items, total, description)


def _with_bar(items: Iterable, total: int, description: str) -> Iterator:
    from rich import console, progress

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=console.Console(stderr=True),
        refresh_per_second=4,
    ) as bar:
        yield from bar.track(items, total=total, description=description)
