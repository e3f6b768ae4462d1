"""The commands that work on the user's own data."""

import json
from typing import Any

import click

import jsdmcheck
from jsdmcheck.cli import options
from jsdmcheck.cli.options import finish

fitting = options.together(options.out, options.seed, options.settings, options.jobs, options.quiet)
fit_folder = click.argument("fit", metavar="FITDIR")


@click.command()
@click.argument("folder", metavar="DIR")
@options.together(options.overwrite, options.quiet)
def init(**arguments: Any) -> None:
    """Write a worked example to start from."""
    finish(f"Wrote an example. Fit it with: jsdmcheck fit {jsdmcheck.init(**arguments)}")


@click.command()
@click.argument("config")
@fitting
def fit(**arguments: Any) -> None:
    """Fit your data, and write a report."""
    result = jsdmcheck.fit(**arguments)
    finish(result.summary, result.folder / "report.html", result.converged)


@click.command()
@fit_folder
@click.option("--sites", metavar="FILE", help="A table of new sites, with their covariates.")
@click.option("--gradient", metavar="COVARIATE", help="Or: vary this one over its range.")
@click.option(
    "--given", metavar="FILE", help="Records at those sites. Predict each species given the rest."
)
@click.option("--pairs", is_flag=True, help="Add each pair's 2 x 2 table and odds ratio.")
@click.option("--area", type=float, help="Predict for plots of this area.")
@click.option("--site-column", metavar="NAME", help="The table's column of site names.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The table's decimal mark.")
@options.together(options.out, options.jobs, options.quiet)
def predict(**arguments: Any) -> None:
    """Predict at new sites or along a gradient."""
    result = jsdmcheck.predict(**arguments)
    finish(result.summary, result.folder / "predictions.csv", result.converged)


@click.command()
@click.argument("configs", metavar="CONFIG...", nargs=-1, required=True)
@click.option("--formula", "formulas", multiple=True, help="A candidate formula. Repeatable.")
@click.option("--factors", type=int, multiple=True, help="A number of factors. Repeatable.")
@click.option("--family", "families", multiple=True, help="A family. Repeatable.")
@click.option(
    "--vary", metavar="KEY=VALUE", multiple=True, help="A value of any setting. Repeatable."
)
@click.option("--subsets", is_flag=True, help="Every subset of each formula's covariates.")
@click.option("--criterion", default="aicc", show_default=True, help="Or aic, or bic.")
@click.option("--folds", type=int, help="Folds of cross-validation.  [default: 5]")
@click.option("--group", metavar="COLUMN", help="Hold out whole groups of sites.")
@click.option("--blocks", type=float, metavar="SIDE", help="Or: hold out squares of this side.")
@fitting
def compare(configs: tuple[str, ...], vary: tuple[str, ...], **arguments: Any) -> None:
    """Compare models, by cross-validation or by a criterion.

    Those of the likelihood engine are ranked by the criterion, and tested if they are nested,
    unless --folds, --group or --blocks is given.
    """
    from jsdmcheck.config.load import parse_settings

    values: dict[str, list] = {}
    for item in vary:
        ((key, value),) = parse_settings([item]).items()
        values.setdefault(key, []).append(value)
    result = jsdmcheck.compare(*configs, vary=values, **arguments)
    finish(result.summary, result.folder / "COMPARISON.html")


@click.command()
@click.argument("config")
@fitting
def sites(**arguments: Any) -> None:
    """Make sites from checklists by ten methods, and compare them."""
    result = jsdmcheck.sites(**arguments)
    finish(result.summary, result.folder / "report.html")


@click.command()
@fit_folder
@click.option("--out", metavar="DIR", help="Where to write.  [default: FITDIR]")
@options.together(options.overwrite, options.jobs, options.quiet)
def redraw(**arguments: Any) -> None:
    """Draw a saved fit's figures and report again."""
    finish("Redrawn.", jsdmcheck.redraw(**arguments) / "report.html")


@click.command()
@click.argument("kind", type=click.Choice(["config", "design", "sites", "checklists"]))
def schema(kind: str) -> None:
    """Print a JSON Schema, for editors."""
    from jsdmcheck.config.schema import json_schema

    click.echo(json.dumps(json_schema(kind), indent=2))


COMMANDS = (init, fit, predict, compare, sites, redraw, schema)
