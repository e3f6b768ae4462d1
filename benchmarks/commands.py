"""Time every command from start to finish, through the command line and as a Python function.

The command runs first, in a new process, so its time includes importing and, with an empty
JSDMCHECK_CACHE, compiling. The function is then timed in this process, which has both behind it.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import get_args

import click

import jsdmcheck
from jsdmcheck.config.schema import FamilyName, SampledFamily

SHAPES = {  # sites, species, and the mean intercept
    "small": (80, 10, -0.3),
    "tall": (4000, 10, -0.3),
    "wide": (100, 300, -0.3),
    "sparse": (1000, 60, -2.5),
}
NEEDS = {
    "ordinal": {"class_widths": [0.6, 0.5, 0.7]},
    "binomial": {"trials": 5},
    "binomial_cloglog": {"trials": 5},
}
# A child starts with its parent's peak memory, so a small process stands in between.
METER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def data(folder, seed, family, sites, species, intercept):
    """The path of a config."""
    gamma = {"intercept": {"mean": intercept}, "x1": {"mean": 0.5}, "x2": {"mean": 0.0}}
    design = {"n_sites": sites, "n_species": species, "family": family, "gamma": gamma}
    study = {"design": design | {"loading_sd": [0.8, 0.6]} | NEEDS.get(family, {})}
    if family not in get_args(SampledFamily):
        study["model"] = {"engine": "likelihood"}
    out = jsdmcheck.simulate(study, out=folder / "data", seed=seed, overwrite=True, quiet=True)
    return out.folder / "config.yaml"


def as_words(options):
    for name, value in options.items():
        if isinstance(value, dict):
            flag = "--set" if name == "settings" else f"--{name}"
            for key, own in value.items():
                yield from (flag, key if own is None else f"{key}={own}")
        else:
            for own in value if isinstance(value, list) else [value]:
                yield f"--{name}" if own is True else f"--{name}={own}"


def by_command(name, source, options):
    """CPU seconds and peak megabytes."""
    words = [sys.executable, "-m", "jsdmcheck", name, str(source), *as_words(options)]
    status, seconds, memory = subprocess.check_output([sys.executable, "-c", METER, *words]).split()
    if int(status) not in (0, 1):
        raise click.ClickException(f"{' '.join(words)} failed")
    return float(seconds), int(memory) / 1024


def timed(label, name, source, out, **options):
    options |= {"quiet": True, "overwrite": True}
    if name != "simulate":
        options["jobs"] = 1
    seconds, memory = by_command(name, source, options | {"out": out / f"{name}-command"})
    function, started = getattr(jsdmcheck, name), time.process_time()
    function(source, **options, out=out / name)
    own = time.process_time() - started
    print(f"| `{name}` | {label} | {seconds:.1f} | {own:.1f} | {memory:,.0f} |", flush=True)


def shapes(folder, seed):
    for shape, size in SHAPES.items():
        config = data(folder, seed, "probit", *size)
        for engine in ("gibbs", "likelihood"):
            label = f"{shape}, {size[0]:,} x {size[1]}, {engine}"
            timed(label, "fit", config, folder, settings={"model.engine": engine})
            timed(label, "predict", folder / "fit", folder, sites=config.parent / "sites.csv")


def families(folder, seed):
    for family in get_args(FamilyName):
        config = data(folder, seed, family, 200, 20, 0.0)
        for engine in ("gibbs", "likelihood")[family not in get_args(SampledFamily) :]:
            timed(f"{family}, {engine}", "fit", config, folder, settings={"model.engine": engine})


def studies(folder, seed):
    config = data(folder, seed, "probit", 200, 20, 0.0)
    timed("default", "simulate", "default", folder, seed=seed)
    timed("default", "recover", "default", folder, seed=seed)
    timed("default, three sizes", "power", "default", folder, seed=seed, vary={"n_sites": None})
    timed("200 x 20, two models", "compare", config, folder, factors=[0, 2])
    timed("200 x 20", "fit", config, folder)
    timed("200 x 20", "redraw", folder / "fit", folder)
    lists = jsdmcheck.simulate("checklists", out=folder / "lists", seed=seed, quiet=True).folder
    timed("the `checklists` design", "sites", lists / "config.yaml", folder)


def growth(folder, seed):
    """The same length of run at each size, and only by the command."""
    for sites, species in ((100, 20), (1000, 20), (10_000, 20), (1000, 200), (10_000, 200)):
        config = data(folder, seed, "probit", sites, species, -0.3)
        options = {"settings": {"sampler.draws": 1000}, "jobs": 1, "out": folder / "fit"}
        seconds, memory = by_command("fit", config, options | {"quiet": True, "overwrite": True})
        sweep = json.loads((folder / "fit" / "run.json").read_bytes())["cpu_seconds_per_sweep"]
        label = f"{sites:,} x {species}, {1000 * sweep:.2g} ms a sweep"
        print(f"| `fit` | {label} | {seconds:.0f} | | {memory:,.0f} |", flush=True)


PARTS = {"shapes": shapes, "families": families, "studies": studies, "growth": growth}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--seed", default=1, help="Of the simulated data.")
def main(names, seed):
    print("| Command | Input | Command, s | Function, s | MB |\n|---|---|--:|--:|--:|")
    for name in names or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder), seed)


if __name__ == "__main__":
    main()
