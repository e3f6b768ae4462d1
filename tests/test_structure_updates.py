"""The conditionals of the tree, the levels and detection, against dense algebra."""

import numpy as np
import pytest
from helpers import exponential, structured_community
from scipy import special, stats

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.gibbs import approximation, detection, evidence, tree, units
from jsdmcheck.engines.gibbs.chains import Walker
from jsdmcheck.engines.gibbs.layout import Layout
from jsdmcheck.numerics.kriging import Neighbours, Process

N, M, P = 20, 4, 3
MODEL = Model(factors=2, levels={"plot": {"factors": 1}, "space": {"factors": 2}})


@pytest.fixture
def walker():
    rng = np.random.default_rng(2)
    return Walker(Layout.of(structured_community(rng), MODEL), rng)


def coefficient_covariance(walker, rho):
    among = rho * walker.layout.community.relatedness + (1 - rho) * np.eye(M)
    return np.kron(among, np.linalg.inv(walker.chain.pool.precision))


def test_a_species_prior_is_its_conditional_given_its_relatives(walker):
    chain, pool = walker.chain, walker.chain.pool
    pool.weight[:], pool.precision[:] = walker.layout.tree.weights[70], np.eye(P) + 0.4
    tree.leave_out(chain, walker.layout.tree, 0)
    joint, scatter = coefficient_covariance(walker, 0.7), (chain.beta - pool.expected).ravel()
    gain = np.linalg.solve(joint[P:, P:], joint[P:, :P]).T
    np.testing.assert_allclose(pool.centre[0], pool.expected[0] + gain @ scatter[P:])
    np.testing.assert_allclose(
        np.linalg.inv(pool.own_precision), joint[:P, :P] - gain @ joint[P:, :P]
    )


def test_rho_follows_its_prior_times_the_dense_density(walker):
    chain, grid = walker.chain, np.linspace(0, 1, 101)
    scatter = (chain.beta - chain.pool.expected).ravel()
    density = [
        stats.multivariate_normal.pdf(scatter, cov=coefficient_covariance(walker, r)) for r in grid
    ]
    mass = np.r_[100, np.ones(100)] * density
    draws = [
        tree.update_rho(chain, walker.layout.tree, walker.rng) or chain.pool.rho[0]
        for _ in range(4000)
    ]
    found = np.bincount(draws, minlength=101).cumsum() / 4000
    assert np.abs(found - mass.cumsum() / mass.sum()).max() < 0.03


@pytest.mark.parametrize(("r", "own"), [(0, [0]), (1, [1, 2])])
def test_a_levels_likelihood_has_the_site_factors_integrated_out(walker, r, own):
    chain, held, loadings, gaps = walker.chain, walker.units, walker.chain.factors.loadings, []
    evidence.gather_evidence(chain)
    units.take_evidence(chain, None, held, r)
    noise = stats.multivariate_normal(cov=np.eye(M) + loadings[:, 3:] @ loadings[:, 3:].T)
    for _ in range(4):
        held.scores[own] = walker.rng.standard_normal(held.scores[own].shape)
        rows = chain.regressors[: P + 3, :N].copy()
        rows[P:][own] = held.scores[own][:, held.unit_of[r]]
        mean = chain.data.offset[:N] + np.hstack([chain.beta, loadings[:, :3]]) @ rows
        dense = noise.logpdf((chain.latent[:, :N] - mean).T).sum()
        gaps.append(units.log_likelihood(chain, None, held, r) - dense)
    assert np.ptp(gaps) < 1e-4


def test_the_density_of_the_noise_is_the_scores_prior_times_the_jacobian(walker):
    held, space, gaps = walker.units, walker.layout.community.levels[1].space, []
    held.information[1], held.evidence[1] = walker.rng.uniform(0, 3, (2, held.scores.shape[1]))
    points, noise = space.points[space.order], walker.rng.standard_normal(12)

    def scores_at(process, size, noise):
        held.momentum[1, :12] = noise
        return approximation.convert(process, size, held, 1, True), held.scores[1, :12].copy()

    for step, size in ((10, 1.0), (45, 0.4), (90, 2.5)):
        neighbours = Neighbours(held.neighbours.which[5:], held.neighbours.number[1, 5:])
        process = Process(neighbours, held.weights[step, 5:], held.precision[step, 5:])
        approximation.approximate(process, size, held, 1)
        density, scores = scores_at(process, size, noise)
        jacobian = [scores_at(process, size, noise + unit)[1] - scores for unit in np.eye(12)]
        prior = stats.multivariate_normal(cov=size**2 * exponential(points, points, step / 100))
        gaps.append(density - prior.logpdf(scores) - np.linalg.slogdet(jacobian).logabsdet)
    assert np.ptp(gaps) < 1e-3


def test_the_chance_of_a_miss_is_the_product_over_visits(walker):
    community, visits = walker.layout.community, walker.layout.community.visits
    detection.find_missed(walker.chain, walker.detection)
    misses = special.expit(-visits.x @ walker.detection.chain.beta.T)
    expected = np.array([misses[visits.site == i].prod(axis=0) for i in range(N)])
    np.testing.assert_allclose(
        walker.chain.data.missed[:, :N].T, expected * (community.y == 0), atol=1e-6
    )
