"""The likelihood of a whole site, with its factors integrated out.

Scoring a site given factors that were fitted to it would flatter every model with factors. The
integral is found by importance sampling around the mode. A quarter of the points have the prior's
spread; the integrand falls at least that fast, so no weight can be large.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy import float32 as f32

from jsdmcheck.model.community import Community
from jsdmcheck.model.families.base import Terms
from jsdmcheck.model.families.binary import allow_for_misses
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Known
from jsdmcheck.numerics import batched, normal
from jsdmcheck.numerics.arrays import Flags, Floats, Integers, Singles
from jsdmcheck.numerics.jit import from_python

WIDE_SHARE = 0.25
NEWTON_STEPS = 50
SITES_AT_ONCE, CELLS_AT_ONCE = 256, 2**15  # so that the work stays in the cache
# Leaving out a record with more pull than this moves the factors beyond the reach of their points.
MOST_LEVERAGE, MOST_SHIFT = 0.2, 0.6


class _Block(NamedTuple):
    """One draw at some sites. Each factor there is its `spread` times a standard normal."""

    y: Singles  # (species, sites), like the next two
    weight: Singles
    fixed: Singles
    loadings: Floats
    spread: Singles  # (sites, factors)
    extra: Floats
    missed: Singles | None  # (species, sites): see `allow_for_misses`

    def predictor(self, species: Integers, factors: Singles) -> Singles:
        """By species, point and site."""
        k, points, n = factors.shape
        flat = self.loadings[species].astype(f32) @ factors.reshape(k, points * n)
        predictor = flat.reshape(-1, points, n)
        predictor += self.fixed[species, None]
        return predictor


class _Peak(NamedTuple):
    """Of the unknown factors' density. Sites are on the last axis."""

    mode: Floats
    precision: Floats
    root: Singles  # of the precision, from `batched.cholesky`

    @property
    def covariance(self) -> Floats:
        """With the sites first."""
        return np.linalg.inv(self.precision.T)


