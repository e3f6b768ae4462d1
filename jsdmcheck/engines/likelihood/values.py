"""From vectors of unknowns to the records that the rest of the package reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jsdmcheck.engines.likelihood.axes import AxisSet
from jsdmcheck.engines.likelihood.structure import Structure
from jsdmcheck.model.ordination import CONCURRENT, CONSTRAINED, FIXED, AxisDraws
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.numerics.arrays import Flags, Floats


def described_pool(beta: Floats, t: Floats) -> tuple[Floats, Floats]:
    """The least-squares Gamma and V of free coefficients."""
    gamma = (np.linalg.pinv(t) @ beta).mT
    scatter = beta - t @ gamma.mT
    return gamma, scatter.mT @ scatter / max(len(t) - t.shape[1], 1)


@dataclass(frozen=True)
class Values:
    """A model's symbols at several values of its unknowns, which are on every first axis."""

    structure: Structure
    parameters: Floats
    means: Floats

    def of(self, symbols: Any, count: int) -> Floats:
        return self.structure.unknowns.values(symbols, self.parameters, self.means, count)

    def by_site(self, symbols: Any) -> Floats:
        return self.of(symbols, len(self.structure.community.y))

    def by_species(self, symbols: Any) -> Floats:
        return self.of(symbols, len(self.structure.community.species))

    def shared(self, symbols: np.ndarray) -> Floats:
        return self.of(symbols, 1).reshape(len(self.parameters), *symbols.shape)

    def record(self) -> Parameters:
        """As one chain."""
        structure = self.structure
        own = self.by_species(structure.beta)
        beta = own + self._fixed_slopes()
        levels = {name: self.by_species(symbols) for name, symbols in structure.levels.items()}
        extra = np.exp(self.by_species(structure.log_extra))
        return Parameters(beta, *self._pool(beta, own), levels, extra).map(
            lambda array: array[None]
        )

    def _pool(self, beta: Floats, own: Floats) -> tuple[Floats, Floats]:
        """Gamma and V. Where slopes are free, these merely describe them."""
        structure, t = self.structure, self.structure.community.t
        gamma, v = described_pool(beta, t)
        if structure.gamma.size:
            pooled, root = structure.free[1:], self.shared(structure.pool_root)
            given = (np.linalg.pinv(t) @ (beta - own)).mT[:, pooled]
            gamma[:, pooled], v[:, pooled], v[:, :, pooled] = (
                self.shared(structure.gamma) + given,
                0,
                0,
            )
            v[:, pooled[:, None], pooled] = root @ root.mT if root.size else 0
        return gamma, v

    def _fixed_slopes(self) -> Floats | int:
        """Whatever of the fixed site effects and scores the covariates explain is given to them."""
        structure = self.structure
        pairs: list = [(effect, 1) for effect in structure.fixed_effect]
        if not structure.squares:
            pairs += [(axes.scores, axes.loadings) for axes in structure.axes if axes.kind == FIXED]
        return sum(
            self.by_species(right) @ (self._on_x @ self.by_site(left)).mT for left, right in pairs
        )

    @cached_property
    def _on_x(self) -> Floats:
        return np.linalg.pinv(self.structure.community.x * self._finite[:, None])

    @cached_property
    def _finite(self) -> Flags:
        """The sites that are neither empty nor full, which would make a fixed effect infinite."""
        community = self.structure.community
        y, columns = community.y, community.columns
        can_rise = ~(y >= columns.trials(community.trials)) | [
            not f.threshold for f in columns.families
        ]
        return (np.nan_to_num(y) != 0).any(axis=1) & (can_rise & community.observed).any(axis=1)

    def level_scores(self) -> dict[str, Floats]:
        scores = self.structure.level_scores
        return {
            level.name: self.by_site(scores[level.name])[None, :, level.first_sites]
            for level in self.structure.community.levels
        }

    def predictor(self) -> Floats:
        """At the first value, with every latent variable at its mean."""
        first = Values(self.structure, self.parameters[:1], self.means[:1])

        def total(pairs: list, power: int) -> Floats:
            rows, columns = ([pair[side] for pair in pairs] for side in (0, 1))
            return first.by_site(rows)[0] ** power @ first.by_species(columns)[0].T ** power

        return total(self.structure.products, 1) - total(self.structure.squares, 2)

    def axes(self, own: AxisSet, reliable: Flags) -> AxisDraws:
        x, inside = self.structure.community.x, list(self.structure.community.in_axes)
        scores, loadings = self.by_site(own.scores), self.by_species(own.loadings)
        coefficients, spread = self.shared(own.coefficients), self.shared(own.spread)
        curvature = self.by_species(own.bends) ** 2
        if shared := self._shared_part():
            concurrent, constrained, mixing = shared
            if own.kind == CONCURRENT:
                scores -= self.by_site(constrained.scores) @ mixing
                coefficients -= self.shared(constrained.coefficients) @ mixing
            elif own.kind == CONSTRAINED:
                loadings += self.by_species(concurrent.loadings) @ mixing.mT
        if own.kind in (FIXED, CONSTRAINED) and self.structure.reference:
            loadings -= loadings[:, reliable].mean(axis=1, keepdims=True)
        if own.kind == FIXED and not curvature.size:
            scores -= x @ (self._on_x @ scores)
        known = (
            scores[:, self._finite]
            if own.kind == FIXED
            else x[:, inside[: len(own.coefficients)]] @ coefficients
        )
        known = known - known.mean(axis=1, keepdims=True)
        covariance = known.mT @ known / (known.shape[1] - 1) + spread @ spread.mT
        return AxisDraws(scores, loadings, coefficients, spread, curvature).aligned(
            covariance, reliable
        )

    def _shared_part(self) -> tuple[AxisSet, AxisSet, Floats] | None:
        """Concurrent axes can hold any part of constrained ones. That part is given back."""
        structure, by_kind = self.structure, {own.kind: own for own in self.structure.axes}
        axes, x = structure.model.ordination, structure.community.x
        if not (axes and axes.concurrent and axes.constrained) or axes.random or structure.squares:
            return None
        sets, inside = (
            (by_kind[CONCURRENT], by_kind[CONSTRAINED]),
            list(structure.community.in_axes),
        )
        first, second = (
            (x - x.mean(axis=0))[:, inside] @ self.shared(own.coefficients) for own in sets
        )
        return *sets, np.linalg.pinv(second) @ first
