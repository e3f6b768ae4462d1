"""Real communities, and Hmsc's posterior on a planted one."""

import numpy as np
import pandas as pd
import pytest

import jsdmcheck

pytestmark = pytest.mark.usefixtures("no_figures")


def fit(folder, records, formula, trait_formula, family="probit", **settings):
    data = {"community": folder / records} | {
        name: folder / f"{name}.csv" for name in ("sites", "traits")
    }
    model = {"family": family, "formula": formula, "trait_formula": trait_formula}
    return jsdmcheck.fit({"data": data, "model": model} | settings)


@pytest.mark.parametrize(
    ("name", "family", "rows"), [("probit", "probit", 144), ("counts", "lognormal_poisson", 120)]
)
def test_the_posterior_is_that_of_hmsc(reference_data, name, family, rows):
    folder, sampler = reference_data / "planted" / f"{name}-100x12", {"draws": 2500, "thin": 4}
    ours = fit(
        folder,
        "community.csv",
        "~ temperature + forest",
        "~ log_body_mass",
        family,
        sampler=sampler,
    )
    both = pd.read_csv(folder / "hmsc.csv").merge(
        ours.estimates, on="estimand", suffixes=("_hmsc", "")
    )
    assert len(both) == rows
    error = np.sqrt(both.mcse_mean**2 + both.sd**2 / both.ess_bulk)
    assert (np.abs(both.estimate - both["mean"]) / error).max() < 4
    assert np.median(np.abs(both.sd / both.sd_hmsc - 1)) < 0.02


@pytest.mark.parametrize(
    ("name", "formula", "trait", "family"),
    [
        ("ants", "~ Bare.ground + Canopy.cover", "Webers.length", "probit"),
        ("beetles", "~ pH + Moist", "LTL", "probit"),
        ("spiders", "~ soil.dry + moss", "length", "lognormal_poisson"),
        ("spiders", "~ soil.dry + moss", "length", "negative_binomial"),
    ],
)
def test_real_communities_converge(reference_data, name, formula, trait, family):
    result = fit(reference_data / name, "counts.csv", formula, f"~ {trait}", family)
    interpreted = result.estimates[result.estimates.interpreted]
    assert result.converged
    assert interpreted.rhat.max() < 1.01
    assert interpreted[["ess_bulk", "ess_tail"]].min().min() >= 400
