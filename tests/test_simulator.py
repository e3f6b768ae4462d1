import numpy as np
import pandas as pd
import pytest

from jsdmcheck import InputError
from jsdmcheck.commands.study import Origin
from jsdmcheck.config.load import bundled_designs
from jsdmcheck.harness.replicate import Address


def plan(design="default", **settings):
    return Origin(design, None, {key.replace("__", "."): v for key, v in settings.items()}).plan()


def planted(design="default", number=1, **settings):
    return plan(design, **settings).experiment.data(Address(1, number))


@pytest.mark.parametrize(
    ("name", "rows"), [("default", 108), ("rare", 256), ("birds", 156), ("raw-units", 93)]
)
def test_bundled_designs_have_their_published_rows(name, rows):
    assert plan(name).labels.interpreted.sum() == rows


@pytest.mark.parametrize("name", sorted(set(bundled_designs()) - {"checklists"}))
def test_every_bundled_community_simulates(name):
    assert (np.nanstd(planted(name).community.y, axis=0) > 0).mean() > 0.8


def test_species_scatter_about_gamma_as_the_design_says():
    data = planted(design__n_species=3000, design__n_sites=5, model__factors=0)
    beta, t = data.truth.beta[..., 0], data.community.t
    gamma = np.linalg.lstsq(t, beta)[0]
    np.testing.assert_allclose(gamma.T, [[-0.3, 0.4], [0.6, -0.5], [0.3, 0]], atol=0.03)
    np.testing.assert_allclose((beta - t @ gamma).std(axis=0), 0.5, atol=0.02)
    np.testing.assert_allclose(data.truth.loadings.std(axis=(0, 2)), [0.8, 0.6], atol=0.03)


def test_records_have_the_true_prevalence_less_missed_detections():
    size = {"design__n_sites": 40_000, "design__n_species": 4}
    data = planted(**size, design__visits=2, design__detection=0.5)
    truth = [
        data.truth.occurrence(j, data.community.x, data.community.offset).mean() for j in range(4)
    ]
    np.testing.assert_allclose(data.community.y.mean(axis=0), 0.75 * np.array(truth), atol=0.008)


def test_raw_units_are_standardised_but_indicators_are_not():
    data = planted("raw-units", design__n_sites=5000)
    raw, x = data.sites.variables, data.community.x
    assert raw["elevation"].mean() == pytest.approx(1200, abs=20)
    assert 0 < raw["shrub"].min() < 1 < 79 < raw["shrub"].max() < 80
    np.testing.assert_allclose(x[:, 1:3].std(axis=0, ddof=1), 1)
    np.testing.assert_array_equal(x[:, 3], raw["burn"])
    assert x[:, 3].mean() == pytest.approx(0.35, abs=0.02)


def test_correlated_covariates():
    x = planted("birds", design__n_sites=20_000).community.x
    assert np.corrcoef(x[:, 1], x[:, 2])[0, 1] == pytest.approx(-0.27, abs=0.025)


def test_a_fixed_community_keeps_its_species_and_a_random_one_does_not():
    for name, same in (("fixed", True), ("default", False)):
        first, second = planted(name, 1), planted(name, 2)
        assert np.array_equal(first.truth.beta, second.truth.beta) == same
        assert not np.array_equal(first.community.y, second.community.y)


def test_an_omitted_driver_stays_in_the_truth():
    data = planted("omitted")
    assert data.community.terms == ("intercept", "temperature")
    assert data.truth.beta.shape[1] == data.truth.community.x.shape[1] == 3


def test_truth_is_restated_in_the_fitted_columns():
    plain, curved = planted(), planted(model__formula="~ forest + poly(temperature, 2)")
    np.testing.assert_array_equal(plain.community.y, curved.community.y)
    np.testing.assert_allclose(curved.truth.beta[:, :3], plain.truth.beta[:, [0, 2, 1]])
    assert (curved.truth.beta[:, 3] == 0).all()


def planned(gamma, **extra):
    sites = pd.DataFrame(
        {"site": list("abcdef"), "depth": [1, 2, 4, 8, 9, 3], "soil": list("xyxyxy")}
    )
    sites.to_csv("planned.csv", index=False)
    return {"design": {"sites": "planned.csv", "n_species": 3, "gamma": gamma} | extra}


def test_a_planned_sites_table_is_used_as_it_stands_and_resampled_beyond():
    gamma = {"log(depth)": {"mean": 0.5}, "soil[y]": {"mean": -1}}
    data = planted(planned(gamma))
    assert data.community.terms == ("intercept", "log(depth)", "soil[y]")
    assert data.sites.names == list("abcdef")
    more = planted(planned(gamma, n_sites=15))
    np.testing.assert_array_equal(more.community.x, data.community.x[more.sites.rows])
    assert sorted(np.bincount(more.sites.rows)) == [2, 2, 2, 3, 3, 3]


def test_a_category_needs_its_level_in_gamma():
    with pytest.raises(InputError, match=r"soil\[y\]"):
        plan(planned({"soil": {"mean": 1}}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model__formula": "~ temprature"}, "Did you mean 'temperature'"),
        ({"design__correlations": {"forest": {"log_body_mass": 0.3}}}, "two simulated covariates"),
        ({"design__species_sd": {"intercept": 1}}, "no value for 'temperature'"),
        ({"model__formula": "~ forest + I(2 * forest)"}, "collinear"),
        ({"design__n_species": 1}, "too few"),
    ],
)
def test_impossible_designs_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        plan(**settings)
