"""Updates of the species pool: the community means and trait effects, and their scatter."""

import math

from jsdmcheck.engines.gibbs.state import Chain, Generator
from jsdmcheck.numerics import linalg
from jsdmcheck.numerics.jit import kernel


@kernel
def update_gamma(chain: Chain, rng: Generator) -> None:
    """Column r ~ N(A^-1 V^-1 E_r'W t_r, A^-1), where A = t_r'W t_r V^-1 + the prior precision.

    E_r is the residuals without that column's part, and W the weights. Without a tree the columns
    are independent, because the traits are orthogonal and the prior is spherical.
    """
    work, pool, traits = chain.scratch, chain.pool, chain.data.traits
    (m, q), p, weighted = traits.shape, pool.terms, work.by_species
    for r in range(q):
        trait = pool.traits[r]
        for j in range(m):
            weighted[j] = pool.weight[j] * trait[j]
        squares = linalg.dot(weighted, trait, m)
        for a in range(p):
            work.vector[a] = linalg.dot(pool.residuals[a], weighted, m) + squares * pool.gamma[a, r]
            for b in range(a + 1):
                work.matrix[a, b] = squares * pool.precision[a, b]
            work.matrix[a, a] += pool.gamma_precision
        for a in range(p):
            work.gradient[a] = linalg.dot(pool.precision[a], work.vector, p)
        linalg.draw_gaussian(work.matrix, work.gradient, p, rng)
        for a in range(p):
            for j in range(m):
                pool.residuals[a, j] -= (work.gradient[a] - pool.gamma[a, r]) * trait[j]
            pool.gamma[a, r] = work.gradient[a]
    for j in range(m):
        for a in range(p):
            pool.expected[j, a] = linalg.dot(pool.gamma[a], traits[j], q)


@kernel
def update_scatter(chain: Chain, rng: Generator) -> None:
    """V^-1 ~ Wishart((scale I + E'W E)^-1, df + m) for the residuals E, after Bartlett."""
    pool, scatter, vector = chain.pool, chain.scratch.matrix, chain.scratch.vector
    m, p = len(chain.beta), pool.terms
    for a in range(p):
        pool.precision[a].fill(0)
        scatter[a].fill(0)
        scatter[a, a] = pool.scale
    for j in range(m):
        for a in range(p):
            for b in range(a + 1):
                scatter[a, b] += pool.weight[j] * pool.residuals[a, j] * pool.residuals[b, j]
    linalg.cholesky(scatter, scatter, p)
    for column in range(p):
        for a in range(p):
            vector[a] = rng.standard_normal() if a > column else 0.0
        vector[column] = math.sqrt(2 * rng.standard_gamma((pool.df + m - column) / 2))
        linalg.solve_upper(scatter, vector, p)
        for a in range(p):
            for b in range(p):
                pool.precision[a, b] += vector[a] * vector[b]
