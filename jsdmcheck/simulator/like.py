"""A scenario that copies a fit: its sites, traits and missing cells, and its species pool."""

from dataclasses import replace

import numpy as np

from jsdmcheck.config.schema import Study
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.data.formula import Formula, parse_formula, parse_offset
from jsdmcheck.data.responses import families_of
from jsdmcheck.errors import InputError, listing
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.seeds import COMMUNITY, generator
from jsdmcheck.simulator.plant import Scenario, Species
from jsdmcheck.simulator.sources import Side, Tabled


def like_scenario(study: Study, dataset: Dataset, draws: Parameters) -> Scenario:
    survey, model, pooled = dataset.survey, study.model, draws.pooled()
    sites = Tabled(survey.covariates, survey.sites)
    species = Tabled(survey.traits, survey.species)
    families = families_of(survey.species, dataset.model)
    resampled = study.design.n_species not in (None, len(families))
    if resampled and (
        model.families or dataset.model.families or study.design.community == "fixed"
    ):
        raise InputError(
            "n_species cannot change in a fixed community, or one of several families."
        )
    scenario = Scenario(
        sites=_side(sites, study.design.n_sites, dataset.coding.formula, model.formula, "site"),
        species=_side(
            species, study.design.n_species, dataset.trait_coding.formula, model.trait_formula, "sp"
        ),
        families=families,
        extra=np.median(pooled.extra, axis=0),
        classes=len(survey.classes),
        trials=parse_offset(dataset.model.trials),
        gamma=pooled.gamma.mean(axis=0),
        v=pooled.v.mean(axis=0),
        loading_sd=loading_scales(pooled.loadings),
        model=model,
        planted_offset=parse_offset(dataset.model.offset),
        fitted_offset=parse_offset(model.offset),
        surveyed=dataset.community.observed[:, : len(families)],
    )
    if scenario.fitted_offset:
        _require_saved(Formula(((scenario.fitted_offset,),)), sites)
    if study.design.community == "random":
        return scenario
    traits, columns = scenario.draw_traits(generator(study.seed, COMMUNITY))
    beta, loadings = pooled.beta.mean(axis=0), _mean_loadings(pooled.loadings)
    return replace(scenario, fixed=Species(traits, columns, beta, loadings, scenario.extra))


def loading_scales(loadings: Floats) -> Floats:
    """Root mean square loadings along each draw's principal axes, which no rotation changes."""
    if not loadings.size:
        return np.empty(0)
    singular = np.linalg.svd(loadings, compute_uv=False)
    return np.sqrt((singular**2).mean(axis=0) / loadings.shape[1])


def _mean_loadings(loadings: Floats) -> Floats:
    """Loadings of the same rank whose Omega is nearest to the posterior mean of Omega."""
    count, _, factors = loadings.shape
    values, vectors = np.linalg.eigh(np.tensordot(loadings, loadings, ((0, 2), (0, 2))) / count)
    return (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :factors]


def _side(table: Tabled, size: int | None, planted: Formula, text: str | None, prefix: str) -> Side:
    fitted = parse_formula(text, list(table.variables))
    _require_saved(fitted, table)
    return Side(table, size or len(table.names), planted, fitted, prefix)


def _require_saved(formula: Formula, table: Tabled) -> None:
    if unknown := [name for name in formula.variables if name not in table.variables]:
        raise InputError(f"The fit did not use {listing(unknown)}, so it did not save them.")
