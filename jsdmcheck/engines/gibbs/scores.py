"""Update all of a further level's scores at once, by Hamiltonian Monte Carlo.

The dynamics run in the e of approximation.py, so one step moves a broad pattern as easily as a
single unit. Without space, that is a diagonal mass matrix.

Kicks of tan(step / 2) and drifts of sin(step) turn a standard normal exactly. Plain leapfrog steps
would have to shrink as the units grow in number, even if the approximation were perfect.
"""

import math

import numpy as np
from numpy import float32 as f32

from jsdmcheck.engines.gibbs.approximation import approximate, pass_back
from jsdmcheck.engines.gibbs.hamiltonian import tuned_step
from jsdmcheck.engines.gibbs.state import Chain, Generator, Responses, Units
from jsdmcheck.engines.gibbs.units import factors_of, log_likelihood, process_of, size
from jsdmcheck.numerics import kriging, linalg, normal
from jsdmcheck.numerics.jit import inline, kernel
from jsdmcheck.numerics.kriging import Process

TRAJECTORY = 2.2
MAX_LEAPFROGS = 24


@kernel
def update_scores(
    chain: Chain, responses: Responses | None, units: Units, r: int, adapt: float, rng: Generator
) -> float:
    """Returns the log likelihood at the new scores."""
    leapfrogs = min(int(TRAJECTORY / units.step[r] + rng.random()), MAX_LEAPFROGS)
    step, count = units.step[r] * (1 - 0.5 * rng.random() ** 2), size(units, r)
    for h in factors_of(units, r):
        process = process_of(units, r, chain.factors.range[h])
        approximate(process, 1.0, units, h)
        kriging.whiten(process, units.scores[h], units.white[h])
        linalg.set_scaled(units.scores[h], 1.0, units.start[h])
        units.momentum[h].fill(0)
        normal.add_normals(units.momentum[h][:count], rng)
    energy = _energy(units, r)
    before = after = log_likelihood(chain, responses, units, r)
    for done in range(leapfrogs + 1):
        for h in factors_of(units, r):
            process = process_of(units, r, chain.factors.range[h])
            kick(process, units, h, f32(math.tan(step / 2) * (2 if 0 < done < leapfrogs else 1)))
            if done < leapfrogs:
                drift(process, units, h, f32(math.sin(step)))
        if done < leapfrogs:
            after = log_likelihood(chain, responses, units, r)
    log_ratio = after - before + energy - _energy(units, r)
    units.step[r] = tuned_step(units.step[r], log_ratio, adapt)
    if log_ratio > -rng.standard_exponential() and math.isfinite(after):
        return after
    for h in factors_of(units, r):
        linalg.set_scaled(units.start[h], 1.0, units.scores[h])
    return before


@inline
def _energy(units: Units, r: int) -> float:
    """Of the prior and the momentum."""
    total = 0.0
    for h in factors_of(units, r):
        white, momentum = units.white[h], units.momentum[h]
        for u in range(size(units, r)):
            total += white[u] * white[u] + momentum[u] * momentum[u]
    return total / 2


@kernel
def kick(process: Process, units: Units, h: int, step: f32) -> None:
    """Add the gradient of the log posterior in e to the momentum. It uses up `force`."""
    force, white, keep, spread = units.force[h], units.white[h], units.keep[h], units.spread[h]
    momentum = units.momentum[h]
    for u in range(process.precision.size - 1, -1, -1):
        pull = white[u] * np.sqrt(process.precision[u])
        total = force[u] - pull
        momentum[u] += step * spread[u] * total
        pass_back(process, u, keep[u] * total + pull, force)


@kernel
def drift(process: Process, units: Units, h: int, step: f32) -> None:
    """Move e along the momentum, and with it the scores and their whitened form."""
    change, white, keep, spread = units.force[h], units.white[h], units.keep[h], units.spread[h]
    momentum, scores = units.momentum[h], units.scores[h]
    for u in range(process.precision.size):
        inherited = kriging.expected(process, change, u)
        change[u] = own = keep[u] * inherited + step * spread[u] * momentum[u]
        scores[u] += own
        white[u] += (own - inherited) * np.sqrt(process.precision[u])
