"""Fits by maximum likelihood, as a user meets them."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from matplotlib.text import Annotation
from scipy import stats

import jsdmcheck
from jsdmcheck import InputError
from jsdmcheck.commands.redraw import findings_of
from jsdmcheck.commands.study import Origin
from jsdmcheck.harness.replicate import Address
from jsdmcheck.report.ordination_figures import ordination
from jsdmcheck.report.style import styled

SMALL = {"design.n_sites": 50, "design.n_species": 10}
AXES = {"formula": "~ moisture + litter", "constrained": 1}


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    return jsdmcheck.simulate("concurrent", settings=SMALL, out=tmp_path_factory.mktemp("survey"))


@pytest.fixture(scope="module")
def fitted(survey):
    return jsdmcheck.fit(survey.folder / "config.yaml", out=survey.folder / "fit", jobs=2)


def config(survey, community=None, **model):
    data = {
        "community": survey.community if community is None else community,
        "sites": survey.sites,
    }
    return {
        "data": data,
        "model": {"engine": "likelihood", "family": "poisson", "starts": 2} | model,
    }


def test_the_files_hold_the_likelihood_and_the_ordination(fitted):
    record = json.loads((fitted.folder / "fit.json").read_text())
    assert (record["converged"], record["df"], record["method"]) == (True, 37, "tight_variational")
    assert record["bic"] == pytest.approx(-2 * record["loglik"] + 37 * np.log(500))
    assert record["loglik"] < record["integrated_loglik"] < record["loglik"] + 1
    tables, beta = fitted.tables, fitted.estimates.query("`class` == 'beta' and term == 'moss'")
    loadings = tables["loadings.csv"].pivot(index="species", columns="axis", values="loading")
    moss = tables["axis_coefficients.csv"].query("term == 'moss'").coefficient.to_numpy()
    np.testing.assert_allclose(loadings @ moss, beta.estimate, atol=1e-8)
    assert tables["axes.csv"].share.is_monotonic_decreasing
    assert tables["site_scores.csv"].groupby("axis").score.std().between(0.85, 1.1).all()
    assert {path.stem for path in fitted.folder.glob("figures/*.pdf")} == {
        *("ordination", "responses", "variance", "associations", "residuals")
    }


def test_results_depend_neither_on_jobs_nor_on_having_been_stored(survey, fitted):
    again = jsdmcheck.fit(survey.folder / "config.yaml", jobs=1).folder
    redrawn = jsdmcheck.redraw(fitted.folder, out="redrawn")
    for folder, name in ((again, "estimates.csv"), (again, "fit.json"), (redrawn, "report.html")):
        assert (folder / name).read_bytes() == (fitted.folder / name).read_bytes()


def test_no_two_labels_overlap_and_residuals_are_normal(fitted):
    findings = findings_of(jsdmcheck.load_fit(fitted.folder), 1)
    with styled():
        figure = ordination(findings, None)
        figure.draw_without_rendering()
    for panel, least in zip(figure.axes, (40, 14), strict=True):
        boxes = [
            own.get_window_extent()
            for own in panel.texts
            if isinstance(own, Annotation) and own.get_text()
        ]
        assert len(boxes) >= least and not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert 0.85 < findings.residuals.std() < 1.02 and abs(findings.residuals.mean()) < 0.1


def test_predictions_are_at_the_estimates_with_intervals_like_theirs(survey, fitted):
    centre = survey.sites.drop(columns="site").mean().to_frame("centre").T
    found = jsdmcheck.predict(fitted.folder, centre.reset_index(names="site")).predictions
    abund = fitted.estimates[fitted.estimates["class"] == "abund"]
    np.testing.assert_allclose(found["mean"], abund.estimate, rtol=1e-4)
    np.testing.assert_allclose(
        found[["mean_lower", "mean_upper"]], abund[["lower", "upper"]], rtol=0.08
    )


def test_a_diverging_species_is_named_and_gets_no_number(survey, no_figures):
    y = survey.community.assign(sp004=survey.community.sp004 * 0)
    result = jsdmcheck.fit(config(survey, y, formula="~ moss"))
    assert result.converged and "do not exist for 1 species" in result.summary
    assert "**Diverging:** sp004." in (result.folder / "report.md").read_text("utf-8")
    predicted = jsdmcheck.predict(result.folder, gradient="moss")
    assert (
        predicted.predictions["mean"].isna() == (predicted.predictions.species == "sp004")
    ).all()
    with pytest.raises(InputError, match="do not exist for 'sp004'"):
        jsdmcheck.recover(like=result.folder)


def test_like_plants_the_fitted_species_and_marks_the_report(survey, no_figures):
    result = jsdmcheck.fit(config(survey, formula="~ moss", factors=1))
    truth = Origin(None, result.folder, {}).plan().experiment.data(Address(1, 2)).truth
    np.testing.assert_allclose(
        truth.beta[..., 0].T.ravel(), result.estimates.query("`class` == 'beta'").estimate
    )
    assert (
        jsdmcheck.recover(
            like=result.folder, nsim=20, jobs=1, settings={"gate.confirm": True}
        ).rows.coverage.mean()
        > 0.9
    )
    assert "Validation is" in (result.folder / "report.md").read_text("utf-8")


def test_the_likelihood_of_measurements_is_in_their_own_units(survey, no_figures):
    y = survey.community.set_index("site")
    gaussian = jsdmcheck.fit(config(survey, y * 37.0, family="gaussian", factors=0), out="a").record
    assert gaussian["loglik"] == pytest.approx(
        stats.norm.logpdf(y * 37, y.mean() * 37, y.std(ddof=0) * 37).sum(), abs=1e-3
    )
    hurdle = jsdmcheck.fit(config(survey, y, family="hurdle", factors=0), out="b").record
    logs, share = np.log(y.where(y > 0)), (y > 0).mean()
    by_hand = np.nansum(stats.norm.logpdf(logs, logs.mean(), logs.std(ddof=0)) - logs)
    assert hurdle["loglik"] == pytest.approx(
        by_hand + stats.bernoulli.logpmf(y > 0, share).sum(), abs=1e-3
    )


def test_subsets_are_ranked_and_only_neighbours_that_differ_in_coefficients_are_tested(
    survey, no_figures
):
    result = jsdmcheck.compare(
        config(survey, formula="~ moss * light"), subsets=True, factors=[1, 2], jobs=1
    )
    models = result.models.set_index("model")
    assert sorted(set(models.formula)) == [
        "~ 1",
        "~ light",
        "~ moss",
        "~ moss + light",
        "~ moss + light + moss:light",
    ]
    assert models.aicc.is_monotonic_increasing and len(result.tests) == 10
    for test in result.tests.itertuples():
        small, large = models.loc[test.simpler], models.loc[test.larger]
        assert small.factors == large.factors
        assert test.p == pytest.approx(
            stats.chi2.sf(2 * (large.loglik - small.loglik), large.df - small.df)
        )
    alone = jsdmcheck.fit(config(survey, formula="~ moss")).record
    assert models.query("formula == '~ moss' and factors == 2").aicc.item() == pytest.approx(
        alone["aicc"]
    )


def test_the_planted_number_of_axes_wins_from_the_command_line(survey):
    arguments = [
        "compare",
        survey.folder / "config.yaml",
        "--criterion",
        "bic",
        "--set",
        "model.starts=2",
    ]
    arguments += [f"--vary=model.ordination.concurrent={k}" for k in (1, 2, 3)]
    for jobs in (1, 2):
        done = cli(*arguments, "--jobs", jobs, "--out", jobs)
        assert (done.exit_code, "2 concurrent" in done.stdout) == (0, True), done.output
    assert Path("1/comparison.csv").read_bytes() == Path("2/comparison.csv").read_bytes()


def test_cross_validation_takes_likelihood_models_and_new_families(survey):
    models = jsdmcheck.compare(
        config(survey, family="zero_inflated_poisson"), factors=[0, 2], folds=2, jobs=1
    ).models
    assert models.factors.tolist() == [2, 0] and np.isfinite(models.log_score).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"model.method": ["laplace", "variational"]}}, "cannot be compared"),
        (
            {
                "factors": [0, 1],
                "settings": {"model.method": "variational", "model.family": "probit"},
            },
            "loose",
        ),
        ({"families": ["poisson", "probit"]}, "different records"),
        ({"families": ["poisson", "tweedie"]}, "different records"),
        ({"folds": 3, "settings": {"model.site_effect": "fixed"}}, "only its own sites"),
        ({"vary": {"model.scores": ["random", "fixed"]}}, "Only some of these"),
        ({"criterion": "dic"}, "aicc, aic or bic"),
    ],
)
def test_unlike_objectives_and_records_are_not_compared(survey, options, message):
    with pytest.raises(InputError, match=message):
        jsdmcheck.compare(config(survey), **options)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"engine": "gibbs"}, "starts needs `engine: likelihood`"),
        ({"engine": "gibbs", "starts": None, "family": "tweedie"}, "tweedie family needs"),
        ({"formula": "~ litter", "ordination": AXES}, "both have 'litter'"),
        ({"ordination": AXES | {"concurrent": 2}}, "3 axes, but only 2 columns"),
        ({"ordination": {"formula": "~ moss"}}, "give a number of constrained"),
        ({"factors": 10}, "fewer axes than the 10 species"),
        ({"slopes": "random"}, "need a covariate"),
        ({"slopes": "random", "formula": "~ moss", "method": "laplace"}, "laplace does not suit"),
        ({"factors": 5, "method": "quadrature"}, "at most 4 axes"),
        ({"quadratic": "species", "factors": 0}, "needs axes"),
        ({"levels": {"space": {"coordinates": ["moss", "light"]}}}, "no spatial levels"),
    ],
)
def test_what_cannot_be_fitted_is_refused(survey, model, message):
    with pytest.raises(InputError, match=message):
        jsdmcheck.fit(config(survey, **model))


def test_a_search_that_is_cut_short_is_not_called_converged(survey, no_figures, monkeypatch):
    monkeypatch.setattr("jsdmcheck.engines.likelihood.newton.MOST_STEPS", 2)
    done = cli("fit", survey.folder / "config.yaml", "--jobs", 1)
    assert (done.exit_code, "NOT CONVERGED" in done.stdout) == (1, True)
    assert jsdmcheck.recover("concurrent", nsim=2, jobs=1, settings=SMALL).verdict == "OPEN"


def test_the_gate_fails_a_model_that_leaves_out_a_planted_axis():
    settings = SMALL | {"model.ordination.concurrent": 1, "model.starts": 1, "gate.confirm": False}
    result = jsdmcheck.recover("concurrent", nsim=25, jobs=1, settings=settings)
    assert result.classes.set_index("class").status["beta"] == "failed"


def test_planted_axes_have_the_stated_rank_and_residuals():
    settings = {
        "design.ordination.constrained": [0.5],
        "design.site_sd": 0.3,
        "design.n_species": 400,
    }
    truth = Origin("concurrent", None, settings).plan().experiment.data(Address(1, 1)).truth
    slopes, loadings = truth.beta[:, 1:, 0], truth.loadings[..., 0]
    np.testing.assert_allclose(np.linalg.svd(slopes).S / 20, [0.6, 0.5, 0.4, 0], atol=0.05)
    np.testing.assert_allclose(np.sqrt((loadings**2).mean(axis=0)), [0.36, 0.24, 0.3], atol=0.03)
    np.testing.assert_allclose(
        slopes @ np.linalg.lstsq(slopes, loadings[:, :2])[0], loadings[:, :2]
    )


def test_the_samplers_ordination_matches_the_likelihoods(birds, no_figures):
    settings = {"model.engine": "likelihood", "model.factors": 2, "model.slopes": "free"}
    other = jsdmcheck.fit(birds.folder.parent / "config.yaml", settings=settings)
    for table, column in (("site_scores.csv", "score"), ("loadings.csv", "loading")):
        first, second = (
            own.tables[table][column].to_numpy().reshape(-1, 2) for own in (birds, other)
        )
        left, _, right = np.linalg.svd(first.T @ second)
        assert pd.Series((first @ left @ right).ravel()).corr(pd.Series(second.ravel())) > 0.9
    own = birds.tables["site_scores.csv"]
    assert (own.score**2 + own.score_sd**2).mean() == pytest.approx(1, abs=0.1)


def test_abundances_that_are_fitted_exactly_leave_no_maximum(survey, no_figures):
    y = survey.community.assign(sp004=np.pad([3, 1, 7], (0, 47)))
    result = jsdmcheck.fit(config(survey, y, family="hurdle", formula="~ moss + light", factors=0))
    assert not result.converged and "'sp004 (abundance)'" in result.summary
    assert result.estimates.query("species == 'sp004 (abundance)'").sd.isna().all()


def test_a_diverging_species_is_kept_out_of_every_total(survey, no_figures):
    y = survey.community.assign(sp004=np.nan)
    result = jsdmcheck.fit(config(survey, y, formula="~ moss"))
    shares = (
        result.tables["variance.csv"].query("component == 'moss'").set_index("species").estimate
    )
    assert "sp004" not in shares and shares[""] == pytest.approx(shares[1:].mean())
    assert "of 9 responses are positive" in (result.folder / "report.md").read_text("utf-8")
    assert jsdmcheck.predict(result.folder, survey.sites[:2]).richness.estimate.isna().all()
    assert not jsdmcheck.compare(config(survey, y), folds=2, jobs=1).models.converged.any()
