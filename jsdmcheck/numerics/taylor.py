"""Exact derivatives of formulas over whole arrays, by Taylor arithmetic in double precision.

Laplace's method needs fourth derivatives of a log density, mixed with its dispersion. Here a family
states the density alone, and each elementary function carries its own derivatives.
"""

import math
from functools import cache
from typing import Any, Self

import numpy as np
from scipy import special

from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.numerics.polynomial import Monomial, Polynomial

LOG_ROOT_2PI = math.log(2 * math.pi) / 2


class Series(Polynomial):
    """A Taylor series up to `order`, at most 4. Only variable 0 goes beyond the second."""

    __array_ufunc__ = None  # An array on the left then leaves the arithmetic to this class.

    def __init__(self, terms: dict[Monomial, Any], order: int) -> None:
        self.terms, self.order = terms, order

    @classmethod
    def variable(cls, number: int | None, value: Floats, order: int) -> Series:
        """Without a number, it is a constant."""
        return cls({(): value} | ({} if number is None or not order else {(number,): 1}), order)

    @property
    def value(self) -> Floats:
        return self.terms[()]

    def up_to(self, order: int) -> Series:
        return Series({m: own for m, own in self.terms.items() if len(m) <= order}, order)

    def compose(self, *derivatives: Any) -> Series:
        """f(self), given f and its derivatives at the value. Any may be a function to call."""
        change = self._like({monomial: own for monomial, own in self.terms.items() if monomial})
        total, power = self._like({(): derivatives[0]}), change
        for degree in range(1, self.order + 1):
            if not power.terms:
                break
            derivative = derivatives[degree]
            total += power * (derivative() if callable(derivative) else derivative)
            power = power * change * (1 / (degree + 1))
        return total

    def _like(self, terms: dict[Monomial, Any]) -> Self:
        return type(self)(terms, self.order)

    def _product(self, first: Monomial, second: Monomial) -> Monomial | None:
        return _kept(first, second, self.order)


@cache
def _kept(first: Monomial, second: Monomial, order: int) -> Monomial | None:
    both = tuple(sorted(first + second))
    return both if len(both) <= order and not any(both[:-2]) else None


def where(condition: Flags, first: Series, second: Series) -> Series:
    terms = {
        monomial: np.where(condition, first.terms.get(monomial, 0), second.terms.get(monomial, 0))
        for monomial in first.terms | second.terms
    }
    return Series(terms, first.order)


def exp(x: Series) -> Series:
    return x.compose(*[np.exp(x.value)] * 5)


def log(x: Series) -> Series:
    r = 1 / x.value
    return x.compose(np.log(x.value), r, -r * r, lambda: 2 * r * r * r, lambda: -6 * (r * r) ** 2)


def softplus(x: Series) -> Series:
    """log(1 + e^x)."""
    small = np.exp(-np.abs(x.value))
    larger = 1 / (1 + small)
    smaller = small * larger
    p, pq = np.where(x.value > 0, larger, smaller), larger * smaller
    value = np.maximum(x.value, 0) + np.log1p(small)
    return x.compose(value, p, pq, lambda: pq * (1 - 2 * p), lambda: pq * (1 - 6 * pq))


@np.errstate(over="ignore")
def log_complement(x: Series) -> Series:
    """log(1 - e^x), for a negative x."""
    q = 1 / np.expm1(-x.value)
    second = -q * (1 + q)
    third, fourth = lambda: second * (1 + 2 * q), lambda: second * (1 - 6 * second)
    return x.compose(-np.log1p(q), -q, second, third, fourth)


def log_cdf(x: Series) -> Series:
    """Of the standard normal."""
    t = x.value
    value = special.log_ndtr(t)
    mills = np.exp(-0.5 * t * t - LOG_ROOT_2PI - value)
    second = -mills * (t + mills)

    def third() -> Floats:
        return -second * (t + 2 * mills) - mills

    return x.compose(
        value, mills, second, third, lambda: -third() * (t + 2 * mills) - 2 * second * (1 + second)
    )


@cache
def normal_nodes(count: int) -> tuple[Floats, Floats]:
    """Gauss and Hermite's nodes and weights, for a standard normal."""
    nodes, weights = special.roots_hermitenorm(count)
    return nodes, weights / weights.sum()
