"""Which method recovers planted truth best, family by family. Writes results/methods.csv."""

from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd

from jsdmcheck.commands.study import Origin
from jsdmcheck.config.schema import FamilyName, Method
from jsdmcheck.harness.parallel import as_finished
from jsdmcheck.harness.replicate import Address, attempt
from jsdmcheck.limits import cores
from jsdmcheck.model.families import family_named
from jsdmcheck.storage.formats import csv_bytes

RESULTS = Path("results", "methods.csv")
NSIM = 20
SIZES = ((60, 25), (150, 10))
# The other families share a density with one of these, or are fitted exactly by every method.
FAMILIES = [f for f in get_args(FamilyName) if f not in ("gaussian", "hurdle", "binomial_cloglog")]


def design(family, method, size):
    gamma = {
        "intercept": {"mean": 0.5 if family_named(family).counts else -0.3},
        "x": {"mean": 0.4},
    }
    planted = {"family": family, "gamma": gamma, "species_sd": 0.4, "loading_sd": [0.8, 0.6]}
    return {
        "design": planted | dict(zip(("n_sites", "n_species"), size, strict=True)),
        "model": {"engine": "likelihood", "method": method, "starts": 1},
    }


def scores(job):
    """Every method sees the same data sets. A missing estimate or interval is a miss."""
    family, method, size = job
    plan = Origin(design(family, method, size), None, {}).plan()
    runs = [attempt(plan.experiment, Address(1, number + 1)) for number in range(NSIM)]
    truth, estimate, lower, upper = np.moveaxis([run.values for run in runs if not run.error], 1, 0)
    labels = plan.labels
    found = {"converged": np.mean([run.converged for run in runs])}
    for name, rows in (
        ("slope", labels.interpreted & (labels.term == "x") & (labels.species != "")),
        ("latcor", labels["class"] == "latcor"),
    ):
        errors = (estimate - truth)[:, rows]
        found[f"{name}_rmse"] = np.sqrt(np.nanmean(errors**2))
        found[f"{name}_coverage"] = ((lower <= truth) & (truth <= upper))[:, rows].mean()
    return {"family": family, "n_sites": size[0], "n_species": size[1], "method": method} | found


def record():
    work = list(product(FAMILIES, get_args(Method), SIZES))
    table = pd.DataFrame(as_finished(scores, work, cores(None), "Designs"))
    table = table.sort_values(["family", "n_sites", "method"])
    RESULTS.write_bytes(csv_bytes(table, 3))
    print(table.round(3).to_string(index=False))
