"""The symbols of each kind of axis.

Turning or rescaling a set of axes changes no prediction. So a few parameters are held, just enough
to remove that freedom: loadings of anchor species, or coefficients of the leading covariates.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from jsdmcheck.config.schema import Model, Ordination
from jsdmcheck.engines.likelihood.guess import FIRST_SPREAD, Axes, Guess, pivots
from jsdmcheck.engines.likelihood.symbols import Held, Symbols, Unknowns
from jsdmcheck.model.community import Community
from jsdmcheck.model.ordination import CONCURRENT, CONSTRAINED, FIXED
from jsdmcheck.numerics.arrays import Flags, Floats, Integers

# Beyond these a link is a step, and an approximate integral over it can be far too high.
MOST_CUT_LOADING, MOST_LOADING = 10.0, 30.0


class AxisSet(NamedTuple):
    kind: str  # or the name of a level
    scores: Symbols
    loadings: Symbols
    coefficients: Symbols  # (covariates of the axes, axes), with no rows if there are none
    spread: Symbols  # (axes, standard normals): the random part of the scores
    bends: Symbols  # the roots of the quadratic coefficients, if there are any


@dataclass(frozen=True)
class AxisMaker:
    community: Community
    model: Model
    guess: Guess
    unknowns: Unknowns
    unit: Symbols | int  # of each species' response
    reference: list[int]  # the species whose part of any fixed site effects is held

    def anchored(self, axes: Axes, taken: int = 0) -> Axes:
        anchors = self.guess.anchors(axes.loadings, self.reference)
        if self.model.constraints == "gllvm":
            anchors = taken + np.arange(anchors.size)
        return axes.triangular(anchors)

    def random(self, kind: str, scores: Symbols, start: Axes) -> AxisSet:
        loadings = self._loadings(start.loadings, self._turn(start.anchors), limited=True)
        return self._set(kind, scores, loadings, np.zeros((0, scores.size)), np.eye(scores.size))

    def fixed(self, start: Axes) -> AxisSet:
        """These scores could also trade places with the covariates, so some sites' are held."""
        held, still = self._turn(start.anchors), np.zeros(start.scores.shape, bool)
        held[start.anchors] |= held[start.anchors].T | np.eye(start.anchors.size, dtype=bool)
        held[self.reference] = True
        x = self.community.x[:, : 1 if self.model.quadratic else None]
        still[pivots(x * np.sqrt((self.community.y > 0).sum(axis=1, keepdims=True) + 0.1))] = True
        scores, loadings = (
            self.unknowns.each(start.scores, held=still),
            self._loadings(start.loadings, held),
        )
        none = np.zeros((0, scores.size))
        return self._set(FIXED, scores, loadings, none, none.T)

    def informed(
        self, ordination: Ordination, starts: list[Axes], x: Symbols, residuals: Symbols
    ) -> list[AxisSet]:
        """The concurrent axes and the constrained ones, of which either may be none."""
        both = self._coefficients(ordination, np.hstack([own.coefficients for own in starts]))
        parts = zip(
            (CONCURRENT, CONSTRAINED), starts, np.hsplit(both, [residuals.size]), strict=True
        )
        sets: list[AxisSet] = []
        for kind, start, coefficients in (part for part in parts if part[2].size):
            held = self._informed_held(kind, start.anchors, ordination.random, first=not sets)
            loadings = self._loadings(start.loadings, held, limited=kind == CONCURRENT)
            spread = self._spread(residuals.size) if kind == CONCURRENT else coefficients[:0].T
            scores = x @ coefficients + spread @ residuals[: spread.shape[1]]
            sets.append(self._set(kind, scores, loadings, coefficients, spread))
        return sets

    @property
    def _can_shear(self) -> bool:
        return not self.model.quadratic and self.model.constraints != "gllvm"

    def _set(
        self, kind: str, scores: Symbols, loadings: Symbols, coefficients: Symbols, spread: Symbols
    ) -> AxisSet:
        owner = np.arange(len(self.community.species)) * (self.model.quadratic == "species")
        start = np.full((owner[-1] + 1, scores.size * bool(self.model.quadratic)), FIRST_SPREAD)
        return AxisSet(
            kind, scores, loadings, coefficients, spread, self.unknowns.each(start, owner)
        )

    def _loadings(self, start: Floats, held: Held, limited: bool = False) -> Symbols:
        cut = [[family.threshold] for family in self.community.columns.families]
        most = np.where(cut, MOST_CUT_LOADING, MOST_LOADING) if limited else np.inf
        return self.unknowns.each(start, held=held, limits=(-most, most)) * self.unit

    def _turn(self, anchors: Integers) -> Flags:
        """The loadings that fix a rotation. Quadratic responses fix it themselves."""
        held = np.zeros((len(self.community.species), anchors.size), bool)
        if self.model.constraints == "gllvm" or not self.model.quadratic:
            held[anchors] = ~np.tri(anchors.size, dtype=bool)
        return held

    def _informed_held(self, kind: str, anchors: Integers, random: str | None, first: bool) -> Held:
        if kind == CONCURRENT and self._can_shear and not random:
            # Either part of such an axis may vanish, so only its loadings can give it a scale.
            return partial(_anchor_rows, reliability=self.guess.reliability)
        held = self._turn(anchors) & bool(random or self.model.constraints == "gllvm")
        held[anchors[0], 0] = first and random in ("covariate", "correlated")
        held[self.reference] |= kind == CONSTRAINED
        return held

    def _spread(self, size: int) -> Symbols:
        """Axes that may be sheared can always be given independent residuals afterwards."""
        if self._can_shear:
            return self.unknowns.triangle(FIRST_SPREAD * np.eye(size))
        return np.diag(self.unknowns.shared(np.full(size, FIRST_SPREAD)))

    def _coefficients(self, ordination: Ordination, start: Floats) -> Symbols:
        if ordination.random:
            return self._random_coefficients(start, ordination.random)
        if self.model.constraints == "gllvm":
            return self._orthogonal_coefficients(start)
        rule = _largest if self.model.quadratic else partial(_leading, first=ordination.concurrent)
        return self.unknowns.shared(start, rule)

    def _random_coefficients(self, start: Floats, kind: str) -> Symbols:
        unknowns, size, sd = self.unknowns, len(start), np.sqrt((start**2).mean())
        everywhere = np.zeros(len(self.community.y), int)
        normals = unknowns.latent(start.reshape(1, -1) / sd, everywhere).reshape(start.shape)
        if kind == "correlated":
            return unknowns.triangle(sd * np.eye(size)) @ normals
        return normals * (sd if kind == "axis" else unknowns.shared(np.full((size, 1), sd)))

    def _orthogonal_coefficients(self, start: Floats) -> Symbols:
        """Every vector that is orthogonal to the first can be written in this way."""
        pivot, second = np.abs(start[:, 0]).argmax(), np.zeros(start[:, 1:].shape, object)
        others = np.arange(len(start)) != pivot
        first = self.unknowns.shared(start[:, 0], held=~others)
        free = self.unknowns.shared(start[others, 1:] / start[pivot, 0], _largest)
        second[others], second[pivot] = free * first[[pivot]], -(first[others] @ free)
        return np.column_stack([first, second])


def _largest(coefficients: Floats) -> Flags:
    """One for each axis, which fixes its scale."""
    sizes = np.abs(coefficients)
    return (sizes == sizes.max(axis=0, initial=0)).cumsum(axis=0).cumsum(axis=0) == 1


def _leading(coefficients: Floats, first: int) -> Flags:
    """Rows that fix any mixing of the later axes with each other, and into the `first`."""
    held = np.zeros(coefficients.shape, bool)
    held[pivots(coefficients[:, first:])] = True
    return held


def _anchor_rows(loadings: Floats, reliability: Floats) -> Flags:
    """Species that are unlike each other, and whose loadings are not running off."""
    sizes, held = np.linalg.norm(loadings, axis=1), np.zeros(loadings.shape, bool)
    held[pivots(loadings * (reliability / (sizes + np.median(sizes)))[:, None])] = True
    return held
