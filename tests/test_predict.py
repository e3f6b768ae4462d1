from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from scipy import special

import jsdmcheck
from jsdmcheck import InputError


def test_predictions_are_the_draws_at_the_fitted_scale(birds):
    Path("new.csv").write_text("Canopy;site;temperature\n50;A;12,5\n50;=B;40\n")
    assert "extrapolated: 1 site" in cli("predict", birds.folder, "--sites", "new.csv").stdout
    found = pd.read_csv("runs/birds/predict/predictions.csv")
    assert found.groupby("site").outside.first().fillna("").to_dict() == {
        "'=B": "temperature",
        "A": "",
    }
    raw = pd.read_csv(birds.folder.parent / "stations.csv")[["temperature", "canopy"]]
    x = np.r_[1, ([12.5, 50] - raw.mean()) / raw.std()]
    draws = jsdmcheck.load_fit(birds.folder).draws.pooled()
    p = special.ndtr(draws.beta @ x / np.sqrt(1 + (draws.loadings**2).sum(axis=2)))
    expected = np.vstack([p.mean(axis=0), np.quantile(p, [0.025, 0.975], axis=0)]).T
    np.testing.assert_allclose(found[["estimate", "lower", "upper"]][:15], expected, atol=1e-5)
    richness = pd.read_csv("runs/birds/predict/richness.csv").iloc[0]
    assert richness.upper == pytest.approx(np.quantile(p.sum(axis=1), 0.975), abs=1e-4)


def test_a_gradient_spans_the_observed_range(birds):
    richness = jsdmcheck.predict(birds.folder, gradient="canopy").richness
    canopy = pd.read_csv(birds.folder.parent / "stations.csv").canopy
    assert richness.value.iloc[[0, -1]].tolist() == [canopy.min(), canopy.max()]
    assert richness.estimate.is_monotonic_increasing


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"soil": "peat"}, "'n1' has soil 'peat', a level that the fit never saw"),
        ({"depth": "deep"}, "'deep' is not a number"),
        ({"depth": None}, "'n1' has no value"),
        ({"effort": 0}, "not a usable number for 'n1'"),
    ],
)
def test_values_that_the_fit_cannot_use_are_refused(change, message):
    site = {"site": "n1", "depth": 2, "soil": "clay", "effort": 1} | change
    with pytest.raises(InputError, match=message):
        jsdmcheck.predict(Path(__file__).parent / "stored" / "format-1", pd.DataFrame([site]))


def test_predict_needs_sites_or_a_known_gradient(birds):
    assert cli("predict", birds.folder).exit_code == 2
    assert "Did you mean 'canopy'" in cli("predict", birds.folder, "--gradient", "canopi").stderr
