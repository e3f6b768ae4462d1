"""What all the chains of a fit share. It is computed once, since some of it is costly."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.gibbs.state import Tree
from jsdmcheck.model.community import Community
from jsdmcheck.model.families import Probit
from jsdmcheck.model.levels import Level
from jsdmcheck.model.space import STEPS, grid_prior
from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.numerics.kriging import Neighbours

# Species with no branch between them would make the prior singular at rho = 1.
LEAST_EIGENVALUE = 1e-8


@dataclass(frozen=True)
class Layout:
    community: Community  # with its offset centred
    model: Model
    shift: (
        float  # The intercepts' prior is centred on this mean offset, so its units do not matter.
    )
    rotation: Floats  # which makes the traits orthogonal
    traits: Floats
    factors: list[int]  # of each level, with the site level last
    constant: Flags
    tree: Tree | None
    surface: sparse.csr_array | None  # the precision of the short-range process over the sites
    units: dict[str, Any]  # the fields of `Units` that no chain changes

    @property
    def integrates_factors(self) -> bool:
        """Which only independent probit species allow."""
        plain = not self.model.clusters and self.surface is None
        return plain and set(self.community.columns.families) == {Probit()}

    @classmethod
    def of(cls, community: Community, model: Model) -> Layout:
        shift, t = float(community.offset.mean()), community.t
        rotation = np.linalg.eigh(t.T @ t).eigenvectors
        factors = [*(model.levels[level.name].factors for level in community.levels), model.factors]
        return cls(
            community=replace(community, offset=community.offset - shift),
            model=model,
            shift=shift,
            rotation=rotation,
            traits=np.ascontiguousarray(t @ rotation),
            factors=factors,
            constant=_constant(community, factors, model.clusters == "responses"),
            surface=community.surface and _surface(community.surface),
            tree=_tree(community),
            units=_units(community.levels, factors) if community.levels else {},
        )


def _constant(community: Community, factors: list[int], shared_slopes: bool) -> Flags:
    """A factor is constant within the units of its own level, and of any that is nested in it."""
    owners = [*(level.unit_of for level in community.levels), np.arange(len(community.y))]
    regressors = np.hstack([community.x, np.column_stack(owners).repeat(factors, axis=1)])
    found = np.array([*(level.is_constant(regressors) for level in community.levels)], bool)
    found = found.reshape(-1, regressors.shape[1])
    # Padded sites have site factors, but belong to no unit.
    found[:, regressors.shape[1] - factors[-1] :] = False
    found = np.vstack([found, np.ones(regressors.shape[1], bool)])
    # A shear moves each species' slopes by its own loadings, which would split their clusters.
    found[:, 1 : community.x.shape[1]] &= not shared_slopes
    return found


def _surface(level: Level) -> sparse.csr_array:
    assert level.space is not None
    space, sites = level.space, level.first_sites[level.space.order]
    (which, _), weights, precision = space.process(np.array([space.short_range]), space.neighbours)
    places = sites.repeat(which.shape[1]), sites[which.ravel()]
    root = sparse.eye_array(sites.size) - sparse.csr_array(
        (weights.ravel(), places), (sites.size,) * 2
    )
    return sparse.csr_array(root.T @ sparse.diags_array(precision[0][np.argsort(sites)]) @ root)


def _tree(community: Community) -> Tree | None:
    if community.relatedness is None:
        return None
    values, basis = np.linalg.eigh(community.relatedness)
    rho = np.linspace(0, 1, STEPS + 1)[:, None]
    weights = 1 / (rho * np.maximum(values, LEAST_EIGENVALUE) + 1 - rho)
    log_constant = np.log(grid_prior()) + len(community.terms) / 2 * np.log(weights).sum(axis=1)
    return Tree(np.ascontiguousarray(basis), weights, log_constant)


def _units(levels: tuple[Level, ...], factors: list[int]) -> dict[str, Any]:
    """A spatial level's units are numbered in the order of its process."""
    orders = [level.space.order if level.space else np.arange(level.sizes.size) for level in levels]
    first, pairs = np.cumsum([0, *map(len, orders)]), list(zip(levels, orders, strict=True))
    spaces = {r: level.space for r, level in enumerate(levels) if level.space}
    most, steps = max((s.neighbours for s in spaces.values()), default=0), 1 + STEPS * bool(spaces)
    index, count = np.zeros((first[-1], most), np.uint32), np.zeros(first[-1], np.uint32)
    weights, precision = np.zeros((steps, *index.shape), "f4"), np.ones((steps, first[-1]), "f4")
    for r, space in spaces.items():
        process, own = space.process(space.ranges, space.neighbours), slice(first[r], first[r + 1])
        width = process.weights.shape[2]
        index[own, :width], count[own] = process.neighbours
        weights[:, own, :width], precision[:, own] = process.weights, process.precision
    return {
        "first_unit": first,
        "first_factor": np.cumsum([0, *factors[:-1]]),
        "unit_of": np.array([np.argsort(order)[level.unit_of] for level, order in pairs], "u4"),
        "site": np.concatenate([level.first_sites[order] for level, order in pairs]).astype("u4"),
        "sites": np.concatenate([level.sizes[order] for level, order in pairs]).astype("f4"),
        "spatial": np.array([bool(level.space) for level in levels]),
        "neighbours": Neighbours(index, np.array([0 * count, count])),
        "weights": weights,
        "precision": precision,
        "log_root": np.add.reduceat(np.log(precision, dtype=float), first[:-1], axis=1).T.copy()
        / 2,
    }
