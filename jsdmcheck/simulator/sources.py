"""Where a replicate's covariates and traits come from: distributions, or the rows of a table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from jsdmcheck.config.schema import Variable
from jsdmcheck.data.coding import Coding
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.formula import Formula
from jsdmcheck.numerics.arrays import Floats, Integers


@dataclass(frozen=True)
class Simulated:
    """Variables tied together by a Gaussian copula."""

    variables: dict[str, Variable]
    cholesky: Floats

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Variables, Integers]:
        scores = self.cholesky @ rng.standard_normal((len(self.variables), size))
        pairs = zip(self.variables.items(), scores, strict=True)
        return {name: _from_score(kind, z) for (name, kind), z in pairs}, np.arange(size)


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
    """One replicate's sites, or its species."""

    names: list[str]
    variables: Variables
    rows: Integers  # of the source
    planted: Floats
    fitted: Floats
    planted_terms: tuple[str, ...]
    fitted_terms: tuple[str, ...]


@dataclass(frozen=True)
class Side:
    """How to draw the sites, or the species, with the planted and the fitted model matrix."""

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
        return Sample(self.names, variables, rows, *matrices, planted.names, fitted.names)
