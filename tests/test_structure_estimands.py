"""What is said of levels, space and detection, against brute-force simulation."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import exponential, structured_community
from scipy import special
from test_estimands import posterior, values

from jsdmcheck.analysis.prediction import expectations
from jsdmcheck.analysis.scores import log_likelihoods
from jsdmcheck.model.levels import Placement
from jsdmcheck.model.posterior import Posterior

COPIES, RANGES = 200_000, np.array([0.1, 0.6])


@pytest.fixture(scope="module")
def post():
    rng = np.random.default_rng(4)
    community = structured_community(rng)
    plain = posterior(rng, community).parameters
    loadings = {"plot": rng.normal(0, 0.7, (1, 1, 4, 1)), "space": rng.normal(0, 0.7, (1, 1, 4, 2))}
    scores = {"plot": rng.normal(size=(1, 1, 5, 1)), "space": rng.normal(size=(1, 1, 12, 2))}
    drawn = replace(
        plain,
        levels=plain.levels | loadings,
        ranges={"space": RANGES[None, None]},
        rho=np.full((1, 1), 0.5),
        detection=replace(plain, beta=plain.beta[..., :2]),
        scores=scores,
    )
    return Posterior(drawn, community)


@pytest.fixture(scope="module")
def draw(post):
    return next(post.parameters.pooled().each())


def test_correlations_by_level_and_distance_are_those_of_latent_values(post, draw):
    rng, found = np.random.default_rng(0), values(post)

    def latent(plot, space):
        own = rng.standard_normal((COPIES, 2)) @ draw.levels["site"].T
        shared = plot @ draw.levels["plot"].T + space @ draw.levels["space"].T
        return own + shared + rng.standard_normal(own.shape)

    (plot, other_plot), (space, other_space) = (rng.normal(size=(2, COPIES, k)) for k in (1, 2))
    near = np.exp(-0.2 / RANGES)
    here = latent(plot, space)
    same_plot = np.corrcoef(here.T, latent(plot, other_space).T)[:4, 4:]
    moved = near * space + np.sqrt(1 - near**2) * other_space
    apart = np.corrcoef(here.T, latent(other_plot, moved).T)[:4, 4:]
    for name, expected in {
        "latcor_sp0__sp2": np.corrcoef(here.T)[0, 2],
        "levelcor_plot_sp0__sp2": same_plot[0, 2],
        "autocor_space_0.2_sp1": apart[1, 1],
        "spatialcor_space_0.2_sp1__sp3": apart[1, 3],
    }.items():
        assert found[name] == pytest.approx(expected, abs=0.008), name
    parts = sum(found[f"levelcor_{level}_sp0__sp2"] for level in ("site", "plot", "space"))
    assert parts == pytest.approx(found["latcor_sp0__sp2"])


def test_expected_records_are_the_simulators_frequencies(post, draw):
    rng, community = np.random.default_rng(0), post.community
    records = np.mean([community.simulate(draw, rng).y for _ in range(3000)], axis=0)
    expected = expectations(post, community)[0]
    np.testing.assert_allclose(
        records[community.observed], expected[community.observed], atol=0.035
    )


def test_a_site_in_a_known_plot_at_a_new_place(post, draw):
    """Its probabilities, and the likelihood of its whole detection history."""
    rng, point = np.random.default_rng(0), np.array([[0.4, 0.55]])
    site, places = post.community.at(np.array([2])), post.community.levels[1].space.points
    predictor = site.offset + site.x @ draw.beta.T + draw.levels["plot"] @ draw.scores["plot"][3]
    predictor = predictor + rng.standard_normal((COPIES, 2)) @ draw.levels["site"].T
    for h, reach in enumerate(RANGES):
        across = exponential(places, point, reach)[:, 0]
        gain = np.linalg.solve(exponential(places, places, reach), across)
        factor = rng.normal(gain @ draw.scores["space"][:, h], np.sqrt(1 - gain @ across), COPIES)
        predictor += np.outer(factor, draw.levels["space"][:, h])
    present, seen = special.ndtr(predictor), special.expit(site.visits.x @ draw.detection.beta.T)
    history = np.where(site.visits.y == 1, seen, 1 - seen).prod(axis=0)
    chance = (present * history + (1 - present) * (site.y == 0))[:, site.observed[0]]
    placements = [Placement(np.array([3])), Placement(np.array([-1]), point)]
    recorded = present.mean(axis=0) * (1 - (1 - seen).prod(axis=0)) * site.observed[0]
    np.testing.assert_allclose(expectations(post, site, placements)[0, 0], recorded, atol=0.004)
    found = [log_likelihoods(post, site, placements, rng) for _ in range(30)]
    assert np.exp(found).mean() == pytest.approx(chance.prod(axis=1).mean(), rel=0.03)
