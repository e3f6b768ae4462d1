"""Update one species' (beta, l), for probit with its latent values and the factors integrated out.

Given the other species, eta_i ~ N(P^-1 w_i, P^-1), so that with s^2 = 1 + l'P^-1 l

    Pr(y_i = 1) = Phi((offset_i + x_i'beta + w_i'P^-1 l) / s).

In the coordinates xi = (beta, P^-1 l) / s this is an ordinary probit regression on (x, w). Its
likelihood is close to Gaussian even for a rare species, and a few leapfrog steps cross it. The
map back has Jacobian proportional to s^(p + k + 2). The local shrinkage psi is integrated out
too, which leaves a Student t prior on each loading.

Every function here expects P and w without species j. With `responses`, the factors are held fixed
instead, so that s = 1, xi = (beta, l), and the likelihood is that of the species' family.
The factors of further levels are always held fixed, and so count among the x here.
"""

import math

from numpy import float32 as f32

from jsdmcheck.engines.gibbs.cells import evaluate
from jsdmcheck.engines.gibbs.state import Chain, Generator, Responses
from jsdmcheck.model.families.binary import allow_for_misses, probit_curvature, write_probit
from jsdmcheck.numerics import linalg, normal
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.elementary import ZERO
from jsdmcheck.numerics.jit import inline, kernel

# On a Gaussian, pi / 2 gives independent draws and pi mirrors the state. Going between the two
# overrelaxes, which offsets the pull of the other species' latent values.
TRAJECTORY = 3.0
MAX_LEAPFROGS = 16
MAX_STEP = 1.2
TARGET_ACCEPTANCE = 0.8
# A Student t is flatter than its scale suggests, but for the very centre.
T_CURVATURE = 0.7
SETTLING = 0.06  # the learning rate after some 30 sweeps


@inline
def update_coefficients(
    chain: Chain, responses: Responses | None, j: int, adapt: float, rng: Generator
) -> float:
    """One transition, after `enter_coordinates`. Returns s, and leaves the predictor in scratch."""
    work, size = chain.scratch, chain.beta.shape[1] + chain.factors.tau.size
    factor_mass(chain, j)
    linalg.copy(work.position, work.start, size)
    for a in range(size):
        work.momentum[a] = rng.standard_normal()
    leapfrogs = min(int(TRAJECTORY / chain.tuning.step[j] + rng.random()), MAX_LEAPFROGS)
    # An occasional short step keeps a chain from sticking where the curvature is unusually high.
    step = chain.tuning.step[j] * (1 - 0.5 * rng.random() ** 4)
    log_ratio, scale = _leapfrog(chain, responses, j, step, leapfrogs)
    if not log_ratio > -rng.standard_exponential():  # NaN, from leaving the domain, rejects.
        linalg.copy(work.start, work.position, size)
        scale = move_to_position(chain, responses, j)
    if adapt > 0:
        _tune(chain, responses, j, log_ratio, adapt)
    return scale


@inline
def _leapfrog(
    chain: Chain, responses: Responses | None, j: int, step: float, leapfrogs: int
) -> tuple[float, float]:
    """Follow the dynamics with whitened momentum. Returns the log Metropolis ratio, and s."""
    work, size = chain.scratch, chain.beta.shape[1] + chain.factors.tau.size
    log_ratio, scale = linalg.dot(work.momentum, work.momentum, size) / 2, 1.0
    for count in range(leapfrogs + 1):
        scale = move_to_position(chain, responses, j)
        kick = step
        if count == 0 or count == leapfrogs:
            log_ratio += log_density(chain, responses, j, scale) * (1 if count else -1)
            kick = step / 2
        find_gradient(chain, responses, j, scale)
        linalg.solve_lower(work.matrix, work.gradient, size)
        for a in range(size):
            work.momentum[a] += kick * work.gradient[a]
            work.vector[a] = step * work.momentum[a]
        if count < leapfrogs:
            linalg.solve_upper(work.matrix, work.vector, size)
            for a in range(size):
                work.position[a] += work.vector[a]
    return log_ratio - linalg.dot(work.momentum, work.momentum, size) / 2, scale


