"""eta_h += u'f and (beta_j, l_j) -= l_jh u, where f is x and the other factors.

No linear predictor changes, so the priors alone make u Gaussian. At a further level, f is only
what is constant within its units.
"""

from jsdmcheck.engines.gibbs.state import Chain, Generator, Tree, Units
from jsdmcheck.engines.gibbs.tree import to_basis
from jsdmcheck.engines.gibbs.units import gather, process_of
from jsdmcheck.numerics import kriging, linalg
from jsdmcheck.numerics.arrays import Singles
from jsdmcheck.numerics.jit import inline, kernel


@kernel
def shear_factors(chain: Chain, tree: Tree | None, units: Units | None, rng: Generator) -> None:
    """The pool's residuals are current before and after."""
    p, k = chain.beta.shape[1], chain.factors.tau.size
    if units is not None:
        for h in range(chain.factors.upper):
            unit_gram(chain, units, h)
            _shear(chain, tree, h, rng)
    for a in range(p + k):
        _fill_gram(chain, chain.regressors, a, a + 1)
    for h in range(chain.factors.upper, k):
        _shear(chain, tree, h, rng)
        _fill_gram(chain, chain.regressors, p + h, p + k)


@inline
def _fill_gram(chain: Chain, rows: Singles, a: int, count: int) -> None:
    """Row and column a, as far as `count`."""
    linalg.project_exactly(rows, rows[a], count, chain.scratch.gram[a])
    linalg.copy(chain.scratch.gram[a], chain.scratch.gram[:, a], count)


@kernel
def unit_gram(chain: Chain, units: Units, h: int) -> None:
    """f'Q f, for the precision Q of factor h's prior."""
    r, size = chain.factors.level[h], chain.beta.shape[1] + chain.factors.tau.size
    process, constant = process_of(units, r, chain.factors.range[h]), chain.factors.constant[r]
    units.whitened.fill(0)
    for a in range(size):
        if constant[a]:
            gather(units, r, chain.regressors[a], units.start[h])
            kriging.whiten(process, units.start[h], units.whitened[a])
            _fill_gram(chain, units.whitened, a, a + 1)


@kernel
def _shear(chain: Chain, tree: Tree | None, h: int, rng: Generator) -> None:
    work, loadings, residuals = chain.scratch, chain.factors.loadings, chain.pool.residuals
    p, k, u = chain.beta.shape[1], chain.factors.tau.size, work.gradient
    shear_conditional(chain, tree, h)
    linalg.draw_gaussian(work.matrix, u, p + k, rng)
    for a in range(p + k):
        u[a] = u[a] if _is_free(chain, h, a) else 0.0
    for j in range(len(loadings)):
        weight = loadings[j, h]
        for a in range(p):
            chain.beta[j, a] -= weight * u[a]
            residuals[a, j] -= work.by_species[j] * u[a]
        for g in range(k):
            loadings[j, g] -= weight * u[p + g]
    work.site_vector.fill(0)
    linalg.add_combination(chain.regressors, u, p + k, work.site_vector)
    linalg.add_scaled(work.site_vector, 1.0, chain.regressors[p + h])


@inline
def _is_free(chain: Chain, h: int, a: int) -> bool:
    return chain.factors.constant[chain.factors.level[h], a] & (a != chain.beta.shape[1] + h)


@inline
def shear_conditional(chain: Chain, tree: Tree | None, h: int) -> None:
    """The precision and shift of u. Entries that are not free are independent dummies.

    It leaves the factor's loadings, in the tree's basis, in `by_species`.
    """
    work, factors, pool = chain.scratch, chain.factors, chain.pool
    p, k, precision, shift = chain.beta.shape[1], factors.tau.size, work.matrix, work.gradient
    for a in range(p + k):
        linalg.copy(work.gram[a], precision[a], a + 1)
        shift[a] = -work.gram[p + h, a]
    to_basis(tree, factors.loadings[:, h], work.by_species)
    work.vector.fill(0)
    squares = 0.0
    for j in range(len(factors.loadings)):
        weighted = work.by_species[j] * pool.weight[j]
        squares += weighted * work.by_species[j]
        for a in range(p):
            work.vector[a] += weighted * pool.residuals[a, j]
        for g in range(k):
            shrunk = factors.share[j] * factors.loadings[j, h] * factors.psi[j, g] * factors.tau[g]
            precision[p + g, p + g] += shrunk * factors.loadings[j, h]
            shift[p + g] += shrunk * factors.loadings[j, g]
    for a in range(p):
        shift[a] += linalg.dot(pool.precision[a], work.vector, p)
        for b in range(a + 1):
            precision[a, b] += squares * pool.precision[a, b]
    for a in range(p + k):
        for b in range(0 if _is_free(chain, h, a) else p + k):
            precision[a, b] = precision[b, a] = a == b
