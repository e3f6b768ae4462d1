"""Time our sampler beside Hmsc, with the same data, model and priors.

The measure is the smallest bulk ESS over the core estimands per CPU second, with warm-up and
without compilation. Short runs understate Hmsc's ESS, so where a data set comes with a long
reference run (hmsc.csv), Hmsc is credited with the better of the two rates per sweep.
"""

import os
import platform
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from threadpoolctl import threadpool_limits
from timing import by_peer

import jsdmcheck
from jsdmcheck.config.load import load_analysis
from jsdmcheck.config.schema import Sampler
from jsdmcheck.data.read import read_dataset
from jsdmcheck.engines import gibbs
from jsdmcheck.engines.external.hmsc import HMSC
from jsdmcheck.engines.external.outputs import read_fit
from jsdmcheck.engines.gibbs.chains import Walker
from jsdmcheck.engines.gibbs.layout import Layout
from jsdmcheck.engines.interface import summarise_rows
from jsdmcheck.model.estimands import ESTIMANDS
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows

CORE = (
    "popavg",
    "latcor",
    "levelcor",
    "autocor",
    "spatialcor",
    "rho",
    "beta",
    "comm_mean",
    "trait",
)
OUR_RUN = {"warmup": 500, "draws": 5000}  # Hmsc has the same share of warm-up.
PUBLISHED_SWEEPS = 100 * 3 * 40_000  # replicates, chains, sweeps


class Case(NamedTuple):
    design: str
    sites: int
    species: int
    thin: int  # Hmsc's, for 1,000 draws in each of four chains
    reference_sweeps: int = 0  # behind the reference run, if there is one


CASES = {
    "probit-100x12": Case("default", 100, 12, 20, 440_000),
    "counts-100x12": Case("counts", 100, 12, 20, 352_000),
    "probit-1000x50": Case("default", 1000, 50, 4, 20_000),
    # Small enough for Hmsc to converge in minutes, so that the posteriors can be compared.
    "tree": Case("phylogeny", 60, 15, 15),
    "levels": Case("nested", 120, 8, 10),
    "space": Case("spatial", 80, 8, 10),
}


def load(case, reference):
    """A draw from the design, or the reference tables in its place."""
    with tempfile.TemporaryDirectory() as out:
        size = {"design.n_sites": case.sites, "design.n_species": case.species}
        jsdmcheck.simulate(case.design, out=out, settings=size)
        tables = ("community", "sites", "traits") if reference else ()
        paths = {f"data.{name}": str(reference.resolve() / f"{name}.csv") for name in tables}
        return read_dataset(load_analysis(Path(out, "config.yaml"), paths))


def summary(draws, community):
    core = CORE + (("residual_sd",) if community.columns.having("counts").size else ("prev",))
    rows = Rows.of(community, without=set(ESTIMANDS) - set(core))
    post = Posterior(draws, community)
    found = summarise_rows(post, rows)._asdict()
    found["mcse"] = array_stats.mcse(rows.values(post).reshape(-1, *draws.shape), method="mean")
    return pd.DataFrame(found, index=rows.labels(community)["estimand"])


def ours(dataset, seed):
    started, chains = time.process_time(), []
    layout = Layout.of(dataset.community, dataset.model)
    for rng in np.random.default_rng(seed).spawn(4):
        walker = Walker(layout, rng)
        walker.warm_up(OUR_RUN["warmup"])
        chains.append(walker.sample(OUR_RUN["draws"], thin=1))
    seconds = time.process_time() - started
    draws = chains[0].map(lambda *arrays: np.stack(arrays), *chains[1:])
    return summary(draws, dataset.community), seconds


def agreement(first, second):
    gap = (first.estimate - second.estimate).abs()
    errors = gap / np.hypot(first.mcse, second.mcse)
    return (
        f"{(errors < 4).sum():,} of {len(errors):,} means within 4 Monte Carlo errors; the worst "
        f"is {errors.idxmax()}, at {errors.max():.1f}; largest gap {(gap / first.sd).max():.2f} SD"
    )