@inline
def enter_coordinates(chain: Chain, responses: Responses | None, j: int) -> None:
    """Set the position xi from beta_j and l_j."""
    work, p, k = chain.scratch, chain.beta.shape[1], chain.factors.tau.size
    linalg.cholesky(chain.factor_precision, work.matrix, k)
    linalg.copy(chain.factors.loadings[j], work.vector, k)
    linalg.solve_lower(work.matrix, work.vector, k)
    scale = math.sqrt(1 + _site_dot(chain, work.vector, work.vector)) if responses is None else 1.0
    linalg.solve_upper(work.matrix, work.vector, k)
    for a in range(p):
        work.position[a] = chain.beta[j, a] / scale
    for h in range(k):
        work.position[p + h] = work.vector[h] / scale


@inline
def move_to_position(chain: Chain, responses: Responses | None, j: int) -> float:
    """Set beta_j, l_j, the predictor and the pool's pull on beta_j from xi. Returns s."""
    work, beta, loadings = chain.scratch, chain.beta[j], chain.factors.loadings[j]
    p, k = beta.size, loadings.size
    linalg.multiply(chain.factor_precision, work.position[p:], loadings)
    scale = 1.0
    if responses is None:
        scale = 1 / math.sqrt(1 - _site_dot(chain, loadings, work.position[p:]))
    for h in range(k):
        loadings[h] *= scale
    for a in range(p):
        beta[a] = scale * work.position[a]
        work.vector[a] = chain.pool.centre[j, a] - beta[a]
    linalg.multiply(chain.pool.own_precision, work.vector, work.pull)
    linalg.set_scaled(chain.data.offset, 1 / scale, work.predictor)
    linalg.add_combination(chain.regressors, work.position, p + k, work.predictor)
    if responses is not None:
        evaluate(chain, responses, j)
    elif chain.data.missed.size:
        _probit_with_misses(chain, j)
    return scale


@inline
def _site_dot(chain: Chain, left: Floats, right: Floats) -> float:
    upper = chain.factors.upper
    return linalg.dot(left[upper:], right[upper:], chain.factors.tau.size - upper)


@kernel
def _probit_with_misses(chain: Chain, j: int) -> None:
    work, sign = chain.scratch, chain.data.sign[j]
    for i in range(sign.size):
        write_probit(sign[i], work.predictor[i], work.terms, i)
    allow_for_misses(chain.data.missed[j], work.terms, work.absent)


@inline
def _is_plain_probit(chain: Chain, responses: Responses | None) -> bool:
    """Then each use computes the one term that it needs. Otherwise the scratch holds all three."""
    return responses is None and not chain.data.missed.size


@inline
def log_density(chain: Chain, responses: Responses | None, j: int, scale: float) -> float:
    """The log density of xi, up to a constant, after `move_to_position`."""
    factors, sign, predictor = chain.factors, chain.data.sign[j], chain.scratch.predictor
    p, k = chain.beta.shape[1], factors.tau.size
    likelihood = 0.0
    if _is_plain_probit(chain, responses):
        for i in range(sign.size):
            likelihood += abs(sign[i]) * normal.log_cdf(sign[i] * predictor[i])
    else:
        likelihood = linalg.total(chain.scratch.terms.density)
    distance, student = 0.0, 1.0
    for a in range(p):
        distance += chain.scratch.pull[a] * (chain.pool.centre[j, a] - chain.beta[j, a])
    for h in range(k):
        student *= 1 + factors.tau[h] * factors.loadings[j, h] ** 2 / factors.nu
    prior = -distance / 2 - (factors.nu + 1) / 2 * math.log(student)
    return likelihood + prior + (p + k + 2) * math.log(scale)


