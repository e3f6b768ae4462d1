"""errors.log: the whole of what each failed replicate had to say."""

import textwrap
from collections.abc import Mapping, Sequence

from jsdmcheck.harness.replicate import Replicate
from jsdmcheck.progress import printable

LOG = "errors.log"


def error_log(runs: Mapping[str, Sequence[Replicate]]) -> dict[str, bytes]:
    """No file if nothing failed. `runs` are by title."""
    entries = [
        f"{title}, {own.address}: {own.error}\n{textwrap.indent(own.stderr, '    ')}".rstrip()
        for title, replicates in runs.items()
        for own in replicates
        if own.error
    ]
    return {LOG: printable("\n\n".join(entries) + "\n").encode()} if entries else {}


def first_error(replicates: Sequence[Replicate]) -> list[str]:
    """A line for a headline, if there was one."""
    failed = [own for own in replicates if own.error][:1]
    return [
        f"The first error, of {own.address}: {textwrap.shorten(own.error, 400)} See {LOG}."
        for own in failed
    ]
