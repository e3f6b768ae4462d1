"""Newton's method within limits, damped as by Levenberg and Marquardt."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, lapack

from jsdmcheck.engines.likelihood.objective import Evaluation
from jsdmcheck.numerics.arrays import Flags, Floats

MOST_STEPS = 400
LEAST_DAMPING, MOST_DAMPING = 1e-9, 1e12
# Where an estimate runs off, the curvature vanishes, and rounding can give it either sign.
FLAT = 1e-4
SLACK = 20  # for an undamped step, which along a curved ridge promises more than it gives
LONGEST_STEP = 2.0  # of a parameter that has limits: a log dispersion, or a loading


class Ascent(NamedTuple):
    end: Evaluation
    converged: bool
    steps: int


def movable(here: Evaluation, limits: Floats) -> Flags:
    """Those that are neither held, nor pressed against a limit."""
    low = (here.parameters <= limits[0]) & (here.gradient <= 0)
    return ~(low | (here.parameters >= limits[1]) & (here.gradient >= 0))


def maximise(
    objective: Callable[[Floats, Floats], Evaluation],
    here: Evaluation,
    limits_at: Callable[[Floats], Floats],
    tolerance: float,
) -> Ascent:
    """Converged means that a further step would gain under `tolerance`, and nothing curves up."""
    damping = 1.0
    for count in range(MOST_STEPS):
        limits = limits_at(here.parameters)
        free = np.flatnonzero(movable(here, limits))
        gradient, information = here.gradient[free], -here.hessian.take(free, 0).take(free, 1)
        step, damping = _damped_step(information, gradient, damping)
        if step @ gradient < 2 * tolerance:
            full, needed = _damped_step(information, gradient, LEAST_DAMPING)
            if full @ gradient < 2 * SLACK * tolerance:
                if needed <= max(FLAT, tolerance):
                    return Ascent(here, True, count)
                step = _off_the_saddle(information, gradient) / (1 + damping) ** 0.5
        there = here.parameters.copy()
        longest = np.where(np.isfinite(limits[0, free]), LONGEST_STEP, np.inf)
        there[free] = np.clip(there[free] + np.clip(step, -longest, longest), *limits[:, free])
        step = (there - here.parameters)[free]
        expected = float(step @ (gradient - information @ step / 2))
        trial = _attempt(objective, there, here.local) if expected > 0 else None
        ratio = _gain(here, trial, expected) / expected if trial else -1.0
        here = trial if trial and ratio > 0 else here
        damping *= 0.1 if ratio > 0.7 else 0.5 if ratio > 0.3 else 2 if ratio > 0 else 6
        # After a failure the damping must be large enough to shorten the step.
        shortening = 0.0 if ratio > 0 else abs(expected) / float(step @ step + 1e-300)
        damping = max(damping, LEAST_DAMPING, shortening)
        if damping > MOST_DAMPING:
            break
    return Ascent(here, False, count + 1)


def _damped_step(information: Floats, gradient: Floats, damping: float) -> tuple[Floats, float]:
    while True:
        damped = information.copy().T  # The same matrix, in the order that LAPACK works in.
        np.einsum("ii->i", damped)[:] += damping
        factor, failed = lapack.dpotrf(damped, lower=True, overwrite_a=True, clean=False)
        if not failed:
            return lapack.dpotrs(factor, gradient, lower=True)[0], damping
        damping *= 4


def _off_the_saddle(information: Floats, gradient: Floats) -> Floats:
    direction = eigh(information, subset_by_index=(0, 0))[1][:, 0]
    return 0.05 * direction * (1 if direction @ gradient >= 0 else -1)


def _attempt(objective: Callable, parameters: Floats, local: Floats) -> Evaluation | None:
    try:
        return objective(parameters, local)
    except FloatingPointError, np.linalg.LinAlgError:
        return None


def _gain(here: Evaluation, there: Evaluation, expected: float) -> float:
    """A small gain is taken from the gradients, since quadrature's error would swamp it."""
    measured = there.value - here.value
    if expected > 0.01 or abs(measured) > 0.1:
        return measured
    return float((here.gradient + there.gradient) @ (there.parameters - here.parameters) / 2)
