"""Studies that copy the design of a fit."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import cli
from scipy import stats

import jsdmcheck
from jsdmcheck.commands.redraw import mark
from jsdmcheck.commands.study import Origin
from jsdmcheck.config.schema import Study
from jsdmcheck.harness.replicate import Address
from jsdmcheck.simulator.like import like_scenario, loading_means, loading_scales
from jsdmcheck.simulator.plant import plant


def planted(birds, number=1, **design):
    settings = {f"design.{key}": value for key, value in design.items()}
    return Origin(None, birds.folder, settings).plan().experiment.data(Address(1, number))


def test_replicates_have_the_users_design_but_new_species(birds):
    own, first, second = (
        jsdmcheck.load_fit(birds.folder).dataset.community,
        planted(birds),
        planted(birds, 2),
    )
    np.testing.assert_array_equal(first.community.x, own.x)
    np.testing.assert_array_equal(first.community.t, own.t)
    assert not np.allclose(first.truth.beta, second.truth.beta)


def test_new_species_come_from_the_fitted_pool(birds):
    draws, many = jsdmcheck.load_fit(birds.folder).draws.pooled(), planted(birds, n_species=3000)
    scatter = many.truth.beta[..., 0] - many.community.t @ draws.gamma.mean(axis=0).T
    np.testing.assert_allclose(scatter.mean(axis=0), 0, atol=0.04)
    np.testing.assert_allclose(np.cov(scatter.T), draws.v.mean(axis=0), atol=0.04)
    assert many.truth.latent_variance.mean() == pytest.approx(
        draws.latent_variance.mean(), rel=0.06
    )


def test_loading_means_keep_the_average_association():
    rng = np.random.default_rng(1)
    loadings = rng.normal([0.7, 0, 0], [0.4, 0.3, 0.1], (300, 10, 3))
    omega = loadings @ loadings.swapaxes(1, 2)
    turned = loadings @ np.linalg.qr(rng.standard_normal((300, 3, 3))).Q
    average = omega[:, ~np.eye(10, dtype=bool)].mean()
    assert (loading_means(turned) ** 2).sum() == pytest.approx(average, abs=0.02)
    assert loading_means(loadings - loadings.mean(axis=1, keepdims=True)).max() == 0


def test_loading_scales_ignore_rotation():
    loadings = np.random.default_rng(0).standard_normal((4, 5000, 2)) * [0.3, 0.9]
    turned = loadings @ stats.ortho_group.rvs(2, size=4, random_state=0)
    np.testing.assert_allclose(loading_scales(turned), [0.9, 0.3], atol=0.02)


def test_a_fixed_community_is_the_fitted_species(birds):
    truth = planted(birds, community="fixed").truth
    draws = jsdmcheck.load_fit(birds.folder).draws.pooled()
    np.testing.assert_allclose(truth.beta[..., 0], draws.beta.mean(axis=0))
    omega, pairs = (draws.loadings @ draws.loadings.mT).mean(axis=0), np.triu_indices(15, 1)
    loadings = truth.loadings[..., 0]
    np.testing.assert_allclose((loadings @ loadings.T)[pairs], omega[pairs], atol=0.15)


def test_more_sites_are_the_users_rows_with_their_missing_cells(birds):
    saved = jsdmcheck.load_fit(birds.folder)
    y = np.where(np.random.default_rng(0).random((120, 15)) < 0.2, np.nan, 0)
    dataset = replace(saved.dataset, community=replace(saved.dataset.community, y=y))
    study = Study(model=dataset.model, design={"n_sites": 300})
    more = plant(like_scenario(study, dataset, saved.draws), np.random.default_rng(0))
    np.testing.assert_array_equal(more.community.x, dataset.community.x[more.sites.rows])
    np.testing.assert_array_equal(np.isnan(more.community.y), np.isnan(y)[more.sites.rows])


def test_the_report_is_marked_by_class_and_only_for_its_own_design(birds_copy):
    before = (birds_copy / "report.md").read_text(encoding="utf-8")
    other = cli(
        "recover", "--like", birds_copy, "--nsim", 2, "--set", "design.n_sites=30", "--out", "a"
    )
    assert "not marked" in other.stderr
    assert (birds_copy / "report.md").read_text(encoding="utf-8") == before
    own = cli("recover", "--like", birds_copy, "--nsim", 2, "--out", "b")
    assert own.stderr.startswith("Expect about")
    page = (birds_copy / "report.md").read_text(encoding="utf-8")
    assert page.count("**not judged** |") == 6
    assert "ertified" not in page


def test_each_status_reaches_the_report(birds_copy):
    statuses = {"popavg": "certified", "latcor": "weak", "popavg_trait": "failed"}
    classes = {name: {"interpreted": True, "status": status} for name, status in statuses.items()}
    verdict = {"verdict": "OPEN", "nsim": 100, "classes": classes, "command": "jsdmcheck recover"}
    mark(jsdmcheck.load_fit(birds_copy), verdict, jobs=1)
    sections = (birds_copy / "report.md").read_text(encoding="utf-8").split("\n## ")
    marks = {section.split("\n")[0]: section.split("\n")[2] for section in sections}
    assert marks["Species responses"].startswith("> **Certified**")
    assert marks["Residual associations"].startswith("> **Weak**")
    assert "do not report" in marks["Traits"]
