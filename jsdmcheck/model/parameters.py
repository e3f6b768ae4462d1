"""One record for a planted truth and for every engine's draws."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from jsdmcheck.numerics.arrays import Floats

SITE_LEVEL = "site"


@dataclass(frozen=True)
class Parameters:
    """Every array has the same leading axes: (chains, draws) for a fit, (1, 1) for a truth."""

    beta: Floats  # (..., species, terms)
    gamma: Floats  # (..., terms, trait terms)
    v: Floats  # (..., terms, terms)
    levels: Mapping[str, Floats]  # each random level's loadings, (..., species, factors)
    extra: Floats  # (..., species, most that a family has): see `Family.extras`
    ranges: Mapping[str, Floats] = field(default_factory=dict)  # of spatial levels, (..., factors)
    rho: Floats | None = None  # (...): the phylogenetic signal
    # Detection is a small model of the same form: its beta are pooled about its gamma.
    detection: Parameters | None = None
    # The factors of the levels beside the sites, (..., units, factors). Few draws keep them.
    scores: Mapping[str, Floats] = field(default_factory=dict)
    clusters: np.ndarray | None = None  # (..., species): labels, which mean nothing between draws

    @property
    def shape(self) -> tuple[int, ...]:
        return self.beta.shape[:-2]

    @cached_property
    def loadings(self) -> Floats:
        """All levels' loadings side by side, so that Omega = loadings loadings'."""
        first, *others = self.levels.values()
        return np.concatenate([first, *others], axis=-1) if others else first

    @cached_property
    def latent_variance(self) -> Floats:
        """Omega_jj."""
        return np.einsum("...h,...h->...", self.loadings, self.loadings)

    def ranges_of(self, level: str) -> Floats:
        """A level without space has independent units, as a range of zero gives."""
        return self.ranges.get(level, np.zeros_like(self.levels[level][..., 0, :]))

    def map(self, function: Callable[..., Floats], *others: Parameters) -> Parameters:
        """Apply a function to each array, along with its counterparts in `others`."""

        def apply(first: Any, *rest: Any) -> Any:
            if isinstance(first, Mapping):
                return {name: function(first[name], *(r[name] for r in rest)) for name in first}
            if isinstance(first, Parameters):
                return first.map(function, *rest)
            return None if first is None else function(first, *rest)

        records = (self, *others)
        return Parameters(*(apply(*(getattr(r, f.name) for r in records)) for f in fields(self)))

    def each(self) -> Iterator[Parameters]:
        """The single draws of a pooled record."""
        return (self.map(itemgetter(draw)) for draw in range(len(self.beta)))

    def pooled(self, most: int | None = None) -> Parameters:
        """The chains end to end on one axis, evenly thinned to at most `most` draws."""
        count = int(np.prod(self.shape))
        stride = -(-count // most) if most else 1
        return self.map(
            lambda array: array.reshape(count, *array.shape[len(self.shape) :])[::stride]
        )
