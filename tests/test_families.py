"""Each family's density against SciPy, and its other formulas against its own random draws."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from jsdmcheck.model.families import Columns, family_named
from jsdmcheck.model.families.normalisers import rising_product
from jsdmcheck.model.families.occurrence import chance_of_any
from jsdmcheck.numerics.taylor import Series

TRIALS, PHI, ODDS, WIDTHS = 7, 0.6, 0.3, [0.5, 0.9]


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


def inflated(plain):
    return lambda y, at: np.log((ODDS * (y == 0) + np.exp(plain(y, at))) / (1 + ODDS))


def poisson(y, at):
    return stats.poisson.logpmf(y, np.exp(at))


def tweedie(y, at, power=1.5, phi=PHI):
    """A Poisson number of gamma pieces."""
    rate, pieces = np.exp((2 - power) * at) / (phi * (2 - power)), np.arange(1, 3000)[:, None]
    shape, scale = (2 - power) / (power - 1), phi * (power - 1) * np.exp((power - 1) * at)
    terms = stats.poisson.logpmf(pieces, rate) + stats.gamma.logpdf(
        y + (y == 0), pieces * shape, scale=scale
    )
    return np.where(y == 0, -rate, special.logsumexp(terms, axis=0))


DENSITIES = {
    "probit": lambda y, at: stats.bernoulli.logpmf(y, special.ndtr(at)),
    "logit": lambda y, at: stats.bernoulli.logpmf(y, special.expit(at)),
    "cloglog": lambda y, at: stats.bernoulli.logpmf(y, stats.gumbel_l.cdf(at)),
    "binomial": lambda y, at: stats.binom.logpmf(y, TRIALS, special.expit(at)),
    "binomial_cloglog": lambda y, at: stats.binom.logpmf(y, TRIALS, stats.gumbel_l.cdf(at)),
    "ordinal": ordinal,
    "poisson": poisson,
    "lognormal_poisson": lognormal_poisson,
    "negative_binomial": negative_binomial,
    "gaussian": lambda y, at: stats.norm.logpdf(y, at, PHI**0.5),
    "zero_inflated_poisson": inflated(poisson),
    "zero_inflated_negative_binomial": inflated(negative_binomial),
    "tweedie": tweedie,
}


def parts(name):
    family = family_named(name, classes=4)
    extra = [PHI] * (family.extras - family.inflated) + [ODDS] * family.inflated
    return family, np.array(WIDTHS if name == "ordinal" else extra, float)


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
    curvature = np.maximum(2 * here - above - below, 0) / 1e-4
    np.testing.assert_allclose(found.curvature, curvature, atol=rough, rtol=0.01)


def exact_terms(family, y, at, extra, order=0):
    trials = np.full((y.size, 1), TRIALS if family.repeated else 1.0)
    logs = [Series.variable(None, np.log([own]), order) for own in extra]
    series = family.log_density(y[:, None], trials, Series.variable(0, at[:, None], order), logs)
    return (series + family.normaliser(y[:, None], trials, extra[:, None])[0]).map(np.ravel)


@pytest.mark.parametrize("name", DENSITIES)
def test_the_double_precision_density_and_its_four_derivatives(name):
    (family, extra), rng = parts(name), np.random.default_rng(0)
    at = rng.uniform(-3, 2, 60)
    y = draw(family, at + rng.normal(0, 1, 60), extra, rng)
    below, here, above = (exact_terms(family, y, at + h, extra, 4) for h in (-1e-5, 0, 1e-5))
    np.testing.assert_allclose(here.value, DENSITIES[name](y, at), atol=1e-6)
    for _ in range(4):
        slope = (above.value - below.value) / 2e-5
        below, here, above = (own.derivative(0) + 0 * at for own in (below, here, above))
        np.testing.assert_allclose(
            here.value, slope, atol=2e-3 if "lognormal" in name else 1e-6, rtol=1e-5
        )


@pytest.mark.parametrize(
    "name",
    [
        name
        for name in DENSITIES
        if family_named(name).loose_bound or family_named(name).exact_bound
    ],
)
def test_a_closed_form_is_a_bound_and_some_are_exact(name):
    (family, extra), rng = parts(name), np.random.default_rng(0)
    y = draw(family, at := rng.uniform(-2, 2, 30), extra, rng)
    z, weights = special.roots_hermitenorm(30)
    mean = sum(
        w * exact_terms(family, y, at + 0.7 * t, extra).value
        for t, w in zip(z, weights / weights.sum(), strict=True)
    )
    at, half, *logs = (Series.variable(None, own, 0) for own in (at, 0.245, *np.log(extra)))
    bound = (
        family.bound(y, at, half, logs).value
        + family.normaliser(y[:, None], y, extra[:, None])[0, :, 0]
    )
    assert (bound <= mean + 1e-8).all() and np.allclose(bound, mean) == family.exact_bound


@given(st.integers(0, 3000), st.floats(-25, 8))
def test_the_rising_product_holds_down_to_a_vanishing_dispersion(y, log_dispersion):
    terms, out = np.arange(y) * np.exp(log_dispersion), np.empty((3, 1, 1))
    rising_product(np.array([[y]], float), np.exp([log_dispersion]), out)
    exact = np.log1p(terms).sum(), (terms / (1 + terms)).sum(), (terms / (1 + terms) ** 2).sum()
    np.testing.assert_allclose(out.ravel(), exact, atol=1e-8, rtol=1e-9)


@pytest.mark.parametrize(("power", "phi"), [(1.1, 0.05), (1.6, 0.02), (1.9, 5.0)])
def test_the_tweedie_series_with_few_pieces_and_many(power, phi):
    y, family = np.array([0, 0.01, 0.7, 3, 40]), family_named("tweedie", power=power)
    found = exact_terms(family, y, np.log(y + 0.5), np.array([phi])).value
    np.testing.assert_allclose(found, tweedie(y, np.log(y + 0.5), power, phi), atol=1e-8)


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


@pytest.mark.parametrize(
    "name", [name for name in DENSITIES if name not in ("gaussian", "tweedie")]
)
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


@pytest.mark.parametrize("sd", [0.0, 0.4, 5.0])
@pytest.mark.parametrize(
    ("dispersion", "exact"),
    [
        (None, lambda x: stats.poisson.sf(0, np.exp(x))),
        (1.0, special.expit),
        (1e-7, lambda x: -np.expm1(-np.exp(x))),
        (20.0, lambda x: -np.expm1(-np.log1p(20 * np.exp(x)) / 20)),
    ],
)
def test_the_chance_of_any_event_is_its_integral(dispersion, exact, sd):
    fixed, z = np.float32([-6, -1.5, 0, 2, 30, np.nan]), np.linspace(-9, 9, 4001)
    integral = np.average(exact(fixed[:, None] + sd * z), axis=1, weights=stats.norm.pdf(z))
    found = chance_of_any(fixed, np.array(sd**2), dispersion)
    np.testing.assert_allclose(found, integral, rtol=5e-4 if sd else 2e-5)
