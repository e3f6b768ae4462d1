"""The likelihood engine, against dense algebra, brute-force integrals and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special, stats

from jsdmcheck.commands.study import Origin
from jsdmcheck.config.schema import Model, Sampler
from jsdmcheck.engines import gibbs, likelihood
from jsdmcheck.engines.interface import FIT_RULE, REPLICATE_RULE, Task
from jsdmcheck.engines.likelihood.choice import choose
from jsdmcheck.engines.likelihood.objective import Objective
from jsdmcheck.engines.likelihood.structure import Structure
from jsdmcheck.harness.replicate import Address
from jsdmcheck.model.rows import Rows

WORLD = {
    "n_sites": 60,
    "n_species": 8,
    "gamma": {"intercept": {"mean": 1.0}, "x": {"mean": 0.3, "mass": 0.3}},
    "loading_sd": [0.6, 0.5],
    "site_sd": 0.3,
    "offset": "0.2 * x",
    "levels": {"plot": {"units": 12, "loading_sd": [0.5]}},
    "ordination": {"covariates": ["a", "b", "c"], "concurrent": [0.6], "constrained": [0.5]},
}
PLAIN = {
    "engine": "likelihood",
    "formula": "~ x",
    "trait_formula": "~ 1",
    "levels": {},
    "starts": 1,
}
MIXED = ["probit", "hurdle", "tweedie", "ordinal", "zero_inflated_negative_binomial", "cloglog"]


def axes(**kinds):
    return {"ordination": {"formula": "~ a + b + c", **kinds}}


def planted(family="poisson", missing=0.1, design=None, **model):
    world = WORLD | {"family": family} | (design or {})
    plan = Origin({"design": world, "model": PLAIN | model}, None, {}).plan()
    community = plan.experiment.data(Address(1, 1)).community
    gaps = np.random.default_rng(0).random(community.y.shape) < missing
    return replace(community, y=np.where(gaps, np.nan, community.y)), plan.experiment.scenario.model


def fitted(community, model, seed=0):
    rows = Rows.fitted(community, model)
    task = Task(rows, FIT_RULE, Sampler(), with_scores=True)
    fit = likelihood.fit(community, model, task, np.random.default_rng(seed))
    labels = rows.labels(community)["estimand"]
    return fit, {
        name: dict(zip(labels, own, strict=True))
        for name, own in (*fit.summary._asdict().items(), ("flag", fit.maximum.flags))
    }


def estimates(fit):
    point = fit.maximum.point.map(lambda array: array[0, 0])
    return point.beta, point.loadings, point.extra


STRUCTURES = {
    "no axes": ({"factors": 0}, 16),
    "unconstrained": ({}, 16 + 15),
    "random site effect": ({"factors": 1, "site_effect": "random"}, 16 + 8 + 1),
    "fixed site effect": ({"factors": 1, "site_effect": "fixed"}, 16 + 8 + 58),
    "fixed scores": ({"factors": 1, "scores": "fixed"}, 16 + 7 + 58),
    "groups": ({"factors": 0, "levels": {"plot": {"factors": 1}}}, 16 + 8),
    "sites in groups": ({"factors": 1, "levels": {"plot": {"factors": 1}}}, 16 + 16),
    "constrained": (axes(constrained=2), 16 + 16 + 2),
    "concurrent": (axes(concurrent=2), 16 + 16 + 2 + 3),
    "restricted": (axes(concurrent=2) | {"constraints": "gllvm"}, 16 + 16 + 2 + 2),
    "all three": (axes(constrained=1, concurrent=1) | {"factors": 1}, 16 + 24 + 3 + 1),
    "by axis": (axes(constrained=2, random="axis"), 16 + 15),
    "by covariate": (axes(concurrent=1, random="covariate"), 16 + 7 + 3 + 1),
    "correlated": (axes(constrained=2, random="correlated"), 16 + 14 + 6),
    "quadratic": ({"factors": 1, "quadratic": "common"}, 16 + 8 + 1),
    "quadratic constrained": (axes(constrained=1) | {"quadratic": "species"}, 16 + 16 + 2),
    "fourth corner": ({"factors": 1, "trait_formula": "~ mass"}, 8 + 8 + 2 + 1),
    "traits alone": ({"factors": 0, "trait_formula": "~ mass", "slopes": "traits"}, 8 + 2),
}


def assert_derivatives(community, model, tolerance=1e-5):
    structure, choice = Structure(community, model, None), choose(community, model)
    objective = Objective(structure, choice.computed_as, choice.nodes)
    here = objective(*structure.start)
    here = objective(here.parameters, objective(here.parameters, here.local).local)
    step = 1e-5 * np.random.default_rng(1).standard_normal(here.parameters.size)
    above, below = (objective(here.parameters + s * step, here.local) for s in (1, -1))
    assert (above.value - below.value) / 2 == pytest.approx(here.gradient @ step, rel=tolerance)
    change = here.hessian @ step
    np.testing.assert_allclose(
        (above.gradient - below.gradient) / 2, change, atol=tolerance * np.abs(change).max()
    )


@pytest.mark.parametrize("name", STRUCTURES)
def test_every_structure_has_exact_derivatives_and_the_right_df(name):
    options, df = STRUCTURES[name]
    community, model = planted(**options)
    assert_derivatives(community, model)
    fit, _ = fitted(community, model)
    assert (fit.converged, fit.maximum.df) == (True, df)
    assert fit.maximum.least_information > 1e-3  # So none of the counted parameters is redundant.
    assert fit.maximum.gradient < 0.01


@pytest.mark.parametrize(
    "method", ["laplace", "extended", "variational", "tight_variational", "quadrature"]
)
def test_every_method_has_exact_derivatives_for_mixed_families(method):
    families = {f"sp00{j + 1}": name for j, name in enumerate(MIXED)}
    community, model = planted(
        "negative_binomial", design={"families": families}, method=method, nodes=21
    )
    assert_derivatives(community, model, 1e-3 if method == "quadrature" else 1e-5)


@pytest.mark.parametrize("name", ["groups", "concurrent", "correlated", "random site effect"])
def test_laplace_has_exact_derivatives_for_other_structures(name):
    assert_derivatives(*planted("lognormal_poisson", method="laplace", **STRUCTURES[name][0]), 1e-4)


@pytest.mark.parametrize("method", ["laplace", "variational", "quadrature"])
@pytest.mark.parametrize("name", ["unconstrained", "random site effect", "groups", "concurrent"])
def test_a_gaussian_likelihood_is_that_of_the_dense_normal(name, method):
    community, model = planted("gaussian", method=method, **STRUCTURES[name][0])
    fit, _ = fitted(community, model)
    beta, loadings, extra = estimates(fit)
    unit = community.levels[0].unit_of if community.levels else np.arange(60)
    covariance = np.kron(unit[:, None] == unit, loadings @ loadings.T) + np.diag(
        np.tile(extra[:, 0], 60)
    )
    errors, seen = (
        (community.y - community.offset[:, None] - community.x @ beta.T).ravel(),
        community.observed.ravel(),
    )
    dense = stats.multivariate_normal.logpdf(errors[seen], cov=covariance[np.ix_(seen, seen)])
    assert (fit.maximum.objective, fit.maximum.loglik) == ("exact", pytest.approx(dense, abs=1e-5))


def brute_force(community, beta, loadings, density, curvature=0):
    grid = np.linspace(-7, 7, 2801)[:, None, None]
    at = (
        community.offset[:, None]
        + community.x @ beta.T
        + grid * loadings[:, 0]
        - curvature * grid**2
    )
    logs = np.nansum(density(community.y, at), axis=2) + stats.norm.logpdf(grid[:, 0])
    return (special.logsumexp(logs, axis=0) + np.log(0.005)).sum(), logs, grid.ravel()


@pytest.mark.parametrize("family", ["probit", "negative_binomial"])
def test_each_method_stands_where_it_should_against_the_integral(family):
    gaps = {}
    for method in ("quadrature", "laplace", "tight_variational", "variational"):
        design = {"gamma": {"intercept": {"mean": 0.3}, "x": {"mean": 0.3}}}
        community, model = planted(family, design=design, factors=1, method=method)
        fit, _ = fitted(community, model)
        beta, loadings, extra = estimates(fit)

        def density(y, at, extra=extra):
            if family == "probit":
                return special.log_ndtr((2 * y - 1) * at)
            return stats.nbinom.logpmf(y, 1 / extra[:, 0], 1 / (1 + extra[:, 0] * np.exp(at)))

        exact, logs, _ = brute_force(community, beta, loadings, density)
        assert fit.maximum.integrated == pytest.approx(exact, abs=0.05)
        gaps[method] = fit.maximum.loglik - exact
        if method == "laplace":
            top, sites = logs.argmax(axis=0), np.arange(60)
            bend = (2 * logs[top, sites] - logs[top - 1, sites] - logs[top + 1, sites]) / 0.005**2
            by_hand = (logs[top, sites] + np.log(2 * np.pi / bend) / 2).sum()
            assert fit.maximum.loglik == pytest.approx(by_hand, abs=0.05)
    assert abs(gaps["quadrature"]) < 0.05
    assert gaps["variational"] < gaps["tight_variational"] < 0 < gaps["tight_variational"] + 1


def test_a_quadratic_fit_finds_planted_optima_and_bounds_the_integral():
    community, model = planted(
        missing=0, design={"n_sites": 300}, factors=1, formula="~ 1", quadratic="species", starts=5
    )
    rng, optima = np.random.default_rng(3), np.linspace(-1.4, 1.4, 8)
    at = (
        community.offset[:, None] + 3 - (rng.standard_normal((300, 1)) - optima) ** 2 / (2 * 0.8**2)
    )
    community = replace(community, y=rng.poisson(np.exp(at)).astype(float))
    fit, _ = fitted(community, model)
    (own,) = fit.maximum.ordinations
    (optimum, sd), (tolerance, tolerance_sd) = own.optima[..., 0], own.tolerances[..., 0]
    assert (np.abs(np.sign(optimum[-1]) * optimum - optima) < 3 * sd).all() and sd.max() < 0.2
    assert (np.abs(tolerance - 0.8) < 3 * tolerance_sd).all()
    poisson = lambda y, at: stats.poisson.logpmf(y, np.exp(at))  # noqa: E731
    exact = brute_force(community, estimates(fit)[0], own.loadings[0], poisson, 0.5 / tolerance**2)[
        0
    ]
    assert exact - 0.5 < fit.maximum.loglik < exact


def test_standard_errors_are_those_of_a_general_optimiser():
    """Of the slopes of rank one, which are products, and of a mean, which is not linear."""
    community, model = planted(missing=0, formula="~ 1", **axes(constrained=1))
    fit, found = fitted(community, model)

    def beta(theta):
        return np.column_stack([theta[:8], np.outer(theta[8:16], [1, *theta[16:]])])

    def deviance(theta):
        return -stats.poisson.logpmf(
            community.y, np.exp(community.offset[:, None] + community.x @ beta(theta).T)
        ).sum()

    best = optimize.minimize(deviance, np.full(18, 0.1), method="BFGS", jac="3-point")
    assert fit.maximum.loglik == pytest.approx(-best.fun, abs=1e-4)
    hessian = optimize.approx_fprime(
        best.x, lambda at: optimize.approx_fprime(at, deviance, 1e-5), 1e-5
    )
    for name, function in {
        "beta_b_sp003": lambda theta: beta(theta)[2, 2],
        "abund_sp002": lambda theta: np.exp(theta[1] + community.offset.mean()),
    }.items():
        slope = optimize.approx_fprime(best.x, function)
        assert found["estimate"][name] == pytest.approx(function(best.x), rel=1e-3)
        assert found["sd"][name] == pytest.approx(
            np.sqrt(slope @ np.linalg.solve(hessian, slope)), rel=0.01
        )


@pytest.mark.parametrize("name", ["concurrent", "fixed site effect", "fixed scores", "all three"])
def test_nothing_depends_on_the_order_of_species_or_on_the_anchors(name, monkeypatch):
    community, model = planted(**STRUCTURES[name][0] | {"starts": 12})
    first, found = fitted(community, model)
    other = replace(
        community, y=community.y[:, ::-1], t=community.t[::-1], species=community.species[::-1]
    )
    monkeypatch.setattr(
        "jsdmcheck.engines.likelihood.guess.Guess.anchors",
        lambda self, own, taken: np.setdiff1d(range(8), taken)[: own.shape[1]],
    )
    second, again = fitted(other, model, seed=1)
    for column in ("estimate", "sd"):
        shared = [key for key in found[column] if key.startswith("beta")]
        np.testing.assert_allclose(
            *([own[column][key] for key in shared] for own in (found, again)), atol=2e-3
        )
    for one, two in zip(first.maximum.ordinations, second.maximum.ordinations, strict=True):
        for part in ("scores", "score_covariance", "coefficients"):
            np.testing.assert_allclose(getattr(one, part), getattr(two, part), atol=5e-3)


def test_the_units_of_a_measurement_do_not_matter():
    community, model = planted("gaussian", design={"offset": None})
    (plain, found), (large, again) = (
        fitted(replace(community, y=community.y * k), model) for k in (1, 1e4)
    )
    assert large.maximum.loglik + community.observed.sum() * np.log(1e4) == pytest.approx(
        plain.maximum.loglik, abs=1e-3
    )
    assert again["sd"]["beta_x_sp001"] == pytest.approx(1e4 * found["sd"]["beta_x_sp001"], rel=1e-3)
    assert not large.maximum.runaway_coefficients.any()


@pytest.mark.parametrize("family", ["poisson", "probit", "negative_binomial"])
def test_separation_and_absence_are_flagged_and_spare_the_others(family):
    design = {
        "n_sites": 120,
        "covariates": {"x": {"probability": 0.5}},
        "gamma": {"intercept": {"mean": 0.3}, "x": {"mean": 0.2}},
    }
    community, model = planted(family, design=design, factors=1)
    community.y[community.x[:, 1] == 1, 0] = community.y[:, 1] = 0
    fit, found = fitted(community, model)
    assert fit.converged and fit.maximum.runaway_coefficients.tolist() == [True] * 2 + [False] * 6
    for name in ("beta_x_sp001", "beta_intercept_sp002"):
        assert found["flag"][name] == "diverging"
        assert np.isnan([found[column][name] for column in ("estimate", "sd", "lower")]).all()
    assert 0.03 < found["sd"]["beta_intercept_sp001"] < 1 and 0.03 < found["sd"]["beta_x_sp003"] < 1


def test_a_dispersion_at_its_boundary_is_flagged_and_equals_the_poisson():
    community, model = planted("negative_binomial", missing=0, factors=0)
    community.y[:, 0] = np.resize([3, 4], 60)
    fit, found = fitted(replace(community, offset=0 * community.offset), model)
    assert (fit.converged, found["flag"]["dispersion_sp001"]) == (True, "boundary")
    assert found["estimate"]["dispersion_sp001"] < 1e-5 and np.isnan(
        found["sd"]["dispersion_sp001"]
    )
    assert found["sd"]["beta_intercept_sp001"] == pytest.approx(210**-0.5, rel=0.01)


def test_a_loading_that_runs_off_is_flagged():
    community, model = planted("probit", missing=0, factors=1, formula="~ 1", method="laplace")
    community.y[:, :4] = community.x[:, :1] * (np.arange(60) % 2)[:, None]
    assert fitted(community, model)[0].maximum.runaway_loadings[:4].sum() >= 3


def test_an_empty_site_does_not_spoil_fixed_site_effects():
    community, model = planted(missing=0, factors=0, site_effect="fixed")
    without = fitted(community.at(slice(1, None)), model)[1]
    community.y[0] = 0
    found = fitted(community, model)[1]
    for column in ("estimate", "sd"):
        assert found[column]["beta_x_sp002"] == pytest.approx(
            without[column]["beta_x_sp002"], abs=1e-3
        )


def test_site_scores_have_honest_regions():
    rng = np.random.default_rng(5)
    community, model = planted(
        missing=0, design={"n_sites": 400, "n_species": 20, "offset": None}, formula="~ 1"
    )
    scores = rng.standard_normal((400, 2))
    y = rng.poisson(np.exp(0.5 + scores @ rng.normal(0, 0.5, (2, 20)))).astype(float)
    (own,) = fitted(replace(community, y=y), model)[0].maximum.ordinations
    left, _, right = np.linalg.svd(scores.T @ own.scores)
    errors = own.scores - scores @ left @ right
    distance = np.vecdot(errors, np.linalg.solve(own.score_covariance, errors[..., None])[..., 0])
    assert 0.92 < (distance < stats.chi2.ppf(0.95, 2)).mean() < 0.985


def test_with_much_data_the_two_engines_agree():
    design = {
        "n_sites": 600,
        "site_sd": 0,
        "ordination": None,
        "gamma": {"intercept": {"mean": 0.0}, "x": {"mean": 0.4}},
        "levels": {},
        "loading_sd": [0.9, 0.7],
    }
    community, model = planted("probit", design=design, method="quadrature")
    fit, _ = fitted(community, model)
    task = Task(Rows.fitted(community, model), REPLICATE_RULE, Sampler(draws=500))
    maximum, sampled = fit, gibbs.fit(community, Model(factors=2), task, np.random.default_rng(0))
    own = task.rows.flags(lambda estimand: estimand.name in ("popavg", "prev", "latcor"))
    gaps = ((maximum.summary.estimate - sampled.summary.estimate) / sampled.summary.sd)[own]
    assert np.abs(gaps).mean() < 0.35 and np.abs(gaps).max() < 1.5
    assert np.median((maximum.summary.sd / sampled.summary.sd)[own]) == pytest.approx(1, abs=0.1)
