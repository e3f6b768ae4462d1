"""Draw one community, and state its truth in the terms of the fitted model."""

from dataclasses import dataclass, replace

import numpy as np

from jsdmcheck.config.schema import MAX_COUNT
from jsdmcheck.data.coding import axis_columns, offset_values, trial_counts
from jsdmcheck.data.levels import build_levels
from jsdmcheck.errors import InputError
from jsdmcheck.model.community import Community
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.visits import Visits, visits_of
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.simulator.scenario import Fieldwork, Scenario, Species
from jsdmcheck.simulator.sources import Sample


@dataclass(frozen=True)
class Planted:
    community: Community  # as the fit sees it
    truth: Posterior
    sites: Sample
    species: Species
    visits: Sample | None
    detections: Visits | None  # whether or not the fit sees them


def plant(scenario: Scenario, rng: np.random.Generator) -> Planted:
    species, model = scenario.species_of(rng), scenario.model
    sites, visits = scenario.sites.draw(rng), None
    world = _unrecorded(scenario, sites, species)
    if scenario.fieldwork:
        visits, blank = _draw_visits(scenario.fieldwork, sites, species, rng)
        world = replace(world, visits=blank)
    recorded = world.simulate(species.parameters, rng)
    if (recorded.y[:, species.columns.having("counts")] > MAX_COUNT).any():
        raise InputError(f"The design gave a count above the limit of {MAX_COUNT:,}.")
    community = replace(
        recorded,
        x=sites.fitted,
        offset=offset_values(scenario.fitted_offset, sites.variables, sites.names),
        columns=scenario.columns(scenario.fitted_families(species.traits.rows)),
        levels=build_levels(model.levels, sites.variables),
        relatedness=world.relatedness if model.phylogeny else None,
        visits=None,
        in_axes=axis_columns(model, sites.fitted_columns, scenario.sites.fitted.variables),
    )
    if visits and recorded.visits and model.detection is not None:
        fitted = replace(recorded.visits, x=visits.fitted, terms=visits.fitted_terms)
        community = replace(community, visits=fitted)
    if scenario.clusters and scenario.clusters.of != model.clusters:  # The fit's kind has none.
        species = replace(species, parameters=replace(species.parameters, clusters=None))
    truth = _truth(species, sites, visits, replace(world, levels=community.levels))
    return Planted(community, truth, sites, species, visits, recorded.visits)


def _unrecorded(scenario: Scenario, sites: Sample, species: Species) -> Community:
    """The planted world, with a zero wherever there will be a record."""
    traits, columns = species.traits, species.columns
    y = np.zeros((len(sites.names), len(columns.families)))
    if scenario.surveyed is not None:
        y[~scenario.surveyed[np.ix_(sites.rows, traits.rows[columns.owners])]] = np.nan
    return Community(
        y=y,
        x=sites.planted,
        t=traits.fitted,
        offset=offset_values(scenario.planted_offset, sites.variables, sites.names),
        trials=trial_counts(scenario.trials, sites.variables, sites.names),
        columns=columns,
        species=columns.names(traits.names),
        terms=sites.fitted_terms,
        trait_terms=traits.fitted_terms,
        levels=build_levels(scenario.groupings, sites.variables),
        relatedness=columns.relatedness(species.tree.relatedness if species.tree else None),
    )


def _draw_visits(
    fieldwork: Fieldwork, sites: Sample, species: Species, rng: np.random.Generator
) -> tuple[Sample, Visits]:
    rows, site = visits_of(
        fieldwork.site, 1 + int(max(fieldwork.site.max(), sites.rows.max())), sites.rows
    )
    sample, y = fieldwork.visits.draw(rng).at(rows), np.zeros((rows.size, species.traits.rows.size))
    if fieldwork.looked is not None:
        y[~fieldwork.looked[np.ix_(rows, species.traits.rows)]] = np.nan
    return sample, Visits(y, sample.planted, sample.planted_terms, site, len(sites.names))


def _truth(species: Species, sites: Sample, visits: Sample | None, world: Community) -> Posterior:
    """The fitted terms come first, so one row index serves the truth and the fit."""
    x, parameters = _in_fitted_terms(species.parameters, sites)
    parameters = replace(parameters, gamma=parameters.gamma @ _express(species.traits)[1].T)
    if visits and world.visits and parameters.detection:
        by_visit, detection = _in_fitted_terms(parameters.detection, visits)
        parameters = replace(parameters, detection=detection)
        world = replace(world, visits=replace(world.visits, x=by_visit))
    return Posterior(parameters.map(lambda array: array[None, None]), replace(world, x=x))


def _in_fitted_terms(planted: Parameters, sample: Sample) -> tuple[Floats, Parameters]:
    x, by_term = _express(sample)
    beta, gamma, v = (
        planted.beta @ by_term.T,
        by_term @ planted.gamma,
        by_term @ planted.v @ by_term.T,
    )
    return x, replace(planted, beta=beta, gamma=gamma, v=v)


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
