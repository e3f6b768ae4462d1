"""A rough fit by least squares and principal components, from which the search starts."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from jsdmcheck.model.community import Community
from jsdmcheck.numerics.arrays import Floats, Integers

JITTER = 0.7  # of scores with unit variance, and of the species' log weights
FIRST_SPREAD = 0.4  # of a residual axis, of random slopes, and of the root of a curvature
CUT_SCALE = 1.5  # a threshold family's rough predictor is too close to zero


class Axes(NamedTuple):
    scores: Floats  # (sites, axes), each with unit variance
    loadings: Floats  # (species, axes)
    coefficients: Floats  # (covariates, axes): of the scores
    anchors: Integers = np.zeros(0, int)  # a species for each axis

    def part(self, axes: slice) -> Axes:
        return Axes(self.scores[:, axes], self.loadings[:, axes], self.coefficients[:, axes])

    def triangular(self, anchors: Integers) -> Axes:
        """Rotated so that each anchor species has no loading on later axes."""
        rotation = np.linalg.qr(self.loadings[anchors].T).Q
        loadings = self.loadings @ rotation
        loadings[anchors] = np.tril(loadings[anchors])
        return Axes(self.scores @ rotation, loadings, self.coefficients @ rotation, anchors)


class Guess:
    """Each call explains some of what earlier calls left. With a generator, it is jittered."""

    def __init__(self, community: Community, rng: np.random.Generator | None) -> None:
        y, trials = np.nan_to_num(community.y), community.columns.trials(community.trials)
        self.rng, self.left = rng, np.empty_like(y)
        for family, own in community.columns.groups():
            link = family.link(y[:, own], trials[:, own])
            self.left[:, own] = link * (CUT_SCALE if family.threshold else 1)
        self.left -= community.offset[:, None]
        observed = community.observed
        records = np.maximum(observed.sum(axis=0), 1)
        self.left = np.where(observed, self.left, (self.left * observed).sum(axis=0) / records)
        # A measurement can be in any unit. Other responses are on the scale of their link.
        self.units, share = np.ones(y.shape[1]), (y != 0).sum(axis=0) / records
        measured = np.setdiff1d(range(y.shape[1]), community.columns.having("occurs"))
        self.units[measured] = np.fmax(self.left[:, measured].std(axis=0), 1e-9)
        self.left /= self.units
        cut = community.columns.having("presence_only")
        share[cut] *= 2 * (1 - share[cut])
        self.reliability = share + 1e-3

    def site_effects(self) -> Floats:
        effects = (self.left - self.left.mean(axis=0)).mean(axis=1, keepdims=True)
        self.left -= effects
        return effects

    def slopes(self, x: Floats) -> Floats:
        slopes = np.linalg.lstsq(x, self.left)[0]
        self.left -= x @ slopes
        return slopes.T

    def axes(self, count: int, span: Floats | None = None, unit_of: Integers | None = None) -> Axes:
        """The leading components of what is left: within a span, or among the means of units."""

        def confine(values: Floats) -> Floats:
            if unit_of is not None:
                return unit_means(values, unit_of)[unit_of]
            return values if span is None else span @ np.linalg.lstsq(span, values)[0]

        covariates = self.left[:, :0] if span is None else span
        if not count:
            return Axes(self.left[:, :0], self.left.T[:, :0], covariates.T[:, :0])
        weights = 1 / np.sqrt(self.left.std(axis=0) + 0.1)
        if self.rng:
            weights *= self.rng.lognormal(0, JITTER, weights.size)
        scores = np.linalg.svd(confine(self.left * weights), full_matrices=False).U[:, :count]
        if self.rng:
            noise = np.linalg.qr(confine(self.rng.standard_normal(scores.shape))).Q
            scores = np.linalg.qr(scores + JITTER * noise).Q
        scores = scores * np.sqrt(len(scores))
        return Axes(scores, self.slopes(scores), np.linalg.lstsq(covariates, scores)[0])

    def residuals(self, loadings: Floats) -> Floats:
        """Scores on axes whose loadings are known."""
        scores = np.linalg.lstsq(loadings, self.left.T)[0].T
        self.left -= scores @ loadings.T
        return scores

    def anchors(self, loadings: Floats, taken: list[int]) -> Integers:
        """A well recorded species for each axis, together as unlike as possible."""
        weights = self.reliability.copy()
        weights[taken] = 0
        return pivots(loadings * weights[:, None])


def pivots(matrix: Floats) -> Integers:
    """As many rows as there are columns, chosen to be far from dependent."""
    return qr(matrix.T, mode="r", pivoting=True)[1][: matrix.shape[1]]


def unit_means(values: Floats, unit_of: Integers) -> Floats:
    totals = np.zeros((unit_of.max() + 1, values.shape[1]))
    np.add.at(totals, unit_of, values)
    return totals / np.bincount(unit_of)[:, None]
