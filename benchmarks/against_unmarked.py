"""Time the occupancy model beside unmarked's, and the clustering of checklists as they grow."""

import os
import resource
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

from jsdmcheck.checklists.clustgeo import clustgeo, cut
from jsdmcheck.checklists.dbsc import dbsc
from jsdmcheck.checklists.locations import Locations
from jsdmcheck.engines.external.program import ONE_THREAD
from jsdmcheck.engines.occupancy.species import Histories, Occupancy
from jsdmcheck.model.checklists import Checklists

INSTALL = "conda install -c conda-forge r-unmarked"
# Sites, mean visits, covariates of each part, and fits to time.
SURVEYS = ((100, 3, 1, 20), (373, 3, 2, 20), (1000, 2.5, 5, 5), (10_000, 2.5, 5, 1))
METHODS = {"clustGeo": lambda own: cut(clustgeo(own, 0.5), 60), "DBSC": dbsc}


def survey(n_sites, visits, covariates, rng):
    site = np.arange(n_sites).repeat(1 + rng.poisson(visits - 1, n_sites))
    x, w = (np.insert(rng.normal(size=(n, covariates)), 0, 1, axis=1) for n in (n_sites, site.size))
    occupied = rng.random(n_sites) < expit(x @ rng.normal(0, 0.6, covariates + 1))
    y = occupied[site] & (rng.random(site.size) < expit(w @ rng.normal(0, 0.6, covariates + 1)))
    return x, w, 1.0 * y, site


def unmarked(x, w, y, site, repeats):
    with tempfile.TemporaryDirectory() as name:
        pd.DataFrame(x[:, 1:]).add_prefix("x").to_csv(Path(name, "sites.csv"), index=False)
        visits = pd.DataFrame(w[:, 1:]).add_prefix("w").assign(y=y, site=site)
        visits.assign(visit=visits.groupby("site").cumcount()).to_csv(Path(name, "visits.csv"))
        command = ["Rscript", Path(__file__).with_name("unmarked.R"), name, str(repeats)]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | ONE_THREAD)
    if done.returncode:
        raise click.ClickException(f"{done.stderr}\nIf unmarked is missing, try: {INSTALL}")
    return map(float, done.stdout.split())


def ours(x, w, y, site, repeats):
    started = time.process_time()
    for _ in range(repeats):
        fit = Occupancy.fit(Histories.of(x, w, y, site))
        assert not fit.errors[1].any()
    return fit.ascent.end.value, (time.process_time() - started) / repeats


def clustered(method, count):
    """Uniform points with five independent habitat variables, which is the hardest case."""
    rng = np.random.default_rng(count)
    where, habitat = rng.uniform([-124, 42], [-122, 43], (count, 2)), rng.random((count, 5))
    same = np.zeros(count, int)
    found = Checklists(*where.T, same, same, same, habitat, habitat, habitat, habitat)
    METHODS[method](Locations.of(found.at(np.arange(100))))  # to load the compiled code
    with threadpool_limits(1):
        started = time.process_time()
        METHODS[method](Locations.of(found))
    return time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


@click.command(help=__doc__)
def main():
    if not shutil.which("Rscript"):
        raise click.ClickException(f"This needs Rscript on the PATH, with unmarked. Try: {INSTALL}")
    for *size, repeats in SURVEYS:
        data = survey(*size, np.random.default_rng(size[0]))
        with threadpool_limits(1):
            (loglik, theirs), (own, seconds) = unmarked(*data, repeats), ours(*data, 10 * repeats)
        print(
            f"{size[0]:,} sites, {data[2].size:,} visits, {2 * size[2] + 2} coefficients: "
            f"unmarked {loglik:.4f} in {1e3 * theirs:.1f} ms; "
            f"ours {own:.4f} in {1e3 * seconds:.2f} ms; ratio {theirs / seconds:.0f}",
            flush=True,
        )
    for method in METHODS:
        for count in (300, 5000, 100_000):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:  # for its own peak memory
                seconds, peak = fresh.submit(clustered, method, count).result()
            print(f"{method}, {count:,} locations: {seconds:.3f} s, {peak:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
