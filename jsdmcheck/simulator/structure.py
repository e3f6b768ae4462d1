"""The levels and the visits of a design."""

import numpy as np
from scipy.special import logit

from jsdmcheck.config.schema import Design, Grouping, Level, Model, PlantedLevel, Variable
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.formula import parse_formula, quote
from jsdmcheck.data.levels import build_levels, level_columns, require_informative
from jsdmcheck.errors import InputError
from jsdmcheck.simulator.scenario import Fieldwork, TrueAxes, TrueClusters, TrueLevel
from jsdmcheck.simulator.sources import Side, Simulated, Tabled, require_simulated

CERTAIN = 30.0  # on the logit scale


def planted_levels(design: Design) -> dict[str, PlantedLevel]:
    """With the coordinates that a simulated spatial level has by default."""
    levels, taken = {}, {*design.gamma, *design.covariates}
    for name, level in design.levels.items():
        key, simulated = f"design.levels.{name}", design.sites is None
        if simulated and level.range is not None and not level.coordinates:
            level = level.model_copy(update={"coordinates": ["x", "y"]})
        if (level.range is None) == bool(level.coordinates):
            raise InputError(f"{key}: range and coordinates go together.")
        if not simulated and (level.units or level.unbalanced):
            raise InputError(f"{key}: the table of sites decides its units.")
        if simulated and not (level.units or level.coordinates):
            raise InputError(f"{key} needs a number of units, or a range.")
        if simulated and (clash := taken & {name, *level_columns({name: level})}):
            raise InputError(f"{key}: the name {clash.pop()!r} is taken. Choose another.")
        levels[name], taken = level, taken | {name, *level.coordinates}
    return levels


def true_levels(design: Design) -> dict[str, TrueLevel]:
    return {
        name: TrueLevel(level, scales, np.full(scales.size, level.range or 0.0))
        for name, level in design.levels.items()
        for scales in [np.array([sd for sd in level.loading_sd if sd > 0])]
    }


def fitted_levels(design: Design, model: Model) -> dict[str, Level]:
    """Whatever the model section leaves out is as it was planted."""
    given = (
        model.levels
        if "levels" in model.model_fields_set
        else dict.fromkeys(design.levels, Level())
    )
    levels = {}
    for name, level in given.items():
        planted = design.levels.get(name, Grouping()).model_dump(include={*Grouping.model_fields})
        planted["within"] = planted["within"] if planted["within"] in levels else None
        levels[name] = Level(**planted | level.model_dump(exclude_unset=True))
    return levels


def with_distances(model: Model, variables: Variables) -> Model:
    """Default distances follow the extent, but every replicate must report the same ones."""
    levels = dict(model.levels)
    if set(level_columns(levels)) <= set(variables):  # Otherwise the scenario says what is wrong.
        require_informative(built := build_levels(levels, variables))
        for level in built:
            distances = list(level.space.distances) if level.space else []
            levels[level.name] = levels[level.name].model_copy(update={"distances": distances})
    return model.model_copy(update={"levels": levels})


def fieldwork(design: Design, sites: Side, model: Model) -> Fieldwork | None:
    if not design.has_fieldwork:
        return None
    names = list(design.detection_effects)
    planted, fitted = (
        parse_formula(" + ".join(map(quote, names))),
        parse_formula(model.detection, names),
    )
    require_simulated(fitted.variables, names, "design.detection_effects")
    count = len(sites.source.names) if isinstance(sites.source, Tabled) else sites.size
    source = Simulated(dict.fromkeys(names, Variable()), np.eye(len(names)))
    means = [min(logit(design.detection), CERTAIN), *design.detection_effects.values()]
    return Fieldwork(
        visits=Side(source, count * design.visits, planted, fitted, "visit"),
        site=np.repeat(np.arange(count), design.visits),
        gamma=np.array(means)[:, None],
        v=design.detection_sd**2 * np.eye(len(means)),
    )


def true_axes(design: Design, terms: tuple[str, ...]) -> TrueAxes | None:
    if (axes := design.ordination) is None:
        return None
    residual = [axes.residual_sd] * len(axes.concurrent) + [0.0] * len(axes.constrained)
    columns = [terms.index(name) for name in axes.covariates]
    return TrueAxes(columns, np.array(axes.concurrent + axes.constrained), np.array(residual))


def true_clusters(design: Design) -> TrueClusters | None:
    if (own := design.clusters) is None:
        return None
    return TrueClusters(own.of, np.arange(design.n_species or 0) % own.count, own.separation)
