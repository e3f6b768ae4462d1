"""Time Laplace's method beside glmmTMB's reduced-rank fit: one start each, with standard errors."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import click
import pandas as pd
from timing import simulated, timed

from jsdmcheck.analysis.maximum import in_recorded_units
from jsdmcheck.engines.external.hmsc import ONE_THREAD

INSTALL = "conda install -c conda-forge r-glmmtmb"
CASES = (
    ("poisson", 50, 12, 1),
    ("gaussian", 100, 20, 2),
    ("poisson", 100, 20, 2),
    ("negative_binomial", 100, 20, 2),
    ("negative_binomial", 200, 30, 3),
)


def glmmtmb(folder, family):
    y, sites = (pd.read_csv(folder / f"{name}.csv") for name in ("community", "sites"))
    y.melt("site", var_name="species", value_name="y").merge(sites).to_csv(folder / "long.csv")
    command = ["Rscript", Path(__file__).with_name("glmmtmb.R"), folder / "long.csv", family]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | ONE_THREAD)
    if done.returncode:
        raise click.ClickException(f"{done.stderr}\nIf glmmTMB is missing, try: {INSTALL}")
    return map(float, done.stdout.split())


@click.command(help=__doc__)
def main():
    if not shutil.which("Rscript"):
        raise click.ClickException(f"This needs Rscript on the PATH, with glmmTMB. Try: {INSTALL}")
    with tempfile.TemporaryDirectory() as name:
        for family, *size in CASES:
            config = simulated(Path(name), family, *size)
            loglik, df, theirs = glmmtmb(config.parent, family)
            dataset, fit, ours = timed(config, method="laplace", starts=1)
            own, default = in_recorded_units(dataset, fit).maximum, timed(config)[2]
            print(
                f"{family}, {size[0]} x {size[1]}: "
                f"glmmTMB {loglik:.3f} on {df:.0f} df in {theirs:.2f} s; "
                f"ours {own.loglik:.3f} on {own.df} df in {ours:.3f} s; ratio {theirs / ours:.0f}. "
                f"Our default method and starts: {default:.2f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
