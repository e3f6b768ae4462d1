"""Options that several commands share, and the way that results are printed."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from jsdmcheck.progress import printable


def _settings(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict:
    if not values:
        return {}
    from jsdmcheck.config.load import parse_settings

    return parse_settings(values)


def together(*options: Callable) -> Callable:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


overwrite = click.option("--overwrite", is_flag=True, help="Replace another run in that folder.")
out = together(
    click.option("--out", metavar="DIR", help="Where to write.  [default: runs/<name>/<command>]"),
    overwrite,
)
seed = click.option("--seed", type=int, help="The master seed.")
settings = click.option(
    "--set",
    "settings",
    metavar="SECTION.KEY=VALUE",
    multiple=True,
    callback=_settings,
    help="Change a setting. Repeatable.",
)
jobs = click.option("--jobs", type=int, help="Cores to use.  [default: all]")
quiet = click.option("--quiet", is_flag=True, help="No progress or notes.")


def finish(summary: str, written: Path | None = None, success: bool = True) -> None:
    click.echo(printable(summary + (f"\nSee {written}" if written else "")))
    sys.exit(0 if success else 1)
