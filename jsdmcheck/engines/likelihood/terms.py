"""What each method puts in the place of one record's log density, given moments of its predictor.

The moments are its mean, half of its variance, and its change along Lagrange's multipliers.
"""

import math
from collections.abc import Sequence

import numpy as np

from jsdmcheck.model.families import Family
from jsdmcheck.numerics import taylor
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.taylor import Series

PLAIN = "plain"  # the log density itself, at a mode or at a node
MOMENTS = {PLAIN: 1, "variational": 2, "tight_variational": 2, "extended": 2, "laplace": 3}
TIGHT_NODES = 9


def record_terms(
    method: str,
    family: Family,
    y: Floats,
    trials: Floats,
    moments: Floats,
    extra: Floats,
    wide: bool,
) -> Series:
    """To second order in the moments and, if `wide`, in the logs of the extras."""

    def variables(
        values: Sequence[Floats] | Floats, order: int
    ) -> tuple[list[Series], list[Series]]:
        own = [len(moments) + e if wide else None for e in range(family.extras)]
        return (
            [Series.variable(number, value, order) for number, value in enumerate(values)],
            [Series.variable(number, extra[e], order) for e, number in enumerate(own)],
        )

    def density(at: Floats, order: int) -> Series:
        (predictor,), logs = variables([at], order)
        return family.log_density(y, trials, predictor, logs)

    if method == PLAIN:
        return density(moments[0], 2)
    (mean, half, *along), logs = variables(moments, 2)
    if method in ("laplace", "extended"):
        value = density(moments[0], 4)
        slope = value.derivative(0)
        terms = value.up_to(2) + half * slope.derivative(0).up_to(2)
        return terms + along[0] * slope.up_to(2) if along else terms
    if (method == "variational" or family.exact_bound) and (
        bound := family.bound(y, mean, half, logs)
    ):
        return bound
    sd = taylor.exp(0.5 * taylor.log(2 * half + 1e-10))
    nodes = taylor.normal_nodes(TIGHT_NODES)[0][:, None, None]
    return _expectation(density(moments[0] + nodes * sd.value, 2), sd)


def _expectation(at_nodes: Series, sd: Series) -> Series:
    """The weighted sum over the nodes, each of which moves in proportion to the SD."""
    nodes, weights = taylor.normal_nodes(TIGHT_NODES)
    change = Series({monomial: own for monomial, own in sd.terms.items() if monomial}, 2)
    total, power = Series({}, 2), Series({(): 1}, 2)
    for degree in range(3):
        own = weights * nodes**degree / math.factorial(degree)
        total += power * at_nodes.map(lambda terms, own=own: _weighted(own, terms))
        at_nodes, power = at_nodes.derivative(0), power * change
    return total


def _weighted(weights: Floats, terms: Floats) -> Floats:
    """Some derivatives are the same at every node."""
    if np.ndim(terms) < 3:
        return weights.sum() * terms
    return (weights @ terms.reshape(weights.size, -1)).reshape(terms.shape[1:])


def write_derivatives(
    terms: Series, weight: Floats, own: slice | np.ndarray, first: Floats, second: Floats
) -> None:
    for monomial, coefficient in terms.terms.items():
        if len(monomial) == 1:
            first[monomial[0]][:, own] = weight * coefficient
        elif monomial:
            a, b = monomial
            second[b * (b + 1) // 2 + a][:, own] = (2 * weight if a == b else weight) * coefficient
