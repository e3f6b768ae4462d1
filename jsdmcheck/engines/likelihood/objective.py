"""A method's objective, with its exact gradient and Hessian in the parameters.

The locals are solved for and eliminated by a Schur complement. Laplace's approximation takes the
same route: it is the value of a Lagrangian at a saddle point, where multipliers hold each mean at
its mode.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from jsdmcheck.engines.likelihood.batch import Batch, Point, prior
from jsdmcheck.engines.likelihood.layout import Layout
from jsdmcheck.engines.likelihood.structure import Structure
from jsdmcheck.engines.likelihood.symbols import PARAMETER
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
    following: Floats | None = None  # (units, latent variables, parameters): how the means move


class Objective:
    def __init__(self, structure: Structure, method: str, nodes: int = 0) -> None:
        self.structure, self.community = structure, structure.community
        latent, n = structure.unknowns.local, len(self.community.y)
        self.size = latent.size if latent else 0
        self.unit_of = latent.unit_of if latent else np.arange(n)
        self.layout = Layout(structure, method, nodes)
        self.at_modes = Layout(structure, PLAIN) if method in ("laplace", "quadrature") else None
        self.batches = list(self._batches())
        self.y, self.observed = np.nan_to_num(self.community.y), self.community.observed
        self.trials = self.community.columns.trials(self.community.trials)

    def _batches(self) -> Iterator[tuple[slice, Batch, Batch | None]]:
        cells = (
            np.bincount(self.unit_of).cumsum()
            * self.community.y.shape[1]
            * len(self.layout.weights)
        )
        firsts = np.unique(cells // CELLS_AT_ONCE, return_index=True)[1]
        order = np.argsort(self.unit_of, kind="stable")
        parts = np.split(order, np.searchsorted(self.unit_of[order], firsts[1:]))
        for first, sites in zip(firsts, parts, strict=True):
            arguments = self.community, sites, self.unit_of[sites] - first, self.size
            batch = Batch(self.layout, *arguments)
            yield (
                slice(first, first + batch.units),
                batch,
                self.at_modes and Batch(self.at_modes, *arguments),
            )

    @np.errstate(all="ignore")
    def __call__(self, parameters: Floats, local: Floats, follow: bool = False) -> Evaluation:
        """`local` is where the search for the locals starts. Raises FloatingPointError."""
        layout, local, m = self.layout, local.copy(), self.y.shape[1]
        point, inputs = self._point(layout, parameters)
        modes = self.at_modes and self._point(self.at_modes, parameters)[0]
        shared, live = layout.row_parameters.size, layout.plan.live_columns
        of_rows, by_species = np.zeros((shared, layout.wide)), np.zeros((live, live, m))
        value, gradient, hessian = 0.0, np.zeros(layout.wide), np.zeros((layout.wide,) * 2)
        following = []
        for units, batch, plain in self.batches:
            own = self._locals(batch, point, plain, modes, local[units])
            found, coupling, scores = batch.add(point, own, of_rows, by_species)
            value, gradient = value + found.value.sum(), gradient + scores.sum(axis=0)
            if layout.quadrature:
                hessian += _score_covariance(scores, batch.posterior)
            elif self.size:
                # One more Newton step in the locals is taken on paper.
                inverse = -np.linalg.inv(found.hessian)
                step, response = (inverse @ found.gradient[..., None])[..., 0], inverse @ coupling
                flat = coupling.reshape(-1, layout.wide)
                value += (step * found.gradient).sum() / 2
                gradient += step.ravel() @ flat
                hessian += flat.T @ response.reshape(flat.shape)
                own = own + step
                following += [response[:, : self.size]] * follow
            local[units, : own.shape[1]] = own[:, : local.shape[1]]
        value += self._add_normalisers(point, gradient[shared:].reshape(live, m), by_species)
        _add_blocks(hessian, of_rows, by_species)
        jacobian, curvature = self._chain(inputs, gradient[shared:].reshape(live, m))
        gradient, hessian = (
            jacobian @ gradient,
            jacobian @ np.ascontiguousarray((jacobian @ hessian).T),
        )
        places = layout.columns.places
        np.add.at(hessian, (places[:, :, None], places[:, None]), curvature)
        value += self._add_priors(parameters, gradient, hessian)
        if not np.isfinite(value + hessian.sum() + gradient.sum()):
            raise FloatingPointError("the likelihood is not finite here")
        moves = (
            np.concatenate(following).reshape(-1, layout.wide) @ jacobian.T if following else None
        )
        return Evaluation(parameters, value, gradient, hessian, local, moves)

    @np.errstate(all="ignore")
    def integrate(self, parameters: Floats, local: Floats) -> float:
        """Quadrature's value alone."""
        assert self.at_modes is not None
        point, modes = (self._point(own, parameters)[0] for own in (self.layout, self.at_modes))
        live, m = point.columns.shape
        total = self._add_normalisers(point, np.zeros((live, m)), np.zeros((live, live, m)))
        for units, batch, plain in self.batches:
            total += batch.value(point, self._locals(batch, point, plain, modes, local[units]))
        return total

    def _point(self, layout: Layout, parameters: Floats) -> tuple[Point, Floats]:
        side, inputs = layout.columns, layout.columns.constants.copy()
        inputs[:, side.columns[PARAMETER]] = parameters[side.places]
        columns = np.ascontiguousarray(side.values(inputs).T)
        return Point(parameters, columns, columns[layout.extra_features]), inputs

    def _locals(
        self, batch: Batch, point: Point, plain: Batch | None, modes: Point | None, start: Floats
    ) -> Floats:
        if not self.size:
            return start
        if plain is None or modes is None:
            return batch.solve(point, start[:, : self.layout.locals])[0]
        mode, hessian = plain.solve(modes, start[:, : self.size])
        root = np.linalg.cholesky(np.linalg.inv(-hessian))[:, np.tri(self.size, dtype=bool)]
        if self.layout.quadrature:
            return np.hstack([mode, root])
        # The Lagrangian is linear in the multipliers, so one step finds them.
        found = batch.in_locals(point, local := np.hstack([mode, root, 0 * mode]))
        return local - np.linalg.solve(found.hessian, found.gradient[..., None])[..., 0]

    def _add_normalisers(self, point: Point, gradient: Floats, by_species: Floats) -> float:
        total = 0.0
        for family, own in self.community.columns.groups():
            parts = family.normaliser(
                self.y[:, own], self.trials[:, own], np.exp(point.log_extra[:, own])
            )
            value, slope, curvature = (parts * self.observed[:, own]).sum(axis=1)
            total += value.sum()
            for feature in self.layout.extra_features[:1]:
                gradient[feature, own] += slope
                by_species[feature, feature, own] += curvature
        return total

    def _chain(self, inputs: Floats, slopes: Floats) -> tuple[sparse.csc_array, Floats]:
        """The wide unknowns' derivatives in the parameters, and each species' second-order term."""
        layout, places = self.layout, self.layout.columns.places
        (m, width), shared = places.shape, layout.row_parameters
        jacobian, curvature = np.zeros((m, len(slopes), width)), np.zeros((m, width, width))
        add_all_derivatives(layout.columns.table, inputs, slopes.T.copy(), jacobian, curvature)
        feature, species, own = np.nonzero(jacobian.swapaxes(0, 1))
        values = np.append(np.ones(shared.size), jacobian[species, feature, own])
        wide = np.append(np.arange(shared.size), shared.size + feature * m + species)
        starts = np.searchsorted(wide, np.arange(layout.wide + 1))
        shape = self.structure.unknowns.start.size, layout.wide
        return sparse.csc_array(
            (values, np.append(shared, places[species, own]), starts), shape
        ), curvature

    def _add_priors(self, parameters: Floats, gradient: Floats, hessian: Floats) -> float:
        total = 0.0
        for latent in self.structure.unknowns.latents:
            if (places := latent.places) is not None:
                own = prior(parameters[places], latent.size)
                total += own.value.sum()
                gradient[places] += own.gradient
                hessian[places[:, :, None], places[:, None]] += own.hessian
        return total


def _score_covariance(weighted: Floats, posterior: Floats) -> Floats:
    """What not knowing the node adds to the Hessian (Louis 1982), summed over the units."""
    weighted = weighted.reshape(*posterior.shape, -1)
    weight = posterior[..., None]
    centred = (weighted - weight * weighted.sum(axis=1, keepdims=True)) / np.sqrt(weight)
    flat = centred.reshape(posterior.size, -1)
    return flat.T @ flat


def _add_blocks(hessian: Floats, of_rows: Floats, by_species: Floats) -> None:
    """`by_species` has only its lower triangle."""
    shared, (live, _, m) = len(of_rows), by_species.shape
    hessian[:shared] += of_rows
    hessian[shared:, :shared] += of_rows[:, shared:].T
    places = shared + np.arange(live * m).reshape(live, m)
    below = by_species * np.tri(live, k=-1)[..., None]
    hessian[places[:, None], places] += by_species + below.swapaxes(0, 1)