class SiteLikelihood:
    """log p(y_i | parameters) for each site of one community."""

    def __init__(self, community: Community) -> None:
        self.community = community
        y, weight = np.nan_to_num(community.y), community.weight
        self.y, self.weight = (np.ascontiguousarray(array.T, f32) for array in (y, weight))
        self.constant = sum(
            family.log_constant(y[:, own], weight[:, own]).sum(axis=1)
            for family, own in community.columns.groups()
        )
        # Species of a family with no parameters of its own are evaluated in one call.
        self.batches = [
            batch
            for family, own in community.columns.groups()
            for batch in (np.reshape(own, (-1, 1)) if family.extras else [np.asarray(own)])
        ]

    def __call__(
        self, draw: Parameters, rng: np.random.Generator, known: Known | None, points: int
    ) -> Floats:
        """Two independent estimates, each from so many points, by site. `known` is of this draw."""
        missed, constant = self._detection(draw)
        parts = [self._integrate(block, rng, points) for block in self._blocks(draw, known, missed)]
        return np.hstack(parts) + self.constant + constant

    def site_factors(self, draw: Parameters, known: Known | None) -> tuple[Floats, Floats]:
        """The mode of the unknown factors at each site, and their covariance about it."""
        blocks = self._blocks(draw, known, self._detection(draw)[0])
        peaks = [self._find_peak(block) for block in blocks]
        return np.hstack([own.mode for own in peaks]).T, np.vstack(
            [own.covariance for own in peaks]
        )

    def conditional(
        self, draw: Parameters, rng: np.random.Generator, known: Known | None, points: int
    ) -> Floats:
        """By site and species: the chance of a record in one trial, given all the other species."""
        return np.concatenate(
            [self._given_others(block, rng, points) for block in self._blocks(draw, known, None)]
        )

    def _blocks(
        self, draw: Parameters, known: Known | None, missed: Singles | None
    ) -> Iterator[_Block]:
        community, loadings = self.community, draw.loadings
        size = (len(community.y), loadings.shape[1])
        mean, variance = known or (np.zeros(size, f32), np.ones(size, f32))
        fixed = (community.offset + draw.beta @ community.x.T + loadings @ mean.T).astype(f32)
        free = variance.any(axis=0)
        for first in range(0, size[0], SITES_AT_ONCE):
            sites = slice(first, first + SITES_AT_ONCE)
            spread, own = (
                np.sqrt(variance[sites, free]),
                None if missed is None else missed[:, sites],
            )
            y, weight, own_fixed = (array[:, sites] for array in (self.y, self.weight, fixed))
            yield _Block(
                y,
                weight,
                own_fixed,
                loadings[:, free],
                spread,
                draw.extra,
                own,
            )

    def _detection(self, draw: Parameters) -> tuple[Singles | None, Floats | float]:
        """The chances of a miss, and the log chance of the recorded species' histories."""
        if (visits := self.community.visits) is None or draw.detection is None:
            return None, 0.0
        y, history = self.community.y, visits.log_history(draw.detection.beta)
        return (np.exp(history) * (y == 0)).T.astype(f32), (history * (y == 1)).sum(axis=1)

    def _integrate(self, block: _Block, rng: np.random.Generator, count: int) -> Floats:
        peak = self._find_peak(block)
        log_weight = np.array([self._weigh(block, peak, rng, count)[1] for _ in range(2)])
        top = log_weight.max(axis=1)
        return top + np.log(np.exp(log_weight - top[:, None]).mean(axis=1))

    def _weigh(
        self, block: _Block, peak: _Peak, rng: np.random.Generator, count: int
    ) -> tuple[Singles, Floats]:
        """The factors by factor, point and site, and each point's log importance weight."""
        points, log_weight = _draw_points(peak, count, rng)
        factors = np.multiply(points, block.spread.T[:, None], order="C")
        most = max(1, CELLS_AT_ONCE // log_weight.size)
        for batch in self.batches:
            for first in range(0, batch.size, most):
                log_weight += self._density(block, batch[first : first + most], factors)
        return factors, log_weight

    def _density(self, block: _Block, species: Integers, factors: Singles) -> Singles:
        """Summed over these species, by point and site."""
        predictor = block.predictor(species, factors)
        terms = self._terms(block, species.repeat(predictor.shape[1]), predictor.ravel())
        return terms.density.reshape(predictor.shape).sum(axis=0)

    def _given_others(self, block: _Block, rng: np.random.Generator, count: int) -> Floats:
        """A site is integrated once more without each record that pulls hard on its factors."""
        chances, owners = self._reweighted(block, rng, count), self.community.columns.owners
        columns, sites = np.nonzero(self._pulls_hard(block))
        for first in range(0, sites.size, SITES_AT_ONCE):
            at, species = sites[first:][:SITES_AT_ONCE], owners[columns[first:][:SITES_AT_ONCE]]
            y, weight, fixed = (np.take(own, at, axis=1) for own in block[:3])
            kept = owners[:, None] != species
            without = block._replace(
                y=y * kept, weight=weight * kept, fixed=fixed, spread=block.spread[at]
            )
            chances[at, species] = self._reweighted(without, rng, count)[
                np.arange(at.size), species
            ]
        return chances

    def _pulls_hard(self, block: _Block) -> Flags:
        """By its leverage, or by how many of their SDs the factors would move without it."""
        peak = self._find_peak(block)
        _, score, curvature = self._all_terms(block, peak.mode)
        scaled = block.spread[:, None] * block.loadings
        variance = (scaled @ peak.covariance * scaled).sum(axis=2).T
        return (curvature * variance > MOST_LEVERAGE) | (score**2 * variance > MOST_SHIFT**2)

    def _all_terms(self, block: _Block, mode: Floats) -> Singles:
        predictor = block.fixed + block.loadings.astype(f32) @ (mode * block.spread.T).astype(f32)
        terms = np.empty((3, *predictor.shape), f32)
        for batch in self.batches:
            found = self._terms(block, batch, predictor[batch].ravel())
            for whole, part in zip(terms, found, strict=True):
                whole[batch] = part.reshape(batch.size, -1)
        return terms

    def _reweighted(self, block: _Block, rng: np.random.Generator, count: int) -> Floats:
        """The same points serve every species, with its own records taken out of the weights."""
        columns = self.community.columns
        factors, log_weight = self._weigh(block, self._find_peak(block), rng, count)
        chances = np.full((len(block.spread), len(columns.families)), np.nan)
        for j in columns.having("occurs"):
            parts = np.flatnonzero(columns.owners == j)[:, None]
            own = np.sum([self._density(block, part, factors) for part in parts], axis=0)
            weight = np.exp(log_weight - own - (log_weight - own).max(axis=0))
            chance = columns.families[j].occurrence(
                block.predictor(parts[0], factors)[0], np.zeros(1), block.extra[j, :, None]
            )
            chances[:, j] = (weight * chance).sum(axis=0) / weight.sum(axis=0)
        return chances

    def _find_peak(self, block: _Block) -> _Peak:
        """By Newton's method."""
        loadings, spread = block.loadings, block.spread.T
        (m, k), n = loadings.shape, len(block.spread)
        mode, scales = np.zeros((k, n)), spread[:, None] * spread
        products = (loadings[:, :, None] * loadings[:, None]).reshape(m, k * k)
        for _ in range(NEWTON_STEPS):
            _, score, curvature = self._all_terms(block, mode)
            gradient = loadings.T @ score * spread - mode
            precision = np.eye(k)[..., None] + scales * (products.T @ curvature).reshape(k, k, n)
            root, step = (own.astype(f32, order="C") for own in (precision, gradient))
            from_python(batched.cholesky)(root)
            from_python(batched.solve_lower)(root, step)
            if (step * step).sum(axis=0).max() < 0.02:
                break
            from_python(batched.solve_upper)(root, step)
            # A log link makes a full step overshoot, so no predictor may move by more than 2.
            moves = np.abs(loadings.astype(f32) @ (step * spread)).max(axis=0)
            mode += step / np.maximum(moves / 2, 1)
        return _Peak(mode, precision, root)

    def _terms(self, block: _Block, species: Integers, predictor: Singles) -> Terms:
        """Of each one's records in turn. They must share their family and its parameters."""
        family = self.community.columns.families[species[0]]
        extra = np.ascontiguousarray(block.extra[species[0], : family.extras])
        y, weight = block.y[species].ravel(), block.weight[species].ravel()
        terms = family.terms(y, weight, predictor, extra)
        if block.missed is not None:
            missed = block.missed[species].ravel()
            from_python(allow_for_misses)(missed, terms, np.empty_like(missed))
        return terms


def _draw_points(peak: _Peak, count: int, rng: np.random.Generator) -> tuple[Singles, Floats]:
    """Antithetic points by factor, point and site, each with its log of prior over proposal."""
    k, n = peak.mode.shape
    if not k:
        return np.zeros((0, 1, n), f32), np.zeros((1, n))
    half = np.zeros((count // 2, k, n), f32)
    from_python(normal.add_normals)(half.ravel(), rng)
    for point in half[int(WIDE_SHARE * count) // 2 :]:
        from_python(batched.solve_upper)(peak.root, point)
    diagonal = 1 / peak.root[range(k), range(k)]
    below = peak.root * np.tri(k, k, -1, f32)[..., None]
    white = diagonal * half + np.einsum("rgi,ghi->rhi", half, below)
    wide, narrow = (
        -(half**2).sum(axis=1) / 2,
        np.log(diagonal).sum(axis=0) - (white**2).sum(axis=1) / 2,
    )
    proposal = np.logaddexp(np.log(WIDE_SHARE) + wide, np.log(1 - WIDE_SHARE) + narrow)
    points = peak.mode.astype(f32) + np.vstack([half, -half])
    return points.transpose(1, 0, 2), -(points**2).sum(axis=1) / 2 - np.tile(proposal, (2, 1))
