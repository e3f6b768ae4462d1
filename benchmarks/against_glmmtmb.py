"""Time Laplace's method beside glmmTMB's reduced-rank fit: one start each, with standard errors."""

import tempfile
from pathlib import Path

import click
import pandas as pd
from timing import by_peer, simulated, timed

from jsdmcheck import InputError
from jsdmcheck.config.schema import Sampler
from jsdmcheck.engines.external.glmmtmb import GLMMTMB

CASES = (
    ("poisson", 50, 12, 1),
    ("gaussian", 100, 20, 2),
    ("poisson", 100, 20, 2),
    ("negative_binomial", 100, 20, 2),
    ("negative_binomial", 200, 30, 3),
)


def glmmtmb(dataset):
    try:
        with by_peer(GLMMTMB, dataset, Sampler()) as (folder, _, seconds):
            maximum = pd.read_csv(folder / "maximum.csv").iloc[0]
    except InputError as error:
        raise click.ClickException(str(error)) from None
    return maximum.loglik, maximum.df, seconds


@click.command(help=__doc__)
def main():
    with tempfile.TemporaryDirectory() as name:
        for family, *size in CASES:
            config = simulated(Path(name), family, *size)
            dataset, fit, ours = timed(config, method="laplace", starts=1)
            loglik, df, theirs = glmmtmb(dataset)
            own, default = fit.maximum, timed(config)[2]
            print(
                f"{family}, {size[0]} x {size[1]}: "
                f"glmmTMB {loglik:.3f} on {df:.0f} df in {theirs:.2f} s; "
                f"ours {own.loglik:.3f} on {own.df} df in {ours:.3f} s; ratio {theirs / ours:.0f}. "
                f"Our default method and starts: {default:.2f} s",
                flush=True,
            )


if __name__ == "__main__":
    main()
