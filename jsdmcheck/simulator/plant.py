"""Draw one community, and state its truth in the terms of the fitted model."""

from dataclasses import dataclass, replace

import numpy as np

from jsdmcheck.config.schema import Model
from jsdmcheck.data.coding import offset_values
from jsdmcheck.data.expression import Expression
from jsdmcheck.model.community import Community
from jsdmcheck.model.families import FAMILIES, draw_responses
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.simulator.sources import Sample, Side


@dataclass(frozen=True)
class Species:
    traits: Sample
    beta: Floats
    loadings: Floats


@dataclass(frozen=True)
class Scenario:
    """Everything that a replicate needs but its seed."""

    sites: Side
    species: Side
    family: str
    gamma: Floats  # planted terms by planted trait terms
    v: Floats
    loading_sd: Floats
    model: Model
    planted_offset: Expression | None = None
    fitted_offset: Expression | None = None
    fixed: Species | None = None
    surveyed: Flags | None = None  # by the rows of the two sources
    visits: int = 1
    detection: float = 1.0

    def draw_species(self, rng: np.random.Generator) -> Species:
        traits = self.species.draw(rng)
        m = len(traits.names)
        scatter = rng.multivariate_normal(np.zeros(len(self.v)), self.v, m, method="eigh")
        loadings = self.loading_sd * rng.standard_normal((m, self.loading_sd.size))
        return Species(traits, traits.planted @ self.gamma.T + scatter, loadings)


@dataclass(frozen=True)
class Planted:
    community: Community  # as the fit sees it
    truth: Posterior
    sites: Sample
    traits: Sample
    records: Flags  # (visits, sites, species)


def plant(scenario: Scenario, rng: np.random.Generator) -> Planted:
    species = scenario.fixed or scenario.draw_species(rng)
    sites, traits = scenario.sites.draw(rng), species.traits
    offset = offset_values(scenario.planted_offset, sites.variables, sites.names)
    families = (FAMILIES[scenario.family],) * len(traits.names)
    fixed = offset[:, None] + sites.planted @ species.beta.T
    present = draw_responses(families, fixed, species.loadings, rng) > 0
    records = np.array(
        [present & (rng.random(present.shape) < scenario.detection) for _ in range(scenario.visits)]
    )
    y = records.max(axis=0).astype(float)
    if scenario.surveyed is not None:
        y[~scenario.surveyed[np.ix_(sites.rows, traits.rows)]] = np.nan
    community = Community(
        y=y,
        x=sites.fitted,
        t=traits.fitted,
        offset=offset_values(scenario.fitted_offset, sites.variables, sites.names),
        families=(FAMILIES[scenario.model.family],) * len(traits.names),
        species=tuple(traits.names),
        terms=sites.fitted_terms,
        trait_terms=traits.fitted_terms,
    )
    world = replace(community, offset=offset, families=families)
    return Planted(community, _truth(scenario, species, sites, world), sites, traits, records)


def _truth(scenario: Scenario, species: Species, sites: Sample, world: Community) -> Posterior:
    """The fitted terms come first, so one row index serves the truth and the fit."""
    x, by_term = _express(sites)
    _, by_trait = _express(species.traits)
    parameters = Parameters(
        beta=species.beta @ by_term.T,
        gamma=by_term @ scenario.gamma @ by_trait.T,
        v=by_term @ scenario.v @ by_term.T,
        levels={SITE_LEVEL: species.loadings},
    )
    return Posterior(parameters.map(lambda array: array[None, None]), replace(world, x=x))


def _express(sample: Sample) -> tuple[Floats, Floats]:
    """The fitted columns, then any planted ones that they cannot make; and the map to these.

    So a fitted term that was not planted has truth 0, and a planted x that is fitted as
    poly(x, 2) is found in its first column.
    """
    basis = sample.fitted
    weights = np.zeros((basis.shape[1] + len(sample.planted_terms), len(sample.planted_terms)))
    for a, (name, column) in enumerate(zip(sample.planted_terms, sample.planted.T, strict=True)):
        if name in sample.fitted_terms:
            weights[sample.fitted_terms.index(name), a] = 1
            continue
        solved = np.linalg.lstsq(sample.fitted, column)[0]
        if len(basis) > len(solved) and np.allclose(sample.fitted @ solved, column, atol=1e-8):
            weights[: solved.size, a] = np.where(np.abs(solved) > 1e-8, solved, 0)
        else:
            weights[basis.shape[1], a] = 1
            basis = np.column_stack([basis, column])
    return basis, weights[: basis.shape[1]]
