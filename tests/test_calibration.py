import numba
import numpy as np
import pytest

import jsdmcheck
from jsdmcheck.engines.gibbs import chains, sweep
from jsdmcheck.harness.calibration.cases import CASES
from jsdmcheck.harness.calibration.ranks import calibrate, uniformity
from jsdmcheck.numerics.jit import kernel


def test_selftest_passes():
    checks = jsdmcheck.selftest(quiet=True)
    assert len(checks) == len(CASES) + 3
    assert checks.passed.all(), checks.to_string()


@kernel
def tau_without_its_product(level, rng):
    """Each factor gets the first one's prior, as if the product of multipliers were forgotten."""
    m, k = level.loadings.shape
    for h in range(k):
        squares = 0.0
        for j in range(m):
            squares += level.psi[j, h] * level.loadings[j, h] ** 2
        level.tau[h] = rng.standard_gamma(level.shape[0] + m / 2) / (level.rate[0] + squares / 2)


def test_a_broken_update_is_caught(monkeypatch):
    """The broken sampler still runs and converges. Only its posterior is wrong."""
    monkeypatch.setattr(sweep, "update_tau", tau_without_its_product)
    monkeypatch.setattr(chains, "advance", numba.njit(sweep.advance.__wrapped__))
    found = calibrate(CASES[0], draws=250, seed=1, jobs=1)
    assert not found.passed
    assert "factor" in found.worst


def test_uniformity_has_its_stated_size():
    p_values = uniformity(np.random.default_rng(0).random((250, 4000)))
    assert (p_values < 0.05).mean() == pytest.approx(0.05, abs=0.012)


@pytest.mark.parametrize(("a", "b"), [(1.3, 1), (0.7, 0.7), (1.5, 1.5)])
def test_uniformity_sees_shift_and_spread(a, b):
    assert uniformity(np.random.default_rng(0).beta(a, b, (1000, 1))) < 1e-4
