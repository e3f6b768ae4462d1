"""One factor's posterior at a further level, approximated with the prior's own neighbours:

    score_u = centre_u + keep_u (its prior mean given its neighbours) + spread_u e_u.

The e are then nearly independent standard normals, whether the prior or the data dominate, and
every pass over them is linear in the units. It affects only mixing, never the posterior.
"""

import numpy as np
from numpy import float32 as f32

from jsdmcheck.engines.gibbs.state import Units
from jsdmcheck.numerics import kriging, linalg
from jsdmcheck.numerics.arrays import Singles
from jsdmcheck.numerics.elementary import HALF, ONE, ZERO, log
from jsdmcheck.numerics.jit import inline, kernel
from jsdmcheck.numerics.kriging import Process


@kernel
def approximate(process: Process, size: float, units: Units, h: int) -> None:
    """From the last unit back, each passes its evidence on as if its neighbours moved as one.

    `size` is the prior's SD.
    """
    keep, spread, centre, shrink = units.keep[h], units.spread[h], units.centre[h], f32(size**-2)
    linalg.set_scaled(units.information[h], 1.0, spread)
    linalg.set_scaled(units.evidence[h], 1.0, centre)
    for u in range(process.precision.size - 1, -1, -1):
        prior, gathered, together = shrink * process.precision[u], max(spread[u], ZERO), ZERO
        variance = ONE / (prior + gathered)
        keep[u], spread[u] = prior * variance, np.sqrt(variance)
        for a in range(process.neighbours.number[u]):
            together += process.weights[u, a]
        pass_back(process, u, together * keep[u] * gathered, spread)
        pass_back(process, u, keep[u] * centre[u], centre)
        centre[u] *= variance


@kernel
def convert(process: Process, size: float, units: Units, h: int, to_scores: bool) -> float:
    """Between the scores and e, which is held in `momentum`. Returns the log prior density of e."""
    keep, spread, centre = units.keep[h], units.spread[h], units.centre[h]
    scores, noise, squares, log_jacobian = units.scores[h], units.momentum[h], 0.0, 0.0
    for u in range(process.precision.size):
        inherited = kriging.expected(process, scores, u)
        if to_scores:
            scores[u] = centre[u] + keep[u] * inherited + spread[u] * noise[u]
        else:
            noise[u] = (scores[u] - centre[u] - keep[u] * inherited) / spread[u]
        squares += process.precision[u] * (scores[u] - inherited) ** 2
    for u in range(process.precision.size):
        log_jacobian += float(HALF * log(keep[u]))
    return log_jacobian - squares / (2 * size * size)


@inline
def pass_back(process: Process, u: int, amount: f32, out: Singles) -> None:
    for a in range(process.neighbours.number[u]):
        out[process.neighbours.which[u, a]] += process.weights[u, a] * amount
