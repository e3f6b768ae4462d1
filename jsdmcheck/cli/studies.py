"""The commands that plant a truth."""

from typing import Any

import click

import jsdmcheck
from jsdmcheck.cli import options
from jsdmcheck.cli.options import finish
from jsdmcheck.errors import InputError

design = click.argument("design", required=False)
study = options.together(
    design,
    click.option("--like", metavar="FITDIR", help="Copy the design of this fit."),
    click.option("--nsim", type=int, help="Replicates.  [default: the design's, or 100]"),
    click.option("--engine", metavar="NAME", help="gibbs, likelihood, or hmsc (needs R)."),
    options.out,
    options.seed,
    options.settings,
    options.jobs,
    options.quiet,
)


@click.command()
@study
@click.option("--replay", metavar="PASS:INDEX", help="Run one replicate alone, and print it.")
def recover(replay: str | None, **arguments: Any) -> None:
    """Plant a truth, fit it back, and say DONE or OPEN.

    DESIGN is a YAML file or the name of a bundled design; without one, `default`.
    """
    if replay:
        from jsdmcheck.storage.formats import csv_bytes

        used = ("design", "like", "seed", "settings", "engine", "quiet")
        table = jsdmcheck.replay(replay, **{name: arguments[name] for name in used})
        finish(csv_bytes(table).decode().rstrip(), success=table.converged.all())
    result = jsdmcheck.recover(**arguments)
    finish(result.summary, result.folder / "VALIDATION.html", result.verdict == "DONE")


@click.command()
@click.option(
    "--vary",
    metavar="KEY[=A,B,...]",
    multiple=True,
    required=True,
    help="A numeric design key; alone, half, once and twice its value. Repeat for a grid.",
)
@click.option("--estimand", metavar="NAME", help="A class or a row.  [default: popavg]")
@click.option("--target", default=0.8, show_default=True, help="The power to reach.")
@study
def power(vary: tuple[str, ...], **arguments: Any) -> None:
    """Find how much data a design needs."""
    grid: dict[str, list[float] | None] = {}
    for key, equals, values in (item.partition("=") for item in vary):
        if key in grid:
            raise InputError(f"--vary {key} is given twice. List its values once.")
        try:
            grid[key] = [float(value) for value in values.split(",")] if equals else None
        except ValueError:
            raise InputError(f"--vary {key} takes numbers, as in {key}=50,100,200.") from None
    result = jsdmcheck.power(vary=grid, **arguments)
    finish(result.summary, result.folder / "POWER.html")


@click.command()
@options.together(design, options.out, options.seed, options.settings, options.quiet)
def simulate(**arguments: Any) -> None:
    """Write one data set, its truth and a config for fit."""
    result = jsdmcheck.simulate(**arguments)
    size = f"Simulated {len(result.sites):,} sites and {len(result.traits):,} species."
    finish(size, result.folder / "config.yaml")


@click.command()
@click.option("--draws", default=250, show_default=True, help="Calibration draws from the prior.")
@click.option("--each-part", is_flag=True, help="Also calibrate each family and part alone.")
@options.together(options.seed, options.jobs, options.quiet)
def selftest(**arguments: Any) -> None:
    """Prove that this installation is right."""
    checks = jsdmcheck.selftest(**arguments)
    lines = (
        f"{'pass' if ok else 'FAIL'}  {name}\n      {detail}" for name, ok, detail in checks.values
    )
    finish("\n".join(lines), success=checks.passed.all())


COMMANDS = (recover, power, simulate, selftest)
