"""Some whole units of sites: their terms, and the locals that maximise them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from jsdmcheck.engines.likelihood import assembly
from jsdmcheck.engines.likelihood.assembly import Records, Sums, Work
from jsdmcheck.engines.likelihood.layout import Layout
from jsdmcheck.engines.likelihood.symbols import LOCAL, NODE, PARAMETER
from jsdmcheck.engines.likelihood.terms import record_terms, write_derivatives
from jsdmcheck.model.community import Community
from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.numerics.taylor import Series

LOCAL_STEPS = 80
NEAR = 0.01  # with less than this to gain, a Newton step needs no check


class Point(NamedTuple):
    parameters: Floats
    columns: Floats  # (features, species)
    log_extra: Floats
    inputs: Floats  # of the features, by species

    @classmethod
    def of(cls, layout: Layout, parameters: Floats) -> Point:
        side, inputs = layout.columns, layout.columns.constants.copy()
        inputs[:, side.columns[PARAMETER]] = parameters[side.places]
        columns = np.ascontiguousarray(side.values(inputs).T)
        return cls(parameters, columns, columns[layout.extra_features], inputs)


class Units(NamedTuple):
    """Each unit's part of the objective, with its derivatives in the locals."""

    value: Floats
    gradient: Floats
    hessian: Floats


class Share(NamedTuple):
    """A batch's part of the objective. See `Sums` for the middle two."""

    units: Units
    coupling: Floats
    scores: Floats
    posterior: Floats  # of each node, by unit


