"""The commands that plant a truth."""

from typing import Any

import click

import jsdmcheck
from jsdmcheck.cli import options
from jsdmcheck.cli.options import finish
from jsdmcheck.errors import InputError

design = click.argument("design", required=False)
ENGINES = "gibbs, likelihood, occupancy, hmsc, glmmtmb, a plug-in, or 'program:COMMAND'."
engine = click.option("--engine", metavar="NAME", help=ENGINES)
study = options.together(
    design,
    click.option("--like", metavar="FITDIR", help="Copy the design of this fit."),
    click.option("--nsim", type=int, help="Replicates.  [default: the design's, or 100]"),
    click.option("--timeout", type=float, metavar="SECONDS", help="For one fit by a program."),
    options.out,
    options.seed,
    options.settings,
    options.jobs,
    click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster."),
    click.option("--shard", metavar="I/N", help="Fit only this part, for a job array."),
    click.option(
        "--merge", metavar="DIR", multiple=True, help="Finish from the shards there. Repeatable."
    ),
    options.quiet,
)


def _finish_study(result: Any, page: str, passed: str | None = None) -> None:
    """`passed` names the field that decides the exit status. A shard decides nothing."""
    from jsdmcheck.commands.execution import Sharded

    if isinstance(result, Sharded):
        finish(result.summary, result.folder)
    finish(result.summary, result.folder / page, not passed or getattr(result, passed))


@click.command()
@engine
@click.option("--baseline", metavar="DIR", help="Fail only on what is worse than in this verdict.")
@study
@click.option("--shard-passes", default=1, help="Also fit a shard's part of confirmation passes.")
@click.option("--replay", metavar="PASS:INDEX", help="Run one replicate alone, and print it.")
@click.option("--keep", metavar="DIR", help="With --replay: leave a program's files here.")
def recover(replay: str | None, keep: str | None, **arguments: Any) -> None:
    """Plant a truth, fit it back, and say DONE or OPEN.

    DESIGN is a YAML file or the name of a bundled design; without one, `default`.
    """
    if replay:
        from jsdmcheck.storage.formats import csv_bytes

        used = ("design", "like", "seed", "settings", "engine", "timeout", "quiet")
        table = jsdmcheck.replay(replay, keep=keep, **{name: arguments[name] for name in used})
        finish(csv_bytes(table).decode().rstrip(), success=table.converged.all())
    if keep:
        raise InputError("--keep needs --replay, as in --replay 1:1.")
    _finish_study(jsdmcheck.recover(**arguments), "VALIDATION.html", "passed")


@click.command()
@click.option(
    "--engine", "engines", metavar="NAME", multiple=True, help=f"Two or more of {ENGINES}"
)
@study
def crosscheck(**arguments: Any) -> None:
    """Compare engines on the same data sets."""
    _finish_study(jsdmcheck.crosscheck(**arguments), "CROSSCHECK.html", "complete")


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
@engine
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
    _finish_study(jsdmcheck.power(vary=grid, **arguments), "POWER.html")


@click.command()
@options.together(design, options.out, options.seed, options.settings, options.quiet)
def simulate(**arguments: Any) -> None:
    """Write one data set, its truth and a config for fit."""
    result = jsdmcheck.simulate(**arguments)
    finish(result.summary, result.folder / "config.yaml")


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


COMMANDS = (recover, power, crosscheck, simulate, selftest)
