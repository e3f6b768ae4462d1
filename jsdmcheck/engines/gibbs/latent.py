"""A probit species' latent values, z_i ~ scale N(mean_i, 1) given their signs, overrelaxed.

A value's rank in that distribution is uniform whatever the parameters are. So the chain may keep
the ranks while the parameters move, and may mirror them. Fresh draws would make the associations
between species a random walk; mirrored ones keep them moving one way (Neal 1998).
"""

from numpy import float32 as f32

from jsdmcheck.engines.gibbs.state import Generator
from jsdmcheck.numerics import normal
from jsdmcheck.numerics.arrays import Singles
from jsdmcheck.numerics.elementary import HALF, ONE, ZERO
from jsdmcheck.numerics.jit import kernel
from jsdmcheck.numerics.normal import FAR_TAIL

JITTER = f32(0.4)  # Without it, a rank would only ever take two values.
LEAST_RANK, GREATEST_RANK = f32(2.0**-32), f32(1 - 2.0**-24)


@kernel
def mirror_ranks(
    surveyed: Singles, mean: Singles, scale: float, latent: Singles, rng: Generator
) -> None:
    """Overwrite each latent value with about 1 less its rank. The ends of (0, 1) reflect."""
    key = normal.stream_key(rng)
    for i in range(latent.size):
        # The value's own sign, since a species may be present where it has no record.
        sign = abs(surveyed[i]) if latent[i] > ZERO else -abs(surveyed[i])
        margin, noise, u = sign * mean[i], latent[i] / f32(scale) - mean[i], normal.uniform(key, i)
        mass = normal.cdf(margin) if sign != ZERO else ONE
        rank = normal.cdf(noise if sign < ZERO else -noise) / mass
        mirrored = ONE - abs(ONE - abs(ONE - rank + JITTER * (u - HALF)))
        latent[i] = u if margin < FAR_TAIL else min(max(mirrored, LEAST_RANK), GREATEST_RANK)


@kernel
def draw_latent(sign: Singles, mean: Singles, scale: float, ranks: Singles, rng: Generator) -> None:
    """Overwrite each rank with its latent value. Far in a tail, that is drawn afresh."""
    far = False
    for i in range(ranks.size):
        margin = sign[i] * mean[i]
        far |= bool(margin < FAR_TAIL)
        mass = normal.cdf(margin) if sign[i] != ZERO else ONE
        noise = normal.quantile(ranks[i] * mass)
        ranks[i] = f32(scale) * (mean[i] + (noise if sign[i] < ZERO else -noise))
    for i in range(ranks.size if far else 0):
        if sign[i] * mean[i] < FAR_TAIL:
            ranks[i] = scale * (mean[i] + sign[i] * normal.far_tail(float(abs(mean[i])), rng))
