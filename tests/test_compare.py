from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from hypothesis import given
from hypothesis import strategies as st

import jsdmcheck
from jsdmcheck import InputError
from jsdmcheck.analysis.folds import assign_folds


@given(st.lists(st.integers(0, 9), min_size=12, max_size=60), st.integers(0, 99))
def test_folds_keep_groups_whole_and_are_as_even_as_that_allows(extra, seed):
    groups = np.array([0, 1, 2, *extra])
    folds = assign_folds(groups, 3, seed)
    assert (pd.Series(folds).groupby(groups).nunique() == 1).all()
    assert np.ptp(np.bincount(folds, minlength=3)) <= np.bincount(groups).max()


def test_the_planted_model_wins_and_held_out_scores_are_lower(birds):
    formulas = ["~ temperature", "~ temperature + canopy"]
    result = jsdmcheck.compare(
        birds.folder.parent / "config.yaml", formulas=formulas, factors=[0, 3]
    )
    best = result.models.iloc[0]
    assert (best.formula, best.factors) == (formulas[1], 3)
    assert result.models.converged.all()
    assert (result.models.difference[1:] < -2 * result.models.difference_se[1:]).all()
    assert 0.01 < birds.tables["scores.csv"].auc.mean() - best.auc < 0.08
    # Without factors, a site's score is nearly the sum of its species' scores.
    for row in result.models.query("factors == 0").itertuples():
        assert row.log_score == pytest.approx(15 * row.marginal_log_score, rel=0.005)


def test_noise_scores_no_better_than_chance_out_of_sample():
    rng, sites = np.random.default_rng(0), [f"s{i}" for i in range(60)]
    data = {"community": pd.DataFrame(rng.integers(0, 2, (60, 10)), sites)}
    data["sites"] = pd.DataFrame(rng.normal(size=(60, 8)), sites, list("abcdefgh"))
    models = jsdmcheck.compare({"data": data, "model": {"formula": "~ .", "factors": 0}}).models
    assert models.auc.item() < 0.55
    assert models.marginal_log_score.item() < np.log(0.5)


def test_uneven_groups_and_a_level_that_a_training_fold_lacks():
    folder = jsdmcheck.simulate(settings={"design.n_species": 5}).folder
    sites = pd.read_csv(folder / "sites.csv")
    sites["plot"] = np.repeat(list("ABCD"), [60, 25, 12, 3])
    sites.assign(soil=np.where(sites["plot"] == "C", "bog", "loam")).to_csv(
        folder / "sites.csv", index=False
    )
    arguments = [
        "compare",
        folder / "config.yaml",
        "--formula",
        "~ forest + soil",
        "--group",
        "plot",
    ]
    assert "from 2 to 4" in cli(*arguments).stderr
    for jobs in (1, 2):
        assert cli(*arguments, "--folds", 4, "--jobs", jobs, "--out", jobs).exit_code == 0
    assert Path("1/comparison.csv").read_bytes() == Path("2/comparison.csv").read_bytes()
    assert sorted(pd.read_csv("1/folds.csv").fold.value_counts()) == [3, 12, 25, 60]
    assert np.isfinite(pd.read_csv("1/comparison.csv")[["auc", "tjur_r2", "log_score"]]).all().all()


def test_different_data_and_an_unknown_group_are_refused():
    configs = [
        jsdmcheck.simulate(seed=seed, out=str(seed)).folder / "config.yaml" for seed in (1, 2)
    ]
    with pytest.raises(InputError, match="different records"):
        jsdmcheck.compare(*configs)
    with pytest.raises(InputError, match="no column 'plot'"):
        jsdmcheck.compare(configs[0], group="plot")
