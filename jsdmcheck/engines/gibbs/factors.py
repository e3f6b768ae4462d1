"""Moves of a whole factor, in directions along which one species at a time can only creep."""

from jsdmcheck.engines.gibbs.shrinkage import delta
from jsdmcheck.engines.gibbs.state import Chain, Generator, Level
from jsdmcheck.engines.gibbs.stretch import Stretch, draw_stretch
from jsdmcheck.numerics import linalg, normal
from jsdmcheck.numerics.jit import inline, kernel


@kernel
def stretch_factors(chain: Chain, rng: Generator) -> None:
    """(l_.h, tau_h) -> (g l_.h, tau_h / g^2) for each h, with the site factors integrated out."""
    precision = chain.factor_precision
    for h in range(chain.level.tau.size):
        g = draw_stretch(factor_stretch(chain, h), rng)
        _stretch_loadings(chain.level, h, g)
        linalg.rescale(chain.regressors[chain.beta.shape[1] + h], g)
        for other in range(chain.level.tau.size):
            precision[h, other] *= g
            precision[other, h] *= g
        precision[h, h] += 1 - g * g


@kernel
def balance_factors(chain: Chain, rng: Generator) -> None:
    """The same stretch for explicit factors. With eta_h -> eta_h / g, no predictor moves."""
    for h in range(chain.level.tau.size):
        eta = chain.regressors[chain.beta.shape[1] + h]
        power, square, inverse = _tau_terms(chain.level, h)
        inverse += linalg.inner(eta, eta) / 2
        g = draw_stretch(
            Stretch(0, 0.0, (0.0, 0.0, 0.0), power - eta.size, square, 0.0, inverse), rng
        )
        _stretch_loadings(chain.level, h, g)
        linalg.rescale(eta, 1 / g)


@inline
def _stretch_loadings(level: Level, h: int, g: float) -> None:
    level.tau[h] /= g * g
    for j in range(len(level.loadings)):
        level.loadings[j, h] *= g


@inline
def _tau_terms(level: Level, h: int) -> tuple[float, float, float]:
    """The prior's part of a `Stretch`: delta_h is divided by g^2, and the next one multiplied."""
    inverse = level.rate[h] * delta(level, h)
    if h == level.tau.size - 1:
        return -2 * level.shape[h], 0.0, inverse
    return (
        2 * (level.shape[h + 1] - level.shape[h]),
        level.rate[h + 1] * delta(level, h + 1),
        inverse,
    )


@inline
def factor_stretch(chain: Chain, h: int) -> Stretch:
    """The density of g, from the part of factor h that the other factors do not explain."""
    work, p, k = chain.scratch, chain.beta.shape[1], chain.level.tau.size
    work.vector.fill(0)
    column = work.vector[p:]  # of P^-1
    column[h] = 1
    linalg.cholesky(chain.factor_precision, work.matrix, k)
    linalg.solve_lower(work.matrix, column, k)
    linalg.solve_upper(work.matrix, column, k)
    work.site_vector.fill(0)
    linalg.add_combination(chain.regressors, work.vector, p + k, work.site_vector)
    residuals = -linalg.inner(work.site_vector, work.site_vector) / column[h] ** 2, 0.0, 0.0
    power, square, inverse = _tau_terms(chain.level, h)
    return Stretch(work.site_vector.size, 1 / column[h] - 1, residuals, power, square, 0.0, inverse)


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
        row = rows[h]
        normal.add_normals(row, rng)
        for g in range(h + 1, k):
            linalg.add_scaled(rows[g], -factor[g, h], row)
        linalg.rescale(row, factor[h, h])


@kernel
def shear_factors(chain: Chain, rng: Generator) -> None:
    """eta_h += u'f and (beta_j, l_j) -= l_jh u, where f is x and the other factors.

    No linear predictor changes, so the priors alone make u Gaussian.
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
        work.site_vector.fill(0)
        linalg.add_combination(chain.regressors, u, p + k, work.site_vector)
        linalg.add_scaled(work.site_vector, 1.0, chain.regressors[p + h])
        linalg.project(chain.regressors, chain.regressors[p + h], p + k, gram[p + h])
        linalg.copy(gram[p + h], gram[:, p + h], p + k)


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
