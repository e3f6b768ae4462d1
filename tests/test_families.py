"""Each family's density against SciPy, and its other formulas against its own random draws."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from jsdmcheck.model.families import Columns, family_named

TRIALS, PHI, WIDTHS = 7, 0.6, [0.5, 0.9]


def lognormal_poisson(y, at, variance=PHI):
    def one(count, centre):
        peak, sd = (np.log(count), 8 / np.sqrt(count)) if count > 200 else (centre, 0)
        span = (peak - sd, peak + sd) if sd else (min(centre, 0) - 12 * variance**0.5, 7)
        z = np.linspace(*span, 20_001)
        terms = stats.poisson.logpmf(count, np.exp(z)) + stats.norm.logpdf(z, centre, variance**0.5)
        return np.log(integrate.trapezoid(np.exp(terms - terms.max()), z)) + terms.max()

    return np.vectorize(one)(y, at)


def ordinal(y, at):
    cuts = np.array([-np.inf, 0, 0.5, 1.4, np.inf])
    return np.log(np.diff(special.ndtr([cuts[y.astype(int) + a] - at for a in (0, 1)]), axis=0)[0])


def negative_binomial(y, at, phi=PHI):
    return stats.nbinom.logpmf(y, 1 / phi, 1 / (1 + phi * np.exp(at)))


DENSITIES = {
    "probit": lambda y, at: stats.bernoulli.logpmf(y, special.ndtr(at)),
    "logit": lambda y, at: stats.bernoulli.logpmf(y, special.expit(at)),
    "cloglog": lambda y, at: stats.bernoulli.logpmf(y, stats.gumbel_l.cdf(at)),
    "binomial": lambda y, at: stats.binom.logpmf(y, TRIALS, special.expit(at)),
    "binomial_cloglog": lambda y, at: stats.binom.logpmf(y, TRIALS, stats.gumbel_l.cdf(at)),
    "ordinal": ordinal,
    "poisson": lambda y, at: stats.poisson.logpmf(y, np.exp(at)),
    "lognormal_poisson": lognormal_poisson,
    "negative_binomial": negative_binomial,
    "gaussian": lambda y, at: stats.norm.logpdf(y, at, PHI**0.5),
}


def parts(name):
    family = family_named(name, classes=4)
    return family, np.array(WIDTHS if name == "ordinal" else [PHI][: family.extras], float)


def terms(family, y, at, extra):
    weight = np.full(y.size, TRIALS if family.repeated else 1.0)
    found = family.terms(*(np.float32(array) for array in (y, weight, at)), extra)
    return found._replace(density=found.density + family.log_constant(y, weight))


def draw(family, at, extra, rng):
    return family.draw(at, extra, np.full(at.size, TRIALS if family.repeated else 1), rng)


@pytest.mark.parametrize("name", DENSITIES)
def test_density_and_derivatives(name):
    (family, extra), rng, exact = parts(name), np.random.default_rng(0), DENSITIES[name]
    at = rng.uniform(-3, 2.5, 60)
    y = draw(family, at + rng.normal(0, 1, 60), extra, rng)
    found, (below, here, above) = (
        terms(family, y, at, extra),
        (exact(y, at + h) for h in (-0.01, 0, 0.01)),
    )
    np.testing.assert_allclose(found.density, here, atol=2e-5, rtol=1e-5)
    # These two have approximate derivatives, which only steer proposals.
    rough = {"lognormal_poisson": 0.15, "probit": 0.03}.get(name, 2e-3)
    np.testing.assert_allclose(found.score, (above - below) / 0.02, atol=rough, rtol=1e-3)
    np.testing.assert_allclose(
        found.curvature, (2 * here - above - below) / 1e-4, atol=rough, rtol=0.01
    )


@pytest.mark.parametrize("dispersion", [0.01, 9.0])
def test_huge_counts_and_zeros_keep_their_accuracy(dispersion):
    y = np.array([0, 0, 1, 3892, 1e6, 1e7])
    at = np.float32([-6, 2, 0.2, 8.25, 13.816, 16.1182]).astype(float)
    for name, expected in {
        "poisson": DENSITIES["poisson"](y, at),
        "negative_binomial": negative_binomial(y, at, dispersion),
        "lognormal_poisson": lognormal_poisson(y, at, dispersion),
    }.items():
        found = terms(family_named(name), y, at, np.array([dispersion]))
        np.testing.assert_allclose(found.density, expected, atol=5e-3, err_msg=name)


@pytest.mark.parametrize("name", DENSITIES)
def test_a_missing_record_contributes_nothing(name):
    family, extra = parts(name)
    zeros = np.zeros(3, np.float32)
    assert not np.any(family.terms(zeros, zeros, np.float32([-80, 0, 80]), extra))


@pytest.mark.parametrize("name", [name for name in DENSITIES if name != "gaussian"])
def test_draws_follow_the_density(name):
    family, extra = parts(name)
    y = draw(family, np.full(100_000, 0.4), extra, np.random.default_rng(1))
    values, counts = np.unique(y, return_counts=True)
    np.testing.assert_allclose(counts / y.size, np.exp(DENSITIES[name](values, 0.4)), atol=0.005)


@pytest.mark.parametrize("variance", [0.0, 0.8, 16.0])
@pytest.mark.parametrize("name", DENSITIES)
def test_occurrence_and_mean_average_over_the_factors(name, variance):
    (family, extra), rng = parts(name), np.random.default_rng(2)
    y = family.draw(rng.normal(-0.7, variance**0.5, 400_000), extra, np.ones(400_000), rng)
    arguments = np.float32([[-0.7]]), np.array([variance]), extra[:, None]
    if family.occurs:
        assert family.occurrence(*arguments).item() == pytest.approx((y > 0).mean(), abs=0.003)
    if variance < 1:
        assert family.mean(*arguments).item() == pytest.approx(y.mean(), rel=0.02)


@pytest.mark.parametrize(
    ("name", "noise"),
    [
        ("logit", stats.logistic),
        ("cloglog", stats.gumbel_l),
        ("negative_binomial", stats.loggamma(1 / PHI)),
    ],
)
def test_residual_variance_is_that_of_the_latent_noise(name, noise):
    family, extra = parts(name)
    assert family.residual_variance(extra) == pytest.approx(noise.var())


def test_a_hurdle_has_abundance_only_where_present_and_a_gamma_of_its_own():
    columns = Columns.of(["poisson", "hurdle"])
    y = columns.draw(
        np.zeros((50, 3)),
        np.zeros((3, 0)),
        np.ones((3, 1)),
        np.ones((50, 3)),
        np.random.default_rng(0),
    )
    np.testing.assert_array_equal(np.isnan(y[:, 2]), y[:, 1] == 0)
    t, names = columns.traits(np.array([[1, 5], [1, 7]]), ["intercept", "mass"])
    assert t.tolist() == [[1, 5, 0, 0], [1, 7, 0, 0], [1, 7, 1, 7]]
    assert names == ("intercept", "mass", "abundance", "abundance:mass")
