"""Pairs, conditional prediction, clusters, surfaces and areas, as a user meets them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from scipy import special

import jsdmcheck
from jsdmcheck import InputError
from jsdmcheck.commands.study import Origin
from jsdmcheck.harness.replicate import Address

SHORT = {"sampler.draws": 100, "sampler.warmup": 150}


@pytest.fixture(scope="module")
def stations(birds):
    return pd.read_csv(birds.folder.parent / "stations.csv")[:6]


def test_pairs_add_up_to_the_margins_and_match_the_report(birds, stations):
    found = jsdmcheck.predict(birds.folder, stations, pairs=True)
    pairs, chance = found.pairs, found.predictions.set_index(["site", "species"]).estimate
    assert len(pairs) == 6 * 105 and (found.folder / "pairs.csv").exists()
    for side, alone in (("species", "first_only"), ("species_2", "second_only")):
        margin = chance[list(zip(pairs.site, pairs[side], strict=True))]
        np.testing.assert_allclose(
            pairs.both_estimate + pairs[f"{alone}_estimate"], margin, atol=0.012
        )
    reported, latcor = birds.tables["pairs.csv"], birds.estimates.query("`class` == 'latcor'")
    clear = (latcor.lower > 0.02).to_numpy()
    assert clear.any() and (reported.logodds_lower[clear] > 0).all()
    along = jsdmcheck.predict(birds.folder, gradient="canopy", pairs=True, out="along").pairs
    assert along.groupby(["species", "species_2"]).logodds_estimate.std().max() > 0.02


def test_a_sites_richness_varies_as_the_pairs_say(birds, stations):
    found = jsdmcheck.predict(birds.folder, stations[:1], pairs=True)
    p, pairs, richness = found.predictions.estimate, found.pairs, found.richness.iloc[0]
    joint = p.sum() + 2 * pairs.both_estimate.sum() - p.sum() ** 2
    assert (richness.joint_sd, richness.stacked_sd) == pytest.approx(
        np.sqrt([joint, (p * (1 - p)).sum()]), rel=0.04
    )
    assert richness.joint_lower < richness.lower < richness.upper < richness.joint_upper


def test_one_record_moves_its_partner_as_their_table_says(birds, stations):
    pairs = jsdmcheck.predict(birds.folder, stations[:1], pairs=True).pairs
    top = pairs.loc[pairs.logodds_estimate.idxmax()]
    stations[:2].to_csv("sites.csv", index=False)
    Path("given.csv").write_text(f"site;{top.species.upper()}\n{top.site};3\n")
    done = cli(
        "predict", birds.folder, "--sites", "sites.csv", "--given", "given.csv", "--out", "given"
    )
    assert (done.exit_code, "given the others" in done.stdout) == (0, True), done.output
    found = pd.read_csv("given/predictions.csv", dtype={"site": str}).set_index(["site", "species"])
    expected = top.both_estimate / (top.both_estimate + top.first_only_estimate)
    assert found.estimate[top.site, top.species_2] == pytest.approx(expected, abs=0.02)
    unmoved = pd.concat([found[15:], found.loc[[(top.site, top.species)]]])
    np.testing.assert_allclose(unmoved.estimate, unmoved.marginal, atol=0.02)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"site": ["nowhere"]}, "'nowhere', which the table of sites lacks"),
        ({"site": ["a"], "species": ["x"], "count": [1]}, "'species' is not a species of the fit"),
    ],
)
def test_records_that_match_nothing_are_refused(birds, stations, given, message):
    with pytest.raises(InputError, match=message):
        jsdmcheck.predict(birds.folder, stations, given=pd.DataFrame(given))


def test_conditional_scores_win_only_with_associations():
    gains = []
    for design in ("richness", "null"):
        folder = jsdmcheck.simulate(design, settings={"design.n_species": 12}).folder
        model = jsdmcheck.compare(folder / "config.yaml", folds=3, jobs=1).models.iloc[0]
        gains.append(model.conditional_log_score - model.marginal_log_score)
    assert gains[0] > 0.03 and abs(gains[1]) < 0.01


def test_clusters_are_found_stored_and_planted_again(no_figures):
    small = {
        "design.n_sites": 300,
        "design.n_species": 15,
        "design.clusters.count": 3,
        "design.clusters.separation": 1.6,
    }
    folder = jsdmcheck.simulate("clusters", settings=small).folder
    result = jsdmcheck.fit(folder / "config.yaml", settings=SHORT)
    members = result.tables["clusters.csv"]
    assert members.cluster.tolist() == [1, 2, 3] * 5 and members.cohesion.min() > 0.6
    assert "| 3 | 5 | " in (result.folder / "report.md").read_text("utf-8")
    truth = Origin(None, result.folder, {}).plan().experiment.data(Address(1, 1)).truth
    assert len(np.unique(truth.loadings[..., 0], axis=0)) == 3
    study = jsdmcheck.recover("clusters", nsim=2, jobs=1, settings=small | SHORT)
    assert (
        json.loads((study.folder / "verdict.json").read_text())["adjusted_rand_index"]["lowest"]
        > 0.7
    )


def test_two_processes_are_simulated_with_their_maps_and_fitted(no_figures):
    data = jsdmcheck.simulate("two-process")
    assert (data.folder / "surfaces.png").read_bytes().startswith(b"\x89PNG")
    result = jsdmcheck.fit(data.folder / "config.yaml", settings=SHORT)
    both = result.estimates.merge(data.truth[["estimand", "truth"]]).query("`class` == 'popavg'")
    assert ((both.estimate - both.truth).abs() < 3.5 * both.sd).all() and both.sd.max() < 0.3
    with pytest.raises(InputError, match="factors to 0"):
        jsdmcheck.fit(data.folder / "config.yaml", settings={"model.factors": 1}, out="other")


def test_predictions_state_their_area_and_scale_with_it(no_figures):
    data = jsdmcheck.simulate("areal", settings={"design.loading_sd": [], "model.factors": 0})
    result = jsdmcheck.fit(data.folder / "config.yaml", settings={"model.engine": "likelihood"})
    typical = np.exp(np.log(data.sites.hectares).mean())
    assert f"an area of {typical:.3g}," in (result.folder / "report.md").read_text("utf-8")
    own = jsdmcheck.predict(result.folder, data.sites[:1], out="own").predictions
    unsized = data.sites[:1].drop(columns="hectares")
    double = jsdmcheck.predict(
        result.folder, unsized, area=2 * data.sites.hectares[0], out="double"
    )
    assert (
        own.area[0] == pytest.approx(data.sites.hectares[0]) and "plots of area" in double.summary
    )
    np.testing.assert_allclose(
        special.log1p(-double.predictions.estimate), 2 * special.log1p(-own.estimate), rtol=1e-3
    )
    along = jsdmcheck.predict(result.folder, gradient="forest", out="along").predictions
    np.testing.assert_allclose(along.area, typical)


@pytest.mark.parametrize(
    ("design", "settings", "message"),
    [
        ("areal", {"design.family": "probit"}, "cannot be scaled to an area"),
        ("counts", {"model.estimands": ["logodds"]}, "needs more probit"),
        ("default", {"model.clusters": "responses"}, "takes the place of traits"),
        ("default", {"model.clusters": "loadings", "model.factors": 0}, "needs factors"),
        ("clusters", {"design.clusters.separation": 50}, "Lower their separation"),
        ("default", {"design.loading_mean": [1, 1, 1]}, "more values than loading_sd"),
    ],
)
def test_what_has_no_meaning_is_refused(design, settings, message):
    with pytest.raises(InputError, match=message):
        jsdmcheck.recover(design, nsim=1, jobs=1, settings=settings)


def test_areas_and_pairs_need_a_fit_that_has_them(birds):
    with pytest.raises(InputError, match="says nothing of areas"):
        jsdmcheck.predict(birds.folder, gradient="canopy", area=2)