class Batch:
    def __init__(
        self, layout: Layout, community: Community, sites: Integers, unit_of: Integers, size: int
    ) -> None:
        """`unit_of` counts these sites' units from 0, and each has `size` latent variables."""
        count = len(layout.weights)
        rows, self.node = sites.repeat(count), np.tile(np.arange(count), sites.size)
        self.layout, self.size = layout, size
        self.unit, self.units = unit_of.repeat(count), unit_of.max() + 1
        self.owner = (self.unit * count + self.node) * layout.quadrature
        y, self.observed = np.nan_to_num(community.y[rows]), ~np.isnan(community.y[rows])
        self.complete = self.observed.all()
        groups = list(community.columns.groups())
        self.groups = [
            (
                family,
                own,
                y[:, own],
                community.trials[rows, None] if family.repeated else np.ones(1),
            )
            for family, own in (groups if len(groups) > 1 else [(groups[0][0], slice(None))])
        ]
        self.constants, self.places = layout.rows.constants[rows], layout.row_places[rows]
        self.constants[:, layout.rows.columns[NODE]] = layout.nodes[self.node]

    def solve(self, point: Point, local: Floats) -> tuple[Floats, Floats]:
        """Newton's method in every unit at once. Returns the maxima, and the Hessians near them."""
        best, reach = self.in_locals(point, local), np.ones((len(local), 1))
        for _ in range(LOCAL_STEPS):
            step = best.gradient.copy()
            assembly.ascend(best.hessian, step, np.empty(best.hessian.shape[1:]))
            gain = (step * best.gradient).sum(axis=1)
            if not np.isfinite(gain).all():
                break
            if gain.max() < NEAR:
                return local + step, best.hessian
            trial = self.in_locals(point, moved := local + reach * step)
            better = (trial.value >= best.value) | (gain < NEAR)
            for kept, new in zip((local := local.copy(), *best), (moved, *trial), strict=True):
                kept[better] = new[better]
            reach = np.where(better[:, None], np.minimum(4 * reach, 1), reach / 4)
        raise FloatingPointError("a site's scores have no maximum, so the fit failed")

    def centred(self, point: Point, mode: Floats, hessian: Floats) -> Floats:
        """The locals of Laplace's method or of quadrature, given the modes."""
        root = np.linalg.cholesky(np.linalg.inv(-hessian))[:, np.tri(self.size, dtype=bool)]
        if self.layout.quadrature:
            return np.hstack([mode, root])
        # The Lagrangian is linear in the multipliers, so one step finds them.
        found = self.in_locals(point, local := np.hstack([mode, root, 0 * mode]))
        return local - np.linalg.solve(found.hessian, found.gradient[..., None])[..., 0]

    def in_locals(self, point: Point, local: Floats) -> Units:
        nothing = np.zeros((0, 0))
        return self.add(point, local, nothing, nothing[None]).units

    def add(self, point: Point, local: Floats, hessian: Floats, by_species: Floats) -> Share:
        """Add to two parts of `Sums`, unless they are empty."""
        layout, wide = self.layout, bool(by_species.size)
        inputs, rows, moments = self._moments(point, local)
        terms = self._terms(point, moments, wide)
        value, posterior = self._combine(terms, local)
        weight = posterior[self.unit, self.node]
        derivatives = self._derivatives(terms, weight, layout.moments + layout.extras * wide)
        records = Records(
            inputs, rows, point.columns, *derivatives, self.unit, self.owner, self.places
        )
        own = prior(local[:, : layout.locals], self.size * bool(layout.locals))
        sums = Sums(
            own.gradient,
            own.hessian,
            np.zeros((self.units, layout.locals, layout.wide * wide)),
            np.zeros(((self.owner.max() + 1) * wide, layout.wide)),
            hessian,
            by_species,
        )
        assembly.accumulate(layout.plan, layout.rows.table, records, self._work(wide), sums)
        return Share(own._replace(value=own.value + value), sums.coupling, sums.scores, posterior)

    def value(self, point: Point, local: Floats) -> float:
        terms = self._terms(point, self._moments(point, local)[2], wide=False)
        return float(self._combine(terms, local)[0].sum())

    def _terms(self, point: Point, moments: Floats, wide: bool) -> list[Series]:
        method, extra = self.layout.method, point.log_extra
        return [
            record_terms(method, family, y, trials, moments[..., own], extra[:, own], wide)
            for family, own, y, trials in self.groups
        ]

    def _moments(self, point: Point, local: Floats) -> tuple[Floats, Floats, Floats]:
        layout, side, inputs = self.layout, self.layout.rows, self.constants.copy()
        inputs[:, side.columns[LOCAL]] = local[:, side.local_places][self.unit]
        inputs[:, side.columns[PARAMETER]] = point.parameters[layout.row_parameters][self.places]
        rows, moments = side.values(inputs), np.zeros((layout.moments, *self.observed.shape))
        assembly.add_moments(layout.plan, rows, point.columns, np.empty(moments.shape[2]), moments)
        # Where there is no record, nothing keeps the predictor from overflowing.
        return inputs, rows, moments if self.complete else moments * self.observed

    def _combine(self, terms: list[Series], local: Floats) -> tuple[Floats, Floats]:
        """Each unit's value, and the weight of each of its nodes in the derivatives."""
        layout = self.layout
        by_row = sum(
            own.value.sum(axis=1, where=self.complete or self.observed[:, group[1]])
            for own, group in zip(terms, self.groups, strict=True)
        )
        by_node = np.bincount(self.unit * len(layout.weights) + self.node, by_row).reshape(
            self.units, -1
        )
        if not layout.quadrature:
            return by_node @ layout.weights, np.broadcast_to(layout.weights, by_node.shape)
        mean, root = mean_and_root(local, self.size)
        scores = mean[:, None] + layout.nodes @ root.mT
        logs = (
            by_node
            + np.log(layout.weights)
            + ((layout.nodes**2).sum(axis=1) - (scores**2).sum(axis=2)) / 2
        )
        value = np.logaddexp.reduce(logs, axis=1)
        volume = np.log(np.abs(root.diagonal(axis1=1, axis2=2))).sum(axis=1)
        return value + volume, np.exp(logs - value[:, None]) + 1e-100

    def _derivatives(
        self, terms: list[Series], weight: Floats, count: int
    ) -> tuple[Floats, Floats]:
        first, second = (
            np.zeros((k, *self.observed.shape)) for k in (count, count * (count + 1) // 2)
        )
        for series, (_, own, _, _) in zip(terms, self.groups, strict=True):
            weights = weight[:, None] if self.complete else weight[:, None] * self.observed[:, own]
            write_derivatives(series, weights, own, first, second)
        return first, second

    def _work(self, wide: bool) -> Work:
        plan, m = self.layout.plan, self.observed.shape[1]
        rows, inputs = plan.live_rows, self.layout.locals + self.places.shape[1] * wide
        shapes = (
            *((plan.slot_moment.size if wide else rows, m), (plan.moment.size, m)),
            *((rows, plan.live_columns * m), (rows,), (rows, rows)),
            *((rows, inputs), (rows, inputs), (inputs, inputs)),
        )
        return Work(*map(np.empty, shapes))


def mean_and_root(local: Floats, size: int) -> tuple[Floats, Floats]:
    root, lower = np.zeros((len(local), size, size)), np.tri(size, dtype=bool)
    root[:, lower] = local[:, size : size + lower.sum()]
    return local[:, :size], root


def prior(local: Floats, size: int) -> Units:
    """A standard normal's log density at the mean. With a root, minus the divergence from it."""
    precision, diagonal = _prior_shape(local.shape[1], size)
    gradient, hessian = -local @ precision, np.repeat(-precision[None], len(local), axis=0)
    value, sds = (gradient * local).sum(axis=1) / 2, local[:, diagonal]
    gradient[:, diagonal] += 1 / sds
    hessian[:, diagonal, diagonal] -= sds**-2
    return Units(value + (np.log(np.abs(sds)) + 0.5).sum(axis=1), gradient, hessian)


@cache
def _prior_shape(width: int, size: int) -> tuple[Floats, Integers]:
    precision, axes = np.eye(width), np.arange(size)
    if width > (end := size + size * (size + 1) // 2):
        precision[end:, end:] = 0
        precision[end + axes, axes] = precision[axes, end + axes] = 1
    return precision, (size + axes * (axes + 3) // 2)[: width - size]
