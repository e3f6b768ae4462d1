"""Whether other species help to predict one at held-out sites. Writes results/conditional.csv."""

import tempfile
from itertools import product
from pathlib import Path

import pandas as pd

import jsdmcheck
from jsdmcheck.harness.parallel import as_finished
from jsdmcheck.limits import cores
from jsdmcheck.storage.formats import csv_bytes

RESULTS, NSIM = Path("results", "conditional.csv"), 20
DESIGNS = ("richness", "default", "null")


def gains(job):
    design, seed = job
    with tempfile.TemporaryDirectory() as name:
        data = jsdmcheck.simulate(design, seed=seed, out=Path(name, "data"), quiet=True).folder
        options = {"out": Path(name, "compare"), "jobs": 1, "quiet": True}
        model = jsdmcheck.compare(data / "config.yaml", **options).models.iloc[0]
    return {
        "design": design,
        "log_score_gain": model.conditional_log_score - model.marginal_log_score,
        "auc_gain": model.conditional_auc - model.auc,
    }


def record():
    work = list(product(DESIGNS, range(1, NSIM + 1)))
    runs = pd.DataFrame(as_finished(gains, work, cores(None), "Data sets")).groupby("design")
    table = runs.mean().join(runs.sem(), rsuffix="_mcse")
    table = table.assign(nsim=runs.size(), better=runs.log_score_gain.agg(lambda own: sum(own > 0)))
    RESULTS.write_bytes(csv_bytes(table.reset_index(), 3))
    print(table.round(4).to_string())
