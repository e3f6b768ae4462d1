"""How often `recover --baseline` fails a sound engine, and how often three faulty ones.

Each is a plug-in around the sampler, run at 20 new seeds against results/default. The four share
each fit through a cache, so that a data set is fitted once.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import jsdmcheck
from jsdmcheck.engines import gibbs
from jsdmcheck.storage.formats import csv_bytes

SEEDS = range(2, 22)  # The baseline has seed 1.
ENGINES = ("unchanged", "narrow", "steep", "noisy")
CACHE = joblib.Memory(Path("runs", "regressions", "fits"), verbose=0)


@CACHE.cache(ignore=["fit"])
def _once(records, fit):
    return replace(fit(), draws=None)


def unchanged(community, model, task, rng):
    return _once(community.y, lambda: gibbs.fit(community, model, task, rng))


def narrow(*arguments):
    """Intervals 25% too narrow."""
    fit = unchanged(*arguments)
    return _changed(fit, fit.summary.estimate, spread=0.75)


def steep(community, model, task, rng):
    """Every coefficient of a covariate 20% too large, and its interval with it."""
    fit = unchanged(community, model, task, rng)
    factor = np.where(np.isin(task.rows.labels(community)["term"], community.terms[1:]), 1.2, 1)
    return _changed(fit, factor * fit.summary.estimate, spread=factor)


def noisy(community, model, task, rng):
    """Errors twice as large. Its intervals are twice as wide too, so they still cover."""
    noise = np.random.default_rng(rng.bit_generator.seed_seq.generate_state(4))
    fit = unchanged(community, model, task, rng)
    return _changed(fit, noise.normal(fit.summary.estimate, 3**0.5 * fit.summary.sd), spread=2)


def _changed(fit, estimate, spread):
    old = fit.summary
    lower, upper = (estimate + spread * (end - old.estimate) for end in (old.lower, old.upper))
    return replace(fit, summary=old._replace(estimate=estimate, lower=lower, upper=upper))


def _install(folder):
    (info := folder / "faults-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: faults\nVersion: 1\n")
    points = "".join(f"{name} = regressions:{name}\n" for name in ENGINES)
    (info / "entry_points.txt").write_text(f"[jsdmcheck.engines]\n{points}")
    sys.path.append(str(folder))


def _trial(engine, seed, out, jobs):
    """A baseline is compared with the first pass, so no confirmation is run."""
    result = jsdmcheck.recover(
        engine=engine,
        seed=seed,
        baseline="results/default",
        settings={"gate.confirm": False},
        out=out,
        jobs=jobs,
        overwrite=True,
        quiet=True,
    )
    worse = result.changes[result.changes.worse]
    named = "; ".join(worse["class"] + " " + worse.measure)
    least = result.changes.p.min()
    return {
        "engine": engine,
        "seed": seed,
        "passed": result.passed,
        "least_p": least,
        "worse": named,
    }


def record(jobs=None):
    CACHE.clear(warn=False)
    with tempfile.TemporaryDirectory() as name:
        _install(Path(name))
        out = Path(name, "out")
        table = pd.DataFrame(_trial(own, seed, out, jobs) for own in ENGINES for seed in SEEDS)
    Path("results", "regressions.csv").write_bytes(csv_bytes(table, digits=2))
    print(table.groupby("engine", sort=False).passed.sum())
