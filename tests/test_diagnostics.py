"""The compiled R-hat and ESS against arviz-stats."""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from jsdmcheck.engines.interface import REPLICATE_RULE
from jsdmcheck.numerics.diagnostics import summarise


@given(
    seed=st.integers(0, 1000),
    chains=st.integers(2, 5),
    length=st.integers(60, 400),
    correlation=st.floats(-0.6, 0.98),
    shift=st.sampled_from([0, 1]),
    places=st.sampled_from([1, 12]),  # rounding makes ties
)
def test_matches_arviz(seed, chains, length, correlation, shift, places):
    noise = np.random.default_rng(seed).standard_t(4, (3, chains, length))
    draws = lfilter([1], [1, -correlation], noise).round(places)
    draws[:, 0] += shift
    found = summarise(draws)
    np.testing.assert_allclose(found.rhat, array_stats.rhat(draws), rtol=1e-9)
    np.testing.assert_allclose(found.ess_bulk, array_stats.ess(draws, method="bulk"), rtol=0.01)
    tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
    np.testing.assert_allclose(found.ess_tail, tail, rtol=0.01)
    quantiles = np.quantile(draws, [0.025, 0.975], axis=(1, 2))
    np.testing.assert_allclose([found.lower, found.upper], quantiles)


def test_chains_that_differ_only_in_spread_fail():
    draws = np.random.default_rng(0).standard_normal((1, 4, 500)) * [[1], [1], [1], [4]]
    assert not REPLICATE_RULE.met(summarise(draws)).any()


@pytest.mark.parametrize("fault", ["constant", "nan", "stuck"])
def test_an_undefined_rhat_fails(fault):
    draws = np.random.default_rng(0).standard_normal((1, 4, 100))
    if fault == "nan":
        draws[0, 2, 17] = np.nan
    else:
        draws[:] = 1 if fault == "constant" else draws[..., :1]
    assert not REPLICATE_RULE.met(summarise(draws)).any()
