"""Time the likelihood engine beside gllvm's recorded times, which are from another machine."""

import tempfile
import time
from pathlib import Path

import click
import gllvm_models
import pandas as pd
from timing import simulated, timed

import jsdmcheck
from jsdmcheck.analysis.maximum import in_recorded_units

STARTS = 4


def recorded_rows(folder):
    for row in gllvm_models.usable_rows(folder).itertuples():
        config = gllvm_models.config(folder, row.model, row.method)
        own = in_recorded_units(*timed(config)[:2]).maximum
        # The first start has its standard errors. The mean of several shows whether it is typical.
        seconds = max(timed(config, starts=1)[2], timed(config, starts=STARTS)[2] / STARTS)
        theirs = row.cpu_seconds / (3 if "best of 3" in str(row.notes) else 1)
        yield {"model": row.model, "method": row.method, "gain": own.loglik - row.loglik} | {
            "more_df": own.df - row.df,
            "gllvm": theirs,
            "ours": seconds,
            "ratio": theirs / seconds,
        }


def large(name, config, folder):
    one = timed(config, starts=1)[2]
    clocks = time.monotonic(), time.process_time()
    result = jsdmcheck.fit(config, out=folder, overwrite=True, quiet=True)
    elapsed, cpu = time.monotonic() - clocks[0], time.process_time() - clocks[1]
    print(
        f"{name}: one start {one:.1f} CPU s; all of fit {elapsed:.1f} s, {cpu:.1f} CPU s.",
        result.summary,
    )


@click.command(help=__doc__)
@click.option("--data", type=click.Path(path_type=Path), help="Holds ants/, reference/ and so on.")
def main(data):
    if data:
        table = pd.DataFrame(recorded_rows(data))
        print(table.round(3).to_string(index=False))
        slow = table.ratio[table.gllvm > 1]
        print(
            f"Over a second: {slow.min():.1f} to {slow.max():.0f} times, median {slow.median():.0f}"
        )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for sites in (500, 5000):
            config = simulated(folder / "data", "negative_binomial", sites, 50, 3)
            large(f"Negative binomial, {sites:,} x 50", config, folder / "fit")
        if data:
            large("Fungi, probit", gllvm_models.config(data, "fungi_probit_lv2"), folder / "fit")


if __name__ == "__main__":
    main()
