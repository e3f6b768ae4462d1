"""One model with a tree, levels, space and detection, through every command."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jsdmcheck

DESIGN = {
    "design": {
        "n_sites": 60,
        "n_species": 5,
        "gamma": {"intercept": {"mean": 0.2}, "forest": {"mean": 0.6}},
        "covariates": {"forest": {"level": "plot"}},
        "rho": 0.6,
        "levels": {
            "plot": {"units": 6, "unbalanced": True, "loading_sd": [1.5]},
            "space": {"range": 0.3, "loading_sd": [1.5]},
        },
        "visits": 3,
        "detection": 0.6,
        "detection_effects": {"wind": -0.8},
    },
    "model": {
        "factors": 1,
        "detection": "~ wind",
        "levels": {"plot": {"factors": 1}, "space": {"factors": 2, "distances": [0.1]}},
    },
}
SHORT = {"sampler.draws": 200, "sampler.warmup": 100}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    return jsdmcheck.simulate(DESIGN, out=tmp_path_factory.mktemp("planted"))


@pytest.fixture(scope="module")
def fitted(planted):
    return jsdmcheck.fit(planted.folder / "config.yaml", out=planted.folder / "fit", settings=SHORT)


def test_simulated_files_are_fitted_near_their_truth(planted, fitted):
    assert planted.sites.groupby("plot").forest.nunique().eq(1).all()
    both = planted.truth.merge(fitted.estimates, on=["estimand", "class"], validate="1:1")
    assert len(both) == len(fitted.estimates)
    assert {"rho", "levelcor", "autocor", "spatialcor", "detection_mean"} < set(both["class"])
    assert both.truth.between(both.lower, both.upper).mean() > 0.8


def test_the_report_states_the_estimates(fitted):
    text, rows = (fitted.folder / "report.md").read_text("utf-8"), fitted.estimates

    def span(row):
        return f"{row.estimate:.2f} ({row.lower:.2f} to {row.upper:.2f})"

    def of(name):
        return rows[rows["class"] == name].sort_values("estimate")

    any_signal = (jsdmcheck.load_fit(fitted.folder).draws.rho > 0).mean()
    least, most, top = of("detection").iloc[0], of("detection").iloc[-1], of("autocor").iloc[-1]
    plots = of("levelcor").query("level == 'plot'")
    for phrase in (
        f"rho, is {span(of('rho').iloc[0])}",
        f"any signal is {any_signal:.2f}",
        f"from {span(least)} for {least.species} to {span(most)} for {most.species}",
        f"| {of('autocor').estimate.mean():.2f} | {top.species}, {span(top)} |",
        f"| {span(of('detection_mean').iloc[0])} |",
        f"| plot | {(plots.lower > 0).sum()} | {(plots.upper < 0).sum()} |",
        *(f"figures/{name}.png" for name in ("levels", "correlogram", "map", "detection")),
    ):
        assert phrase in text
    assert "no term for detection" not in text


def test_variance_is_divided_among_the_levels(fitted):
    variance = fitted.tables["variance.csv"]
    assert {"site factors", "plot factors", "space factors"} < set(variance.component)
    np.testing.assert_allclose(variance.groupby("species").estimate.sum(), 1)


def test_a_stored_fit_gives_the_same_report_again(fitted):
    again = jsdmcheck.redraw(fitted.folder, out="again")
    assert (again / "report.md").read_bytes() == (fitted.folder / "report.md").read_bytes()
    with xr.open_datatree(fitted.folder / "posterior.nc") as tree:
        assert {"rho", "range_space", "detection_beta"} < set(tree["posterior"].data_vars)


def test_known_units_inform_a_prediction_and_new_ones_are_averaged_over(planted, fitted):
    sites = planted.sites
    known = jsdmcheck.predict(fitted.folder, sites, out="known")
    new = jsdmcheck.predict(fitted.folder, sites[["site", "forest"]], out="new").predictions
    far = sites.assign(plot="elsewhere", x=sites.x + 100)
    far = jsdmcheck.predict(fitted.folder, far, out="far").predictions
    assert set(known.predictions.unit_of_plot) == {"known"} and (known.folder / "map.png").exists()
    assert (set(far.unit_of_plot), set(far.unit_of_space)) == ({"new"}, {"interpolated"})
    np.testing.assert_allclose(far.estimate, new.estimate, atol=1e-4)
    keys = ["site", "species"]
    recorded = pd.MultiIndex.from_frame(new[keys]).isin(planted.community.set_index(keys).index)
    separation = [np.corrcoef(own.estimate, recorded)[0, 1] for own in (known.predictions, new)]
    assert separation[0] > separation[1] + 0.1


def test_spatial_blocks_are_held_out_whole(planted):
    config = planted.folder / "config.yaml"
    result = jsdmcheck.compare(config, folds=2, blocks=0.5, settings=SHORT, jobs=1)
    sites = planted.sites.merge(pd.read_csv(result.folder / "folds.csv"))
    blocks = [(sites[axis] - sites[axis].min()) // 0.5 for axis in "xy"]
    assert sites.groupby(blocks).fold.nunique().eq(1).all() and sites.fold.nunique() == 2
    assert np.isfinite(result.models.log_score).all()


@pytest.mark.parametrize(
    "change", [{}, {"design.n_sites": 90, "design.n_species": 4}, {"design.community": "fixed"}]
)
def test_like_plants_every_part_of_the_fit(fitted, change):
    copy = shutil.copytree(fitted.folder, "fit")
    result = jsdmcheck.recover(
        like=copy, nsim=2, jobs=1, settings=change | {"sampler.max_sweeps": 500}
    )
    assert json.loads((result.folder / "verdict.json").read_text())["errors"] == 0
    assert set(result.rows["class"]) == set(fitted.estimates["class"])


def test_power_varies_the_number_of_units():
    result = jsdmcheck.power(DESIGN, vary={"levels.plot.units": [4, 12]}, nsim=2, jobs=1)
    assert set(result.rows["levels.plot.units"]) == {4, 12}
