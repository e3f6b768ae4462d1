"""Gaussian processes against dense algebra."""

import numpy as np
import pytest
from helpers import assert_gaussian, exponential
from hypothesis import given
from hypothesis import strategies as st

from jsdmcheck.model import space as module
from jsdmcheck.model.space import Space
from jsdmcheck.numerics import kriging


def scattered(count, seed=0, axes=2):
    return Space(np.random.default_rng(seed).random((count, axes)), 1.0, ())


def covariance_of(space, reach, most):
    (which, _), weights, precision = space.process(np.array([reach]), most)
    root = np.eye(len(which))
    np.subtract.at(root, (np.arange(len(which))[:, None], which), weights[0])
    back = np.argsort(space.order)
    return np.linalg.inv(root.T * precision[0] @ root)[np.ix_(back, back)]


@given(st.integers(2, 120), st.integers(1, 12), st.integers(1, 3))
def test_neighbours_are_the_nearest_earlier_points(count, most, axes):
    points = scattered(count, seed=count, axes=axes).points
    which, number = kriging.nearest_earlier(points, most)
    for u in range(count):
        nearest = np.argsort(np.linalg.norm(points[:u] - points[u], axis=1))[:most]
        assert which[u, : number[u]].tolist() == sorted(nearest)


@pytest.mark.parametrize(("count", "tolerance"), [(50, 1e-4), (400, 0.02)])
def test_the_process_has_the_exponential_correlation(count, tolerance):
    space = scattered(count)
    assert space.is_exact == (count == 50)
    found = covariance_of(space, 0.2, space.neighbours)
    errors = found - exponential(space.points, space.points, 0.2)
    assert np.sqrt((errors**2).mean()) < tolerance


@pytest.mark.parametrize("exact_up_to", [500, 0])
def test_planted_fields_have_that_correlation(exact_up_to, monkeypatch):
    monkeypatch.setattr(module, "DRAWN_EXACTLY_UP_TO", exact_up_to)
    space, rng = scattered(12), np.random.default_rng(0)
    draws = np.array([space.draw(0.3, rng) for _ in range(4000)])
    assert_gaussian(draws, 0, exponential(space.points, space.points, 0.3))


def test_interpolation_is_the_gaussian_conditional():
    space, rng = scattered(30), np.random.default_rng(1)
    targets, scores = rng.random((7, 2)), rng.standard_normal((30, 1, 3)).astype("f4")
    mean, variance = space.interpolate(scores, np.array([[0.4, 0, 0.1]]), targets)[:, :, 0]
    assert (mean[:, 1] == 0).all() and (variance[:, 1] == 1).all()
    for draw, reach in ((0, 0.4), (2, 0.1)):
        across = exponential(space.points, targets, reach)
        gain = np.linalg.solve(exponential(space.points, space.points, reach), across)
        np.testing.assert_allclose(mean[:, draw], scores[:, 0, draw] @ gain, atol=1e-5)
        np.testing.assert_allclose(variance[:, draw], 1 - (gain * across).sum(axis=0), atol=1e-5)
