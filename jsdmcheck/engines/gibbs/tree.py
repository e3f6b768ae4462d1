"""The phylogeny: Cov(beta_j, beta_k) = V (rho C_jk + (1 - rho) [j = k]).

With C = U D U', the rows of U'(B - T gamma') are independent, with covariance V / weight_k, where
weight_k = 1 / (rho D_k + 1 - rho). So the pool is updated in that basis as if there were no tree,
and a sweep costs the square of the number of species, not its cube.
"""

import math

from jsdmcheck.engines.gibbs.state import Chain, Generator, Tree
from jsdmcheck.numerics import linalg
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.jit import inline, kernel


@kernel
def to_basis(tree: Tree | None, values: Floats, out: Floats) -> None:
    """out = U' values."""
    if tree is None:
        linalg.copy(values, out, out.size)
    else:
        out.fill(0)
        for j in range(out.size):
            _add(tree.basis[j], values[j], out)


@kernel
def find_residuals(chain: Chain, tree: Tree | None) -> None:
    pool, column = chain.pool, chain.scratch.by_species
    for a in range(len(pool.residuals)):
        for j in range(column.size):
            column[j] = chain.beta[j, a] - pool.expected[j, a]
        to_basis(tree, column, pool.residuals[a])


@kernel
def leave_out(chain: Chain, tree: Tree, j: int) -> None:
    """Take species j out of the residuals, and set its prior given the other species."""
    pool, row, weighted = chain.pool, tree.basis[j], chain.scratch.by_species
    for k in range(row.size):
        weighted[k] = row[k] * pool.weight[k]
    own = linalg.dot(weighted, row, row.size)
    for a in range(len(pool.residuals)):
        _add(row, pool.expected[j, a] - chain.beta[j, a], pool.residuals[a])
        pool.centre[j, a] = (
            pool.expected[j, a] - linalg.dot(weighted, pool.residuals[a], row.size) / own
        )
        for b in range(len(pool.residuals)):
            pool.own_precision[a, b] = own * pool.precision[a, b]


@kernel
def put_back(chain: Chain, tree: Tree, j: int) -> None:
    for a in range(len(chain.pool.residuals)):
        _add(tree.basis[j], chain.beta[j, a] - chain.pool.expected[j, a], chain.pool.residuals[a])


@kernel
def update_rho(chain: Chain, tree: Tree, rng: Generator) -> None:
    """Pr(rho) is proportional to its prior times the product over k of
    weight_k^(p / 2) exp(-weight_k e_k'V^-1 e_k / 2), for the residuals e_k.
    """
    pool, squares, best = chain.pool, chain.scratch.by_species, -math.inf
    squares.fill(0)
    for a in range(len(pool.residuals)):
        for b in range(len(pool.residuals)):
            first, second, precision = pool.residuals[a], pool.residuals[b], pool.precision[a, b]
            for k in range(squares.size):
                squares[k] += precision * first[k] * second[k]
    for step in range(len(tree.weights)):
        log_mass = (
            tree.log_constant[step] - linalg.dot(tree.weights[step], squares, squares.size) / 2
        )
        # The largest of the log masses, each plus a Gumbel draw, is a draw from them.
        noisy = log_mass - math.log(rng.standard_exponential())
        if noisy > best:
            best, pool.rho[0] = noisy, step
    linalg.copy(tree.weights[pool.rho[0]], pool.weight, squares.size)


@inline
def _add(vector: Floats, weight: float, out: Floats) -> None:
    for k in range(out.size):
        out[k] += weight * vector[k]
