"""From several starts to the best maximum."""

from typing import NamedTuple

import numpy as np

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.likelihood.choice import Choice
from jsdmcheck.engines.likelihood.newton import Ascent, maximise
from jsdmcheck.engines.likelihood.objective import Objective
from jsdmcheck.engines.likelihood.structure import Structure
from jsdmcheck.model.community import Community
from jsdmcheck.threads import in_threads

TOLERANCE = 1e-6  # in the log-likelihood
ROUGH_TOLERANCE, GRID_TOLERANCE, ROUGH_NODES = 0.5, 1e-4, 3


class Climb(NamedTuple):
    objective: Objective
    ascent: Ascent


def search(
    community: Community, model: Model, choice: Choice, rng: np.random.Generator, threads: int
) -> tuple[Climb, list[float]]:
    """The best climb, and the maximum that each reached: NaN if it reached none."""
    jitters = [None, *rng.spawn(choice.starts - 1)]
    climbs = in_threads(lambda jitter: _attempt(community, model, choice, jitter), jitters, threads)
    begun = [climb for climb in climbs if climb]
    if not begun:
        raise FloatingPointError("the likelihood was not finite at any start, so the fit failed")
    # An approximation can rise without end where it breaks down, so only a maximum counts.
    best = max(begun, key=lambda climb: (climb.ascent.converged, climb.ascent.end.value))
    return best, [c.ascent.end.value if c and c.ascent.converged else np.nan for c in climbs]


def _attempt(
    community: Community, model: Model, choice: Choice, jitter: np.random.Generator | None
) -> Climb | None:
    try:
        return climb(Structure(community, model, jitter), choice)
    except FloatingPointError, np.linalg.LinAlgError:
        return None


def climb(structure: Structure, choice: Choice) -> Climb:
    """Sums over nodes are dear, so a closed form or a coarse grid takes the first steps."""
    limits_at, (parameters, local) = structure.unknowns.limits_at, structure.start
    has_closed_form = any(family.loose_bound for family in structure.community.columns.families)
    if choice.nodes or (choice.method == "tight_variational" and has_closed_form):
        nodes, tolerance = (
            (ROUGH_NODES, GRID_TOLERANCE) if structure.squares else (0, ROUGH_TOLERANCE)
        )
        rough = Objective(structure, "variational", nodes)
        end = maximise(rough, rough(parameters, local), limits_at, tolerance).end
        parameters, local = end.parameters, end.local
    objective = Objective(structure, choice.computed_as, choice.nodes)
    return Climb(objective, maximise(objective, objective(parameters, local), limits_at, TOLERANCE))
