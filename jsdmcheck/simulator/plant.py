"""Draw one community, and state its truth in the terms of the fitted model."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from jsdmcheck.config.schema import MAX_COUNT, Model
from jsdmcheck.data.coding import offset_values, trial_counts
from jsdmcheck.data.expression import Expression
from jsdmcheck.data.responses import families_of
from jsdmcheck.errors import InputError
from jsdmcheck.model.community import Community
from jsdmcheck.model.families import Columns
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.simulator.sources import Sample, Side, Tabled


@dataclass(frozen=True)
class Species:
    traits: Sample
    columns: Columns
    beta: Floats
    loadings: Floats
    extra: Floats


@dataclass(frozen=True)
class Scenario:
    """Everything that a replicate needs but its seed."""

    sites: Side
    species: Side
    families: list[str]  # planted, by the rows of the species' source
    extra: Floats  # by the columns that those families make
    gamma: Floats  # planted terms by planted trait terms
    v: Floats
    loading_sd: Floats
    model: Model
    classes: int = 2
    trials: Expression | None = None
    planted_offset: Expression | None = None
    fitted_offset: Expression | None = None
    fixed: Species | None = None
    surveyed: Flags | None = None  # by the rows of the two sources
    visits: int = 1
    detection: float = 1.0

    def __post_init__(self) -> None:
        """Otherwise an estimate and its truth would be on different scales."""
        for pair in set(
            zip(self.families, self.fitted_families(range(len(self.families))), strict=True)
        ):
            if len(set(pair)) > 1 and Columns.of(pair).having("counts").size < 2:
                raise InputError(
                    f"{pair[0]} responses are planted but {pair[1]} ones fitted. Only the count "
                    "families share a scale, so only they can stand in for one another."
                )

    def fitted_families(self, rows: Iterable[int]) -> list[str]:
        source = self.species.source
        names = families_of(
            source.names if isinstance(source, Tabled) else self.species.names, self.model
        )
        return [names[row] for row in rows]

    def draw_traits(self, rng: np.random.Generator) -> tuple[Sample, Columns]:
        """The species, with a row of traits for each column of the responses."""
        traits = self.species.draw(rng)
        columns = Columns.of([self.families[row] for row in traits.rows], self.classes)
        planted, planted_terms = columns.traits(traits.planted, traits.planted_terms)
        fitted, fitted_terms = columns.traits(traits.fitted, traits.fitted_terms)
        traits = replace(traits, planted=planted, planted_terms=planted_terms)
        return replace(traits, fitted=fitted, fitted_terms=fitted_terms), columns

    def draw_species(self, rng: np.random.Generator) -> Species:
        traits, columns = self.draw_traits(rng)
        m = len(traits.planted)
        scatter = rng.multivariate_normal(np.zeros(len(self.v)), self.v, m, method="eigh")
        loadings = self.loading_sd * rng.standard_normal((m, self.loading_sd.size))
        source = Columns.of(self.families)
        second = {row: source.n_species + i for i, row in enumerate(source.hurdles)}
        extra = self.extra[[*traits.rows, *(second[traits.rows[j]] for j in columns.hurdles)]]
        return Species(traits, columns, traits.planted @ self.gamma.T + scatter, loadings, extra)


@dataclass(frozen=True)
class Planted:
    community: Community  # as the fit sees it
    truth: Posterior
    sites: Sample
    traits: Sample
    detections: Flags | None  # (visits, sites, species), if the design has visits


def plant(scenario: Scenario, rng: np.random.Generator) -> Planted:
    species = scenario.fixed or scenario.draw_species(rng)
    sites, traits = scenario.sites.draw(rng), species.traits
    world = _unrecorded(scenario, sites, species)
    planted = replace(world, x=sites.planted)
    y, detections = planted.simulate(species.beta, species.loadings, species.extra, rng), None
    if (y[:, species.columns.having("counts")] > MAX_COUNT).any():
        raise InputError(f"The design gave a count above the limit of {MAX_COUNT:,}.")
    if scenario.visits > 1 or scenario.detection < 1:
        seen = (rng.random(y.shape) < scenario.detection for _ in range(scenario.visits))
        detections = np.array([(y > 0) & visit for visit in seen])
        y = detections.max(axis=0).astype(float)
    community = replace(
        world,
        y=y,
        offset=offset_values(scenario.fitted_offset, sites.variables, sites.names),
        columns=Columns.of(scenario.fitted_families(traits.rows), scenario.classes),
    )
    return Planted(community, _truth(scenario, species, sites, world), sites, traits, detections)


def _unrecorded(scenario: Scenario, sites: Sample, species: Species) -> Community:
    """The planted families and offset, with a zero wherever there will be a record."""
    traits, columns = species.traits, species.columns
    y = np.zeros((len(sites.names), len(columns.families)))
    if scenario.surveyed is not None:
        y[~scenario.surveyed[np.ix_(sites.rows, traits.rows[columns.owners])]] = np.nan
    return Community(
        y=y,
        x=sites.fitted,
        t=traits.fitted,
        offset=offset_values(scenario.planted_offset, sites.variables, sites.names),
        trials=trial_counts(scenario.trials, sites.variables, sites.names),
        columns=columns,
        species=columns.names(traits.names),
        terms=sites.fitted_terms,
        trait_terms=traits.fitted_terms,
    )


def _truth(scenario: Scenario, species: Species, sites: Sample, world: Community) -> Posterior:
    """The fitted terms come first, so one row index serves the truth and the fit."""
    x, by_term = _express(sites)
    _, by_trait = _express(species.traits)
    parameters = Parameters(
        beta=species.beta @ by_term.T,
        gamma=by_term @ scenario.gamma @ by_trait.T,
        v=by_term @ scenario.v @ by_term.T,
        levels={SITE_LEVEL: species.loadings},
        extra=species.extra,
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
