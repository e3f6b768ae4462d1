"""The chance of any event, where events are Poisson and their rate may vary as a gamma.

That is 1 - (1 + d e^x)^(-1 / d) for a dispersion d (Aranda-Ordaz 1981). So one loop serves the
negative binomial, the logit link (d = 1), and the complementary log-log link (no dispersion).
"""

import numpy as np

from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.elementary import ONE, exp, exp_complement, log1p
from jsdmcheck.numerics.jit import entry

# Integration over a latent normal, by the trapezoid rule: its reach in SDs, and its widest steps
# in SDs and on the link scale.
REACH, STEP_IN_SDS, STEP_ON_LINK, MOST_NODES = 5.5, 0.8, 1.0, 201


def chance_of_any(
    fixed: Singles, variance: Floats, dispersion: Floats | float | None = None
) -> Singles:
    """Its mean over x ~ N(fixed, variance)."""

    def by_cell(values: Floats | float) -> Singles:
        return np.full(fixed.shape, values, np.float32).ravel()

    sd, total = np.sqrt(variance), by_cell(0)
    mixing = None if dispersion is None else by_cell(dispersion)
    _add_chances(by_cell(fixed), by_cell(sd), mixing, *_nodes(sd), total)
    total[np.isnan(fixed + sd).ravel()] = np.nan  # The compiled exponential may lose a NaN.
    return total.reshape(fixed.shape)


def _nodes(sd: Floats) -> tuple[Singles, Singles]:
    """Gauss-Hermite nodes would step over a link's whole rise when the variance is large."""
    if not (widest := float(np.nan_to_num(sd).max(initial=0))):
        return np.zeros(1, np.float32), np.ones(1, np.float32)
    count = min(2 * REACH * max(1 / STEP_IN_SDS, widest / STEP_ON_LINK) + 2, MOST_NODES)
    nodes = np.linspace(-REACH, REACH, int(count), dtype=np.float32)
    weights = np.exp(-(nodes**2) / 2)
    return nodes, weights / weights.sum()


@entry("the chance of a record")
def _add_chances(
    fixed: Singles,
    sd: Singles,
    dispersion: Singles | None,
    nodes: Singles,
    weights: Singles,
    total: Singles,
) -> None:
    for at in range(nodes.size):
        node, weight = nodes[at], weights[at]
        for i in range(total.size):
            rate = exp(fixed[i] + node * sd[i])
            if dispersion is not None:
                spread = dispersion[i] * rate
                rate = log1p(spread, ONE + spread) / dispersion[i]
            total[i] += weight * exp_complement(rate)
