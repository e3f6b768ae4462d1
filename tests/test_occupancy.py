"""The occupancy model: its likelihood, unmarked's estimates, its flags, and as an engine."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.special import expit, logit

import jsdmcheck
from jsdmcheck.checklists.fits import flag
from jsdmcheck.engines.occupancy.species import Histories, Occupancy


def survey(rng, sites=30, visits=3):
    site = rng.permutation(np.arange(sites).repeat(visits))
    x, w = (np.column_stack([np.ones(n), rng.standard_normal(n)]) for n in (sites, site.size))
    occupied = rng.random(sites) < expit(x @ [0.3, 1])
    return x, w, 1.0 * (occupied[site] & (rng.random(site.size) < expit(w @ [0, -0.7]))), site


@given(st.integers(0, 2**32 - 1))
def test_the_likelihood_and_its_derivatives(seed):
    rng = np.random.default_rng(seed)
    (x, w, y, site), at, offset = survey(rng), rng.standard_normal(4), rng.standard_normal(30)
    y[rng.random(y.size) < 0.4] = np.nan
    psi, p, total = expit(x @ at[:2] + offset), expit(w @ at[2:]), 0
    for i in range(30):
        own = (site == i) & ~np.isnan(y)
        history = np.prod(np.where(y[own], p[own], 1 - p[own]))
        total += np.log(psi[i] * history + (1 - psi[i]) * (not y[own].any()))
    evaluate = Histories.of(x, w, y, site, offset).evaluate
    found = evaluate(at)
    assert found.value == pytest.approx(total)
    slopes = approx_fprime(at, lambda point: evaluate(point).value, 1e-6)
    np.testing.assert_allclose(found.gradient, slopes, atol=1e-4)
    curvature = approx_fprime(at, lambda point: evaluate(point).gradient, 1e-6)
    np.testing.assert_allclose(found.hessian, curvature, atol=1e-4)


def test_a_site_with_thousands_of_visits_does_not_underflow():
    x, w, y, site = survey(np.random.default_rng(1), sites=20, visits=3000)
    fit = Occupancy.fit(Histories.of(x, w, y, site))
    assert flag(fit) == ""
    np.testing.assert_allclose(fit.coefficients[1], [0, -0.7], atol=0.04)


def test_the_interval_of_occupancy_is_walds_on_the_logit_scale():
    fit = Occupancy.fit(Histories.of(*survey(np.random.default_rng(2), 200)))
    new, covariance = np.array([[1, -1.5], [1, 2]]), np.linalg.inv(-fit.ascent.end.hessian)[:2, :2]
    _, lower, upper = logit(fit.occupancy(new))
    np.testing.assert_allclose(upper - lower, 3.92 * np.diag(new @ covariance @ new.T) ** 0.5, 1e-4)


def test_separation_and_single_visits_are_flagged():
    rng = np.random.default_rng(3)
    x, w, _, site = survey(rng, 200, 6)
    seen = rng.random(site.size) < 0.7
    for occupied in (x[:, 1] > 0, x[:, 0] > 0):
        fit = Occupancy.fit(Histories.of(x, w, 1.0 * (occupied[site] & seen), site))
        assert flag(fit) == "diverging"
        assert fit.errors[1][:2].any() and not fit.errors[1][2:].any()
    assert flag(Occupancy.fit(Histories.of(*survey(rng, 3000, 1)))) == "single visits"
    x, w, y, site = survey(rng, 300, 1)
    assert flag(Occupancy.fit(Histories.of(x[:, :1], w[:, :1], y, site))) == "diverging"


@pytest.fixture
def hubbard_brook(reference_data):
    folder = reference_data / "hubbard-brook"
    data = {"community": "detections", "sites": "sites", "visits": "visits"}
    return {
        "data": {role: folder / f"{name}.csv" for role, name in data.items()},
        "model": {
            "engine": "occupancy",
            "formula": "~ elevation + I(scale(elevation)^2)",
            "detection": "~ day + tod",
        },
    }


def test_fit_gives_unmarkeds_estimates_and_errors(hubbard_brook, reference_data, no_figures):
    fitted = jsdmcheck.fit(hubbard_brook, settings={"data.species": ["OVEN", "BLBW"]}, quiet=True)
    theirs = pd.read_csv(reference_data / "reference" / "occu-estimates.csv").query(
        "fit == 'tight'"
    )
    assert fitted.record["loglik"] == pytest.approx(-632.526134 - 707.520492, abs=2e-6)
    assert fitted.record["df"] == 12
    square = list(fitted.record["scaling"]["terms"].values())[2]
    draws = jsdmcheck.load_fit(fitted.folder).draws
    for j, name in enumerate(["OVEN", "BLBW"]):
        own = fitted.estimates[fitted.estimates.species == name].set_index("class")
        beta, (p, p_sd) = (
            own.loc["beta", ["estimate", "sd"]].to_numpy(copy=True),
            own.loc["detection", ["estimate", "sd"]],
        )
        # Our columns are centred and scaled again after squaring.
        beta[2] /= square["sd"]
        beta[0, 0] -= beta[2, 0] * square["mean"]
        intercepts = draws.beta[0, :, j] @ [1, 0, -square["mean"] / square["sd"]]
        effects = own.loc["detection_effect", ["estimate", "sd"]].to_numpy()
        ours = np.vstack([beta, [logit(p), p_sd / (p * (1 - p))], effects])
        expected = theirs[theirs.species == name][["estimate", "se"]].to_numpy()
        np.testing.assert_allclose(ours[:, 0], expected[:, 0], atol=1e-5)
        np.testing.assert_allclose(ours[1:, 1], expected[1:, 1], atol=1e-5)
        assert intercepts.std() == pytest.approx(expected[0, 1], rel=0.1)


def test_a_species_that_is_hardly_ever_detected_gets_no_narrow_prevalence(
    hubbard_brook, no_figures
):
    fitted = jsdmcheck.fit(hubbard_brook, quiet=True)
    prevalence = fitted.estimates.query("`class` == 'prev'").set_index("species")
    assert fitted.converged
    assert prevalence.flag[["AMRE", "BAWW", "OVEN"]].tolist() == ["diverging", "imprecise", ""]
    assert (prevalence.lower.isna() == (prevalence.flag != "")).all()


@pytest.mark.parametrize("name", ["OVEN", "BLBW"])
def test_on_unmarkeds_own_columns_every_error_is_the_same(reference_data, name):
    folder = reference_data / "hubbard-brook"
    sites = pd.read_csv(folder / "sites.csv", index_col="site")
    visits = pd.read_csv(folder / "surveys-2010-2018.csv").query("year == 2015")
    height, when = (
        (own - own.mean()) / own.std() for own in (sites.elevation, visits[["day", "tod"]])
    )
    x, w = np.vander(height, 3, increasing=True), np.insert(when.to_numpy(), 0, 1, axis=1)
    site = sites.index.get_indexer(visits.site)
    fit = Occupancy.fit(Histories.of(x, w, visits[name].to_numpy(float), site))
    theirs = pd.read_csv(reference_data / "reference" / "occu-estimates.csv")
    theirs = theirs[(theirs.fit == "tight") & (theirs.species == name)]
    np.testing.assert_allclose(fit.ascent.end.parameters, theirs.estimate, atol=1e-5)
    np.testing.assert_allclose(fit.errors[0], theirs.se, atol=1e-5)


def test_the_engine_reports_predicts_and_compares():
    config = jsdmcheck.simulate("occupancy", quiet=True).folder / "config.yaml"
    fitted = jsdmcheck.fit(config, out="fit", quiet=True)
    truth = pd.read_csv(config.with_name("truth.csv")).merge(fitted.estimates, on="estimand")
    assert len(truth) == len(fitted.estimates) == 48
    assert ((truth.estimate - truth.truth).abs() < 3.5 * truth.sd).all()
    assert "Share of sites occupied" in Path("fit/report.md").read_text("utf-8")
    assert Path("fit/figures/detection.png").exists()
    chances = jsdmcheck.predict("fit", sites=config.with_name("sites.csv"), quiet=True).predictions
    prevalence = truth[truth.estimand.str.startswith("prev")].estimate
    np.testing.assert_allclose(chances.groupby("species").estimate.mean(), prevalence, atol=0.01)
    vary = {"model.detection": ["~ 1", "~ wind"]}
    compared = jsdmcheck.compare(config, vary=vary, jobs=1, quiet=True)
    assert compared.models.loglik[0] == pytest.approx(fitted.record["loglik"])
    assert (compared.tests.df.tolist(), compared.tests.p[0] < 1e-6) == ([6], True)


def test_the_engine_flags_what_it_cannot_estimate(no_figures):
    x, w, y, site = survey(np.random.default_rng(4), 3000, 1)
    table = pd.DataFrame(
        {"site": site, "visit": 1, "x": x[site, 1], "w": w[:, 1], "seen": y, "unseen": 0}
    )
    config = {
        "data": {"community": table, "species": ["seen", "unseen"]},
        "model": {"engine": "occupancy", "formula": "~ x", "detection": "~ w"},
    }
    fitted = jsdmcheck.fit(config, quiet=True)
    rows = fitted.estimates.groupby("species")
    assert rows.flag.agg(set).to_dict() == {"seen": {"single visits"}, "unseen": {"diverging"}}
    assert rows.get_group("unseen").estimate.isna().all()
    assert "Flagged as single visits: 1 species" in fitted.summary
    with pytest.raises(jsdmcheck.InputError, match=r"Turn off 'model.factors'"):
        jsdmcheck.fit(config, settings={"model.factors": 2}, overwrite=True)
