"""What associations mean for pairs and for richness, against brute force."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import exponential, random_community
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from jsdmcheck.analysis.conditional import conditional_chances
from jsdmcheck.commands.study import Origin
from jsdmcheck.config.schema import Model
from jsdmcheck.engines.gibbs.layout import Layout
from jsdmcheck.harness.replicate import Address
from jsdmcheck.model.estimands import ESTIMANDS
from jsdmcheck.model.families import Columns
from jsdmcheck.model.levels import Level
from jsdmcheck.model.pairs import log_cells, log_odds_ratio
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.partitions import adjusted_rand_index, co_clustering, representative
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.richness import draw_richness
from jsdmcheck.model.space import Space

PREVALENCES = np.array([0.001, 0.01, 0.3, 0.6, 0.999])
LOADINGS = np.array([[1.2, 0.3], [0.9, -0.6], [0.8, 0.8], [-0.7, 0.5], [0.5, 0.2]])
SIGNS = ((1, 1), (1, -1), (-1, 1), (-1, -1))


def orthant(a, b, r):
    """The log of Pr(X < a, Y < b), on a grid fine enough for any of the cases."""
    t = a - np.r_[0, np.geomspace(1e-7, 45, 40_000)]
    logs = stats.norm.logpdf(t) + special.log_ndtr((b - r * t) / np.sqrt(1 - r * r))
    return logs.max() + np.log(-integrate.trapezoid(np.exp(logs - logs.max()), t))


@given(st.floats(-6, 6), st.floats(-6, 6), st.floats(-0.99, 0.99))
def test_every_cell_is_accurate_however_small(a, b, r):
    exact = [orthant(s * a, u * b, s * u * r) for s, u in SIGNS]
    np.testing.assert_allclose(
        log_cells(*np.array([[a], [b], [r]]))[:, 0], exact, atol=1e-3, rtol=1e-4
    )


@given(st.floats(-4, 4), st.floats(-4, 4))
def test_the_odds_ratio_is_one_without_correlation_and_rises_with_it(a, b):
    ratios = log_odds_ratio(log_cells(np.array(a), np.array(b), np.linspace(-0.95, 0.95, 39)))
    assert abs(ratios[19]) < 1e-4 and (np.diff(ratios) > 0).all()


def one_site(families=("probit",) * 5, draws=1):
    intercepts = special.ndtri(PREVALENCES) * np.sqrt(1 + (LOADINGS**2).sum(axis=1))
    columns = Columns.of(families)
    beta, loadings = intercepts[columns.owners, None], LOADINGS[columns.owners]
    blank = random_community(np.random.default_rng(0), n=1, m=len(beta), p=1, q=1, missing=0)
    truth = Parameters(
        beta, np.ones((1, 1)), np.ones((1, 1)), {"site": loadings}, np.full((len(beta), 1), 0.5)
    )
    community = replace(blank, offset=np.zeros(1), columns=columns)
    return truth, Posterior(truth.map(lambda own: np.tile(own, (1, draws, 1, 1))), community)


def simulated(truth, post, count=3_000_000):
    return post.community.at(np.zeros(count, int)).simulate(truth, np.random.default_rng(1)).y


def test_pairs_and_richness_match_simulated_sites_down_to_one_in_a_thousand():
    truth, post = one_site()
    present, (first, second) = simulated(truth, post) > 0, np.triu_indices(5, 1)
    counts = np.array(
        [
            ((present[:, first] == (s > 0)) & (present[:, second] == (u > 0))).sum(axis=0)
            for s, u in SIGNS
        ]
    )
    expected = len(present) * ESTIMANDS["cooccur"].value(post, first, second)[:, 0]
    assert (np.abs(counts[0] - expected) < 4 * np.sqrt(expected) + 1).all()
    seen = (counts > 10).all(axis=0)
    found = ESTIMANDS["logodds"].value(post, 0 * first, first, second)[seen, 0]
    assert seen[:3].all()  # the rarest species' pairs
    assert (
        np.abs(log_odds_ratio(np.log(counts[:, seen])) - found)
        < 4 * np.sqrt((1 / counts[:, seen]).sum(axis=0))
    ).all()
    assert ESTIMANDS["richness_sd"].value(post).item() == pytest.approx(
        present.sum(axis=1).std(), rel=0.002
    )


def test_an_odds_ratio_along_a_term_is_that_of_the_shifted_means():
    truth, post = one_site()
    sloped = replace(truth, beta=np.hstack([truth.beta, np.full((5, 1), 0.7)])).map(
        lambda own: own[None, None]
    )
    moved = replace(truth, beta=truth.beta + 0.7).map(lambda own: own[None, None])
    along = Posterior(sloped, replace(post.community, x=np.array([[1.0, 0]])))
    pair, value = (np.array([0]), np.array([2])), ESTIMANDS["logodds"].value
    assert value(along, np.ones(1, int), *pair) == pytest.approx(
        value(Posterior(moved, post.community), np.zeros(1, int), *pair)
    )


FAMILIES = [("probit",) * 5, ("probit", "negative_binomial", "hurdle", "logit", "cloglog")]


@pytest.mark.parametrize("families", FAMILIES)
def test_joint_and_stacked_richness_match_simulated_sites(families):
    truth, post = one_site(families, draws=200_000)
    present = simulated(truth, post, 400_000)[:, :5] > 0
    joint, stacked = draw_richness(post, *post.community.mean_site, None, np.random.default_rng(2))
    assert (joint.mean(), stacked.mean()) == pytest.approx(
        [present.sum(axis=1).mean()] * 2, abs=0.01
    )
    assert (joint.var(), stacked.var()) == pytest.approx(
        (present.sum(axis=1).var(), present.var(axis=0).sum()), rel=0.02
    )


@pytest.mark.parametrize("families", FAMILIES)
@pytest.mark.parametrize(
    "record", [(1, 0, np.nan, 0, 1), (0, 1, np.nan, 1, np.nan), (0, 0, 0, 1, 1)]
)
def test_conditional_chances_match_simulated_sites(families, record):
    truth, post = one_site(families, draws=200)
    y, record = simulated(truth, post), np.array([*record, np.nan])[: len(truth.beta)]
    site = replace(post.community, y=record[None])
    found = conditional_chances(post, site, (), np.random.default_rng(3))[0, :5, 0]
    for j in range(5):
        others = ~np.isnan(record) & (np.arange(record.size) != j)
        matching = y[(y[:, others] == record[others]).all(axis=1), j] > 0
        assert (
            abs(matching.mean() - found[j])
            < 4 * np.sqrt(found[j] * (1 - found[j]) / matching.size) + 0.01 * found[j]
        )


def test_a_hurdles_own_abundance_does_not_give_its_presence_away():
    post = one_site(FAMILIES[1], draws=200)[1]
    records = np.full((2, 6), np.nan)
    records[0, [2, 5]] = 1, 3
    sites = replace(post.community.at(np.zeros(2, int)), y=records)
    found = conditional_chances(post, sites, (), np.random.default_rng(3))[..., 0]
    assert found[0, 2] == pytest.approx(found[1, 2], abs=0.03) and found[0, 0] > 5 * found[1, 0]


def test_partitions_are_described_without_their_labels():
    labels = np.array([[5, 5, 1, 1, 1], [0, 0, 9, 9, 9], [2, 3, 4, 4, 4], [7, 7, 7, 7, 7]])
    assert representative(labels).tolist() == [1, 1, 0, 0, 0]
    assert co_clustering(labels)[0].tolist() == [1, 0.75, 0.25, 0.25, 0.25]
    # By the contingency table: (2 - 6 * 3 / 15) / ((6 + 3) / 2 - 6 * 3 / 15).
    assert adjusted_rand_index(
        np.array([0, 0, 0, 1, 1, 1]), np.array([7, 7, 4, 4, 2, 2])
    ) == pytest.approx(0.8 / 3.3)


def planted(design, **settings):
    return (
        Origin(design, None, {f"design.{key}": own for key, own in settings.items()})
        .plan()
        .experiment.data(Address(1, 1))
    )


@pytest.mark.parametrize(("design", "count"), [("clusters", 4), ("response-clusters", 3)])
def test_planted_clusters_share_exactly_one_thing(design, count):
    truth = planted(design, n_sites=10).truth
    slopes, loadings = truth.beta[:, 1:, 0], truth.loadings[..., 0]
    shared, own = (loadings, slopes) if design == "clusters" else (slopes, loadings)
    atoms, members = np.unique(shared, axis=0, return_inverse=True)
    assert (len(atoms), len(np.unique(own, axis=0))) == (count, len(own))
    assert adjusted_rand_index(members, truth.clusters[:, 0]) == 1
    assert np.sort(np.linalg.norm(atoms[:, None] - atoms, axis=2))[:, 1].min() >= 1


def test_the_surfaces_differ_in_how_often_neighbours_disagree():
    def disagreement(**changes):
        level = {"range": 0.5, "loading_sd": [0.7]} | changes.pop("level", {})
        gamma = {"intercept": {"mean": 0}}
        community = planted(
            "two-process",
            n_sites=500,
            n_species=60,
            gamma=gamma,
            levels={"space": level},
            **changes,
        ).community
        points = community.levels[0].space.points[community.levels[0].unit_of]
        nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1)[:, 1]
        return (community.y != community.y[nearest]).mean()

    assert (
        disagreement(clipped=True)
        < 0.1
        < disagreement(level={"short_range": 0.05})
        < 0.3
        < disagreement()
    )


def test_the_samplers_surface_has_the_dense_precision():
    rng = np.random.default_rng(0)
    points, unit_of = rng.random((20, 2)), rng.permutation(20)
    level = Level("space", unit_of, Space(points, 1.0, (0.1,), short_range=0.2))
    model = Model(factors=0, levels={"space": {"coordinates": ["x", "y"]}})
    found = Layout.of(replace(random_community(rng), levels=(level,)), model).surface.toarray()
    np.testing.assert_allclose(
        found, np.linalg.inv(exponential(points[unit_of], points[unit_of], 0.2)), atol=1e-4
    )


def test_areal_presence_is_that_of_a_point_process():
    """Individuals are scattered over a strip, and each plot takes the start of it."""
    found, rng = (
        planted("areal", n_sites=20_000, n_species=1, loading_sd=[]),
        np.random.default_rng(0),
    )
    area = found.sites.variables["hectares"]
    intensity = np.exp(found.truth.community.x @ found.truth.beta[0, :, 0])
    site = np.repeat(np.arange(area.size), rng.poisson(3 * intensity))
    occupied = np.bincount(site, rng.uniform(0, 3, site.size) < area[site], area.size) > 0
    for small in (area < 1, area > 2):
        assert found.community.y[small, 0].mean() == pytest.approx(occupied[small].mean(), abs=0.03)
    assert occupied[area > 2].mean() > occupied[area < 1].mean() + 0.05