def compare(dataset, case, reference, longer):
    thin, community = case.thin * longer, dataset.community
    sampler = Sampler(chains=4, draws=1000, thin=thin, warmup=100 * thin)
    with by_peer(HMSC, dataset, sampler) as (folder, task, seconds):
        draws = read_fit(folder, community, dataset.model, task).draws
    sweeps, peer = (
        sampler.chains * (sampler.warmup + sampler.draws * thin),
        summary(draws, community),
    )
    fresh, long = peer.ess_bulk.min() / sweeps, np.nan
    if reference:
        long = pd.read_csv(reference / "hmsc.csv").ess_bulk.min() / case.reference_sweeps
    theirs = np.nanmax([fresh, long]) * sweeps / seconds
    found, spent = zip(*(ours(dataset, seed) for seed in range(5)), strict=True)
    ess = np.array([own.ess_bulk.min() for own in found])
    our_sweeps, rates = 4 * sum(OUR_RUN.values()), ess / spent
    print(
        f"  Hmsc       {1e6 * seconds / sweeps:7,.0f} us a sweep  {theirs:8.2f} ESS/s  "
        f"(ESS a sweep: {fresh:.4f} in these {sweeps:,} sweeps, {long:.4f} in the reference)\n"
        f"  jsdmcheck  {1e6 * np.median(spent) / our_sweeps:7,.0f} us a sweep  "
        f"{np.median(rates):8.2f} ESS/s  (median of 5 seeds; ESS a sweep: "
        f"{np.median(ess) / our_sweeps:.3f})\n"
        f"  ratio      {np.median(rates) / theirs:,.0f} "
        f"(seeds range from {rates.min() / theirs:,.0f} to {rates.max() / theirs:,.0f})\n"
        f"  agreement  {agreement(found[0], peer)}; Hmsc's largest R-hat {peer.rhat.max():.3f}",
        flush=True,
    )
    return seconds / sweeps


def whole_study(hmsc_sweep):
    """CPU time of the command with all its workers, imports and reports."""
    with tempfile.TemporaryDirectory() as out:
        command = ["recover", "--out", out, "--set", "gate.confirm=false", "--quiet"]
        before = os.times()
        subprocess.run([sys.executable, "-m", "jsdmcheck", *command], capture_output=True)
        after = os.times()
        assert Path(out, "verdict.json").exists(), "the study did not finish"
    seconds, theirs = sum(after[2:4]) - sum(before[2:4]), PUBLISHED_SWEEPS * hmsc_sweep
    print(
        f"  100 replicates: {seconds:.1f} CPU s ({after.elapsed - before.elapsed:.1f} s elapsed); "
        f"Hmsc at 3 x 40,000 sweeps each: {theirs:,.0f} CPU s; ratio {theirs / seconds:,.0f}"
    )


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--data", type=click.Path(path_type=Path), help="Holds probit-100x12/ and so on.")
@click.option("--longer", default=1, help="Multiply the length of Hmsc's runs.")
def main(names, data, longer):
    print(f"{platform.platform()}, {os.cpu_count()} cores")
    for name in names or CASES:
        case, reference = CASES[name], data / name if data and (data / name).is_dir() else None
        dataset = load(case, reference)
        try:
            HMSC.prepare(dataset.community, dataset.model)
        except jsdmcheck.InputError as error:
            raise click.ClickException(str(error)) from None
        gibbs.prepare(dataset.community, dataset.model)
        source = "reference" if reference else "simulated"
        print(f"{name}: {case.sites} sites x {case.species} species, {source} data")
        with threadpool_limits(1):
            hmsc_sweep = compare(dataset, case, reference, longer)
        if name == "probit-100x12":
            whole_study(hmsc_sweep)


if __name__ == "__main__":
    main()
