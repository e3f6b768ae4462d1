"""Every model of this engine, as a sum of products of a site's symbol and a species' symbol."""

from typing import Any

import numpy as np

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.likelihood.axes import AxisMaker, AxisSet
from jsdmcheck.engines.likelihood.guess import FIRST_SPREAD, Axes, Guess, unit_means
from jsdmcheck.engines.likelihood.symbols import Symbols, Unknowns
from jsdmcheck.model.community import Community
from jsdmcheck.model.families import Ordinal
from jsdmcheck.model.ordination import UNCONSTRAINED
from jsdmcheck.model.parameters import SITE_LEVEL
from jsdmcheck.numerics.arrays import Floats

LOG_EXTRA_LIMITS = (-15.0, 12.0)
FIRST_LOG_EXTRA, FIRST_LOG_ODDS = -0.5, -2.0


class Structure:
    """predictor = the sum over `products`, less the sum of the squares of `squares`."""

    def __init__(self, community: Community, model: Model, rng: np.random.Generator | None) -> None:
        """With a generator, the starting values are jittered."""
        self.community, self.model = community, model
        self.guess, self.unknowns = guess, unknowns = Guess(community, rng), Unknowns()
        self.products: list[tuple[Any, Any]] = [(unknowns.data(community.offset[:, None])[0], 1)]
        self.squares: list[tuple[Any, Any]] = []
        self.axes: list[AxisSet] = []
        self.levels: dict[str, list] = {name: [] for name in community.level_names}
        self.level_scores: dict[str, Symbols] = {}
        self.x, self.beta = unknowns.data(community.x), np.zeros(len(community.terms), object)
        self.gamma, self.pool_root = np.zeros((2, 0, 0), object)
        self.fixed_effect = np.zeros(0, object)
        self.free = np.setdiff1d(range(len(self.x)), community.in_axes)
        self.unit = unknowns.data(guess.units[:, None]) if (guess.units != 1).any() else 1
        # Fixed site effects can absorb whatever all species share, so this one's part is held.
        self.reference = [int(guess.reliability.argmax())] * (model.site_effect == "fixed")
        effects = guess.site_effects() if model.site_effect else community.x[:, :0]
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
        community, model, guess = self.community, self.model, self.guess
        maker = AxisMaker(community, model, guess, self.unknowns, self.unit, self.reference)
        informed = self._guess_informed(maker)
        residuals = guess.residuals(informed[0].loadings) / FIRST_SPREAD
        of_levels = [
            maker.anchored(guess.axes(model.levels[level.name].factors, unit_of=level.unit_of))
            for level in community.levels
        ]
        own, sd = (
            maker.anchored(guess.axes(model.factors)),
            np.linalg.norm(effects) / len(effects) ** 0.5 + 0.1,
        )
        residuals, scores, normal = self._site_normals(
            residuals,
            own.scores[:, : model.factors * (model.scores == "random")],
            effects[:, : model.site_effect == "random"] / sd,
        )
        if model.factors:
            self._add(
                SITE_LEVEL,
                maker.random(UNCONSTRAINED, scores, own) if scores.size else maker.fixed(own),
            )
        for level, start in zip(community.levels, of_levels, strict=True):
            scores = self.unknowns.latent(unit_means(start.scores, level.unit_of), level.unit_of)
            self.level_scores[level.name] = scores
            self._add(level.name, maker.random(level.name, scores, start))
        if model.ordination:
            for axes in maker.informed(
                model.ordination, informed, self.x[list(community.in_axes)], residuals
            ):
                self._add(SITE_LEVEL, axes)
        self._add_site_effect(effects, sd, normal)

    def _guess_informed(self, maker: AxisMaker) -> list[Axes]:
        """The concurrent axes, and the constrained."""
        x, axes = self.community.x, self.model.ordination
        first, second = (axes.concurrent, axes.constrained) if axes else (0, 0)
        inside, outside = x[:, list(self.community.in_axes)], x[:, self.free]
        both = self.guess.axes(
            first + second, inside - outside @ np.linalg.lstsq(outside, inside)[0]
        )
        return [
            maker.anchored(both.part(own), own.start)
            for own in (slice(0, first), slice(first, None))
        ]

    def _site_normals(self, *starts: Floats) -> list[Symbols]:
        start, normals = np.hstack(starts), np.zeros(0, object)
        if start.size:
            normals = self.unknowns.latent(start, np.arange(len(start)))
        return np.split(normals, np.cumsum([own.shape[1] for own in starts[:-1]]))

    def _add(self, level: str, axes: AxisSet) -> None:
        self.axes.append(axes)
        self.products += zip(axes.scores, axes.loadings, strict=True)
        self.squares += zip(axes.scores, axes.bends, strict=False)
        self.beta[list(self.community.in_axes)[: len(axes.coefficients)]] += (
            axes.coefficients @ axes.loadings
        )
        self.levels[level] += list(axes.loadings @ axes.spread)

    def _add_site_effect(self, effects: Floats, sd: float, normal: Symbols) -> None:
        if normal.size:
            loading = self.unknowns.shared(np.array([sd]))[0]
            self.products.append((normal[0], loading))
            self.levels[SITE_LEVEL].append(loading)
        elif effects.size:
            self.fixed_effect = self.unknowns.each(effects)
            self.products.append((self.fixed_effect[0], 1))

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
        self.gamma = unknowns.shared(gamma, held=np.arange(t.shape[1]) < len(self.reference))
        slopes = self.gamma @ unknowns.data(t)
        if self.model.slope_model == "traits":
            return slopes
        self.pool_root = unknowns.triangle(FIRST_SPREAD * np.eye(len(gamma)))
        normals = unknowns.latent(start - t @ gamma.T, np.arange(len(t)), of_sites=False)
        return slopes + self.pool_root @ normals

    def _extras(self) -> Symbols:
        """Ordinal species share their cut-points: one that lacks a class has none of its own."""
        columns, centre = self.community.columns, 2 * np.log(self.guess.units[:, None])
        start = np.full((centre.size, columns.extras), FIRST_LOG_EXTRA)
        owner, held = np.arange(centre.size), np.ones(start.shape, bool)
        for family, own in columns.groups():
            if isinstance(family, Ordinal):
                owner[own] = own[0]
            if family.inflated:
                start[own, family.extras - 1] = FIRST_LOG_ODDS
            held[owner[own], : family.extras] = False
        limits = tuple(centre + end for end in LOG_EXTRA_LIMITS)
        return self.unknowns.each(start + centre, owner, held, limits)
