"""The lognormal Poisson's own normal for each record, kept out of the other updates' way.

Holding the log rate z fixed would pin the predictor L where counts are small, and holding z - L
would pin it where they are large. So the chain holds the noise e in

    z = kappa (L + s^2 (w a + y - w)) + sqrt(kappa s^2) e,    kappa = 1 / (1 + s^2 w),  w = exp(a),

which standardises z under a Gaussian approximation about the anchor a (Papaspiliopoulos et al.
2007). Then e is almost independent of L and s, and they move almost as if z were integrated out.
The anchors are learnt during warm-up. They affect only mixing, never the posterior.
"""

import numpy as np
from numpy import float32 as f32

from jsdmcheck.engines.gibbs.state import Chain, Generator, Responses
from jsdmcheck.model.families.base import Terms
from jsdmcheck.model.families.counts import poisson_terms
from jsdmcheck.numerics import normal
from jsdmcheck.numerics.arrays import Singles
from jsdmcheck.numerics.elementary import HALF, ONE, exp, log, softplus
from jsdmcheck.numerics.jit import inline, kernel

# The proposal is logistic: about as wide as a standard normal, with tails that dominate.
PROPOSAL_SCALE = f32(0.6)


@inline
def _approximation(y: f32, predictor: f32, variance: f32, anchor: f32) -> tuple[f32, f32, f32]:
    """The mean of z, kappa and w."""
    rate = exp(anchor)
    kappa = ONE / (ONE + variance * rate)
    return anchor + kappa * (predictor - anchor + variance * (y - rate)), kappa, rate


@kernel
def noisy_cells(
    y: Singles,
    weight: Singles,
    predictor: Singles,
    residual_variance: float,
    noise: Singles,
    anchor: Singles,
    out: Terms,
) -> None:
    """The joint log density of each count and its noise, and its derivatives in the predictor."""
    variance, precision = f32(residual_variance), f32(1 / residual_variance)
    for i in range(y.size):
        centre, kappa, rate = _approximation(y[i], predictor[i], variance, anchor[i])
        z = centre + np.sqrt(kappa * variance) * noise[i]
        density, score, _ = poisson_terms(y[i], z)
        gap = z - predictor[i]
        out.density[i] = weight[i] * (density + HALF * (log(kappa) - precision * gap * gap))
        out.score[i] = weight[i] * kappa * (score + rate * gap)
        out.curvature[i] = weight[i] * kappa * rate


@inline
def update_noise(chain: Chain, responses: Responses, j: int, adapt: float, rng: Generator) -> None:
    """An independence Metropolis step for each record. The terms must be current."""
    y, weight, predictor = responses.y[j], responses.weight[j], chain.scratch.predictor
    noise, anchor, terms = chain.latent[j], responses.anchor[j], chain.scratch.terms
    proposal, height = responses.saved[0], responses.saved[1]
    first, second = normal.stream_key(rng), normal.stream_key(rng)
    for i in range(y.size):
        u, old = normal.uniform(first, i), noise[i] / PROPOSAL_SCALE
        proposal[i] = PROPOSAL_SCALE * log(u / (ONE - u))
        log_odds = log(normal.uniform(second, i) * u * (ONE - u)) + softplus(old) + softplus(-old)
        height[i] = terms.density[i] + log_odds
    noisy_cells(y, weight, predictor, chain.extra[j, 0], proposal, anchor, terms)
    for i in range(y.size):
        noise[i] = proposal[i] if weight[i] * (terms.density[i] - height[i]) > 0 else noise[i]
    for i in range(y.size if adapt > 0 else 0):
        centre, _, _ = _approximation(y[i], predictor[i], f32(chain.extra[j, 0]), anchor[i])
        anchor[i] += f32(adapt) * min(centre - anchor[i], ONE)
