"""One species over the unit square, under the three ways of tying presence to a surface."""

from typing import NamedTuple

import numpy as np

from jsdmcheck.model.space import Space
from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.simulator.scenario import Scenario
from jsdmcheck.simulator.sources import Simulated

SIDE, SHORT_SHARE = 90, 0.15  # cells; the short range as a share of the long, if none is planted


class Surfaces(NamedTuple):
    shared: Floats  # the intercept and the spatial factors
    presence: dict[str, Flags]
    planted: str


def surfaces(scenario: Scenario, rng: np.random.Generator) -> Surfaces | None:
    """For a typical species, with the covariates at zero. None without a simulated plane."""
    planes = (
        own
        for own in scenario.levels.values()
        if len(own.grouping.coordinates) == 2 and own.ranges.any()
    )
    level = next(planes, None)
    if (
        level is None
        or set(scenario.families) != {"probit"}
        or not isinstance(scenario.sites.source, Simulated)
    ):
        return None
    space = Space(np.argwhere(np.ones((SIDE, SIDE))) / (SIDE - 1), 2**0.5, ())
    short = level.grouping.short_range or SHORT_SHARE * level.ranges[0]
    shared = scenario.gamma[0, 0] + np.linalg.norm(level.loading_sd) * space.draw(
        level.ranges[0], rng
    )
    noises = {
        "conditional": space.draw(0, rng),
        "clipped": 0,
        "two-process": space.draw(short, rng),
    }
    planted = (
        "clipped"
        if scenario.clipped
        else "two-process"
        if level.grouping.short_range
        else "conditional"
    )
    presence = {name: (shared + noise > 0).reshape(SIDE, SIDE) for name, noise in noises.items()}
    return Surfaces(shared.reshape(SIDE, SIDE), presence, planted)
