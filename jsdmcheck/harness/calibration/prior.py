"""A case's parameters drawn from the prior, and records drawn from those."""

from dataclasses import replace

import numpy as np

from jsdmcheck.config.schema import Model, Priors
from jsdmcheck.data.levels import build_levels
from jsdmcheck.harness.calibration.cases import UNITS, Case
from jsdmcheck.model.community import INTERCEPT, Community
from jsdmcheck.model.families import Columns
from jsdmcheck.model.families.ordinal import WIDTH_RATE, WIDTH_SHAPE
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.visits import Visits
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.simulator.trees import pure_birth
from jsdmcheck.simulator.units import draw_units


def blank_community(case: Case, rng: np.random.Generator) -> Community:
    def matrix(rows: int, columns: int, letter: str) -> tuple[Floats, tuple[str, ...]]:
        values = np.column_stack([np.ones(rows), rng.normal(0.3, 1, (rows, columns - 1))])
        return values, (INTERCEPT, *(f"{letter}{a}" for a in range(1, columns)))

    n, m = case.sites, case.species
    columns = Columns.of([case.families[j % len(case.families)] for j in range(m)], classes=4)
    (x, terms), (t, traits) = (
        matrix(n, case.terms, "x"),
        columns.traits(*matrix(m, case.trait_terms, "t")),
    )
    y = np.where(rng.random((n, len(t))) < case.missing, np.nan, 0)
    offset, trials = case.offset_sd * rng.normal(0.5, 1, n), 1.0 * rng.integers(1, 9, n)
    species = columns.names([f"sp{j + 1}" for j in range(m)])
    community = Community(y, x, t, offset, trials, columns, species, terms, traits)
    if case.tree:
        related = columns.relatedness(pure_birth(species[:m], rng).relatedness)
        community = replace(community, relatedness=related)
    if case.visits:
        site = np.repeat(np.arange(n), rng.integers(1, case.visits + 1, n))
        visits = Visits(y[site], *matrix(site.size, 2, "w"), site, n)
        community = replace(community, visits=visits)
    return replace(
        community,
        levels=build_levels(
            case.model.levels, draw_units(UNITS if case.model.levels else {}, n, rng)
        ),
    )


def from_prior(case: Case, rng: np.random.Generator) -> Posterior:
    """Written from the model's definition, sharing no code with the sampler."""
    blank, model, priors = blank_community(case, rng), case.model, case.model.priors
    m, rho = len(blank.t), _on_grid((), rng)
    related = np.eye(m) if blank.relatedness is None else blank.relatedness
    among = rho * related + (1 - rho) * np.eye(m)
    pooled = 1 if model.clusters == "responses" else case.terms
    beta, gamma, v = _draw_pool(blank.t, pooled, among, priors.gamma_sd, priors, rng)
    beta = np.hstack([beta, rng.normal(0, priors.gamma_sd, (m, case.terms - pooled))])
    beta[:, 0] -= blank.offset.mean()
    gamma[0, 0] -= blank.offset.mean()
    counts = {SITE_LEVEL: model.factors} | {name: own.factors for name, own in model.levels.items()}
    levels = {name: _draw_loadings(m, count, priors, rng) for name, count in counts.items()}
    ranges = {
        v.name: v.space.extent * _on_grid(counts[v.name], rng) for v in blank.levels if v.space
    }
    truth = Parameters(beta, gamma, v, levels, _draw_extra(blank.columns, priors, rng), ranges, rho)
    if model.clusters:
        truth = _clustered(truth, model, rng)
    if blank.visits:
        pool = _draw_pool(np.ones((m, 1)), 2, np.eye(m), priors.detection_sd, priors, rng)
        truth = replace(truth, detection=Parameters(*pool, {}, np.empty((m, 0))))
    return Posterior(truth.map(lambda array: array[None, None]), blank.simulate(truth, rng))


def _clustered(drawn: Parameters, model: Model, rng: np.random.Generator) -> Parameters:
    """By the Chinese restaurant process: each species copies an earlier one, or keeps its own."""
    concentration = rng.gamma(model.priors.concentration_shape, 1 / model.priors.concentration_rate)
    leader = np.arange(len(drawn.beta))
    for j in range(1, leader.size):
        if rng.random() < j / (j + concentration):
            leader[j] = leader[rng.integers(j)]
    if model.clusters == "loadings":
        return replace(
            drawn, levels={k: own[leader] for k, own in drawn.levels.items()}, clusters=leader
        )
    return replace(
        drawn, beta=np.hstack([drawn.beta[:, :1], drawn.beta[leader, 1:]]), clusters=leader
    )


def _on_grid(size: int | tuple, rng: np.random.Generator) -> Floats:
    return np.asarray(rng.integers(2, size=size) * rng.integers(1, 101, size) / 100)


def _draw_pool(
    t: Floats, terms: int, among: Floats, sd: float, priors: Priors, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    gamma = rng.normal(0, sd, (terms, t.shape[1]))
    root = rng.standard_normal((terms + int(priors.v_extra_df), terms))
    v = priors.v_scale * np.linalg.inv(root.T @ root)
    scatter = np.linalg.cholesky(np.kron(among, v)) @ rng.standard_normal(len(t) * terms)
    return t @ gamma.T + scatter.reshape(-1, terms), gamma, v


def _draw_loadings(m: int, factors: int, priors: Priors, rng: np.random.Generator) -> Floats:
    shape, rate = priors.delta(factors)
    tau = np.cumprod(rng.gamma(shape, 1 / np.array(rate)))
    return rng.standard_t(priors.nu, (m, factors)) / np.sqrt(tau)


def _draw_extra(columns: Columns, priors: Priors, rng: np.random.Generator) -> Floats:
    size, ordinal = (
        (len(columns.families), columns.extras),
        [[f.name == "ordinal"] for f in columns.families],
    )
    variances = priors.dispersion_scale / rng.gamma(priors.dispersion_shape, size=size)
    return np.where(ordinal, rng.gamma(WIDTH_SHAPE, 1 / WIDTH_RATE, size), variances)
