"""The symbols in which a model is written, and the numbers that they stand for."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from jsdmcheck.numerics.arrays import Flags, Floats, Integers
from jsdmcheck.numerics.polynomial import Polynomial

Symbols = np.ndarray  # of polynomials
# Which parameters stay as they are: a mask, or a rule that picks them afresh at every step.
type Held = bool | Flags | Callable[[Floats], Flags]
DATA, PARAMETER, LOCAL, NODE = "data", "parameter", "local", "node"
FIRST_SD = 0.3  # of a latent variable given the data


class Source(NamedTuple):
    """A symbol differs from site to site, or from species to species, or is shared by all."""

    kind: str
    where: Any  # data, or places in the parameters; a place among a unit's locals; a node's axis


@dataclass(frozen=True)
class Latent:
    """Standard normal variables in each unit. Given the data they are about N(mean, root root')."""

    mean: Symbols
    root: Symbols
    unit_of: Integers
    start: Floats  # by unit: the mean, then the root's lower triangle
    places: Integers | None  # of those in the parameters, unless this latent is the local one
    multiplier: Symbols | None = None  # Lagrange's, which holds the mean at the mode
    node: Symbols | None = None

    @property
    def size(self) -> int:
        return self.mean.size


@dataclass
class Unknowns:
    """Parameters make one vector. The first latent of the sites is kept out of it.

    Its units are independent given the parameters, so each has a few *locals* that are solved for
    and eliminated. The means and roots of any other latent are parameters that df does not count.
    """

    sources: list[Source] = field(default_factory=list)
    latents: list[Latent] = field(default_factory=list)
    local: Latent | None = None
    start: Floats = field(default_factory=lambda: np.empty(0))
    limits: Floats = field(default_factory=lambda: np.empty((2, 0)))  # equal for a held parameter
    gauges: list[tuple[Integers, Callable[[Floats], Flags]]] = field(default_factory=list)
    df: int = 0

    def symbols(self, kind: str, wheres: Iterable) -> Symbols:
        first = len(self.sources)
        self.sources += [Source(kind, where) for where in wheres]
        return np.array([Polynomial({(i,): 1}) for i in range(first, len(self.sources))], object)

    def data(self, columns: Floats) -> Symbols:
        return self.symbols(DATA, columns.T)

    def shared(self, start: Floats, held: Held = False) -> Symbols:
        places = self._extend(start, held, (-np.inf, np.inf))
        return self.symbols(PARAMETER, places.ravel()).reshape(start.shape)

    def limits_at(self, parameters: Floats) -> Floats:
        limits = self.limits.copy()
        for places, rule in self.gauges:
            held = places[rule(parameters[places])]
            limits[:, held] = parameters[held]
        return limits

    def triangle(self, start: Floats) -> Symbols:
        return _lower(self.shared(start[np.tril_indices(len(start))]), len(start))

    def each(
        self,
        start: Floats,
        unit_of: Integers | None = None,
        held: Held = False,
        limits: tuple = (-np.inf, np.inf),
    ) -> Symbols:
        """A symbol for each column of `start`, whose rows are species, sites or their units."""
        places = self._extend(start, held, limits)
        # One unit for all is on neither side, and can multiply a symbol of either.
        return self.symbols(
            PARAMETER,
            (places if unit_of is None else places[unit_of] if len(places) > 1 else places[0]).T,
        )

    def latent(self, start: Floats, unit_of: Integers, of_sites: bool = True) -> Symbols:
        size = start.shape[1]
        root = FIRST_SD * np.eye(size)[np.tril_indices(size)]
        start = np.hstack([start, np.tile(root, (len(start), 1))])
        width = start.shape[1]
        if of_sites and self.local is None:
            own, multiplier = np.split(self.symbols(LOCAL, range(width + size)), [width])
            more: tuple = None, multiplier, self.symbols(NODE, range(size))
        else:
            own = self.each(start, unit_of)
            more = (np.arange(self.start.size - start.size, self.start.size).reshape(-1, width),)
            self.df -= start.size
        self.latents.append(Latent(own[:size], _lower(own[size:], size), unit_of, start, *more))
        self.local = self.local or (self.latents[-1] if of_sites else None)
        return own[:size]

    def _extend(self, start: Floats, held: Held, limits: tuple) -> Integers:
        places = self.start.size + np.arange(start.size).reshape(start.shape)
        if callable(held):
            self.gauges.append((places, held))
            self.df, held = self.df - int(held(start).sum()), False
        ends = np.array([np.where(held, start, end).ravel() for end in limits])
        self.df += int((ends[0] < ends[1]).sum())
        self.start = np.append(self.start, np.clip(start.ravel(), *ends))
        self.limits = np.hstack([self.limits, ends])
        return places

    def values(self, symbols: Any, parameters: Floats, means: Floats, count: int) -> Floats:
        """By draw, site or species, and symbol, from draws of the parameters and local means."""
        symbols, known = [Polynomial({}) + own for own in np.ravel(symbols)], {}
        for i in set().union(*(own.variables for own in symbols)):
            kind, where = self.sources[i]
            if kind == LOCAL and self.local:
                known[i] = means[:, self.local.unit_of if means.shape[1] > 1 else [0], where]
            else:
                known[i] = where if kind == DATA else parameters[:, np.atleast_1d(where)]
        out = np.empty((len(parameters), count, len(symbols)))
        for k, own in enumerate(symbols):
            out[..., k] = own.at(known)
        return out


def _lower(entries: Symbols, size: int) -> Symbols:
    matrix = np.zeros((size, size), object)
    matrix[np.tril_indices(size)] = entries
    return matrix
