"""Polynomials in numbered variables: symbolic ones, and truncated Taylor series."""

from collections.abc import Callable, Mapping
from typing import Any, Self

type Monomial = tuple[int, ...]  # its variables in order, each as often as its power


class Polynomial:
    """Coefficients are numbers or arrays. NumPy can hold these in arrays, and multiply those."""

    def __init__(self, terms: dict[Monomial, Any]) -> None:
        self.terms = terms

    @property
    def variables(self) -> set[int]:
        return {variable for monomial in self.terms for variable in monomial}

    def derivative(self, variable: int) -> Self:
        terms = {}
        for monomial, coefficient in self.terms.items():
            if power := monomial.count(variable):
                at = monomial.index(variable)
                terms[monomial[:at] + monomial[at + 1 :]] = _times(power, coefficient)
        return self._like(terms)

    def map(self, function: Callable) -> Self:
        return self._like({monomial: function(own) for monomial, own in self.terms.items()})

    def at(self, values: Mapping[int, Any]) -> Any:
        total = 0.0
        for monomial, product in self.terms.items():
            for variable in monomial:
                product = product * values[variable]
            total = total + product
        return total

    def _like(self, terms: dict[Monomial, Any]) -> Self:
        return type(self)(terms)

    def _product(self, first: Monomial, second: Monomial) -> Monomial | None:
        return tuple(sorted(first + second))

    def __add__(self, other: Any) -> Self:
        terms = dict(self.terms)
        for monomial, own in _terms(other).items():
            terms[monomial] = terms[monomial] + own if monomial in terms else own
        return self._like(terms)

    def __mul__(self, other: Any) -> Self:
        terms: dict[Monomial, Any] = {}
        for second, right in _terms(other).items():
            for first, left in self.terms.items():
                if (monomial := self._product(first, second)) is not None:
                    own = _times(left, right)
                    terms[monomial] = terms[monomial] + own if monomial in terms else own
        return self._like(terms)

    def __neg__(self) -> Self:
        return self * -1

    def __sub__(self, other: Any) -> Self:
        return self + -other

    def __rsub__(self, other: Any) -> Self:
        return -self + other

    __radd__, __rmul__ = __add__, __mul__


def _terms(value: Any) -> dict[Monomial, Any]:
    if isinstance(value, Polynomial):
        return value.terms
    return {} if type(value) is int and not value else {(): value}


def _times(left: Any, right: Any) -> Any:
    """A plain 1 spares a pass over an array."""
    if type(left) is int and left == 1:
        return right
    return left if type(right) is int and right == 1 else left * right
