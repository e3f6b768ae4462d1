"""One function gives both the truth and the estimate, so a wrong one would cancel out.

Here each is checked against communities simulated by brute force.
"""

from dataclasses import replace

import numpy as np
import pytest
from helpers import random_community
from scipy import optimize, special, stats

from jsdmcheck.analysis.scores import log_likelihoods, waic
from jsdmcheck.model.likelihood import SiteLikelihood
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows

COPIES = 400_000


def posterior(rng, community, factors=2, draws=(1, 1), loading_sd=0.9):
    m, p, q = len(community.species), len(community.terms), len(community.trait_terms)
    levels = {"site": rng.normal(0, loading_sd, (*draws, m, factors))}
    beta, gamma = rng.normal(0, 0.6, (*draws, m, p)), rng.normal(size=(*draws, p, q))
    extra = np.full((*draws, m, community.columns.extras), 0.4)
    return Posterior(Parameters(beta, gamma, np.ones((*draws, p, p)), levels, extra), community)


def values(post):
    rows = Rows.of(post.community)
    names = rows.labels(post.community)["estimand"]
    return dict(zip(names, rows.values(post), strict=True))


@pytest.fixture(scope="module")
def world():
    rng = np.random.default_rng(5)
    post = posterior(rng, random_community(rng))
    shared = rng.standard_normal((COPIES, 2)) @ post.loadings[..., 0].T
    noise = shared + rng.standard_normal(shared.shape)

    def presences(x, offset=0.0):
        return np.reshape(offset, (-1, 1)) + x @ post.beta[..., 0].T + noise > 0

    return post.community, {k: v[0] for k, v in values(post).items()}, presences, shared


def test_popavg_is_the_slope_of_simulated_frequencies(world):
    community, found, presences, _ = world
    base = special.ndtri(presences(np.array([1, 0, 0])).mean(axis=0))
    slopes = special.ndtri(presences(np.array([1, 0, 1])).mean(axis=0)) - base
    np.testing.assert_allclose([found[f"popavg_x2_sp{j}"] for j in range(4)], slopes, atol=0.01)
    assert found["comm_popavg_x2"] == pytest.approx(slopes.mean(), abs=0.01)
    for term, response in {"x2": slopes, "intercept": base}.items():
        trend = stats.linregress(community.t[:, 1], response).slope
        assert found[f"popavg_trait_t1_on_{term}"] == pytest.approx(trend, abs=0.02)


def test_latcor_is_the_tetrachoric_correlation(world):
    _, found, presences, shared = world
    y = presences(np.array([1, 0, 0]))[:, [1, 3]]
    cuts = special.ndtri(y.mean(axis=0))

    def excess(r):
        return stats.multivariate_normal(cov=[[1, r], [r, 1]]).cdf(cuts) - y.all(axis=1).mean()

    assert found["latcor_sp1__sp3"] == pytest.approx(optimize.brentq(excess, -0.95, 0.95), abs=0.01)
    assert found["rescor_sp1__sp3"] == pytest.approx(np.corrcoef(shared.T)[1, 3], abs=0.01)


def test_prevalence_and_richness_are_simulated_means(world):
    community, found, presences, _ = world
    sites = np.arange(COPIES) % len(community.x)
    prevalence = presences(community.x[sites], community.offset[sites]).mean(axis=0)
    np.testing.assert_allclose([found[f"prev_sp{j}"] for j in range(4)], prevalence, atol=0.003)
    richness = presences(community.x.mean(axis=0), community.offset.mean()).sum(axis=1).mean()
    assert found["richness_mean_env"] == pytest.approx(richness, abs=0.01)


def test_each_draw_is_evaluated_like_a_truth_whatever_the_blocks(monkeypatch):
    rng = np.random.default_rng(0)
    post = posterior(rng, random_community(rng), draws=(2, 3))
    one = Posterior(post.parameters.map(lambda array: array[1:, 1:2]), post.community)
    monkeypatch.setattr("jsdmcheck.model.posterior.BLOCK", 20)
    many, single = values(post), values(one)
    assert single["trait_t1_on_x2"] == post.parameters.gamma[1, 1, 2, 1]
    assert single["beta_x1_sp2"] == post.parameters.beta[1, 1, 2, 1]
    np.testing.assert_allclose(
        [v[4] for v in many.values()], [v[0] for v in single.values()], rtol=1e-5
    )


def test_rotating_the_factors_changes_no_estimand():
    rng = np.random.default_rng(1)
    post = posterior(rng, random_community(rng), factors=3)
    levels = {"site": post.parameters.loadings @ stats.ortho_group.rvs(3, random_state=0)}
    turned = Posterior(replace(post.parameters, levels=levels), post.community)
    np.testing.assert_allclose(
        list(values(turned).values()), list(values(post).values()), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("m", "k", "sd"), [(5, 0, 1), (3, 1, 3), (12, 2, 0.9), (150, 2, 0.9), (6, 5, 0.7)]
)
def test_site_likelihood_matches_brute_force(m, k, sd):
    rng = np.random.default_rng(2)
    community = random_community(rng, n=8, m=m)
    post = posterior(rng, community, factors=k, loading_sd=sd)
    eta = rng.standard_normal((20_000 if m > 100 else 100_000, k)) @ post.loadings[..., 0].T
    expected = []
    for y, fixed in zip(
        community.y, community.offset[:, None] + community.x @ post.beta[..., 0].T, strict=True
    ):
        terms = np.nansum(special.log_ndtr((2 * y - 1) * (fixed + eta)), axis=1)
        expected.append(special.logsumexp(terms) - np.log(len(eta)))
    likelihood, draw = SiteLikelihood(community), next(post.parameters.pooled().each())
    found = np.vstack([likelihood(draw, rng, None, 128) for _ in range(50)])
    np.testing.assert_allclose(found.mean(axis=0), expected, atol=0.2 if m > 100 else 0.04)
    assert found.std(axis=0).max() < 0.1


def test_site_likelihood_finds_the_narrow_peak_of_large_counts():
    rng = np.random.default_rng(3)
    community = random_community(rng, n=6, family="poisson")
    community = replace(community, offset=community.offset + 5)
    post = posterior(rng, community, factors=1, loading_sd=1.5)
    draw = next(post.parameters.pooled().each())
    community = community.simulate(draw, rng)
    eta, fixed = np.linspace(-6, 6, 40_001), community.offset[:, None] + community.x @ draw.beta.T
    cells = stats.poisson.logpmf(
        community.y[:, None], np.exp(fixed[:, None] + eta[:, None] * draw.loadings.T)
    )
    expected = special.logsumexp(
        np.nansum(cells, axis=2) + stats.norm.logpdf(eta), axis=1
    ) + np.log(3e-4)
    likelihood = SiteLikelihood(community)
    found = np.vstack([likelihood(draw, rng, None, 128) for _ in range(100)])
    np.testing.assert_allclose(found.mean(axis=0), expected, atol=0.015)
    assert found.std(axis=0).max() < 0.05


def test_noise_of_integration_adds_nothing_to_the_penalty_of_waic():
    """Draws that are all the same have no effective parameters, however many sites there are."""
    rng = np.random.default_rng(4)
    community = random_community(rng, n=1000, m=6)
    draw = posterior(rng, community, factors=3, loading_sd=1).parameters.pooled()
    post = Posterior(draw.map(lambda array: array.repeat(100, axis=0)), community)
    found = log_likelihoods(post, community, (), rng)
    assert found[0].var(axis=1).sum() > 5
    assert abs(waic(found).effective_parameters) < 0.5
