"""Every model of this engine, as a sum of products of a site's symbol and a species' symbol.

Turning or rescaling a set of axes changes no prediction. So a few parameters are held, just enough
to remove that freedom: loadings of anchor species, or coefficients of the leading covariates.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jsdmcheck.config.schema import Model, Ordination
from jsdmcheck.engines.likelihood.guess import Axes, Guess, pivots, unit_means
from jsdmcheck.engines.likelihood.symbols import Symbols, Unknowns
from jsdmcheck.model.community import Community
from jsdmcheck.model.families import Ordinal
from jsdmcheck.model.ordination import CONCURRENT, CONSTRAINED, FIXED, UNCONSTRAINED
from jsdmcheck.model.parameters import SITE_LEVEL
from jsdmcheck.numerics.arrays import Flags, Floats, Integers

# Beyond these a link is a step, and an approximate integral over it can be far too high.
MOST_CUT_LOADING, MOST_LOADING = 10.0, 30.0
LOG_EXTRA_LIMITS = (-15.0, 12.0)
FIRST_SPREAD = 0.4  # of a residual axis, of random slopes, and of the root of a curvature


class AxisSet(NamedTuple):
    kind: str  # or the name of a level
    scores: Symbols
    loadings: Symbols
    coefficients: Symbols  # (covariates of the axes, axes), with no rows if there are none
    spread: Symbols  # (axes, standard normals): the random part of the scores
    bends: Symbols  # the roots of the quadratic coefficients, if there are any


class Structure:
    """predictor = the sum over `products`, less the sum of the squares of `squares`."""

    def __init__(self, community: Community, model: Model, guess: Guess) -> None:
        self.community, self.model, self.guess = community, model, guess
        self.unknowns = unknowns = Unknowns()
        self.products: list[tuple[Any, Any]] = [(unknowns.data(community.offset[:, None])[0], 1)]
        self.squares: list[tuple[Any, Any]] = []
        self.axes: list[AxisSet] = []
        self.unit = unknowns.data(guess.units[:, None]) if (guess.units != 1).any() else 1
        self.x, self.beta = unknowns.data(community.x), np.zeros(len(community.terms), object)
        self.free = np.setdiff1d(range(len(self.x)), community.in_axes)
        self.levels: dict[str, list] = {name: [] for name in community.level_names}
        self.level_scores: dict[str, Symbols] = {}
        self.gamma, self.pool_root = np.zeros((2, 0, 0), object)
        self.site_effect: Any = 0
        # Fixed site effects can absorb whatever all species share, so this one's part is held.
        self.reference = [int(guess.reliability.argmax())] * (model.site_effect == "fixed")
        effects = guess.site_effects() if model.site_effect else np.zeros(0)
        slopes = guess.slopes(community.x[:, self.free])
        self._add_axes(effects)
        self._add_slopes(slopes)
        self.log_extra = self._extras()

    @property
    def start(self) -> tuple[Floats, Floats]:
        """The parameters and the locals."""
        local = self.unknowns.local
        return self.unknowns.start, local.start if local else self.community.y[:, :0]

    def _add_axes(self, effects: Floats) -> None:
        """The sites' own normals are declared first, which makes them the local ones."""
        model, guess, n = self.model, self.guess, len(self.community.y)
        informed, residuals = self._guess_informed(model.ordination)
        levels = [
            guess.axes(model.levels[level.name].factors, unit_of=level.unit_of)
            for level in self.community.levels
        ]
        own, anchors = self._anchored(guess.axes(model.factors))
        random_scores = own.scores[:, : model.factors * (model.scores == "random")]
        shared = effects[:, None] / (effects.std() + 0.1) if model.site_effect == "random" else None
        starts = [residuals, random_scores, np.zeros((n, 0)) if shared is None else shared]
        normals = np.zeros(0, object)
        if (start := np.hstack(starts)).size:
            normals = self.unknowns.latent(start, np.arange(n))
        of_residuals, of_axes, of_effect = np.split(
            normals, np.cumsum([s.shape[1] for s in starts[:2]])
        )
        if of_axes.size:
            self._add_random(UNCONSTRAINED, SITE_LEVEL, of_axes, own.loadings, anchors)
        elif model.factors:
            self._add_fixed(own, anchors)
        for level, axes in zip(self.community.levels, levels, strict=True):
            axes, anchors = self._anchored(axes)
            scores = self.unknowns.latent(unit_means(axes.scores, level.unit_of), level.unit_of)
            self.level_scores[level.name] = scores
            self._add_random(level.name, level.name, scores, axes.loadings, anchors)
        if model.ordination:
            self._add_informed(model.ordination, informed, of_residuals)
        self._add_site_effect(effects, of_effect)

    def _anchored(self, axes: Axes, taken: Integers | tuple = ()) -> tuple[Axes, Integers]:
        if not axes.loadings.size:
            return axes, np.zeros(0, int)
        anchors = self.guess.anchors(axes.loadings, (*taken, *self.reference))
        if self.model.constraints == "gllvm":
            anchors = len(taken) + np.arange(anchors.size)
        return axes.triangular(anchors), anchors

    def _turn(self, anchors: Integers) -> Flags:
        """The loadings that fix a rotation. Quadratic responses fix it themselves."""
        held = np.zeros((len(self.community.species), anchors.size), bool)
        if self.model.constraints == "gllvm" or not self.model.quadratic:
            held[anchors] = ~np.tri(anchors.size, dtype=bool)
        return held

    def _add(
        self, kind: str, scores: Symbols, loadings: Symbols, coefficients: Symbols, spread: Symbols
    ) -> None:
        m, bends = len(self.community.species), np.zeros(0, object)
        if self.model.quadratic:
            owner = np.arange(m) * (self.model.quadratic == "species")
            bends = self.unknowns.each(np.full((owner[-1] + 1, scores.size), FIRST_SPREAD), owner)
            self.squares += zip(scores, bends, strict=True)
        self.products += zip(scores, loadings, strict=True)
        self.axes.append(AxisSet(kind, scores, loadings, coefficients, spread, bends))

    def _loadings(self, start: Floats, held: Flags, limited: bool) -> Symbols:
        cut = [[family.threshold] for family in self.community.columns.families]
        most = np.where(cut, MOST_CUT_LOADING, MOST_LOADING) if limited else np.inf
        return self.unknowns.each(start, held=held, limits=(-most, most)) * self.unit

    def _add_random(
        self, kind: str, level: str, scores: Symbols, start: Floats, anchors: Integers
    ) -> None:
        loadings = self._loadings(start, self._turn(anchors), limited=True)
        self._add(kind, scores, loadings, np.zeros((0, scores.size)), np.eye(scores.size))
        self.levels[level] += list(loadings)

    def _add_fixed(self, axes: Axes, anchors: Integers) -> None:
        """Scores could also trade places with the covariates, so some sites' are held."""
        held, still = self._turn(anchors), np.zeros(axes.scores.shape, bool)
        held[anchors] |= held[anchors].T | np.eye(anchors.size, dtype=bool)
        held[self.reference] = True
        x = self.community.x[:, : 1 if self.model.quadratic else None]
        still[pivots(x * np.sqrt((self.community.y > 0).sum(axis=1, keepdims=True) + 0.1))] = True
        scores, none = self.unknowns.each(axes.scores, held=still), np.zeros((0, anchors.size))
        self._add(FIXED, scores, self._loadings(axes.loadings, held, limited=False), none, none.T)

    def _guess_informed(self, ordination: Ordination | None) -> tuple[list, Floats]:
        """The concurrent and the constrained axes with their anchors, and the former's residuals."""
        x, guess = self.community.x, self.guess
        if ordination is None:
            return [], x[:, :0]
        inside, outside = x[:, self.community.in_axes], x[:, self.free]
        span = inside - outside @ np.linalg.lstsq(outside, inside)[0]
        both = guess.axes(ordination.concurrent + ordination.constrained, span)
        concurrent = self._anchored(both.part(slice(ordination.concurrent)))
        constrained = self._anchored(both.part(slice(ordination.concurrent, None)), concurrent[1])
        parts = [
            (np.linalg.lstsq(span, axes.scores)[0], axes.loadings, anchors)
            for axes, anchors in (concurrent, constrained)
        ]
        return parts, guess.residuals(concurrent[0].loadings) / FIRST_SPREAD

    def _add_informed(self, ordination: Ordination, parts: list, residuals: Symbols) -> None:
        starts, inside = np.hstack([part[0] for part in parts]), list(self.community.in_axes)
        if ordination.random:
            both = self._random_coefficients(starts, ordination.random)
        elif self.model.constraints == "gllvm":
            both = self._orthogonal_coefficients(starts)
        else:
            rule = _largest if self.model.quadratic else partial(_leading, first=residuals.size)
            both = self.unknowns.gauged(starts, rule)
        scale_is_free = ordination.random in ("covariate", "correlated")
        sets = zip((CONCURRENT, CONSTRAINED), parts, np.hsplit(both, [residuals.size]), strict=True)
        for kind, (_, start, anchors), coefficients in (own for own in sets if own[2].size):
            held = self._turn(anchors) & bool(
                ordination.random or self.model.constraints == "gllvm"
            )
            held[anchors[0], 0], scale_is_free = scale_is_free, False
            held[self.reference] |= kind == CONSTRAINED
            spread = self._spread(anchors.size) if kind == CONCURRENT else coefficients[:0].T
            loadings = self._loadings(start, held, limited=kind == CONCURRENT)
            scores = self.x[inside] @ coefficients + spread @ residuals[: spread.shape[1]]
            self._add(kind, scores, loadings, coefficients, spread)
            self.beta[inside] += coefficients @ loadings
            self.levels[SITE_LEVEL] += list(loadings @ spread)

    def _spread(self, size: int) -> Symbols:
        """Axes that may be sheared can always be given independent residuals afterwards."""
        if self.model.quadratic or self.model.constraints == "gllvm":
            return np.diag(self.unknowns.shared(np.full(size, FIRST_SPREAD)))
        return self.unknowns.triangle(FIRST_SPREAD * np.eye(size))

    def _random_coefficients(self, start: Floats, kind: str) -> Symbols:
        unknowns, size, sd = self.unknowns, len(start), np.sqrt((start**2).mean())
        everywhere = np.zeros(len(self.community.y), int)
        normals = unknowns.latent(start.reshape(1, -1) / sd, everywhere).reshape(start.shape)
        if kind == "correlated":
            return unknowns.triangle(sd * np.eye(size)) @ normals
        return normals * (sd if kind == "axis" else unknowns.shared(np.full((size, 1), sd)))

    def _orthogonal_coefficients(self, start: Floats) -> Symbols:
        """Every vector that is orthogonal to the first can be written in this way."""
        pivot = np.abs(start[:, 0]).argmax()
        others, second = (
            np.arange(len(start)) != pivot,
            np.zeros((len(start), start.shape[1] - 1), object),
        )
        first = self.unknowns.shared(start[:, 0], held=~others)
        free = self.unknowns.gauged(start[others, 1:] / start[pivot, 0], _largest)
        second[others], second[pivot] = free * first[[pivot]], -(first[others] @ free)
        return np.column_stack([first, second])

    def _add_site_effect(self, effects: Floats, normal: Symbols) -> None:
        if normal.size:
            sd = self.unknowns.shared([effects.std() + 0.1])[0]
            self.products.append((normal[0], sd))
            self.levels[SITE_LEVEL].append(sd)
        elif effects.size:
            self.site_effect = self.unknowns.each(effects[:, None])[0]
            self.products.append((self.site_effect, 1))

    def _add_slopes(self, start: Floats) -> None:
        own = self.free if self.model.slope_model == "free" else self.free[:1]
        held = np.isin(np.arange(len(start)), self.reference)[:, None]
        self.beta[own] = self.unknowns.each(start[:, : own.size], held=held) * self.unit
        if own.size < self.free.size:
            self.beta[self.free[1:]] = self._pooled(start[:, 1:] * self.guess.units[:, None])
        self.products += zip(self.x[self.free], self.beta[self.free], strict=True)

    def _pooled(self, start: Floats) -> Symbols:
        """The fourth-corner model. Intercepts stay free, so traits have no main effect."""
        t, unknowns = self.community.t, self.unknowns
        gamma = np.linalg.lstsq(t, start)[0].T
        held = np.zeros(gamma.shape, bool)
        held[:, 0] = bool(self.reference)
        self.gamma = unknowns.shared(gamma, held)
        slopes = self.gamma @ unknowns.data(t)
        if self.model.slope_model == "traits":
            return slopes
        self.pool_root = unknowns.triangle(FIRST_SPREAD * np.eye(len(gamma)))
        normals = unknowns.latent(start - t @ gamma.T, np.arange(len(t)), of_sites=False)
        return slopes + self.pool_root @ normals

    def _extras(self) -> Symbols:
        """Ordinal species share their cut-points: one that lacks a class has none of its own."""
        columns, units = self.community.columns, self.guess.units[:, None]
        owner = np.arange(len(columns.families))
        start, held = (
            np.zeros((owner.size, columns.extras)),
            np.ones((owner.size, columns.extras), bool),
        )
        for family, own in columns.groups():
            if isinstance(family, Ordinal):
                owner[own] = own[0]
            start[own, : family.extras], held[owner[own], : family.extras] = -0.5, False
            if family.inflated:
                start[own, family.extras - 1] = -2
        centre = 2 * np.log(units)
        limits = tuple(centre + end for end in LOG_EXTRA_LIMITS)
        return self.unknowns.each(start + centre, owner, held, limits)


def _largest(coefficients: Floats) -> Flags:
    """One for each axis, which fixes its scale."""
    return np.arange(len(coefficients))[:, None] == np.abs(coefficients).argmax(axis=0)


def _leading(coefficients: Floats, first: int) -> Flags:
    """Blocks that fix any mixing of axes. The `first` may take in the others, but not the reverse."""
    held, others = np.zeros(coefficients.shape, bool), coefficients[:, first:]
    rows = pivots(others)
    held[rows] = True
    rest = coefficients[:, :first] - others @ np.linalg.solve(
        others[rows], coefficients[rows, :first]
    )
    held[pivots(rest), :first] = True
    return held
