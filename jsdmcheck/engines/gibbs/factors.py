"""Moves of a whole factor, in directions along which one species at a time can only creep."""

from jsdmcheck.engines.gibbs.shrinkage import delta, is_last
from jsdmcheck.engines.gibbs.state import Chain, Factors, Generator
from jsdmcheck.engines.gibbs.stretch import Stretch, draw_stretch
from jsdmcheck.numerics import linalg, normal
from jsdmcheck.numerics.jit import inline, kernel


@kernel
def stretch_factors(chain: Chain, rng: Generator) -> None:
    """(l_.h, tau_h) -> (g l_.h, tau_h / g^2) for each h, with the site factors integrated out."""
    precision = chain.factor_precision
    for h in range(chain.factors.upper, chain.factors.tau.size):
        g = draw_stretch(factor_stretch(chain, h), rng)
        stretch_loadings(chain.factors, h, g)
        linalg.rescale(chain.regressors[chain.beta.shape[1] + h], g)
        for other in range(chain.factors.tau.size):
            precision[h, other] *= g
            precision[other, h] *= g
        precision[h, h] += 1 - g * g


@kernel
def balance_factors(chain: Chain, rng: Generator) -> None:
    """The same stretch for explicit site factors. With eta_h -> eta_h / g, no predictor moves."""
    for h in range(chain.factors.upper, chain.factors.tau.size):
        eta = chain.regressors[chain.beta.shape[1] + h]
        g = balance(chain.factors, h, eta.size, linalg.inner(eta, eta), rng)
        stretch_loadings(chain.factors, h, g)
        linalg.rescale(eta, 1 / g)


@inline
def balance(factors: Factors, h: int, units: int, squares: float, rng: Generator) -> float:
    """Draw that g, for a factor whose whitened values have this sum of squares."""
    power, square, inverse = _tau_terms(factors, h)
    return draw_stretch(
        Stretch(0, 0.0, (0.0, 0.0, 0.0), power - units, square, 0.0, inverse + squares / 2), rng
    )


@inline
def prior_stretch(factors: Factors, h: int) -> Stretch:
    power, square, inverse = _tau_terms(factors, h)
    return Stretch(0, 0.0, (0.0, 0.0, 0.0), power, square, 0.0, inverse)


@inline
def stretch_loadings(factors: Factors, h: int, g: float) -> None:
    factors.tau[h] /= g * g
    for j in range(len(factors.loadings)):
        factors.loadings[j, h] *= g


@inline
def _tau_terms(factors: Factors, h: int) -> tuple[float, float, float]:
    """The prior's part of a `Stretch`: delta_h is divided by g^2, and the next one multiplied."""
    inverse = factors.rate[h] * delta(factors, h)
    if is_last(factors, h):
        return -2 * factors.shape[h], 0.0, inverse
    return (
        2 * (factors.shape[h + 1] - factors.shape[h]),
        factors.rate[h + 1] * delta(factors, h + 1),
        inverse,
    )


@inline
def factor_stretch(chain: Chain, h: int) -> Stretch:
    """The density of g, from the part of factor h that the other factors do not explain."""
    work, p, k = chain.scratch, chain.beta.shape[1], chain.factors.tau.size
    work.vector.fill(0)
    column = work.vector[p:]  # of P^-1
    column[h] = 1
    linalg.cholesky(chain.factor_precision, work.matrix, k)
    linalg.solve_lower(work.matrix, column, k)
    linalg.solve_upper(work.matrix, column, k)
    work.site_vector.fill(0)
    linalg.add_combination(chain.regressors, work.vector, p + k, work.site_vector)
    residuals = -linalg.inner(work.site_vector, work.site_vector) / column[h] ** 2, 0.0, 0.0
    power, square, inverse = _tau_terms(chain.factors, h)
    return Stretch(work.site_vector.size, 1 / column[h] - 1, residuals, power, square, 0.0, inverse)


@kernel
def draw_factors(chain: Chain, rng: Generator) -> None:
    """eta_i ~ N(P^-1 w_i, P^-1), written over w."""
    factor, k = chain.scratch.matrix, chain.factors.tau.size
    rows, upper = chain.regressors[chain.beta.shape[1] :], chain.factors.upper
    linalg.cholesky(chain.factor_precision, factor, k)
    for h in range(upper, k):
        for g in range(upper, h):
            linalg.add_scaled(rows[g], -factor[h, g], rows[h])
        linalg.rescale(rows[h], factor[h, h])
    for h in range(k - 1, upper - 1, -1):
        row = rows[h]
        normal.add_normals(row, rng)
        for g in range(h + 1, k):
            linalg.add_scaled(rows[g], -factor[g, h], row)
        linalg.rescale(row, factor[h, h])
