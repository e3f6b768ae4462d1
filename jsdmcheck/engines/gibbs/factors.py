"""Moves of a whole factor, in directions along which one species at a time can only creep."""

from jsdmcheck.engines.gibbs.shrinkage import delta
from jsdmcheck.engines.gibbs.state import Chain, Generator
from jsdmcheck.engines.gibbs.stretch import Stretch, draw_stretch
from jsdmcheck.numerics import linalg, normal
from jsdmcheck.numerics.jit import inline, kernel


@kernel
def stretch_factors(chain: Chain, rng: Generator) -> None:
    """(l_.h, tau_h) -> (g l_.h, tau_h / g^2) for each h, with the site factors integrated out."""
    level, precision = chain.level, chain.factor_precision
    for h in range(level.tau.size):
        g = draw_stretch(factor_stretch(chain, h), rng)
        level.tau[h] /= g * g
        for j in range(len(level.loadings)):
            level.loadings[j, h] *= g
        linalg.rescale(chain.regressors[chain.beta.shape[1] + h], g)
        for other in range(level.tau.size):
            precision[h, other] *= g
            precision[other, h] *= g
        precision[h, h] += 1 - g * g


@inline
def factor_stretch(chain: Chain, h: int) -> Stretch:
    """The density of g, from the part of factor h that the other factors do not explain."""
    work, level, p, k = chain.scratch, chain.level, chain.beta.shape[1], chain.level.tau.size
    work.vector.fill(0)
    column = work.vector[p:]  # of P^-1
    column[h] = 1
    linalg.cholesky(chain.factor_precision, work.matrix, k)
    linalg.solve_lower(work.matrix, column, k)
    linalg.solve_upper(work.matrix, column, k)
    work.site_vector.fill(0)
    linalg.add_combination(chain.regressors, work.vector, p + k, work.site_vector)
    explained = linalg.inner(work.site_vector, work.site_vector) / column[h] ** 2
    last = h == k - 1  # Dividing tau_h alone divides delta_h and multiplies the next delta.
    return Stretch(
        sites=work.site_vector.size,
        variance=1 / column[h] - 1,
        residuals=(-explained, 0.0, 0.0),
        power=2 * ((0.0 if last else level.shape[h + 1]) - level.shape[h]),
        square=0.0 if last else level.rate[h + 1] * delta(level, h + 1),
        linear=0.0,
        inverse=level.rate[h] * delta(level, h),
    )


@kernel
def draw_factors(chain: Chain, rng: Generator) -> None:
    """eta_i ~ N(P^-1 w_i, P^-1), written over w."""
    factor, k = chain.scratch.matrix, chain.level.tau.size
    rows = chain.regressors[chain.beta.shape[1] :]
    linalg.cholesky(chain.factor_precision, factor, k)
    for h in range(k):
        for g in range(h):
            linalg.add_scaled(rows[g], -factor[h, g], rows[h])
        linalg.rescale(rows[h], factor[h, h])
    for h in range(k - 1, -1, -1):
        row, key = rows[h], normal.stream_key(rng)
        for i in range(row.size):
            row[i] += normal.quantile(normal.uniform(key, i))
        for g in range(h + 1, k):
            linalg.add_scaled(rows[g], -factor[g, h], row)
        linalg.rescale(row, factor[h, h])


@kernel
def shear_factors(chain: Chain, rng: Generator) -> None:
    """eta_h += u'f and (beta_j, l_j) -= l_jh u, where f is x and the other factors.

    No linear predictor changes, so the priors alone make u Gaussian. The sheared factors are not
    needed again, so only their cross-products are updated.
    """
    work, loadings = chain.scratch, chain.level.loadings
    p, k, gram, u = chain.beta.shape[1], chain.level.tau.size, work.gram, work.gradient
    for a in range(p + k):
        linalg.project(chain.regressors, chain.regressors[a], p + k, gram[a])
    for h in range(k):
        shear_conditional(chain, h)
        linalg.draw_gaussian(work.matrix, u, p + k, rng)
        u[p + h] = 0
        for j in range(len(loadings)):
            weight = loadings[j, h]
            for a in range(p):
                chain.beta[j, a] -= weight * u[a]
            for g in range(k):
                loadings[j, g] -= weight * u[p + g]
        for a in range(p + k):
            gram[a, p + h] += linalg.dot(gram[a], u, p + k)
        gram[p + h, p + h] += linalg.dot(gram[:, p + h], u, p + k)
        linalg.copy(gram[:, p + h], gram[p + h], p + k)


@inline
def shear_conditional(chain: Chain, h: int) -> None:
    """The precision and shift of u. Factor h's own entry is a dummy, independent of the rest."""
    work, level, pool = chain.scratch, chain.level, chain.pool
    p, k, precision, shift = chain.beta.shape[1], level.tau.size, work.matrix, work.gradient
    for a in range(p + k):
        linalg.copy(work.gram[a], precision[a], a + 1)
        shift[a] = -work.gram[p + h, a]
    work.vector.fill(0)
    squares = 0.0
    for j in range(len(level.loadings)):
        weight = level.loadings[j, h]
        squares += weight * weight
        for a in range(p):
            work.vector[a] += weight * (chain.beta[j, a] - pool.expected[j, a])
        for g in range(k):
            shrunk = weight * level.psi[j, g] * level.tau[g]
            precision[p + g, p + g] += shrunk * weight
            shift[p + g] += shrunk * level.loadings[j, g]
    for a in range(p):
        shift[a] += linalg.dot(pool.precision[a], work.vector, p)
        for b in range(a + 1):
            precision[a, b] += squares * pool.precision[a, b]
    for a in range(p + k):
        precision[a, p + h] = precision[p + h, a] = a == p + h
