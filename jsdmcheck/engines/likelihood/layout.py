"""One method's view of a model: the moments that it needs, in the form that compiled code takes."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from jsdmcheck.engines.likelihood.assembly import Plan
from jsdmcheck.engines.likelihood.structure import Structure
from jsdmcheck.engines.likelihood.symbols import (
    DATA,
    LOCAL,
    NODE,
    PARAMETER,
    Latent,
    Source,
    Symbols,
)
from jsdmcheck.engines.likelihood.tables import Table, add_values
from jsdmcheck.engines.likelihood.terms import MOMENTS, PLAIN
from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.numerics.polynomial import Polynomial
from jsdmcheck.numerics.taylor import normal_nodes

MEAN, HALF_VARIANCE, ALONG = range(3)
LEAST_NODE_WEIGHT = 1e-9  # the corners of a grid add nothing
type Pairs = list[tuple[Polynomial, Polynomial]]


class Form(NamedTuple):
    moment: int
    square: float
    pairs: Pairs


class Side:
    """The features of the sites or of the species, and where their inputs come from."""

    def __init__(
        self, features: list[Polynomial], sources: list[Source], locals_: int, count: int
    ) -> None:
        used = set().union(*(feature.variables for feature in features))
        by_kind = {
            kind: [
                i
                for i, own in enumerate(sources)
                if own.kind == kind and (i in used or kind == LOCAL)
            ]
            for kind in (LOCAL, PARAMETER, DATA, NODE)
        }
        # Locals that are not differentiated stand among the constants.
        live, still = by_kind[LOCAL][:locals_], [i for i in by_kind[LOCAL][locals_:] if i in used]
        order = live + by_kind[PARAMETER] + still + by_kind[DATA] + by_kind[NODE]
        self.table, self.size = Table.of(features, order), len(features)
        self.columns = {
            kind: [order.index(i) for i in own if i in order] for kind, own in by_kind.items()
        }
        self.local_places = [sources[i].where for i in live + still]
        self.constants = np.zeros((count, len(order)))
        self.constants[:, self.columns[DATA]] = _stacked(sources, by_kind[DATA], count, float)
        self.places = _stacked(sources, by_kind[PARAMETER], count, int)

    def values(self, inputs: Floats) -> Floats:
        out = np.zeros((len(inputs), self.size))
        add_values(self.table, inputs, out)
        return out


def _stacked(sources: list[Source], chosen: list[int], count: int, kind: type) -> np.ndarray:
    out: np.ndarray = np.empty((count, len(chosen)), kind)
    for column, i in enumerate(chosen):
        out[:, column] = sources[i].where
    return out


class Layout:
    """With `nodes` along each axis, every site is repeated at each point of a grid.

    Quadrature holds that grid still, and a quadratic model's variational bound moves it.
    """

    def __init__(self, structure: Structure, method: str, nodes: int = 0) -> None:
        local, sources = structure.unknowns.local, structure.unknowns.sources
        size = local.size if local else 0
        self.quadrature = method == "quadrature"
        self.method = PLAIN if nodes else method
        self.moments, self.extras = MOMENTS[self.method], structure.log_extra.size
        triangle = size * (size + 1) // 2
        widths = {PLAIN: size, "quadrature": 0, "laplace": 2 * size + triangle}
        self.locals = widths.get(method, size + triangle)
        self.nodes, self.weights = _grid(nodes or 1, size if nodes else 0)
        forms = [f for f in self._forms(structure, local if nodes else None) if f.pairs]
        kinds = (PARAMETER,) if self.quadrature else (PARAMETER, LOCAL)
        live = {i for i, source in enumerate(sources) if source.kind in kinds}
        self.plan, rows, columns = _plan(forms, live)
        n, m = structure.community.y.shape
        self.rows, self.columns = Side(rows, sources, self.locals, n), Side(columns, sources, 0, m)
        self.row_parameters, places = np.unique(self.rows.places, return_inverse=True)
        self.row_places = places.reshape(self.rows.places.shape)
        self.wide = self.row_parameters.size + self.plan.live_columns * m
        self.extra_features = list(self.plan.column[len(self.plan.column) - self.extras :])

    def _forms(self, structure: Structure, at_nodes: Latent | None) -> Iterator[Form]:
        products, squares = _polynomials(structure.products), _polynomials(structure.squares)
        if at_nodes:
            step = at_nodes.root @ at_nodes.node
            products, squares = (
                [(row + _change(row, at_nodes, step), column) for row, column in pairs]
                for pairs in (products, squares)
            )
        yield Form(MEAN, 0, products)
        yield from (Form(MEAN, -1, [pair]) for pair in squares)
        for latent in structure.unknowns.latents if self.moments > HALF_VARIANCE else ():
            for step in latent.root.T:
                yield Form(HALF_VARIANCE, 0.5, _changes(products, latent, step))
            if self.moments > ALONG and latent.multiplier is not None:
                yield Form(ALONG, 0, _changes(products, latent, latent.multiplier))
        for e, own in enumerate(structure.log_extra):
            yield Form(self.moments + e, 0, _polynomials([(1, own)]))


def _polynomials(pairs: Sequence[tuple[Any, Any]]) -> Pairs:
    return [(Polynomial({}) + row, Polynomial({}) + column) for row, column in pairs]


def _change(feature: Polynomial, latent: Latent, step: Symbols) -> Polynomial:
    """Every feature is linear in a latent, so this is exact."""
    total = Polynomial({})
    for mean, size in zip(latent.mean, step, strict=True):
        total += feature.derivative(*mean.variables) * size
    return total


def _changes(products: Pairs, latent: Latent, step: Symbols) -> Pairs:
    of_rows = [(_change(row, latent, step), column) for row, column in products]
    of_columns = [(row, _change(column, latent, step)) for row, column in products]
    return [(row, column) for row, column in of_rows + of_columns if row.terms and column.terms]


def _plan(forms: list[Form], live: set[int]) -> tuple[Plan, list[Polynomial], list[Polynomial]]:
    moments = [form.moment for form in forms for _ in form.pairs]
    rows, columns = zip(*(pair for form in forms for pair in form.pairs), strict=True)
    row, row_features, live_rows = _distinct(rows, live)
    column, column_features, live_columns = _distinct(columns, live)
    row_slots = sorted({(k, a) for k, a in zip(row, moments, strict=True) if k < live_rows})
    keys = list(zip(column, moments, strict=True))
    column_slots = sorted({key for key in keys if key[0] < live_columns})
    slot_feature, slot_moment = np.array(row_slots + column_slots).T.copy()
    plan = Plan(
        first_pair=np.cumsum([0, *(len(form.pairs) for form in forms)]),
        moment=np.array([form.moment for form in forms]),
        square=np.array([form.square for form in forms], float),
        row=row,
        column=column,
        column_slot=np.array(
            [live_rows + column_slots.index(key) if key in column_slots else -1 for key in keys]
        ),
        slot_moment=slot_moment,
        slot_feature=slot_feature,
        live_rows=live_rows,
        live_columns=live_columns,
    )
    return plan, row_features, column_features


def _distinct(
    features: Sequence[Polynomial], live: set[int]
) -> tuple[Integers, list[Polynomial], int]:
    """Each feature's number; the distinct ones, with the live first; and how many are live."""
    keys = [frozenset(feature.terms.items()) for feature in features]
    by_key = dict(zip(keys, features, strict=True))
    order = sorted(by_key, key=lambda key: not by_key[key].variables & live)
    distinct = [by_key[key] for key in order]
    count = sum(bool(feature.variables & live) for feature in distinct)
    return np.array([order.index(key) for key in keys]), distinct, count


def _grid(count: int, size: int) -> tuple[Floats, Floats]:
    nodes, weights = (np.array(list(product(own, repeat=size))) for own in normal_nodes(count))
    kept = weights.prod(axis=1) > LEAST_NODE_WEIGHT
    return nodes[kept], weights[kept].prod(axis=1)
