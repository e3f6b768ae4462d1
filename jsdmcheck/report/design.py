"""A scenario in the form that the templates describe it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from jsdmcheck.config.schema import Priors
from jsdmcheck.data.levels import build_levels
from jsdmcheck.engines.likelihood.choice import EXACT, choose
from jsdmcheck.harness.communities import CommunityExperiment, template
from jsdmcheck.harness.replicate import Replicate
from jsdmcheck.seeds import TEMPLATE, generator
from jsdmcheck.simulator.scenario import Scenario
from jsdmcheck.simulator.sources import Tabled


def design_context(
    experiment: CommunityExperiment, replicates: Sequence[Replicate] = ()
) -> dict[str, Any]:
    scenario, rng = experiment.scenario, generator(experiment.seed, TEMPLATE)
    sites, (species, _) = scenario.sites.draw(rng), scenario.draw_traits(rng)
    groups = scenario.columns(scenario.families).groups()
    terms = zip(sites.planted_terms, scenario.gamma, np.sqrt(np.diag(scenario.v)), strict=True)
    inside = scenario.axes.terms if scenario.axes else []
    levels = build_levels(scenario.groupings, sites.variables)
    return fit_context(experiment, replicates) | {
        "fitted_families": scenario.fitted_families(species.rows),
        "extras": {
            f.name: scenario.extra[own, : f.extras].mean(axis=0).tolist()
            for f, own in groups
            if f.extras
        },
        "planted": [own for a, own in enumerate(terms) if a not in inside],
        "axis_terms": [sites.planted_terms[a] for a in inside],
        "planted_traits": species.planted_terms[1:],
        "own_sites": isinstance(scenario.sites.source, Tabled),
        "missing": 0 if scenario.surveyed is None else 1 - scenario.surveyed.mean(),
        "levels": [(v.name, v.sizes.size, scenario.levels[v.name]) for v in levels],
        "detection": scenario.fieldwork and expit(scenario.fieldwork.gamma[0, 0]),
        "unfitted": _unfitted(scenario),
    }


def fit_context(experiment: CommunityExperiment, replicates: Sequence[Replicate]) -> dict[str, Any]:
    """The part that depends on the engine."""
    scenario, engine = experiment.scenario, experiment.engine.name
    priors = scenario.model.priors if scenario.model.engine == "gibbs" else Priors()
    return {
        "scenario": scenario,
        "engine": engine,
        "versions": sorted({own.version for own in replicates} - {""}),
        "chains": engine in ("gibbs", "hmsc") or any(own.max_rhat > 0 for own in replicates),
        "method": _method(experiment),
        "priors": {key: own for key, own in priors if own != getattr(Priors(), key)},
    }


def _method(experiment: CommunityExperiment) -> str:
    """How one of our engines evaluates the likelihood that it maximises, if it does."""
    scenario, engine = experiment.scenario, experiment.engine.name
    if engine == "likelihood":
        return choose(template(scenario, experiment.seed), scenario.model).method
    return EXACT if engine == "occupancy" else ""


def _unfitted(scenario: Scenario) -> list[str]:
    sites, model = scenario.sites, scenario.model
    return [
        *(name for name in sites.planted.variables if name not in sites.fitted.variables),
        *(f"the level {name}" for name in scenario.levels if name not in model.levels),
        *(["the offset or area"] if scenario.planted_offset and not scenario.fitted_offset else []),
        *(["the tree"] if scenario.rho and not model.phylogeny else []),
    ]
