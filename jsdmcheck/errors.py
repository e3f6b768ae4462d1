"""The errors that are not ours to fix, and help in wording them."""

from collections.abc import Iterable
from difflib import get_close_matches

USE_LESS = "Use fewer species, sites, draws or jobs."
KEPT = "The same command keeps any finished replicates."


class InputError(ValueError):
    """Bad input or usage. The message names the place, the cause and the fix."""


class EngineError(RuntimeError):
    """An outside engine crashed, ran out of time, or gave an answer that cannot be read."""

    def __init__(self, message: str, stderr: str = "") -> None:
        super().__init__(message)
        self.stderr = stderr


def suggest(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or nothing when none is near."""
    by_fold = {str(option).casefold(): str(option) for option in known}
    nearest = get_close_matches(str(name).casefold(), by_fold, n=1)
    return f" Did you mean {by_fold[nearest[0]]!r}?" if nearest else ""


def listing(names: Iterable[object], most: int = 8) -> str:
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
