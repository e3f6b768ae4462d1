"""Update the site factors when they cannot be integrated out.

Given the species' parameters, the sites are independent. Each takes its own Hamiltonian Monte
Carlo transition, and they go side by side so that every loop runs over sites.
"""

from numpy import float32 as f32

from jsdmcheck.engines.gibbs.cells import evaluate
from jsdmcheck.engines.gibbs.state import Chain, Generator, Responses, Sites
from jsdmcheck.numerics import batched, linalg, normal
from jsdmcheck.numerics.arrays import Singles
from jsdmcheck.numerics.elementary import HALF, ONE, ZERO, exp, log
from jsdmcheck.numerics.jit import inline, kernel

LEAPFROGS = 3
MAX_STEP = f32(0.95)
TARGET_ACCEPTANCE = f32(0.8)


@kernel
def update_sites(chain: Chain, responses: Responses, adapt: float, rng: Generator) -> None:
    sites, k = responses.sites, len(responses.sites.force)
    eta = chain.regressors[chain.beta.shape[1] + chain.factors.upper :]
    if not k:
        return
    _factor_mass(chain, sites.mass)
    _start(sites, eta, rng)
    for count in range(LEAPFROGS + 1):
        end = -1.0 if count == 0 else 1.0 if count == LEAPFROGS else 0.0
        find_force(chain, responses, end)
        batched.solve_lower(sites.mass, sites.force)
        _step(sites.force, sites.stride, HALF if end else ONE, sites.momentum)
        if count < LEAPFROGS:
            for h in range(k):
                linalg.set_scaled(sites.momentum[h], 1.0, sites.force[h])
            batched.solve_upper(sites.mass, sites.force)
            _step(sites.force, sites.stride, ONE, eta)
    _add_squares(sites.momentum, k, -HALF, sites.log_ratio)
    _accept(sites, eta, f32(adapt), rng)


@kernel
def find_force(chain: Chain, responses: Responses, sign: float) -> None:
    """The gradient of each site's log density. That density, times sign, goes into its ratio."""
    sites, k = responses.sites, len(responses.sites.force)
    eta = chain.regressors[chain.beta.shape[1] + chain.factors.upper :]
    for h in range(k):
        linalg.set_scaled(eta[h], -1.0, sites.force[h])
    _add_squares(eta, k, -HALF * f32(sign), sites.log_ratio)
    add_scores(chain, responses, chain.factors.upper, sites.force, sign, sites.log_ratio)


@kernel
def add_scores(
    chain: Chain, responses: Responses, first: int, force: Singles, sign: float, density: Singles
) -> None:
    """Add each site's log likelihood times sign, and its gradient in the factors from `first`."""
    work, p, k = chain.scratch, chain.beta.shape[1], chain.factors.tau.size
    for j in range(len(chain.beta)):
        linalg.copy(chain.beta[j], work.position, p)
        linalg.copy(chain.factors.loadings[j], work.position[p:], k)
        linalg.set_scaled(chain.data.offset, 1.0, work.predictor)
        linalg.add_combination(chain.regressors, work.position, p + k, work.predictor)
        evaluate(chain, responses, j)
        for h in range(len(force)):
            linalg.add_scaled(work.terms.score, work.position[p + first + h], force[h])
        if sign:
            linalg.add_scaled(work.terms.density, sign, density)


@inline
def _factor_mass(chain: Chain, mass: Singles) -> None:
    """I + sum_j information_ij l_j l_j', which does not depend on eta."""
    loadings = chain.factors.loadings[:, chain.factors.upper :]
    for h in range(len(mass)):
        for g in range(h + 1):
            mass[h, g].fill(h == g)
            for j in range(len(loadings)):
                weight = loadings[j, h] * loadings[j, g]
                linalg.add_scaled(chain.tuning.information[j], weight, mass[h, g])
    batched.cholesky(mass)


@inline
def _start(sites: Sites, eta: Singles, rng: Generator) -> None:
    key = normal.stream_key(rng)
    for i in range(sites.step.size):
        u = normal.uniform(key, i)
        sites.stride[i] = sites.step[i] * (ONE - HALF * u * u)
    for h in range(len(sites.start)):
        linalg.set_scaled(eta[h], 1.0, sites.start[h])
        sites.momentum[h].fill(0)
        normal.add_normals(sites.momentum[h], rng)
    sites.log_ratio.fill(0)
    _add_squares(sites.momentum, len(sites.start), HALF, sites.log_ratio)


@inline
def _accept(sites: Sites, eta: Singles, adapt: f32, rng: Generator) -> None:
    key, margin = normal.stream_key(rng), sites.log_ratio
    for i in range(margin.size):
        acceptance = exp(min(margin[i], ZERO)) if margin[i] > f32(-50) else ZERO  # NaN rejects.
        tuned = sites.step[i] * exp((adapt + adapt) * (acceptance - TARGET_ACCEPTANCE))
        sites.step[i] = min(tuned, MAX_STEP) if adapt > ZERO else sites.step[i]
        margin[i] -= log(normal.uniform(key, i))
    for h in range(len(sites.start)):
        now, before = eta[h], sites.start[h]
        for i in range(margin.size):
            now[i] = now[i] if margin[i] > ZERO else before[i]


@inline
def _step(direction: Singles, stride: Singles, share: f32, out: Singles) -> None:
    for h in range(len(direction)):
        source, target = direction[h], out[h]
        for i in range(stride.size):
            target[i] += share * stride[i] * source[i]


@inline
def _add_squares(rows: Singles, count: int, weight: f32, out: Singles) -> None:
    for h in range(count):
        row = rows[h]
        for i in range(out.size):
            out[i] += weight * row[i] * row[i]
