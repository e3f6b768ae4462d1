"""Linear algebra that allocates nothing, for sizes at which a BLAS call costs more than its work.

Tall matrices are single precision, with one row per variable and one column per site. Rows are
taken four at a time, so such a matrix and its coefficients are padded with zeros: see `padded`.
"""

import math

import numpy as np
from numpy import float32 as f32

from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.jit import inline, kernel

BLOCK = 4


def padded(size: int, multiple: int = BLOCK) -> int:
    return -(-size // multiple) * multiple


def aligned_zeros(*shape: int) -> Singles:
    """Zeros that start on a cache line: a vector load that straddles two costs double."""
    size = math.prod(shape)
    buffer = np.zeros(size + 16, f32)
    start = -buffer.ctypes.data % 64 // buffer.itemsize
    return buffer[start : start + size].reshape(shape)


@inline
def add_scaled(vector: Singles, weight: float, out: Singles) -> None:
    for i in range(out.size):
        out[i] += f32(weight) * vector[i]


@inline
def set_scaled(vector: Singles, weight: float, out: Singles) -> None:
    for i in range(out.size):
        out[i] = f32(weight) * vector[i]


@inline
def rescale(vector: Singles, weight: float) -> None:
    for i in range(vector.size):
        vector[i] *= f32(weight)


@inline
def total(vector: Singles) -> float:
    result = 0.0
    for i in range(vector.size):
        result += vector[i]
    return result


@inline
def inner(left: Singles, right: Singles) -> float:
    result = f32(0)
    for i in range(left.size):
        result += left[i] * right[i]
    return float(result)


@inline
def add_combination(rows: Singles, weights: Floats, count: int, out: Singles) -> None:
    """out += weights' rows, over the first `count` rows. Later weights may hold anything."""
    for a in range(0, count, BLOCK):
        w0, w1 = f32(weights[a]), f32(weights[a + 1] if a + 1 < count else 0)
        w2 = f32(weights[a + 2] if a + 2 < count else 0)
        w3 = f32(weights[a + 3] if a + 3 < count else 0)
        r0, r1, r2, r3 = rows[a], rows[a + 1], rows[a + 2], rows[a + 3]
        for i in range(out.size):
            out[i] += w0 * r0[i] + w1 * r1[i] + w2 * r2[i] + w3 * r3[i]


@inline
def project(rows: Singles, vector: Singles, count: int, out: Floats) -> None:
    """out = rows vector, over the blocks that hold the first `count` rows."""
    for a in range(0, count, BLOCK):
        s0 = s1 = s2 = s3 = f32(0)
        r0, r1, r2, r3 = rows[a], rows[a + 1], rows[a + 2], rows[a + 3]
        for i in range(vector.size):
            s0 += r0[i] * vector[i]
            s1 += r1[i] * vector[i]
            s2 += r2[i] * vector[i]
            s3 += r3[i] * vector[i]
        out[a], out[a + 1], out[a + 2], out[a + 3] = s0, s1, s2, s3


@kernel
def project_exactly(rows: Singles, vector: Singles, count: int, out: Floats) -> None:
    """In double precision, for a Gram matrix that may be singular and must not be indefinite."""
    for a in range(count):
        row, result = rows[a], 0.0
        for i in range(vector.size):
            result += np.float64(row[i]) * np.float64(vector[i])
        out[a] = result


@inline
def dot(left: Floats, right: Floats, size: int) -> float:
    result = 0.0
    for a in range(size):
        result += left[a] * right[a]
    return result


@inline
def copy(source: Floats, target: Floats, size: int) -> None:
    for a in range(size):
        target[a] = source[a]


@inline
def multiply(matrix: Floats, vector: Floats, out: Floats) -> None:
    """out = matrix vector, for a square matrix."""
    for a in range(len(matrix)):
        out[a] = dot(matrix[a], vector, len(matrix))


@kernel
def cholesky(matrix: Floats, factor: Floats, size: int) -> None:
    """Write L, where L L' = matrix, with 1 / L_aa on its diagonal. The two may be one array."""
    # By columns, so that the entries below a pivot do not wait for one another.
    for b in range(size):
        inverse = 1 / math.sqrt(matrix[b, b] - dot(factor[b], factor[b], b))
        factor[b, b] = inverse
        for a in range(b + 1, size):
            factor[a, b] = (matrix[a, b] - dot(factor[a], factor[b], b)) * inverse


@inline
def solve_lower(factor: Floats, vector: Floats, size: int) -> None:
    """vector = L^-1 vector, with L from `cholesky`."""
    for a in range(size):
        vector[a] = (vector[a] - dot(factor[a], vector, a)) * factor[a, a]


@inline
def solve_upper(factor: Floats, vector: Floats, size: int) -> None:
    """vector = L'^-1 vector, with L from `cholesky`."""
    for a in range(size - 1, -1, -1):
        solved = vector[a] * factor[a, a]
        vector[a] = solved
        for b in range(a):
            vector[b] -= factor[a, b] * solved


@kernel
def draw_gaussian(precision: Floats, shift: Floats, size: int, rng: np.random.Generator) -> None:
    """Overwrite shift with a draw from N(precision^-1 shift, precision^-1); precision is lost."""
    cholesky(precision, precision, size)
    solve_lower(precision, shift, size)
    for a in range(size):
        shift[a] += rng.standard_normal()
    solve_upper(precision, shift, size)
