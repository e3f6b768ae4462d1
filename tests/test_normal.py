"""The polynomial normal functions against SciPy."""

import numba
import numpy as np
import pytest
from scipy import special, stats

from jsdmcheck.engines.gibbs.latent import draw_latent, mirror_ranks
from jsdmcheck.numerics import elementary, normal


def apply(function, values):
    values = np.asarray(values, np.float32)
    return np.array([function(value) for value in values], float), values.astype(float)


def test_cdf_keeps_relative_accuracy_in_the_lower_tail():
    found, t = apply(normal.cdf, np.linspace(-10, 8, 2001))
    np.testing.assert_allclose(found, special.ndtr(t), rtol=2e-5)
    np.testing.assert_allclose(found, special.ndtr(t), atol=3e-7, rtol=0)


def test_log_cdf_holds_far_beyond_underflow():
    found, t = apply(normal.log_cdf, [*np.linspace(-12, 12, 2001), -40, -1000, 1000])
    np.testing.assert_allclose(found, special.log_ndtr(t), rtol=1e-6, atol=5e-7)


def test_quantile_inverts_the_cdf():
    found, p = apply(
        normal.quantile, [*np.geomspace(1e-26, 0.5, 999), *(1 - np.geomspace(1e-7, 0.5, 999))]
    )
    np.testing.assert_allclose(found, special.ndtri(p), rtol=5e-6, atol=1e-6)


def test_elementary_functions_keep_relative_accuracy_near_zero():
    points = [*np.geomspace(1e-6, 20, 200), *-np.geomspace(1e-6, 20, 200)]
    for function, exact in {
        elementary.exp: np.exp,
        elementary.exp_excess: lambda x: np.expm1(x) - x,
        elementary.softplus: lambda x: np.logaddexp(0, x),
    }.items():
        found, x = apply(function, points)
        np.testing.assert_allclose(found, exact(x), rtol=2e-5)


def test_rough_mills_is_close():
    found, t = apply(normal.rough_mills, np.linspace(-3, 8, 500))
    np.testing.assert_allclose(found, stats.norm.pdf(t) / special.ndtr(t), rtol=0.01, atol=1e-4)


def test_uniform_follows_the_published_splitmix64_stream():
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]  # seed 1234567
    found = [normal.uniform(np.uint64(1234567), i) for i in (1, 2, 3)]
    np.testing.assert_allclose(found, np.array(published, float) / 2**64, atol=1e-7)


def test_uniform_is_uniform_and_uncorrelated():
    @numba.njit
    def stream(key, size):
        return np.array([normal.uniform(key, i) for i in range(size)])

    u = stream(np.uint64(2**63 + 2**40), 200_000).astype(float)
    assert 0 < u.min() < u.max() < 1
    assert stats.kstest(u, "uniform").pvalue > 0.001
    assert abs(np.corrcoef(u[1:], u[:-1])[0, 1]) < 4 / np.sqrt(u.size)


@pytest.mark.parametrize("sign", [1, -1, 0])
@pytest.mark.parametrize("mean", [-30, -7.9, -2, 0.3, 6])
def test_latent_values_stay_truncated_normal_when_their_mean_moves(sign, mean):
    rng = np.random.default_rng(1)
    signs, means, before = (np.full(20_000, value, np.float32) for value in (sign, mean, mean - 1))
    z = rng.random(20_000, np.float32)
    draw_latent(signs, before, 0.7, z, rng)
    mirror_ranks(signs, before, 0.7, z, rng)
    draw_latent(signs, means, 1.5, z, rng)
    low, high = {1: (-mean, np.inf), -1: (-np.inf, -mean), 0: (-np.inf, np.inf)}[sign]
    assert stats.kstest(z / 1.5, stats.truncnorm(low, high, loc=mean).cdf).pvalue > 1e-4
