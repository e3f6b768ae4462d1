"""How often the likelihood-ratio test rejects a true null. Writes results/ratio-tests.csv."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import chdtrc
from timing import fit_for_coefficients

from jsdmcheck.commands.study import Origin
from jsdmcheck.harness.parallel import as_finished
from jsdmcheck.harness.replicate import Address
from jsdmcheck.limits import cores
from jsdmcheck.storage.formats import csv_bytes

RESULTS, NSIM, LEVEL = Path("results", "ratio-tests.csv"), 400, 0.05
NO_TRAITS = {
    f"design.gamma.{term}": {"mean": 0.3, "body_size": 0, "hairiness": 0}
    for term in ("canopy", "litter")
}
NO_SLOPES = {"design.gamma.noise": {"mean": 0}, "design.species_sd": {"intercept": 0.5, "noise": 0}}
# A bundled design, the changes that make the null true, and the simpler model.
CASES = {
    "traits": ("fourth-corner", NO_TRAITS, {"model.trait_formula": "~ 1"}),
    "traits, 15 species": (
        "fourth-corner",
        NO_TRAITS | {"design.n_species": 15},
        {"model.trait_formula": "~ 1"},
    ),
    "a slope for each species": ("ordination", NO_SLOPES, {"model.formula": "~ 1"}),
    "a slope for each species, 30 sites": (
        "ordination",
        NO_SLOPES | {"design.n_sites": 30},
        {"model.formula": "~ 1"},
    ),
}


def test(job):
    case, number = job
    design, null, simpler = CASES[case]
    fits = []
    for settings in (null | simpler, null):
        experiment = Origin(design, None, settings | {"model.starts": 1}).plan().experiment
        community = experiment.data(Address(1, number + 1)).community
        fits.append(fit_for_coefficients(community, experiment.scenario.model))
    small, large = (fit.maximum for fit in fits)
    p = chdtrc(large.df - small.df, max(2 * (large.loglik - small.loglik), 0))
    return {
        "test": case,
        "df": large.df - small.df,
        "converged": all(fit.converged for fit in fits),
        "rejected": p < LEVEL,
    }


def record():
    runs = pd.DataFrame(as_finished(test, list(product(CASES, range(NSIM))), cores(None), "Tests"))
    table = runs.groupby(["test", "df"]).agg(
        nsim=("rejected", "size"),
        converged=("converged", "sum"),
        false_positives=("rejected", "mean"),
    )
    table["mcse"] = np.sqrt(table.false_positives * (1 - table.false_positives) / table.nsim)
    RESULTS.write_bytes(csv_bytes(table.reset_index(), 3))
    print(table.round(3).to_string())
