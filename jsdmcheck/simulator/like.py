"""A scenario that copies a fit: its sites, visits, traits, tree, and species pool."""

from dataclasses import replace

import numpy as np

from jsdmcheck.config.schema import Grouping, Model, Study
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.data.formula import Formula, parse_formula, parse_offset
from jsdmcheck.data.responses import families_of
from jsdmcheck.errors import InputError, listing
from jsdmcheck.model.ordination import mean_loadings
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.model.partitions import PARTITIONS, representative
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.seeds import COMMUNITY, generator
from jsdmcheck.simulator.scenario import Fieldwork, Scenario, TrueClusters, TrueLevel
from jsdmcheck.simulator.sources import Side, Tabled
from jsdmcheck.simulator.structure import with_distances


def like_scenario(study: Study, dataset: Dataset, draws: Parameters) -> Scenario:
    """Of a fit by maximum likelihood, `draws` is the estimate, and its own species are planted."""
    survey, model, pooled = dataset.survey, study.model, draws.pooled()
    sites = Tabled(survey.covariates, survey.sites)
    species = Tabled(survey.traits, survey.species)
    families = families_of(survey.species, dataset.model)
    resampled = study.design.n_species not in (None, len(families))
    fixed = study.design.community == "fixed" or dataset.model.by_likelihood
    if resampled and (model.families or dataset.model.families or fixed):
        raise InputError(
            "n_species cannot change in a fixed community, one of several families, or one that "
            "was fitted by likelihood."
        )
    if survey.relatedness is not None and (study.design.n_species or 0) > len(families):
        raise InputError("n_species cannot exceed the number of species in the fit's tree.")
    means = loading_means(loadings := pooled.levels[SITE_LEVEL]) * (not fixed)
    scenario = Scenario(
        sites=_side(sites, study.design.n_sites, dataset.coding.formula, model.covariates, "site"),
        species=_side(
            species, study.design.n_species, dataset.trait_coding.formula, model.trait_formula, "sp"
        ),
        families=families,
        extra=np.median(pooled.extra, axis=0),
        classes=len(survey.classes),
        trials=parse_offset(dataset.model.trials),
        gamma=pooled.gamma.mean(axis=0),
        v=pooled.v.mean(axis=0),
        loading_sd=np.sqrt(np.maximum(loading_scales(loadings) ** 2 - means**2, 0)),
        loading_mean=tuple(means.tolist()),
        model=with_distances(model, survey.covariates),
        planted_offset=parse_offset(dataset.model.known_part),
        fitted_offset=parse_offset(model.known_part),
        surveyed=dataset.community.observed[:, : len(families)],
        levels={name: _level(own, pooled, name) for name, own in dataset.model.levels.items()},
        rho=None if pooled.rho is None else float(pooled.rho.mean()),
        relatedness=survey.relatedness,
        fieldwork=_fieldwork(dataset, pooled.detection, model),
        clusters=_clusters(dataset.model, draws),
    )
    if scenario.fitted_offset:
        _require_saved(Formula(((scenario.fitted_offset,),)), sites)
    if not fixed:
        return scenario
    if dataset.model.engine == "likelihood" and dataset.model.slope_model == "random":
        terms = set(range(1, len(scenario.gamma))) - set(dataset.community.in_axes)
        scenario = replace(scenario, redrawn=tuple(sorted(terms)))
    return _with_fitted_species(scenario, pooled, study.seed)


def _with_fitted_species(scenario: Scenario, pooled: Parameters, seed: int) -> Scenario:
    species, mean = scenario.draw_species(generator(seed, COMMUNITY)), pooled.map(_mean)
    levels = {name: mean_loadings(loadings) for name, loadings in pooled.levels.items()}
    fitted = replace(species.parameters, beta=mean.beta, levels=levels, detection=mean.detection)
    return replace(scenario, fixed=replace(species, parameters=fitted))


def _clusters(model: Model, draws: Parameters) -> TrueClusters | None:
    labels = draws.pooled(PARTITIONS).clusters
    return None if labels is None else TrueClusters(str(model.clusters), representative(labels))


def _mean(draws: Floats) -> Floats:
    return draws.mean(axis=0)


def _level(grouping: Grouping, pooled: Parameters, name: str) -> TrueLevel:
    """Factors with different ranges cannot be rotated, so each draw's are matched by their size."""
    loadings = pooled.levels[name]
    if not grouping.coordinates:
        return TrueLevel(grouping, loading_scales(loadings), np.zeros(loadings.shape[2]))
    squares = (loadings**2).mean(axis=1)
    order = np.argsort(-squares, axis=1)
    squares, ranges = (np.take_along_axis(a, order, 1) for a in (squares, pooled.ranges[name]))
    return TrueLevel(grouping, np.sqrt(_mean(squares)), np.median(ranges, axis=0))


def _fieldwork(dataset: Dataset, detection: Parameters | None, model: Model) -> Fieldwork | None:
    records, coding = dataset.survey.visits, dataset.visit_coding
    if not (records and coding and detection):
        return None
    table = Tabled(records.covariates, records.names)
    visits = _side(table, None, coding.formula, model.detection, "visit")
    return Fieldwork(
        visits, records.site, _mean(detection.gamma), _mean(detection.v), ~np.isnan(records.y)
    )


def loading_scales(loadings: Floats) -> Floats:
    """Root mean square loadings along each draw's principal axes, which no rotation changes."""
    if not loadings.size:
        return np.empty(0)
    singular = np.linalg.svd(loadings, compute_uv=False)
    scales = np.sqrt((singular**2).mean(axis=0) / loadings.shape[1])
    return np.pad(scales, (0, loadings.shape[2] - scales.size))


def loading_means(loadings: Floats) -> Floats:
    """Along those axes: the mean loading that gives two species their average covariance.

    Associations that mostly share a sign are all shrunk one way, a bias that mixed signs hide.
    """
    _, m, k = loadings.shape
    if m < 2 or not k:
        return np.zeros(k)
    left, singular, _ = np.linalg.svd(loadings, full_matrices=False)
    covariance = (singular**2 * (left.sum(axis=1) ** 2 - 1)).mean(axis=0) / (m * (m - 1))
    return np.pad(np.sqrt(np.maximum(covariance, 0)), (0, k - covariance.size))


def _side(table: Tabled, size: int | None, planted: Formula, text: str | None, prefix: str) -> Side:
    fitted = parse_formula(text, list(table.variables))
    _require_saved(fitted, table)
    return Side(table, size or len(table.names), planted, fitted, prefix)


def _require_saved(formula: Formula, table: Tabled) -> None:
    if unknown := [name for name in formula.variables if name not in table.variables]:
        raise InputError(f"The fit did not use {listing(unknown)}, so it did not save them.")
