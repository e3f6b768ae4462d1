"""The ways from checklists to sites, against R's results and against slow, plain twins."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, pdist

from jsdmcheck.checklists import bayesopt, clustgeo, dbsc
from jsdmcheck.checklists.holdout import Holdout, mean_auc
from jsdmcheck.checklists.locations import Locations
from jsdmcheck.checklists.methods import METHODS, Sorter
from jsdmcheck.config.schema import Clustering
from jsdmcheck.config.schema.checklists import SiteMethod
from jsdmcheck.model import earth
from jsdmcheck.model.checklists import Checklists
from jsdmcheck.numerics.distances import diameter, mean_silhouette
from jsdmcheck.numerics.ward import ward

seeds = st.integers(0, 2**32 - 1)


def checklists(longitude, latitude, habitat=None, **given):
    n = len(longitude)
    habitat = np.empty((n, 0)) if habitat is None else np.asarray(habitat, float)
    ones, zeros = np.ones((n, 1)), np.zeros(n, int)
    fields = {"locality": np.arange(n), "observer": zeros, "season": zeros, "y": ones} | given
    fields = {name: np.asarray(values) for name, values in fields.items()}
    where = np.asarray(longitude, float), np.asarray(latitude, float)
    return Checklists(*where, habitat=habitat, x=ones, w=ones, **fields)


def sites_of(found, method, **settings):
    return (
        Sorter(found, Clustering(**settings)).candidates(method, np.random.default_rng(1))[0].site
    )


def same_partition(first, second):
    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


def great_circle(longitude, latitude):
    a, b = np.radians(longitude), np.radians(latitude)
    inner = np.sin((b[:, None] - b) / 2) ** 2
    inner += np.cos(b[:, None]) * np.cos(b) * np.sin((a[:, None] - a) / 2) ** 2
    return 2 * 6371.0088 * np.arcsin(np.sqrt(inner))


@pytest.fixture
def reference(reference_data):
    def read(name):
        return pd.read_csv(reference_data / "reference" / f"{name}.csv")

    points = read("clustgeo-input")
    found = checklists(points.longitude, points.latitude, points.filter(regex=r"^x"))
    return Locations.of(found, in_degrees=True), read


@pytest.mark.parametrize("alpha", [0.25, 0.5, 0.75])
def test_heights_partitions_and_silhouettes_are_those_of_clustgeo(reference, alpha):
    locations, read = reference
    merges, labels, widths = (
        read(f"clustgeo-{name}").query(f"alpha == {alpha}")
        for name in ("merges", "labels", "silhouette")
    )
    tree = clustgeo.clustgeo(locations, alpha)
    np.testing.assert_allclose(tree.costs, merges.height, rtol=1e-10)
    assert len(widths) == 5
    for k, width in zip(widths.k, widths.mean_silhouette, strict=True):
        ours = clustgeo.cut(tree, k / 3)
        assert same_partition(ours[locations.of_checklist], labels[f"k{k}"].to_numpy())
        assert mean_silhouette(locations.on_one_scale, ours) == pytest.approx(width, abs=1e-9)


def test_dbsc_in_degrees_is_the_published_one(reference):
    locations, read = reference
    theirs, (graph, _) = read("dbsc-labels"), dbsc.pruned_graph(locations)
    short = dbsc.threshold(graph, as_published=True)
    assert (len(graph.edges), short) == (723, pytest.approx(0.134248597964, abs=1e-11))
    density = dbsc.density_index(graph, short)[locations.of_checklist]
    np.testing.assert_allclose(density, theirs.density_index, atol=1e-6)
    assert same_partition(dbsc.dbsc(locations)[locations.of_checklist], theirs.site.to_numpy())


@given(seeds, st.integers(2, 400), st.integers(1, 6))
def test_ward_is_scipys(seed, n, axes):
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((n, axes)) * rng.lognormal(0, 1.5, (n, 1))
    tree, theirs, k = ward(points), linkage(points, "ward"), rng.integers(1, n)
    np.testing.assert_allclose(tree.costs, theirs[:, 2] ** 2 / 2, rtol=1e-8)
    assert same_partition(tree.cut(k), fcluster(theirs, k, "maxclust"))


def test_ward_on_a_lattice_of_ties_accounts_for_the_whole_sum_of_squares():
    points = np.argwhere(np.ones((20, 20))).astype(float).repeat(2, axis=0)
    tree = ward(points)
    assert tree.costs.sum() == pytest.approx(((points - points.mean(axis=0)) ** 2).sum())
    assert [np.unique(tree.cut(k)).size for k in (1, 37, 400, 800)] == [1, 37, 400, 800]


@given(seeds, st.integers(3, 300), st.integers(1, 5))
def test_the_diameter_and_the_silhouette_are_those_of_all_pairs(seed, n, axes):
    rng = np.random.default_rng(seed)
    points = rng.standard_normal((n, axes))
    labels = pd.factorize(np.append([0, 1], rng.integers(0, rng.integers(2, n), n - 2)))[0]
    assert diameter(points) == pytest.approx(pdist(points).max())
    sizes, totals = np.bincount(labels), cdist(points, points) @ np.eye(labels.max() + 1)[labels]
    inner = totals[np.arange(n), labels] / np.maximum(sizes[labels] - 1, 1)
    outer = np.where(labels[:, None] == np.arange(sizes.size), np.inf, totals / sizes).min(axis=1)
    widths = (outer - inner) / np.maximum(inner, outer) * (sizes[labels] > 1)
    assert mean_silhouette(points, labels) == pytest.approx(widths.mean())


def test_the_guided_steps_find_a_peak_that_the_random_ones_miss():
    def hill(point):
        return -((point - [0.83, 0.21]) ** 2).sum()

    found = [bayesopt.maximise(hill, np.random.default_rng(seed)) for seed in range(5)]
    assert np.abs(np.array(found) - [0.83, 0.21]).max() < 0.03


def test_the_rules():
    locality, observer = [0] * 12 + [1, 1, 2, 3], [0] * 11 + [1, 0, 1, 0, 0]
    longitude = np.array([10, 10.00002, 10.002, 11])[locality]
    found = checklists(longitude, np.full(16, 50.002), locality=locality, observer=observer)

    def sizes(method):
        site = sites_of(found, method)
        return np.bincount(site[site >= 0]).tolist()

    assert sizes("SVS") == [1] * 16
    assert np.flatnonzero(sites_of(found, "1/UL") >= 0).tolist() == [0, 12, 14, 15]
    assert sizes("lat-long") == [12, 2, 1, 1]
    assert sizes("2to10") == [10, 2]
    assert sizes("2to10-sameObs") == [10]
    assert sites_of(found, "2to10-sameObs")[11] == -1
    assert sizes("rounded-4") == [14, 1, 1]
    assert sizes("1-kmSq") == [15, 1]
    assert list(METHODS) == list(get_args(SiteMethod))


@pytest.mark.parametrize("distances", ["km", "degrees"])
@pytest.mark.parametrize(
    "points",
    [
        [(5, 5)],
        [(5, 5), (5.1, 5)],
        [(5, 5 + step / 100) for step in range(6)],
        [(5 + a / 100, 5 + b / 100) for a in range(4) for b in range(4)],
        [(1.1, 11.1), (1.11, 1.1), (1.1, 11.1 + 1e-14), (0, 90), (-180, -90), (179, 0)],
    ],
    ids=["one", "two", "a line", "a lattice", "the whole Earth"],
)
def test_every_method_takes_awkward_places_and_keeps_seasons_apart(points, distances):
    longitude, latitude = np.tile(np.transpose(points), 4)
    locality, season = (
        np.arange(longitude.size) % len(points),
        np.arange(4).repeat(len(points)) // 2,
    )
    found = checklists(
        longitude, latitude, np.ones((season.size, 1)), locality=locality, season=season
    )
    for method in METHODS:
        site = sites_of(found, method, distances=distances)
        assert site.max() >= 1
        assert not set(site[season == 0]) & set(site[season == 1]) - {-1}


@pytest.mark.parametrize("method", ["BayesOptClustGeo", "best-clustGeo", "DBSC"])
def test_clusters_in_km_are_the_same_anywhere_on_earth_and_in_any_units(method):
    rng = np.random.default_rng(2)
    places, habitat = rng.uniform(-20, 20, (150, 2)), rng.random((150, 2))
    found = []
    for longitude, latitude, unit in (
        (0, 0, 1),
        (179.99, 0, 1000),
        (-60, 75, 0.01),
        (20, -89.9, 1),
    ):
        centre = earth.on_sphere(np.array([longitude]), np.array([latitude]))
        degrees = earth.in_degrees(centre + places @ earth.frame(centre[0])[:2])
        found.append(sites_of(checklists(*degrees, habitat * unit), method))
    assert 10 < found[0].max() < 140
    assert all(same_partition(found[0], other) for other in found[1:3])
    # About a pole, east and north turn, and with them the silhouette's bounding box.
    assert method == "BayesOptClustGeo" or same_partition(found[0], found[3])


@pytest.mark.parametrize("method", ["BayesOptClustGeo", "DBSC"])
def test_tight_groups_of_pins_are_not_joined_to_other_groups(method):
    rng = np.random.default_rng(3)
    group = np.arange(40).repeat(4)
    centres, habitat = np.argwhere(np.ones((8, 5))) / 10, rng.random((40, 2))
    pins = centres[group] + rng.normal(0, 3e-4, (160, 2))
    site = sites_of(checklists(*pins.T, habitat[group] + rng.normal(0, 0.003, (160, 2))), method)
    assert pd.Series(group).groupby(site).nunique().max() == 1
    assert site.max() < 120


@pytest.mark.parametrize(("longitude", "latitude"), [(0, 0), (180, 10), (-123, 43), (30, -78)])
def test_squares_and_hexagons_have_their_size_anywhere(longitude, latitude):
    rng = np.random.default_rng(4)
    centre = earth.on_sphere(np.array([longitude]), np.array([latitude]))
    points = centre + rng.uniform(-6, 6, (60_000, 2)) @ earth.frame(centre[0])[:2]
    east, north = earth.in_degrees(points)
    plane = earth.equal_area(earth.on_sphere(east, north))
    for cells, area, across in (
        (earth.squares(east, north, 1.0), 1, 2**0.5),
        (earth.hexagons(plane, 1.0), 3**0.5 / 2, 2 / 3**0.5),
    ):
        _, cell, counts = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
        assert np.median(counts[cell]) / 60_000 * 144 == pytest.approx(area, rel=0.04)
        own = cell == counts.argmax()
        assert 0.9 * across < great_circle(east[own], north[own]).max() < 1.01 * across


def test_a_thinned_test_is_balanced_in_outcome_and_in_space():
    rng = np.random.default_rng(5)
    longitude = np.append(np.zeros(500), rng.uniform(0, 1, 300))
    y = np.where(rng.random((800, 1)) < 0.1, np.nan, rng.random((800, 1)) < 0.3)
    test = checklists(longitude, np.full(800, 45), y=y)
    holdout = Holdout.of(test.at(np.arange(600)), test, Clustering(hexagon_km=5))
    draws = holdout.draw(0, rng)
    assert draws.shape[:2] == (2, 25)
    assert (y[draws[0]] == 1).all() and (y[draws[1]] == 0).all()
    assert all(len(set(cells)) == len(cells) > 10 for cells in np.vstack(holdout.hexagon[draws]))
    assert holdout.draw(0, rng, holdout.elsewhere).min() >= 600
    chances = rng.integers(0, 5, 800) + np.nan_to_num(y[:, 0])
    gaps = chances[draws[0]][:, :, None] - chances[draws[1]][:, None, :]
    assert mean_auc(chances, draws) == pytest.approx(np.mean((np.sign(gaps) + 1) / 2))
