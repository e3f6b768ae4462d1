"""Parameters beside their community, arranged so that functions of them are cheap."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from jsdmcheck.model.community import Community
from jsdmcheck.model.families import Columns, Poisson
from jsdmcheck.model.levels import Placement, Selection
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.numerics.arrays import Floats, Integers, Singles
from jsdmcheck.threads import in_threads

# Sites by draws, and rows by draws, are never held whole: they go in blocks of this many numbers.
BLOCK = 2**16


class Known(NamedTuple):
    """What a fit knows of the factors at some sites: each array is by site, factor and draw."""

    mean: Singles
    variance: Singles

    def of_draw(self, draw: int) -> Known:
        return Known(self.mean[..., draw], self.variance[..., draw])


@dataclass(frozen=True)
class Posterior:
    """Every array here has all the draws on its last axis. A truth is a posterior of one draw."""

    parameters: Parameters
    community: Community
    threads: int = 1  # for `by_block`

    @property
    def n_draws(self) -> int:
        return int(np.prod(self.parameters.shape))

    @property
    def columns(self) -> Columns:
        return self.community.columns

    @cached_property
    def extra(self) -> Floats:
        return self.draws_last(self.parameters.extra)

    @cached_property
    def beta(self) -> Floats:
        return self.draws_last(self.parameters.beta)

    @cached_property
    def gamma(self) -> Floats:
        return self.draws_last(self.parameters.gamma)

    @cached_property
    def loadings(self) -> Floats:
        return self.draws_last(self.parameters.loadings)

    @cached_property
    def latent_variance(self) -> Floats:
        return self.draws_last(self.parameters.latent_variance)

    @cached_property
    def residual_variance(self) -> Floats:
        """s_j^2."""
        pairs = zip(self.columns.families, self.extra, strict=True)
        return np.array(
            [family.residual_variance(own) + np.zeros(self.n_draws) for family, own in pairs]
        )

    @cached_property
    def unexplained_variance(self) -> Floats:
        """s_j^2 or, for a family without one, its sampling variance on the log scale.

        With none, a species that barely loads on the factors could seem perfectly correlated with
        another.
        """
        variance = self.residual_variance.copy()
        for j, family in enumerate(self.columns.families):
            if not variance[j].any():
                mean = self.mean(j, *self.community.mean_site)[0]
                variance[j] = family.sampling_variance(mean, self.extra[j])
        return variance

    @cached_property
    def total_sd(self) -> Floats:
        """sqrt(v_j)."""
        return np.sqrt(self.unexplained_variance + self.latent_variance)

    @cached_property
    def popavg(self) -> Floats:
        """a_j = beta_j s_j / sqrt(v_j), a threshold response averaged over the site factors."""
        return self.beta * (np.sqrt(self.residual_variance) / self.total_sd)[:, None]

    @cached_property
    def levels(self) -> dict[str, tuple[Floats, Floats]]:
        """Each level's loadings, and its factors' ranges."""
        drawn = self.parameters
        return {
            name: (self.draws_last(loadings), self.draws_last(drawn.ranges_of(name)))
            for name, loadings in drawn.levels.items()
        }

    @cached_property
    def detection(self) -> Posterior:
        assert self.parameters.detection is not None
        return Posterior(self.parameters.detection, self.community)

    @cached_property
    def scores(self) -> dict[str, Floats]:
        return {name: self.draws_last(own) for name, own in self.parameters.scores.items()}

    def known(self, placements: Sequence[Placement], sites: Selection) -> Known | None:
        """With a placement in each further level. The sites' own factors are unknown."""
        if not placements:
            return None
        parts = [
            level.factors_at(
                placement.at(sites), self.scores[level.name], self.levels[level.name][1]
            )
            for level, placement in zip(self.community.levels, placements, strict=True)
        ]
        own = np.zeros((2, parts[0].shape[1], *self.levels[SITE_LEVEL][1].shape), np.float32)
        own[1] = 1
        return Known(*np.concatenate([own, *parts], axis=2))

    def fixed(self, j: int, x: Floats, offset: Floats, known: Known | None = None) -> Singles:
        """Species j's predictor by site and draw, without what is unknown of the factors."""
        fixed = x.astype(np.float32) @ self.beta[j].astype(np.float32)
        if known is not None:
            fixed += np.einsum("ihd,hd->id", known.mean, self.loadings[j].astype(np.float32))
        return np.add(fixed, offset.astype(np.float32)[:, None], out=fixed)

    def covariance(self, j: int, k: int, known: Known | None) -> Floats:
        """Of the unknown part of two species' predictors."""
        if known is None and j == k:
            return self.latent_variance[j]
        products = (self.loadings[j] * self.loadings[k]).astype(np.float32)
        return products.sum(axis=0) if known is None else (known.variance * products).sum(axis=1)

    def standard_means(self, species: Integers, x: Floats, offset: Floats) -> Floats:
        """By species and draw: the mean latent value at one new site, over its SD."""
        return (x[0] @ self.beta[species] + offset[0]) / self.total_sd[species]

    def latent_correlation(
        self,
        first: Integers,
        second: Integers,
        level: str | None = None,
        weights: Floats | float = 1.0,
    ) -> Floats:
        """By pair and draw: the sum over factors of weight_h l_jh l_kh, over both total SDs."""
        loadings = self.loadings if level is None else self.levels[level][0]
        total = np.zeros((first.size, self.n_draws))
        for h, weight in enumerate(np.broadcast_to(weights, loadings.shape[1:])):
            total += weight * loadings[first, h] * loadings[second, h]
        return total / (self.total_sd[first] * self.total_sd[second])

    @cached_property
    def clusters(self) -> np.ndarray:
        """Without any, each species is its own."""
        labels = self.parameters.clusters
        return np.arange(len(self.beta))[:, None] if labels is None else self.draws_last(labels)

    def occurrence(self, j: int, x: Floats, offset: Floats, known: Known | None = None) -> Singles:
        """The probability of species j by site and draw, averaged over the unknown factors."""
        family, fixed = self.columns.families[j], self.fixed(j, x, offset, known)
        return family.occurrence(fixed, self.covariance(j, j, known), self.extra[j])

    def mean(self, j: int, x: Floats, offset: Floats, known: Known | None = None) -> Floats:
        """Likewise, its mean response."""
        family, fixed = self.columns.families[j], self.fixed(j, x, offset, known)
        return family.mean(fixed, self.covariance(j, j, known), self.extra[j])

    def hurdle_mean(self, j: int, x: Floats, offset: Floats, known: Known | None = None) -> Floats:
        """Hurdle species j's mean abundance, counting absences.

        Sites where it is abundant tend to be those where it is present, so this is not the
        product of the two parts' means: the covariance of the parts shifts the probit.
        """
        k = self.columns.n_species + self.columns.hurdles.index(j)
        shifted = self.fixed(j, x, offset, known) + self.covariance(j, k, known)
        present = ndtr(shifted / np.sqrt(1 + self.covariance(j, j, known)))
        variance = self.covariance(k, k, known) + self.residual_variance[k]
        return present * Poisson().mean(self.fixed(k, x, offset, known), variance, self.extra[k])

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

    def by_block(self, function: Callable[[slice], Any], length: int) -> list:
        """A function of each of those slices, in order."""
        return in_threads(function, self.blocks(length), self.threads)

    def at_most(self, draws: int) -> Posterior:
        return replace(self, parameters=self.parameters.pooled(draws))

    def draws_last(self, array: Floats) -> Floats:
        flat = array.reshape(self.n_draws, *array.shape[len(self.parameters.shape) :])
        return np.ascontiguousarray(np.moveaxis(flat, 0, -1))
