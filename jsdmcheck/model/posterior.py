"""Parameters beside their community, arranged so that functions of them are cheap."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from jsdmcheck.model.community import Community
from jsdmcheck.model.families import Columns, Poisson
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.numerics.arrays import Floats, Singles

# Sites by draws, and rows by draws, are never held whole: they go in blocks of this many numbers.
BLOCK = 2**16


@dataclass(frozen=True)
class Posterior:
    """Every array here has all the draws on its last axis. A truth is a posterior of one draw."""

    parameters: Parameters
    community: Community

    @property
    def n_draws(self) -> int:
        return int(np.prod(self.parameters.shape))

    @property
    def columns(self) -> Columns:
        return self.community.columns

    @cached_property
    def extra(self) -> Floats:
        return self._draws_last(self.parameters.extra)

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
    def residual_variance(self) -> Floats:
        """s_j^2."""
        pairs = zip(self.columns.families, self.extra, strict=True)
        return np.array(
            [family.residual_variance(own) + np.zeros(self.n_draws) for family, own in pairs]
        )

    @cached_property
    def unexplained_variance(self) -> Floats:
        """s_j^2 or, for a plain Poisson, its sampling variance on the log scale.

        That is log(1 + 1 / mean) (Nakagawa et al. 2017). With none, a species that barely loads on
        the factors could seem perfectly correlated with another.
        """
        variance = self.residual_variance.copy()
        for j, family in enumerate(self.columns.families):
            if family == Poisson():
                variance[j] = np.log1p(1 / self.mean(j, *self.community.mean_site)[0])
        return variance

    @cached_property
    def total_sd(self) -> Floats:
        """sqrt(v_j)."""
        return np.sqrt(self.unexplained_variance + self.latent_variance)

    @cached_property
    def popavg(self) -> Floats:
        """a_j = beta_j s_j / sqrt(v_j), a threshold response averaged over the site factors."""
        return self.beta * (np.sqrt(self.residual_variance) / self.total_sd)[:, None]

    def fixed(self, j: int, x: Floats, offset: Floats) -> Singles:
        """Species j's predictor without the factors, by site and draw."""
        fixed = x.astype(np.float32) @ self.beta[j].astype(np.float32)
        return np.add(fixed, offset.astype(np.float32)[:, None], out=fixed)

    def occurrence(self, j: int, x: Floats, offset: Floats) -> Singles:
        """The probability of species j by site and draw, at sites whose factors are unknown."""
        family, fixed = self.columns.families[j], self.fixed(j, x, offset)
        return family.occurrence(fixed, self.latent_variance[j], self.extra[j])

    def mean(self, j: int, x: Floats, offset: Floats) -> Floats:
        """Likewise, its mean response."""
        family, fixed = self.columns.families[j], self.fixed(j, x, offset)
        return family.mean(fixed, self.latent_variance[j], self.extra[j])

    def hurdle_mean(self, j: int, x: Floats, offset: Floats) -> Floats:
        """Hurdle species j's mean abundance, counting absences.

        Sites where it is abundant tend to be those where it is present, so this is not the
        product of the two parts' means: the covariance of the parts shifts the probit.
        """
        second = self.columns.n_species + self.columns.hurdles.index(j)
        covariance = (self.loadings[j] * self.loadings[second]).sum(axis=0)
        present = ndtr((self.fixed(j, x, offset) + covariance) / self.total_sd[j])
        variance = self.total_sd[second] ** 2
        return present * Poisson().mean(self.fixed(second, x, offset), variance, self.extra[second])

    def richness(self, x: Floats, offset: Floats) -> Floats:
        """Expected richness by site and draw."""
        total = np.zeros((len(x), self.n_draws))
        for j in self.columns.having("occurs"):
            total += self.occurrence(j, x, offset)
        return total

    def blocks(self, length: int) -> Iterator[slice]:
        """Slices of an axis, each small enough to be held for every draw."""
        size = max(1, BLOCK // self.n_draws)
        return (slice(first, first + size) for first in range(0, length, size))

    def _draws_last(self, array: Floats) -> Floats:
        flat = array.reshape(self.n_draws, *array.shape[len(self.parameters.shape) :])
        return np.ascontiguousarray(np.moveaxis(flat, 0, -1))
