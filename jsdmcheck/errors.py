"""The one error that is the user's to fix, and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input or usage. The message names the place, the cause and the fix."""


def suggest(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or nothing when none is near."""
    by_fold = {str(option).casefold(): str(option) for option in known}
    nearest = get_close_matches(str(name).casefold(), by_fold, n=1)
    return f" Did you mean {by_fold[nearest[0]]!r}?" if nearest else ""


def listing(names: Iterable[object], most: int = 8) -> str:
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
