"""The number of species at one site, which varies more when they tend to occur together."""

import numpy as np

from jsdmcheck.model.pairs import log_cells
from jsdmcheck.model.posterior import Known, Posterior
from jsdmcheck.numerics.arrays import Floats


def richness_variance(post: Posterior, x: Floats, offset: Floats) -> Floats:
    """By draw, of probit species at one site: their variances, and twice each covariance."""
    species = post.columns.having("latent_normal")
    means = post.standard_means(species, x, offset)
    chances = np.array([post.occurrence(j, x, offset)[0] for j in species], float)
    total, (first, second) = (chances * (1 - chances)).sum(axis=0), np.triu_indices(species.size, 1)
    for block in post.blocks(first.size):
        j, k = first[block], second[block]
        both = np.exp(
            log_cells(means[j], means[k], post.latent_correlation(species[j], species[k]))[0]
        )
        total += 2 * (both - chances[j] * chances[k]).sum(axis=0)
    return total


def draw_richness(
    post: Posterior, x: Floats, offset: Floats, known: Known | None, rng: np.random.Generator
) -> Floats:
    """By site and draw. First with one set of factors for all species, and then stacked."""
    shape = (len(x), *post.loadings.shape[1:])
    mean, variance = known or (0, 1)
    factors = (mean + np.sqrt(variance) * rng.standard_normal(shape)).astype(np.float32)
    found, joint = np.zeros((2, len(x), post.n_draws)), Known(factors, 0 * factors)
    for j in post.columns.having("occurs"):
        for total, given in zip(found, (joint, known), strict=True):
            total += rng.random(total.shape) < post.occurrence(j, x, offset, given)
    return found
