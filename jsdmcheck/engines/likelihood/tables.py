"""Polynomials as plain arrays, evaluated and differentiated in compiled code."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.numerics.jit import entry, inline, kernel
from jsdmcheck.numerics.polynomial import Polynomial


class Table(NamedTuple):
    """The features of one site or species, in its inputs. The unknown ones of those come first."""

    feature: Integers  # of each monomial
    coefficient: Floats
    degree: Integers
    factors: Integers  # (monomials, highest degree)

    @classmethod
    def of(cls, features: Sequence[Polynomial], inputs: Sequence[int]) -> Table:
        place = {variable: i for i, variable in enumerate(inputs)}
        terms = [(k, *term) for k, own in enumerate(features) for term in own.terms.items()]
        feature, monomials, coefficient = zip(*terms, strict=True)
        degree = np.array([len(monomial) for monomial in monomials])
        factors = np.zeros((degree.size, degree.max() + 1), int)
        for row, monomial in zip(factors, monomials, strict=True):
            row[: len(monomial)] = [place[variable] for variable in monomial]
        return cls(np.array(feature), np.array(coefficient, float), degree, factors)


@inline
def _product(table: Table, term: int, inputs: Floats, first: int, second: int) -> float:
    """A monomial without two of its factors, of which either may be -1 for none."""
    product = table.coefficient[term]
    for a in range(table.degree[term]):
        if a != first and a != second:
            product *= inputs[table.factors[term, a]]
    return product


@entry("the likelihood engine's polynomials")
def add_values(table: Table, inputs: Floats, out: Floats) -> None:
    for i in range(len(inputs)):
        for term in range(table.degree.size):
            out[i, table.feature[term]] += _product(table, term, inputs[i], -1, -1)


@kernel
def add_derivatives(
    table: Table, inputs: Floats, slopes: Floats, width: int, jacobian: Floats, curvature: Floats
) -> None:
    """In the first `width` inputs: each feature's gradient, and the Hessian of slopes' features."""
    for term in range(table.degree.size):
        feature, factors = table.feature[term], table.factors[term]
        for a in range(table.degree[term]):
            if factors[a] < width:
                jacobian[feature, factors[a]] += _product(table, term, inputs, a, -1)
                for b in range(table.degree[term]):
                    if b != a and factors[b] < width:
                        rest = _product(table, term, inputs, a, b)
                        curvature[factors[a], factors[b]] += slopes[feature] * rest


@entry("the likelihood engine's derivatives")
def add_all_derivatives(
    table: Table, inputs: Floats, slopes: Floats, jacobian: Floats, curvature: Floats
) -> None:
    for i in range(len(inputs)):
        add_derivatives(table, inputs[i], slopes[i], jacobian.shape[2], jacobian[i], curvature[i])