@inline
def find_gradient(chain: Chain, responses: Responses | None, j: int, scale: float) -> None:
    """The gradient of `log_density`. It need only be close: the Metropolis step is exact."""
    work, factors = chain.scratch, chain.factors
    beta, loadings, sign = chain.beta[j], factors.loadings[j], chain.data.sign[j]
    p, k = beta.size, loadings.size
    scores, offset_score = work.site_vector, 0.0
    if _is_plain_probit(chain, responses):
        for i in range(sign.size):
            scores[i] = sign[i] * normal.rough_mills(sign[i] * work.predictor[i])
    else:
        scores = work.terms.score
    if responses is None:
        offset_score = linalg.inner(scores, chain.data.offset)
    linalg.project(chain.regressors, scores, p + k, work.gradient)
    shrink = work.vector
    for h in range(k):
        weighted = factors.tau[h] * loadings[h]
        shrink[h] = -(factors.nu + 1) * weighted / (factors.nu + weighted * loadings[h])
    radial = linalg.dot(beta, work.pull, p) + linalg.dot(loadings, shrink, k) + p + k + 2
    through_scale = scale * radial - offset_score if responses is None else 0.0
    for a in range(p):
        work.gradient[a] += scale * work.pull[a]
    for h in range(k):
        direct = scale * linalg.dot(chain.factor_precision[h], shrink, k)
        work.gradient[p + h] += direct + (
            through_scale * loadings[h] if h >= factors.upper else 0.0
        )


@inline
def factor_mass(chain: Chain, j: int) -> None:
    """Factor the typical curvature. It must not depend on beta_j or l_j, and does not."""
    work, p, k = chain.scratch, chain.beta.shape[1], chain.factors.tau.size
    information, mass, precision = chain.tuning.information[j], work.matrix, chain.factor_precision
    for a in range(p + k):
        row = chain.regressors[a]
        for i in range(row.size):
            work.site_vector[i] = information[i] * row[i]
        linalg.project(chain.regressors, work.site_vector, a + 1, mass[a])
        mass[a, a] *= 1 + 1e-5  # Rounding must not make it indefinite.
    for a in range(p):
        for b in range(a + 1):
            mass[a, b] += chain.pool.own_precision[a, b]
    for h in range(k):
        for g in range(k):
            work.vector[g] = T_CURVATURE * chain.factors.tau[g] * precision[h, g]
        for g in range(h + 1):
            mass[p + h, p + g] += linalg.dot(work.vector, precision[g], k)
    for a in range(chain.clusters.first, chain.clusters.first + chain.clusters.atom.size):
        mass[a, a] = math.inf  # What a cluster shares is not one species' to move.
    linalg.cholesky(mass, mass, p + k)


@inline
def tuned_step(step: float, log_ratio: float, rate: float) -> float:
    acceptance = 0.0 if math.isnan(log_ratio) else math.exp(min(log_ratio, 0.0))
    return min(step * math.exp(2 * rate * (acceptance - TARGET_ACCEPTANCE)), MAX_STEP)


@inline
def _tune(chain: Chain, responses: Responses | None, j: int, log_ratio: float, rate: float) -> None:
    """Robbins-Monro steps towards the target acceptance, and each record's mean curvature."""
    steps, information, sign = chain.tuning.step, chain.tuning.information[j], chain.data.sign[j]
    steps[j] = tuned_step(steps[j], log_ratio, rate)
    for i in range(sign.size):
        if _is_plain_probit(chain, responses):
            curvature = abs(sign[i]) * probit_curvature(sign[i] * chain.scratch.predictor[i])
        else:
            # A count far above its mean has a steep slope but little curvature, and a step that
            # trusted the curvature would overshoot. That happens only early in the warm-up.
            slope = abs(chain.scratch.terms.score[i]) if rate > SETTLING else ZERO
            curvature = max(chain.scratch.terms.curvature[i], slope)
        information[i] += f32(rate) * (curvature - information[i])
