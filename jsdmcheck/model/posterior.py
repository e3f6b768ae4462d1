"""Parameters beside their community, arranged so that functions of them are cheap."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jsdmcheck.model.community import Community
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.numerics.arrays import Floats, Singles

# Sites by draws, and rows by draws, are never held whole: they go in blocks of this many numbers.
BLOCK = 2**18


@dataclass(frozen=True)
class Posterior:
    """Every array here has all the draws on its last axis. A truth is a posterior of one draw."""

    parameters: Parameters
    community: Community

    @property
    def n_draws(self) -> int:
        return int(np.prod(self.parameters.shape))

    @cached_property
    def beta(self) -> Floats:
        return self._draws_last(self.parameters.beta)

    @cached_property
    def gamma(self) -> Floats:
        return self._draws_last(self.parameters.gamma)

    @cached_property
    def loadings(self) -> Floats:
        return self._draws_last(self.parameters.loadings)

    @cached_property
    def latent_variance(self) -> Floats:
        return self._draws_last(self.parameters.latent_variance)

    @cached_property
    def total_sd(self) -> Floats:
        """sqrt(v_j): the factors and the probit's unit residual together."""
        return np.sqrt(1 + self.latent_variance)

    @cached_property
    def popavg(self) -> Floats:
        """a_j = beta_j / sqrt(v_j), the response averaged over the site factors."""
        return self.beta / self.total_sd[:, None]

    def occurrence(self, j: int, x: Floats, offset: Floats) -> Singles:
        """The probability of species j by site and draw, at sites whose factors are unknown."""
        fixed = x.astype(np.float32) @ self.beta[j].astype(np.float32)
        fixed += offset.astype(np.float32)[:, None]
        return self.community.families[j].occurrence(fixed, self.latent_variance[j])

    def richness(self, x: Floats, offset: Floats) -> Floats:
        """Expected richness by site and draw."""
        total = np.zeros((len(x), self.n_draws))
        for j in range(len(self.beta)):
            total += self.occurrence(j, x, offset)
        return total

    def blocks(self, length: int) -> Iterator[slice]:
        """Slices of an axis, each small enough to be held for every draw."""
        size = max(1, BLOCK // self.n_draws)
        return (slice(first, first + size) for first in range(0, length, size))

    def _draws_last(self, array: Floats) -> Floats:
        flat = array.reshape(self.n_draws, *array.shape[len(self.parameters.shape) :])
        return np.ascontiguousarray(np.moveaxis(flat, 0, -1))
