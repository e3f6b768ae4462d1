"""A method's objective, with its exact gradient and Hessian in the parameters.

The locals are solved for and eliminated by a Schur complement. Laplace's approximation takes the
same route: it is the value of a Lagrangian at a saddle point, where multipliers hold each mean at
its mode.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dsyrk

from jsdmcheck.engines.likelihood.batch import Batch, Point, Share, prior
from jsdmcheck.engines.likelihood.layout import Layout
from jsdmcheck.engines.likelihood.structure import Structure
from jsdmcheck.engines.likelihood.tables import add_all_derivatives
from jsdmcheck.engines.likelihood.terms import PLAIN
from jsdmcheck.numerics.arrays import Floats

CELLS_AT_ONCE = 2**15


class Evaluation(NamedTuple):
    parameters: Floats
    value: float
    gradient: Floats
    hessian: Floats
    local: Floats  # by unit: the mean, then the root's lower triangle
    following: Floats  # if asked for: how each unit's means move with each parameter


class Totals:
    """Sums over the batches, in the wide unknowns of `assembly.Sums`."""

    def __init__(self, layout: Layout, species: int) -> None:
        self.shared, live = layout.row_parameters.size, layout.plan.live_columns
        self.value, self.gradient = 0.0, np.zeros(layout.wide)
        self.slopes = self.gradient[self.shared :].reshape(live, species)
        self.of_rows = np.zeros((self.shared, layout.wide))
        self.by_species = np.zeros((live, live, species))  # the lower triangles
        self.squares = np.zeros((layout.wide, layout.wide), order="F")  # the upper triangle

    def add_square(self, rows: Floats, sign: float = 1.0) -> None:
        if rows.size:
            flat = rows.reshape(-1, rows.shape[-1])
            dsyrk(sign, flat.T, beta=1.0, c=self.squares, overwrite_c=True)

    def add_score_covariance(self, share: Share) -> None:
        """What not knowing the node adds to the Hessian (Louis 1982)."""
        weight, scores = (
            share.posterior[..., None],
            share.scores.reshape(*share.posterior.shape, -1),
        )
        self.add_square((scores - weight * scores.sum(axis=1, keepdims=True)) / np.sqrt(weight))

    def eliminate(self, share: Share) -> Floats:
        """Take one more Newton step in the locals on paper, and return it."""
        values, vectors = np.linalg.eigh(-share.units.hessian)
        whiten, sign = vectors.mT / np.sqrt(np.abs(values))[..., None], np.sign(values)
        gradient, coupling = np.matvec(whiten, share.units.gradient), whiten @ share.coupling
        self.value += (sign * gradient**2).sum() / 2
        self.gradient += np.tensordot(sign * gradient, coupling, 2)
        self.add_square(coupling if (sign > 0).all() else coupling[sign > 0])
        self.add_square(coupling[sign < 0], -1.0)
        return np.vecmat(sign * gradient, whiten)

    def hessian(self) -> Floats:
        (live, _, m), shared = self.by_species.shape, self.shared
        hessian = self.squares.T + self.squares
        np.fill_diagonal(hessian, self.squares.diagonal())
        hessian[:shared] += self.of_rows
        hessian[shared:, :shared] += self.of_rows[:, shared:].T
        places = shared + np.arange(live * m).reshape(live, m)
        below = self.by_species * np.tri(live, k=-1)[..., None]
        hessian[places[:, None], places] += self.by_species + below.swapaxes(0, 1)
        return hessian


class Objective:
    def __init__(self, structure: Structure, method: str, nodes: int = 0) -> None:
        self.structure, self.community = structure, structure.community
        latent = structure.unknowns.local
        self.size = latent.size if latent else 0
        self.layout = Layout(structure, method, nodes)
        # These two methods centre each unit on its mode, which a plain layout finds.
        self.centring = Layout(structure, PLAIN) if method in ("laplace", "quadrature") else None
        self.batches = list(
            self._batches(latent.unit_of if latent else np.arange(len(self.community.y)))
        )
        self.y, self.observed = np.nan_to_num(self.community.y), self.community.observed
        self.trials = self.community.columns.trials(self.community.trials)

    def _batches(self, unit_of: np.ndarray) -> Iterator[tuple[slice, Batch, Batch]]:
        cells = (
            np.bincount(unit_of).cumsum() * len(self.community.species) * len(self.layout.weights)
        )
        firsts = np.unique(cells // CELLS_AT_ONCE, return_index=True)[1]
        order = np.argsort(unit_of, kind="stable")
        parts = np.split(order, np.searchsorted(unit_of[order], firsts[1:]))
        for first, sites in zip(firsts, parts, strict=True):
            arguments = self.community, sites, unit_of[sites] - first, self.size
            batch = Batch(self.layout, *arguments)
            solver = Batch(self.centring, *arguments) if self.centring else batch
            yield slice(first, first + batch.units), batch, solver

    @np.errstate(all="ignore")
    def __call__(self, parameters: Floats, local: Floats, follow: bool = False) -> Evaluation:
        """`local` is where the search for the locals starts. Raises FloatingPointError."""
        point, local = Point.of(self.layout, parameters), local.copy()
        totals, following = self._normalisers(point), [np.zeros((0, self.size, self.layout.wide))]
        for units, batch, own in self._solved(point, local):
            share = batch.add(point, own, totals.of_rows, totals.by_species)
            totals.value += float(share.units.value.sum())
            totals.gradient += share.scores.sum(axis=0)
            if self.layout.quadrature:
                totals.add_score_covariance(share)
            elif self.size:
                own = own + totals.eliminate(share)
            if follow:
                following.append(
                    np.linalg.solve(-share.units.hessian, share.coupling)[:, : self.size]
                )
            local[units, : own.shape[1]] = own[:, : local.shape[1]]
        jacobian, gradient, hessian = self._to_parameters(point, totals)
        value = totals.value + self._add_priors(parameters, gradient, hessian)
        if not np.isfinite(value + hessian.sum() + gradient.sum()):
            raise FloatingPointError("the likelihood is not finite here")
        moves = np.concatenate(following).reshape(-1, self.layout.wide)
        return Evaluation(parameters, value, gradient, hessian, local, (jacobian @ moves.T).T)

    @np.errstate(all="ignore")
    def integrate(self, parameters: Floats, local: Floats) -> float:
        """Quadrature's value alone."""
        point = Point.of(self.layout, parameters)
        parts = (batch.value(point, own) for _, batch, own in self._solved(point, local))
        return self._normalisers(point).value + sum(parts)

    def _solved(self, point: Point, start: Floats) -> Iterator[tuple[slice, Batch, Floats]]:
        """Each batch with its locals."""
        searched = Point.of(self.centring, point.parameters) if self.centring else point
        for units, batch, solver in self.batches:
            local = start[units, : solver.layout.locals]
            if self.size:
                local, hessian = solver.solve(searched, local)
            yield units, batch, batch.centred(point, local, hessian) if self.centring else local

    def _normalisers(self, point: Point) -> Totals:
        totals = Totals(self.layout, self.y.shape[1])
        for family, own in self.community.columns.groups():
            parts = family.normaliser(
                self.y[:, own], self.trials[:, own], np.exp(point.log_extra[:, own])
            )
            value, slope, curvature = (parts * self.observed[:, own]).sum(axis=1)
            totals.value += value.sum()
            for feature in self.layout.extra_features[:1]:
                totals.slopes[feature, own], totals.by_species[feature, feature, own] = (
                    slope,
                    curvature,
                )
        return totals

    def _to_parameters(
        self, point: Point, totals: Totals
    ) -> tuple[sparse.csc_array, Floats, Floats]:
        """The wide unknowns' derivatives in the parameters; then the gradient and the Hessian."""
        places, shared = self.layout.columns.places, self.layout.row_parameters
        (m, width), slopes = places.shape, totals.slopes.T.copy()
        own, curvature = np.zeros((*slopes.shape, width)), np.zeros((m, width, width))
        add_all_derivatives(self.layout.columns.table, point.inputs, slopes, own, curvature)
        feature, species, place = np.nonzero(own.swapaxes(0, 1))
        wide = np.append(np.arange(shared.size), shared.size + feature * m + species)
        entries = np.append(np.ones(shared.size), own[species, feature, place])
        starts = np.searchsorted(wide, np.arange(self.layout.wide + 1))
        jacobian = sparse.csc_array(
            (entries, np.append(shared, places[species, place]), starts),
            (point.parameters.size, self.layout.wide),
        )
        hessian = jacobian @ (jacobian @ totals.hessian()).T
        np.add.at(hessian, (places[:, :, None], places[:, None]), curvature)
        return jacobian, jacobian @ totals.gradient, hessian

    def _add_priors(self, parameters: Floats, gradient: Floats, hessian: Floats) -> float:
        total = 0.0
        for latent in self.structure.unknowns.latents:
            if (places := latent.places) is not None:
                own = prior(parameters[places], latent.size)
                total += float(own.value.sum())
                gradient[places] += own.gradient
                hessian[places[:, :, None], places[:, None]] += own.hessian
        return total
