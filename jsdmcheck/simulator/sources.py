"""Where a replicate's covariates and traits come from: distributions, or the rows of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from jsdmcheck.config.schema import PlantedLevel, Variable
from jsdmcheck.data.coding import Coding, Column
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.formula import Formula
from jsdmcheck.data.levels import build_levels
from jsdmcheck.errors import InputError, suggest
from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.simulator.units import draw_units


@dataclass(frozen=True)
class Simulated:
    """Variables tied together by a Gaussian copula."""

    variables: dict[str, Variable]
    cholesky: Floats
    levels: dict[str, PlantedLevel] = field(default_factory=dict)

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Variables, Integers]:
        normals = rng.standard_normal((len(self.variables), size))
        units = draw_units(self.levels, size, rng)
        for level in build_levels(self.levels, units):
            own = np.flatnonzero([kind.level == level.name for kind in self.variables.values()])
            normals[own] = level.draw(np.full(own.size, self.levels[level.name].range or 0), rng).T
        # Row by row, so that equal normals give exactly equal scores.
        scores = [(weights[:, None] * normals).sum(axis=0) for weights in self.cholesky]
        pairs = zip(self.variables.items(), scores, strict=True)
        return {**units, **{name: _from_score(kind, z) for (name, kind), z in pairs}}, np.arange(
            size
        )


def _from_score(kind: Variable, z: Floats) -> Floats:
    if kind.probability is not None:
        return 1.0 * (ndtr(z) > 1 - kind.probability)
    if kind.range is not None:
        return kind.range[0] + (kind.range[1] - kind.range[0]) * ndtr(z)
    return kind.mean + kind.sd * z


@dataclass(frozen=True)
class Tabled:
    variables: Variables
    names: list[str]

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Variables, Integers]:
        """Every row as often as it fits, and a sample without replacement for the remainder."""
        copies, rest = divmod(size, len(self.names))
        extra = np.sort(rng.choice(len(self.names), rest, replace=False))
        rows = np.concatenate([np.tile(np.arange(len(self.names)), copies), extra])
        return {name: values[rows] for name, values in self.variables.items()}, rows


@dataclass(frozen=True)
class Sample:
    """One replicate's sites, its species or its visits."""

    names: list[str]
    variables: Variables
    rows: Integers  # of the source
    planted: Floats
    fitted: Floats
    planted_terms: tuple[str, ...]
    fitted_terms: tuple[str, ...]
    fitted_columns: list[Column]

    def at(self, rows: Integers) -> Sample:
        variables = {name: values[rows] for name, values in self.variables.items()}
        arrays = {name: getattr(self, name)[rows] for name in ("rows", "planted", "fitted")}
        return replace(self, names=[self.names[row] for row in rows], variables=variables, **arrays)


@dataclass(frozen=True)
class Side:
    """How to draw a sample, with the planted and the fitted model matrix."""

    source: Simulated | Tabled
    size: int
    planted: Formula
    fitted: Formula
    prefix: str

    @cached_property
    def names(self) -> list[str]:
        if isinstance(self.source, Tabled) and len(self.source.names) == self.size:
            return self.source.names
        width = max(3, len(str(self.size)))
        return [f"{self.prefix}{i + 1:0{width}}" for i in range(self.size)]

    def draw(self, rng: np.random.Generator) -> Sample:
        variables, rows = self.source.draw(self.size, rng)
        # A table keeps its own scale and levels, so that a subsample's effects mean the same.
        table = self.source if isinstance(self.source, Tabled) else Tabled(variables, self.names)
        planted, fitted = (
            Coding.learn(formula, table.variables, table.names)
            for formula in (self.planted, self.fitted)
        )
        matrices = planted.matrix(variables, self.names), fitted.matrix(variables, self.names)
        return Sample(
            self.names, variables, rows, *matrices, planted.names, fitted.names, fitted.columns
        )


def require_simulated(used: Sequence[str], simulated: Sequence[str], keys: str) -> None:
    for name in used:
        if name not in simulated:
            raise InputError(
                f"The model uses {name!r}, which the design does not simulate."
                f"{suggest(name, simulated)} Add it to {keys}."
            )
