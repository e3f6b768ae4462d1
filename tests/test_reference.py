"""Real communities, and Hmsc's posterior on a planted one."""

import shutil

import numpy as np
import pandas as pd
import pytest
from helpers import TINY, cli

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


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_hmsc_is_a_second_engine_with_the_same_posterior():
    settings = TINY | {"design.n_sites": 60, "model.priors.gamma_sd": 0.3, "model.priors.a1": 20}
    settings |= {"sampler.chains": 2, "sampler.draws": 1000, "sampler.thin": 2}
    try:
        theirs = jsdmcheck.replay("1:1", settings=settings, engine="hmsc")
    except jsdmcheck.InputError as error:
        pytest.skip(str(error))
    ours = jsdmcheck.replay("1:1", settings=settings)
    assert ours.truth.equals(theirs.truth)
    assert (np.abs(ours.estimate - theirs.estimate) / (ours.upper - ours.lower)).max() < 0.08


def test_a_missing_r_gets_the_command_that_installs_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    done = cli("recover", "--engine", "hmsc")
    assert (done.exit_code, "r-hmsc" in done.stderr) == (2, True)
