from pathlib import Path

import pandas as pd
import pytest
from helpers import REGRESSION, TINY, cli, options

import jsdmcheck


def test_power_rises_with_sites_and_names_the_smallest_that_is_enough():
    result = jsdmcheck.power(vary={"n_sites": [200, 15, 100]}, nsim=25, out="out")
    assert result.curve.n_sites.tolist() == [15, 100, 200]
    assert result.curve.power.is_monotonic_increasing
    assert result.curve.width.is_monotonic_decreasing
    assert result.smallest.n_sites.tolist() == [100]
    assert "is 100: power 0.9" in result.summary
    every = {"vary": {"n_sites": [100]}, "settings": {"gate.effect_size": 0}}
    overall = jsdmcheck.power(**every, nsim=25, out="out")
    assert f"over all of them, power is {overall.curve.power[0]:.2f}." in result.summary
    assert "counts only" not in overall.summary
    same = jsdmcheck.recover(nsim=25, settings={"gate.confirm": False}).rows
    at_100 = result.rows[result.rows.n_sites == 100].drop(columns="n_sites")
    pd.testing.assert_frame_equal(at_100.reset_index(drop=True), same)


def test_a_bare_key_in_a_grid_and_a_target_that_is_not_reached():
    varied = ["--vary", "n_sites", "--vary", "gamma.forest.mean=0.1,0.2"]
    done = cli(
        "power", *varied, "--estimand", "comm_mean_forest", "--nsim", 6, *options(TINY), "--jobs", 1
    )
    assert done.exit_code == 0
    assert done.stdout.count("No n_sites tried") == 2
    table = pd.read_csv("runs/default/power/power.csv")
    assert list(table)[:3] == ["n_sites", "gamma.forest.mean", "estimand"]
    assert set(table.n_sites) == {15, 30, 60}
    row = table[table.estimand == "comm_mean_forest"]
    assert row.truth.tolist() == row["gamma.forest.mean"].tolist()
    assert "data:image/png" in Path("runs/default/power/POWER.html").read_text()


def test_when_every_replicate_fails_power_is_unknown(monkeypatch):
    monkeypatch.setattr(
        "jsdmcheck.harness.communities.CommunityExperiment.run", lambda self, at: 1 / 0
    )
    result = jsdmcheck.power(vary={"n_sites": [20]}, nsim=3, jobs=1)
    assert "unknown: too few fits converged" in result.summary
    assert result.rows.power.isna().all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["n_site=5,6"], "Did you mean 'n_sites'"),
        (["n_sites=a,b"], "takes numbers"),
        (["n_sites=10.5"], "valid integer"),
        (["community"], "no number"),
        (["n_sites", "--estimand", "prev"], "with a sign"),
        (["n_sites", "--target", "80"], "at most 1"),
    ],
)
def test_bad_requests(arguments, message):
    done = cli("power", "--vary", *arguments)
    assert (done.exit_code, message in done.stderr) == (2, True)


def test_intercepts_add_nothing_to_the_power_of_their_class(plugins):
    design = {"design.gamma.intercept.mean": 9, "design.residual_sd": 3}
    result = jsdmcheck.recover(engine="exact", settings=REGRESSION | design, nsim=20, jobs=1)
    slopes = result.rows[result.rows.term != "intercept"]
    expected = (slopes.power * slopes.power_trials).sum() / slopes.power_trials.sum()
    assert result.classes.power[0] == pytest.approx(expected) and expected < 0.99
