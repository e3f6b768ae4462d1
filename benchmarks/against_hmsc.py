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

import click
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import jsdmcheck
from jsdmcheck.config.load import load_analysis
from jsdmcheck.config.schema import Sampler
from jsdmcheck.data.read import read_dataset
from jsdmcheck.engines import gibbs
from jsdmcheck.engines.external import hmsc
from jsdmcheck.engines.gibbs.chains import Walker
from jsdmcheck.engines.interface import summarise_rows
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows

NOT_CORE = (
    "comm_popavg",
    "popavg_trait",
    "richness",
    "rescor",
    "abund",
    "total_abund",
    "latent_sd",
)
MODEL = {"formula": "~ temperature + forest", "trait_formula": "~ log_body_mass"}
# The design; sites and species; Hmsc's thinning here; the sweeps behind the reference run.
CASES = [
    ("default", 100, 12, 20, 440_000),
    ("counts", 100, 12, 20, 352_000),
    ("default", 1000, 50, 4, 20_000),
]
KINDS = {"default": ("probit", "probit"), "counts": ("counts", "lognormal_poisson")}
OUR_RUN = {"warmup": 500, "draws": 5000}  # Hmsc has the same share of warm-up.
PUBLISHED_SWEEPS = 100 * 3 * 40_000  # replicates, chains, sweeps


def load(data, design, sites, species):
    """The reference data set if there is one, or else a fresh draw from the design."""
    prefix, family = KINDS[design]
    folder = data / f"{prefix}-{sites}x{species}" if data else None
    names = ("community", "sites", "traits")
    if folder and folder.is_dir():
        tables, reference = {name: folder / f"{name}.csv" for name in names}, folder / "hmsc.csv"
    else:
        with tempfile.TemporaryDirectory() as out:
            size = {"design.n_sites": sites, "design.n_species": species}
            drawn = jsdmcheck.simulate(design, out=out, settings=size)
        tables, reference = {name: getattr(drawn, name) for name in names}, None
    return read_dataset(
        load_analysis({"data": tables, "model": MODEL | {"family": family}}, {})
    ), reference


def summary(draws, community):
    counts = community.columns.having("counts").size
    rows = Rows.of(community, without=NOT_CORE + ("prev",) * bool(counts))
    found = summarise_rows(Posterior(draws, community), rows)
    return pd.DataFrame(found._asdict(), index=rows.labels(community)["estimand"])


def ours(dataset, seed):
    started, chains = time.process_time(), []
    for rng in np.random.default_rng(seed).spawn(4):
        walker = Walker(dataset.community, dataset.model, rng)
        walker.warm_up(OUR_RUN["warmup"])
        chains.append(walker.sample(OUR_RUN["draws"], thin=1))
    seconds = time.process_time() - started
    draws = chains[0].map(lambda *arrays: np.stack(arrays), *chains[1:])
    return summary(draws, dataset.community).ess_bulk.min(), seconds


def compare(dataset, reference, thin, reference_sweeps):
    sampler = Sampler(chains=4, draws=1000, thin=thin, warmup=100 * thin)
    draws, seconds = hmsc.sample(
        dataset.community, dataset.model, sampler, np.random.default_rng(1)
    )
    sweeps = sampler.chains * (sampler.warmup + sampler.draws * thin)
    fresh = summary(draws, dataset.community).ess_bulk.min() / sweeps
    long = pd.read_csv(reference).ess_bulk.min() / reference_sweeps if reference else np.nan
    theirs = np.nanmax([fresh, long]) * sweeps / seconds
    ess, spent = np.transpose([ours(dataset, seed) for seed in range(5)])
    our_sweeps, rates = 4 * sum(OUR_RUN.values()), ess / spent
    print(
        f"  Hmsc       {1e6 * seconds / sweeps:7,.0f} us a sweep  {theirs:8.2f} ESS/s  "
        f"(ESS a sweep: {fresh:.4f} in these {sweeps:,} sweeps, {long:.4f} in the reference)\n"
        f"  jsdmcheck  {1e6 * np.median(spent) / our_sweeps:7,.0f} us a sweep  "
        f"{np.median(rates):8.2f} ESS/s  (median of 5 seeds; ESS a sweep: "
        f"{np.median(ess) / our_sweeps:.3f})\n"
        f"  ratio      {np.median(rates) / theirs:,.0f} "
        f"(seeds range from {rates.min() / theirs:,.0f} to {rates.max() / theirs:,.0f})",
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
@click.option("--data", type=click.Path(path_type=Path), help="Holds probit-100x12/ and so on.")
@click.option("--longer", default=1, help="Multiply the length of Hmsc's runs.")
def main(data, longer):
    print(f"{platform.platform()}, {os.cpu_count()} cores")
    for design, sites, species, thin, reference_sweeps in CASES:
        dataset, reference = load(data, design, sites, species)
        try:
            hmsc.prepare(dataset.community)
        except jsdmcheck.InputError as error:
            raise click.ClickException(str(error)) from None
        gibbs.prepare(dataset.community)
        source = "reference" if reference else "simulated"
        print(f"{dataset.model.family}, {sites} sites x {species} species, {source} data")
        with threadpool_limits(1):
            hmsc_sweep = compare(dataset, reference, thin * longer, reference_sweeps)
        if (design, sites) == ("default", 100):
            whole_study(hmsc_sweep)


if __name__ == "__main__":
    main()
