"""sites, and planted checklists through simulate, recover and power."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import cli, options
from scipy.special import expit

import jsdmcheck
from jsdmcheck.config.load import load_analysis
from jsdmcheck.config.schema import ChecklistDesign
from jsdmcheck.data.read import read_dataset
from jsdmcheck.engines.gibbs.scope import problems
from jsdmcheck.model import earth
from jsdmcheck.simulator.checklists import Landscape, plant_checklists

EFFECTS = {"occupancy": {"intercept": -0.3, "height": 1.0}, "detection": {"effort": 0.7}}
SMALL = {"design": {"n_checklists": 600, "n_sites": 200, "n_species": 3, **EFFECTS}}


@pytest.fixture(scope="module")
def birders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("birders")
    planted = jsdmcheck.simulate(SMALL, out=folder, quiet=True)
    return planted, jsdmcheck.sites(folder / "config.yaml", out=folder / "sites", quiet=True)


def test_the_simulator_plants_what_the_design_says():
    design = ChecklistDesign(n_checklists=40_000, n_sites=20_000, extent=600, **EFFECTS)
    planted = plant_checklists(design, 1, np.random.default_rng(1))
    own, at_hotspot = planted.checklists, planted.site < 800
    assert at_hotspot.mean() == pytest.approx(0.3, abs=0.01)
    assert (
        pd.Series(own.locality[at_hotspot]).groupby(planted.site[at_hotspot]).nunique().max() == 1
    )
    pins = pd.DataFrame(earth.on_sphere(own.longitude, own.latitude), planted.site)[~at_hotspot]
    variance = pins.drop_duplicates().groupby(level=0).var().mean().sum()
    assert variance == pytest.approx(2 * 0.1**2, rel=0.05)
    # Detections agree within a site and season, and are independent between seasons.
    residuals = own.y[:, 0] - expit(-0.3 + own.x[:, 1]) * expit(0.7 * own.w[:, 1])
    assert abs(residuals[~at_hotspot].mean()) < 0.01
    by_turn = pd.DataFrame({"site": planted.site, "season": own.season, "residual": residuals})
    by_turn["turn"] = by_turn.groupby(["site", "season"]).cumcount()
    wide = by_turn.query("turn < 2").pivot(index="site", columns=["season", "turn"]).residual
    assert wide[0, 0].corr(wide[0, 1]) > 0.2 > 0.03 > abs(wide[0, 0].corr(wide[1, 0]))


def test_a_habitat_surface_is_standard_normal_with_the_stated_range():
    design, rng = ChecklistDesign(n_checklists=20, **EFFECTS), np.random.default_rng(2)
    places = np.array([[0, 0], [0, 8], [16, 0]])
    values = np.array([Landscape.draw(design, rng).x(places)[:, 1] for _ in range(4000)])
    np.testing.assert_allclose(np.cov(values.T)[0], np.exp([0, -1, -2]), atol=0.06)


def test_sites_recovers_the_planted_coefficients_and_maps_them(birders):
    planted, found = birders
    estimates = found.tables["estimates.csv"].query("method == 'DBSC' and term != 'intercept'")
    both = estimates.merge(planted.truth)
    assert len(both) == 6
    assert ((both.estimate - both.truth * both.unit).abs() < 3 * both.sd).all()
    cells, grid = found.tables["map.csv"], planted.habitat
    points = [
        own.longitude.to_numpy() + 1j * own.latitude.to_numpy() for own in (cells[::97], grid)
    ]
    height = grid.height.to_numpy()[np.abs(points[0][:, None] - points[1]).argmin(axis=1)]
    own = found.tables["estimates.csv"].query("method == 'lat-long' and species == 'sp001'")
    a, b = own.iloc[0], own.iloc[1]
    expected = expit(a.estimate + b.estimate * (height - b.centre) / b.unit)
    np.testing.assert_allclose(cells.sp001[::97], expected, atol=6e-4)


def test_the_comparison_adds_up_and_the_oracle_is_unranked(birders):
    _, found = birders
    methods, scores = found.methods.set_index("method"), found.tables["scores.csv"]
    auc = scores.pivot(index="species", columns="method", values="auc")
    change = 100 * (auc.div(auc["lat-long"], axis=0) - 1)
    np.testing.assert_allclose(methods.improvement, change.mean()[methods.index], atol=1e-9)
    np.testing.assert_allclose(
        methods.improvement_upper - methods.improvement, 4.3027 * change.sem()[methods.index], 1e-4
    )
    assert (len(methods), methods.auc.min() > 0.55) == (10, True)
    assert methods.radius_km_max["lat-long"] == 0 < methods.radius_km_max["1-kmSq"] < 2**0.5
    assert methods.index[methods["rank"].isna()].tolist() == ["best-clustGeo"]
    assert "best-clustGeo (oracle)" in (found.folder / "report.md").read_text("utf-8")
    partitions = found.tables["partitions.csv"].iloc[:, 3:].replace("", np.nan)
    assert partitions.nunique().to_dict() == methods.sites[partitions.columns].to_dict()
    assert partitions.count().to_dict() == methods.checklists_kept[partitions.columns].to_dict()
    assert set(scores.flag[scores.method == "SVS"]) <= {"single visits", "diverging"}


def test_jobs_and_the_order_of_rows_change_no_byte(birders, monkeypatch):
    planted, found = birders
    for name in ("CHECKLISTS", "CELLS", "MAPS"):
        monkeypatch.setattr(f"jsdmcheck.commands.sites.SHARED_{name}", 0)
    shuffled = pd.read_csv(planted.folder / "checklists.csv", dtype=str).sample(
        frac=1, random_state=1
    )
    settings = {"data.checklists": shuffled}
    again = jsdmcheck.sites(planted.folder / "config.yaml", settings=settings, jobs=2, quiet=True)
    for name in (*found.tables, "report.html"):
        assert (again.folder / name).read_bytes() == (found.folder / name).read_bytes(), name


def test_sites_csv_feeds_the_joint_model_and_the_occupancy_engine(birders, no_figures):
    both = {"model.detection": "~ effort + height", "sites.methods": "1-kmSq"}
    found = jsdmcheck.sites(birders[0].folder / "config.yaml", settings=both, quiet=True)
    config = found.folder / "joint.yaml"
    alone = jsdmcheck.fit(config, settings={"model.engine": "occupancy"}, out="alone", quiet=True)
    logliks = found.tables["scores.csv"].query("method == '1-kmSq'").loglik
    assert alone.record["loglik"] == pytest.approx(logliks.sum(), abs=1e-5)
    joint = read_dataset(load_analysis(config, {}))
    assert (joint.model.engine, list(problems(joint.community, joint.model))) == ("gibbs", [])
    assert joint.community.visits.y.shape == (600, 3)
    assert len(joint.community.y) == found.sites.site.nunique()


def test_odd_species_and_names_stay_what_they_are(birders):
    planted, _ = birders
    table = planted.checklists.rename(columns={"sp001": "=1+1", "sp002": "<b>x</b>"}).assign(
        sp003=0
    )
    settings = {"data.checklists": table, "data.species": ["=1+1", "<b>x</b>", "sp003"]}
    settings |= {"sites.methods": ["dbsc"]}
    found = jsdmcheck.sites(planted.folder / "config.yaml", settings=settings, quiet=True)
    assert set(found.methods.method) == {"DBSC", "lat-long"}
    assert found.methods.species_scored.tolist() == [2, 2]
    assert found.tables["scores.csv"].flag.tolist()[-2:] == ["no detections"] * 2
    assert "<b>x</b>" not in (found.folder / "report.html").read_text("utf-8")
    assert "'=1+1" in (found.folder / "sites.csv").read_text("utf-8")
    assert found.sites.site.nunique() == found.methods.set_index("method").sites["DBSC"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sites.methods": "clustgeo"}, "choose from"),
        ({"sites.use": "best-clustGeo"}, "cannot be sites.use"),
        ({"sites.methods": "best-clustGeo", "data.test": "[]"}, "needs a season under data.test"),
    ],
)
def test_a_method_that_cannot_run_is_refused(birders, settings, message):
    done = cli("sites", birders[0].folder / "config.yaml", *options(settings))
    assert (done.exit_code, message in done.stderr) == (2, True), done.output


def test_hubbard_brook_from_one_year_to_the_next(reference_data):
    folder = reference_data / "hubbard-brook"
    files = {"checklists": "surveys-2010-2018", "locations": "sites", "habitat": "elevation-grid"}
    data = {role: folder / f"{name}.csv" for role, name in files.items()}
    data |= {"species": ["OVEN", "BLBW", "BLPW"], "train": 2015, "test": 2016}
    model = {"formula": "~ elevation + I(elevation^2)", "detection": "~ day + tod"}
    found = jsdmcheck.sites({"data": data, "model": model}, quiet=True)
    scores = found.tables["scores.csv"].query("method == 'lat-long'").set_index("species")
    np.testing.assert_allclose(scores.loglik[:2], [-632.526134, -707.520492], atol=1e-5)
    every = found.tables["scores.csv"]
    assert every.auc.isna().any() and (every.auc.isna() == (every.flag == "diverging")).all()
    assert scores.auc["BLPW"] > 0.75  # The Blackpoll Warbler keeps to the ridges.
    assert found.tables["map.csv"].BLPW.quantile([0.25, 0.99]).round().tolist() == [0, 1]
    assert (found.folder / "figures" / "map-003.png").exists()


def test_recover_tells_sound_sites_from_sites_that_are_far_too_large():
    # Every visit is to a hotspot, and a square kilometre holds dozens of them.
    crowded = {"hotspots": 0.99, "hotspot_visits": 0.999, "extent": 8.0, "habitat_range": 0.5}
    design = SMALL["design"] | crowded | {"n_checklists": 1500, "n_sites": 400}
    study = {"design": design, "sites": {"methods": ["1-kmSq", "lat-long"]}, "nsim": 40}
    Path("d.yaml").write_text(yaml.safe_dump(study))
    done = cli("recover", "d.yaml", "--out", "out", "--jobs", 1)
    assert done.exit_code == 1, done.output
    assert done.stdout.startswith("OPEN: 1 of 2 methods recover the truth: lat-long.")
    methods = json.loads(Path("out/verdict.json").read_text())["methods"]
    assert [methods[name]["verdict"] for name in ("true sites", "1-kmSq")] == ["DONE", "OPEN"]
    rows = pd.read_csv("out/recovery.csv").set_index(["method", "estimand"]).bias["1-kmSq"]
    assert rows["occupancy_intercept"] > 0.5 > -0.2 > rows["detection_intercept"]
    assert Path("out/junit.xml").read_text().count("<failure") == 1
    assert cli("recover", "d.yaml", "--set", "sites.methods=lat-long", "--jobs", 1).exit_code == 0
    for shard in ("1/2", "2/2"):
        assert (
            cli("recover", "d.yaml", "--shard", shard, "--out", "parts", "--jobs", 1).exit_code == 0
        )
    assert (
        cli("recover", "d.yaml", "--merge", "parts", "--out", "merged", "--jobs", 1).exit_code == 1
    )
    assert Path("merged/recovery.csv").read_bytes() == Path("out/recovery.csv").read_bytes()
    for extra in (["--engine", "gibbs"], ["--baseline", "out"]):
        assert cli("recover", "d.yaml", *extra).exit_code == 2


def test_power_has_a_curve_for_each_method():
    found = jsdmcheck.power(
        SMALL,
        vary={"n_checklists": [100, 800]},
        estimand="detection_effort",
        settings={"sites.methods": "DBSC", "design.detection.effort": 0.5},
        nsim=20,
        jobs=1,
        quiet=True,
    )
    curve = found.curve.pivot(index="n_checklists", columns="method", values="power")
    assert list(curve) == ["DBSC", "true sites"]
    assert (curve.loc[100] < 0.7).all() and (curve.loc[800] > 0.9).all()
    assert "600 checklists" in (found.folder / "POWER.md").read_text("utf-8")
