"""Standard errors of any function of the estimates, by the delta method.

An estimate that does not exist runs off along a direction in which the information vanishes, or
stops at a limit. Whatever changes along such a direction is flagged, and gets no standard error.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jsdmcheck.engines.likelihood.batch import mean_and_root
from jsdmcheck.engines.likelihood.newton import movable
from jsdmcheck.engines.likelihood.objective import Evaluation, Objective
from jsdmcheck.engines.likelihood.terms import PLAIN
from jsdmcheck.numerics.arrays import Flags, Floats

WEAK = 1e-3  # information: a standard error above 30 on the link scale
NO_INFORMATION, UNDER_WAY = 1e-5, 0.02  # the second is the length of a further Newton step
STEP_IN_SDS, LONGEST_STEP = 0.05, 0.02
NOISE = 3e-4  # in a slope along a weak direction, from single precision and an unfinished search
RUNAWAY_SD = 3.0


@dataclass(frozen=True)
class Uncertainty:
    """The principal directions of the information, then those of the locals given the rest."""

    end: Evaluation
    directions: Floats  # (directions, parameters)
    following: Floats  # (directions, units, latent variables)
    information: Floats  # along each
    runaway: Flags  # along each, the search was still under way, or nothing changes
    gradient: float  # the largest in any direction, per standard error
    least_information: float

    @classmethod
    def of(cls, end: Evaluation, limits: Floats, size: int = 0) -> Uncertainty:
        """With room for `size` latent variables in each unit, which do not yet follow."""
        free = movable(end, limits)
        values, vectors = np.linalg.eigh(-end.hessian[np.ix_(free, free)])
        stopped = np.flatnonzero(~free & (limits[0] < limits[1]))
        directions = np.zeros((values.size + stopped.size + size, free.size))
        directions[: values.size, free] = vectors.T
        directions[values.size + np.arange(stopped.size), stopped] = 1
        following = np.zeros((len(directions), len(end.local), size))
        information = np.concatenate([values, np.zeros(stopped.size), np.ones(size)])
        slopes = np.abs(end.gradient[free] @ vectors)
        runaway = information < WEAK
        runaway[: values.size] &= (slopes > UNDER_WAY * values) | (values < NO_INFORMATION)
        gradient = float((slopes / np.maximum(values, WEAK) ** 0.5).max())
        return cls(end, directions, following, information, runaway, gradient, float(values[0]))

    @classmethod
    def at(cls, objective: Objective, end: Evaluation) -> Uncertainty:
        size = objective.size
        own = cls.of(end, objective.structure.unknowns.limits_at(end.parameters), size)
        if size:
            eliminating = (
                Objective(objective.structure, PLAIN) if objective.layout.quadrature else objective
            )
            moves = eliminating(end.parameters, end.local, follow=True).following
            own.following[:] = (own.directions @ moves.T).reshape(own.following.shape)
            own.following[-size:] = np.moveaxis(mean_and_root(end.local, size)[1], 2, 0)
        return own

    @cached_property
    def sds(self) -> Floats:
        return np.maximum(self.information, 1e-10) ** -0.5

    @cached_property
    def steps(self) -> Floats:
        return np.minimum(STEP_IN_SDS * self.sds, LONGEST_STEP)

    @property
    def means(self) -> Floats:
        return self.end.local[:, : self.following.shape[2]]

    def stencil(self) -> tuple[Floats, Floats]:
        """Parameters and local means: the estimate, a step along each direction, and one back."""
        parameters, means = (
            self.steps[:, None] * self.directions,
            self.steps[:, None, None] * self.following,
        )
        return (
            self.end.parameters + np.concatenate([0 * parameters[:1], parameters, -parameters]),
            self.means + np.concatenate([0 * means[:1], means, -means]),
        )

    def deviations(self, values: Floats, noise: float = NOISE) -> Floats:
        """From values on the stencil, the last axis, to changes per SD of each direction."""
        forward, back = np.split(values[..., 1:], 2, axis=-1)
        slopes = (forward - back) / (2 * self.steps)
        return np.where((self.information < WEAK) & (np.abs(slopes) < noise), 0, slopes) * self.sds

    def sd(self, values: Floats, noise: float = NOISE) -> tuple[Floats, Flags]:
        """The standard error, and whether it has no meaning because the estimate runs off."""
        squares = self.deviations(values, noise) ** 2
        weak = squares[..., self.runaway].sum(axis=-1)
        return np.sqrt(squares.sum(axis=-1)), ~(weak < RUNAWAY_SD**2)

    def draws(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """From the normal approximation, in opposite pairs. What runs off is held still."""
        size = self.following.shape[2]
        shared = slice(len(self.sds) - size)
        normals = rng.standard_normal((count // 2, len(self.sds)))[:, shared]
        normals *= (self.sds * (self.information >= WEAK))[shared]
        own = rng.standard_normal((count // 2, *self.means.shape))
        means = np.tensordot(normals, self.following[shared], 1)
        means += np.einsum("duc,cuh->duh", own, self.following[shared.stop :])
        parameters = normals @ self.directions[shared]
        return (
            self.end.parameters + np.concatenate([parameters, -parameters]),
            self.means + np.concatenate([means, -means]),
        )
