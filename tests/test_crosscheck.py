from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import REGRESSION, TINY, cli, options, program

import jsdmcheck


def test_every_figure_is_that_of_the_single_fits(plugins):
    engines = "exact", "inflated"
    result = jsdmcheck.crosscheck(engines=engines, nsim=4, settings=REGRESSION, jobs=1)
    a, b = (
        pd.concat(jsdmcheck.replay(f"1:{n}", engine=own, settings=REGRESSION) for n in (1, 2, 3, 4))
        for own in engines
    )
    expected = {
        "data_sets": 4,
        "correlation": np.corrcoef(a.estimate, b.estimate)[0, 1],
        "mean_difference": (b.estimate - a.estimate).mean(),
        "sign_agreement": 1,
        "rmse_a": np.sqrt(((a.estimate - a.truth) ** 2).mean()),
        "rmse_b": np.sqrt(((b.estimate - b.truth) ** 2).mean()),
        "coverage_b": b.truth.between(b.lower, b.upper).mean(),
    }
    (row,) = pd.read_csv(result.folder / "crosscheck.csv").to_dict("records")
    assert {key: row[key] for key in expected} == pytest.approx(expected, rel=1e-5)
    assert row["seconds_a"] > 0
    assert np.isnan(row["within_mcse"])
    assert "(theirs 1.2)" in (result.folder / "CROSSCHECK.md").read_text("utf-8")


def test_two_samplers_of_one_posterior_differ_by_one_monte_carlo_error(plugins):
    engines = "sampled", program("draws"), "shifted"
    found = jsdmcheck.crosscheck(engines=engines, nsim=6, settings=REGRESSION, jobs=1).classes
    assert found.rms_in_mcse[0] == pytest.approx(1, abs=0.25)
    assert found.within_mcse.tolist() == [1, 0, 0]


def test_engines_with_different_rows_are_compared_on_those_they_share():
    found = jsdmcheck.crosscheck(
        "poisson", engines=["gibbs", "likelihood"], nsim=3, settings={"model.factors": 2}, jobs=1
    ).classes.set_index("class")
    assert (found.rows["comm_mean"], "rescor" in found.index) == (2, False)
    assert found.correlation["beta"] > 0.98


def test_only_data_sets_on_which_both_converged_count(plugins):
    engines = ["--engine", "exact", "--engine", program("moody"), "--engine", "silent"]
    done = cli("crosscheck", *engines, *options(REGRESSION), "--nsim", 8, "--jobs", 1, "--out", "o")
    (row,) = pd.read_csv("o/crosscheck.csv").to_dict("records")
    crashes = Path("o/errors.log").read_text().count("singular")
    assert 0 < crashes == 8 - row["data_sets"]
    assert row["rmse_a"] == row["rmse_b"]
    assert (done.exit_code, "exact and silent cannot be compared" in done.stdout) == (1, True)


@pytest.mark.parametrize("engines", [[], ["gibbs"], ["gibbs", "gibbs"]])
def test_it_needs_two_engines(engines):
    done = cli("crosscheck", *(f"--engine={own}" for own in engines), *options(TINY))
    assert (done.exit_code, "two different engines" in done.stderr) == (2, True)
