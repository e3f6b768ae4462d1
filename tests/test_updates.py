"""Each update's conditional against the model's density, written with dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import assert_gaussian, random_community
from scipy import special, stats

from jsdmcheck.config.schema import Model, Priors
from jsdmcheck.engines.gibbs import (
    evidence,
    factors,
    hamiltonian,
    lognormal,
    pool,
    shear,
    species,
    stretch,
    tree,
)
from jsdmcheck.engines.gibbs.chains import Walker
from jsdmcheck.engines.gibbs.layout import Layout
from jsdmcheck.model.families.base import Terms

PRIORS = Priors(gamma_sd=0.7, v_scale=1.5, v_extra_df=3, nu=4, a1=2.5, b1=1.5, a2=3.5, b2=2)
P, K, J = 3, 2, 1  # terms, factors, and the species under test


@pytest.fixture
def chain():
    rng = np.random.default_rng(3)
    walker = Walker(Layout.of(random_community(rng, p=P), Model(factors=K, priors=PRIORS)), rng)
    walker.warm_up(20)
    walker.chain.factors.loadings[:] = rng.normal(0, 0.8, (4, K))
    evidence.gather_evidence(walker.chain)
    tree.find_residuals(walker.chain, None)
    return walker.chain


def residuals(chain, beta=None, latent=None):
    beta, latent = (
        own if new is None else new for own, new in ((chain.beta, beta), (chain.latent, latent))
    )
    return (latent - chain.data.offset - beta @ chain.regressors[:P]).T


def log_joint(chain, latent, beta, loadings, tau):
    """Of z, beta, the loadings and log tau, given psi and with the factors integrated out."""
    covariance = np.eye(len(beta)) + loadings @ loadings.T
    deltas, (shape, rate) = tau / np.r_[1, tau[:-1]], PRIORS.delta(K)
    v = np.linalg.inv(chain.pool.precision)
    return (
        stats.multivariate_normal(cov=covariance).logpdf(residuals(chain, beta, latent)).sum()
        + stats.multivariate_normal(cov=v).logpdf(beta - chain.pool.expected).sum()
        + stats.norm.logpdf(loadings, scale=(chain.factors.psi * tau) ** -0.5).sum()
        + (stats.gamma.logpdf(deltas, shape, scale=1 / np.array(rate)) + np.log(deltas)).sum()
    )


def log_marginal(chain, beta, loadings):
    """Of species J's parameters and records, given the other species' latent values."""
    others = np.arange(4) != J
    rest = chain.factors.loadings[others]
    weights = np.linalg.solve(np.eye(3) + rest @ rest.T, rest @ loadings)
    mean = chain.data.offset + beta @ chain.regressors[:P] + residuals(chain)[:, others] @ weights
    sd = np.sqrt(1 + loadings @ loadings - weights @ rest @ loadings)
    sign, v = chain.data.sign[J], np.linalg.inv(chain.pool.precision)
    return (
        special.log_ndtr(sign * mean / sd)[sign != 0].sum()
        + stats.multivariate_normal(chain.pool.expected[J], v).logpdf(beta)
        + stats.t.logpdf(loadings, PRIORS.nu, scale=chain.factors.tau**-0.5).sum()
    )


def visit(chain, position):
    chain.scratch.position[: P + K] = position
    scale = hamiltonian.move_to_position(chain, None, J)
    return scale, np.r_[chain.beta[J], chain.factors.loadings[J]]


def density(chain, position):
    return hamiltonian.log_density(chain, None, J, visit(chain, position)[0])


def derivative(function, at, step):
    return np.array([function(at + e) - function(at - e) for e in step * np.eye(at.size)]) / (
        2 * step
    )


@pytest.fixture
def position(chain):
    evidence.add_evidence(chain, J, -1.0)
    hamiltonian.enter_coordinates(chain, None, J)
    return chain.scratch.position[: P + K].copy()


def test_coordinates_lead_back_to_the_parameters(chain, position):
    before = np.r_[chain.beta[J], chain.factors.loadings[J]]
    np.testing.assert_allclose(visit(chain, position)[1], before)


def test_hamiltonian_density_is_the_marginal_times_the_jacobian(chain, position):
    gaps = []
    for point in position * np.random.default_rng(0).uniform(0.3, 1.05, (5, P + K)):
        jacobian = derivative(lambda at: visit(chain, at)[1], point, 1e-6)
        beta, loadings = np.split(visit(chain, point)[1], [P])
        dense = log_marginal(chain, beta, loadings) + np.linalg.slogdet(jacobian).logabsdet
        gaps.append(density(chain, point) - dense)
    assert np.ptp(gaps) < 1e-4


def test_hamiltonian_gradient_is_close_to_the_density_slope(chain, position):
    expected = derivative(lambda at: density(chain, at), position, 1e-3)
    hamiltonian.find_gradient(chain, None, J, visit(chain, position)[0])
    np.testing.assert_allclose(chain.scratch.gradient[: P + K], expected, rtol=0.02, atol=0.1)


def test_species_stretch_is_the_joint_density_along_its_ray(chain, position):
    found = species.species_stretch(chain, J, visit(chain, position)[0])
    gaps = []
    for u in (-0.7, 0, 0.4):
        g = np.where(np.arange(4) == J, np.exp(u), 1)[:, None]
        dense = log_joint(
            chain, g * chain.latent, g * chain.beta, g * chain.factors.loadings, chain.factors.tau
        )
        gaps.append(stretch.log_density(found, u) - dense - (chain.latent.shape[1] + P + K) * u)
    assert np.ptp(gaps) < 1e-4


@pytest.mark.parametrize("h", range(K))
def test_factor_stretch_is_the_joint_density_along_its_ray(chain, h):
    found, gaps = factors.factor_stretch(chain, h), []
    for u in (-0.7, 0, 0.4):
        g = np.where(np.arange(K) == h, np.exp(u), 1)
        dense = log_joint(
            chain, chain.latent, chain.beta, g * chain.factors.loadings, chain.factors.tau / g**2
        )
        gaps.append(stretch.log_density(found, u) - dense - 4 * u)
    assert np.ptp(gaps) < 1e-4


def test_stretching_factors_keeps_the_evidence_in_step(chain):
    factors.stretch_factors(chain, np.random.default_rng(0))
    loadings = chain.factors.loadings
    np.testing.assert_allclose(chain.factor_precision, np.eye(K) + loadings.T @ loadings)
    np.testing.assert_allclose(
        chain.regressors[P : P + K].T, residuals(chain) @ loadings, atol=1e-4
    )


def test_factors_follow_their_conditional(chain):
    rng, loadings, draws = np.random.default_rng(0), chain.factors.loadings, []
    gain = np.linalg.solve(np.eye(4) + loadings @ loadings.T, loadings)
    for _ in range(300):
        evidence.gather_evidence(chain)
        factors.draw_factors(chain, rng)
        draws.append(chain.regressors[P : P + K].T - residuals(chain) @ gain)
    assert_gaussian(np.concatenate(draws), 0, np.eye(K) - loadings.T @ gain)


def test_shear_is_gaussian_with_the_priors_precision(chain):
    h, rng = 0, np.random.default_rng(0)
    factors.draw_factors(chain, rng)
    f, loadings = chain.regressors[: P + K].astype(float), chain.factors.loadings
    chain.scratch.gram[: P + K, : P + K] = f @ f.T
    shear.shear_conditional(chain, None, h)
    lower, shift = np.tril(chain.scratch.matrix[: P + K, : P + K]), chain.scratch.gradient[: P + K]
    gaps = []
    for u in rng.normal(0, 0.3, (6, P + K)) * (np.arange(P + K) != P + h):
        beta, sheared = (
            chain.beta - np.outer(loadings[:, h], u[:P]),
            loadings - np.outer(loadings[:, h], u[P:]),
        )
        scatter = beta - chain.pool.expected
        dense = ((f[P + h] + u @ f) ** 2).sum() + (scatter @ chain.pool.precision * scatter).sum()
        dense += (chain.factors.psi * chain.factors.tau * sheared**2).sum()
        gaps.append(u @ (lower + np.tril(lower, -1).T) @ u - 2 * u @ shift - dense)
    assert np.ptp(gaps) < 1e-6


def test_gamma_follows_the_kronecker_conditional(chain):
    rng, t, q = np.random.default_rng(0), chain.data.traits, chain.pool.precision
    covariance = np.linalg.inv(np.kron(q, t.T @ t) + np.eye(2 * P) / PRIORS.gamma_sd**2)
    draws = [pool.update_gamma(chain, rng) or chain.pool.gamma.flatten() for _ in range(4000)]
    assert_gaussian(np.array(draws), covariance @ (q @ chain.beta.T @ t).ravel(), covariance)


def test_scatter_follows_the_wishart(chain):
    rng, errors = np.random.default_rng(0), chain.beta - chain.pool.expected
    scale = np.linalg.inv(PRIORS.v_scale * np.eye(P) + errors.T @ errors)
    wishart = stats.wishart(P + PRIORS.v_extra_df + 4, scale)
    draws = np.array(
        [pool.update_scatter(chain, rng) or chain.pool.precision.copy() for _ in range(4000)]
    )
    assert np.abs((draws.mean(axis=0) - wishart.mean()) / np.sqrt(wishart.var() / 4000)).max() < 4
    np.testing.assert_allclose(draws.var(axis=0), wishart.var(), rtol=0.15)


def test_the_lognormal_noise_has_the_joint_density_times_its_jacobian():
    y, anchor = np.array([0.0, 0, 2, 40, 4000]), np.array([-1, 1, 0.25, 3.5, 8.25])
    noise, weight = np.array([0.25, -1.25, 0.75, -0.5, 1]), np.ones(5, np.float32)

    def dense(predictor, variance):
        precision = 1 / variance + np.exp(anchor)
        pseudo = anchor + y / np.exp(anchor) - 1
        z = (predictor / variance + np.exp(anchor) * pseudo) / precision + noise / np.sqrt(
            precision
        )
        joint = stats.poisson.logpmf(y, np.exp(z)) + stats.norm.logpdf(z, predictor, variance**0.5)
        return joint - np.log(precision) / 2

    gaps = []
    for at, variance in ((0.5, 0.3), (-1.0, 2.0), (4.0, 0.7)):
        out = Terms(*np.zeros((3, 5), np.float32))
        lognormal.noisy_cells(
            np.float32(y), weight, at * weight, variance, *np.float32([noise, anchor]), out
        )
        gaps.append(out.density - dense(at, variance))
        slope = (dense(at + 0.05, variance) - dense(at - 0.05, variance)) / 0.1
        np.testing.assert_allclose(out.score, slope, rtol=0.01, atol=0.01)
    assert np.ptp(gaps, axis=0).max() < 2e-3


def test_warm_up_frees_strong_factors_from_behind_the_weak_ones():
    rng = np.random.default_rng(0)
    latent = rng.standard_normal((400, 2)) @ rng.standard_normal((2, 50))
    y = 1.0 * (latent + rng.standard_normal(latent.shape) > 0)
    community = replace(random_community(rng, n=400, m=50), y=y, offset=np.zeros(400))
    walker = Walker(Layout.of(community, Model(factors=5)), rng)
    walker.warm_up(300)
    own, eta = walker.chain.factors, walker.chain.regressors[P:]
    for by_factor in (own.loadings.T, own.psi.T, own.tau, eta):
        by_factor[:] = np.roll(by_factor, -2, axis=0)

    def strongest():
        return set(np.argsort((own.loadings**2).sum(axis=0))[-2:])

    walker.sample(300, thin=1)
    assert strongest() == {3, 4}
    walker.warm_up(20)
    assert strongest() == {0, 1}
