"""Against gllvm's recorded results on the ants, spiders, beetles and fungi."""

import sys

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

import jsdmcheck
from jsdmcheck.analysis.maximum import criteria, maximum_alone
from jsdmcheck.config.load import load_analysis
from jsdmcheck.data.read import read_dataset

sys.path.append(str(ROOT / "benchmarks"))
import gllvm_models as models


def maximum(folder, name, method, **changes):
    dataset = read_dataset(load_analysis(models.config(folder, name, method, **changes), {}))
    fit = maximum_alone(dataset, seed=1)
    assert fit.converged, name
    return criteria(dataset, fit.maximum)


def test_every_recorded_likelihood_is_equalled_or_beaten(reference_data):
    rows = models.usable_rows(reference_data)
    assert len(rows) > 50
    for row in rows[rows.model != "spiders_group"].itertuples():
        # The default starts begin with these.
        found = maximum(reference_data, row.model, row.method, starts=2)
        assert found["loglik"] > row.loglik - 0.05, (row.model, row.method)
        assert found["df"] == row.df + models.restrictions(row.model), row.model
        if abs(found["loglik"] - row.loglik) < 0.002:
            assert (found["aicc"], found["bic"]) == pytest.approx((row.aicc, row.bic), abs=0.01)


@pytest.mark.parametrize(
    ("name", "loglik", "df"),
    [
        ("spiders_concurrent2", -786.990, 46),
        ("spiders_partial_concurrent2", -724.527, 56),
        ("spiders_quadratic_rr2", -752.470, 68),
    ],
)
def test_with_its_constraints_the_df_are_gllvms(reference_data, name, loglik, df):
    found = maximum(reference_data, name, "VA", constraints="gllvm")
    assert (found["df"], found["loglik"] > loglik - 0.05) == (df, True)


def test_the_fourth_corner_test(reference_data):
    names = ("ants_fourth_corner_null", "ants_fourth_corner")
    configs = [models.config(reference_data, name, "VA", starts=1) for name in names]
    (test,) = jsdmcheck.compare(*configs, jobs=1).tests.itertuples()
    assert (test.df, test.statistic) == (18, pytest.approx(61.3, abs=0.6))


@pytest.mark.parametrize(
    ("name", "table", "errors"),
    [
        ("ants_nb_env_lv1", "ants_nb_env_lv1_coefficients", "se"),
        ("spiders_glm", "spiders_glm_coefficients", "se"),
        ("spiders_rr2", "spiders_rr2_species_effects", "se_delta"),
    ],
)
def test_coefficients_errors_and_flags(reference_data, no_figures, name, table, errors):
    ours = jsdmcheck.fit(models.config(reference_data, name, "VA"), jobs=1).estimates
    ours = ours[ours["class"].isin(["beta", "dispersion"])].replace({"term": {"": "dispersion"}})
    theirs = pd.read_csv(reference_data / "reference" / f"{table}.csv")
    theirs["flag"] = theirs["flag"].fillna("") if "flag" in theirs else ""
    both = ours.merge(theirs, on=["species", "term"], suffixes=("", "_gllvm"))
    assert len(both) == len(ours)
    assert both.flag.tolist() == both.flag_gllvm.tolist()
    both = both[both.flag == ""]
    np.testing.assert_allclose(both.estimate, both.estimate_gllvm, atol=0.01, rtol=0.005)
    np.testing.assert_allclose(both.sd, both[errors], rtol=0.02)


def test_residual_correlations_and_the_share_explained(reference_data, no_figures):
    for name in ("ants_nb_lv2", "ants_nb_env_lv1"):
        result = jsdmcheck.fit(models.config(reference_data, name, "VA"), out=name, jobs=1)
        point = jsdmcheck.load_fit(result.folder).maximum.point.map(lambda array: array[0, 0])
        covariance = point.loadings @ point.loadings.T + np.diag(np.log1p(point.extra[:, 0]))
        theirs = pd.read_csv(
            reference_data / "reference" / f"{name}_residual_correlation.csv", index_col=0
        )
        sd, varies = np.sqrt(covariance.diagonal()), covariance.diagonal() > 1e-3
        gaps = (covariance / np.outer(sd, sd) - theirs.to_numpy())[np.ix_(varies, varies)]
        assert np.abs(gaps).max() < 0.005
    assert result.record["explained_covariation"] == pytest.approx(1 - 25.92 / 44.15, abs=0.002)
