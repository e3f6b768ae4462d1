"""Which models this engine takes, and by which method."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.likelihood.terms import PLAIN
from jsdmcheck.errors import InputError
from jsdmcheck.limits import require_memory
from jsdmcheck.model.community import Community
from jsdmcheck.model.families import Gaussian
from jsdmcheck.model.ordination import KINDS

# For every family it recovers planted truth best, or as well as any: see results/methods.csv.
DEFAULT_METHOD = "tight_variational"
NODES = {1: 15, 2: 9, 3: 6, 4: 4}  # along each of so many axes
QUADRATIC_NODES = {1: 7, 2: 5, 3: 4, 4: 3}  # for the variational bound of a quadratic model
MOST_RANDOM_COEFFICIENTS = 60
CELL_STARTS = 100_000  # a large table gets fewer starts
EXACT, BOUND, LOOSE_BOUND = "exact", "lower bound", "loose lower bound"


@dataclass(frozen=True)
class Choice:
    method: str
    objective: str  # what the log-likelihood is: only like can be compared with like
    nodes: int
    starts: int

    @property
    def computed_as(self) -> str:
        return PLAIN if self.method == EXACT else self.method


def choose(community: Community, model: Model) -> Choice:
    for problem in _problems(community, model):
        raise InputError(problem)
    sizes, families = _latent_sizes(community, model), set(community.columns.families)
    method = (model.method or DEFAULT_METHOD) if sizes else EXACT
    if method not in (EXACT, *methods_for(community, model)):
        raise InputError(
            f"model.method: {method} does not suit this model. Laplace's method and quadrature "
            f"need a single kind of random effect, and quadrature at most {max(NODES)} axes. "
            "Quadratic responses rule out laplace and extended. "
            f"Use {', '.join(methods_for(community, model))}."
        )
    nodes = 0
    if method == "quadrature" or (model.quadratic and sizes):
        nodes = model.nodes or (NODES if method == "quadrature" else QUADRATIC_NODES)[sizes[0]]
    loose = method == "variational" and not nodes and any(f.loose_bound for f in families)
    objective = LOOSE_BOUND if loose else BOUND if "variational" in method else method
    if families == {Gaussian()} and _is_single(community, model) and not model.quadratic:
        objective = EXACT
    has_axes = model.factors or model.ordination or model.levels
    starts = int(np.clip(CELL_STARTS // community.y.size, 2, 8)) * (2 if model.quadratic else 1)
    _require_room(community, model, sum(sizes), nodes ** sizes[0] if nodes else 1)
    return Choice(method, objective, nodes, model.starts or (starts if has_axes else 1))


def methods_for(community: Community, model: Model) -> list[str]:
    single = _is_single(community, model)
    suits = {
        "quadrature": can_integrate(community, model),
        "laplace": single and not model.quadratic,
        "tight_variational": True,
        "variational": True,
        "extended": not model.quadratic,
    }
    return [method for method, does in suits.items() if does]


def can_integrate(community: Community, model: Model) -> bool:
    shrunk = bool(model.ordination and model.ordination.random)
    sizes = _latent_sizes(community, model)
    return _is_single(community, model) and not shrunk and sizes[0] <= max(NODES)


def _is_single(community: Community, model: Model) -> bool:
    return len(_latent_sizes(community, model)) == 1 and model.slope_model != "random"


def _latent_sizes(community: Community, model: Model) -> list[int]:
    """The number of standard normals in a unit, for each kind of unit."""
    axes, inside = model.ordination, len(community.in_axes)
    levels = [level.factors for level in model.levels.values()]
    sizes = (
        model.all_factors - sum(levels),
        *levels,
        inside * (axes.concurrent + axes.constrained) if axes and axes.random else 0,
        (len(community.terms) - inside - 1) * (model.slope_model == "random"),
    )
    return [size for size in sizes if size]


def _problems(community: Community, model: Model) -> Iterator[str]:
    (n, m), axes, inside = community.y.shape, model.ordination, len(community.in_axes)
    informed, sizes = (
        axes.concurrent + axes.constrained if axes else 0,
        _latent_sizes(community, model),
    )
    shrunk = bool(axes and axes.random)
    if community.relatedness is not None:
        yield "The likelihood engine has no phylogeny. Set model.phylogeny to false."
    if community.visits or any(level.space for level in community.levels):
        yield "The likelihood engine has no spatial levels and no detection. Use the sampler."
    if model.clusters or "site_richness" in model.estimands:
        yield "model.clusters and the estimand site_richness need the sampler."
    if informed > inside:
        yield f"model.ordination has {informed} axes, but only {inside} columns to make them of."
    most = max([model.factors + informed, *(level.factors for level in model.levels.values())])
    if most >= min(n, m):
        yield f"Lower model.factors: fit fewer axes than the {m:,} species and {n:,} sites."
    for level in community.levels:
        if level.name in KINDS:
            yield f"{level.name} is the name of a kind of axis. Give the level another."
        if model.levels[level.name].factors >= level.sizes.size:
            yield f"The level {level.name} needs fewer factors than its {level.sizes.size} units."
    if model.slope_model != "free" and len(community.terms) - inside < 2:
        yield "Traits and random slopes need a covariate in model.formula, or else `slopes: free`."
    if model.scores == "fixed" and (axes or not model.factors):
        yield "`scores: fixed` needs model.factors, and cannot be combined with model.ordination."
    if shrunk and inside * informed > MOST_RANDOM_COEFFICIENTS:
        yield f"An ordination takes up to {MOST_RANDOM_COEFFICIENTS} random coefficients."
    if "fixed" in (model.scores, model.site_effect) and not community.surveyed.all():
        yield "A site that was not surveyed can have no fixed score or effect. Leave it out."
    if model.quadratic and not model.factors + informed:
        yield "model.quadratic needs axes: set model.factors or model.ordination."
    if model.quadratic and (
        model.site_effect == "fixed"
        or (sizes and (model.levels or not can_integrate(community, model)))
    ):
        yield (
            f"model.quadratic takes up to {max(NODES)} random axes, and no levels, fixed site "
            "effects, random coefficients or random slopes."
        )
    if (
        model.constraints == "gllvm"
        and axes
        and (shrunk or informed > 2 or axes.concurrent * axes.constrained)
    ):
        yield "`constraints: gllvm` takes up to two axes of one kind, with fixed coefficients."


def _require_room(community: Community, model: Model, latent: int, nodes: int) -> None:
    """A few copies of the Hessian, and one unit's scores at every node."""
    (n, m), p = community.y.shape, len(community.terms)
    own = (
        p
        + community.columns.extras
        + model.factors
        + latent
        + (model.slope_model == "random") * p * p
    )
    fixed = n * ((model.site_effect == "fixed") + model.factors * (model.scores == "fixed"))
    units = sum(v.sizes.size * model.levels[v.name].factors ** 2 for v in community.levels)
    wide = m * own + fixed + units * (len(_latent_sizes(community, model)) > 1)
    size = (
        80.0 * wide**2 + 64.0 * wide * (nodes + n * latent) + 200.0 * n * m + 32.0 * n * m * nodes
    )
    require_memory(size, f"A likelihood of about {wide:,} parameters")
