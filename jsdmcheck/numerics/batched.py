"""Many small linear systems at once: one for each site, with the sites on the last axis."""

import numpy as np

from jsdmcheck.numerics.arrays import Singles
from jsdmcheck.numerics.elementary import ONE
from jsdmcheck.numerics.jit import inline, kernel


@inline
def _subtract_product(left: Singles, right: Singles, out: Singles) -> None:
    for i in range(out.size):
        out[i] -= left[i] * right[i]


@inline
def _multiply(by: Singles, out: Singles) -> None:
    for i in range(out.size):
        out[i] *= by[i]


@kernel
def cholesky(matrix: Singles) -> None:
    """As `linalg.cholesky`, in place, for the identity plus something positive semi-definite."""
    for a in range(len(matrix)):
        for b in range(a + 1):
            for c in range(b):
                _subtract_product(matrix[a, c], matrix[b, c], matrix[a, b])
            if b < a:
                _multiply(matrix[b, b], matrix[a, b])
        pivot = matrix[a, a]
        for i in range(pivot.size):
            pivot[i] = ONE / np.sqrt(max(pivot[i], ONE))  # Only rounding can take it below 1.


@kernel
def solve_lower(factor: Singles, vector: Singles) -> None:
    for a in range(len(factor)):
        for b in range(a):
            _subtract_product(factor[a, b], vector[b], vector[a])
        _multiply(factor[a, a], vector[a])


@kernel
def solve_upper(factor: Singles, vector: Singles) -> None:
    for a in range(len(factor) - 1, -1, -1):
        for b in range(a + 1, len(factor)):
            _subtract_product(factor[b, a], vector[b], vector[a])
        _multiply(factor[a, a], vector[a])
