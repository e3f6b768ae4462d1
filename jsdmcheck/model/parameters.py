"""One record for a planted truth and for every engine's draws."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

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

    def map(self, function: Callable[..., Floats], *others: "Parameters") -> "Parameters":
        """Apply a function to each array, along with its counterparts in `others`."""
        records = (self, *others)
        return Parameters(
            beta=function(*(record.beta for record in records)),
            gamma=function(*(record.gamma for record in records)),
            v=function(*(record.v for record in records)),
            extra=function(*(record.extra for record in records)),
            levels={
                name: function(*(record.levels[name] for record in records)) for name in self.levels
            },
        )

    def pooled(self, most: int | None = None) -> "Parameters":
        """The chains end to end on one axis, evenly thinned to at most `most` draws."""
        count = int(np.prod(self.shape))
        stride = -(-count // most) if most else 1
        return self.map(
            lambda array: array.reshape(count, *array.shape[len(self.shape) :])[::stride]
        )
