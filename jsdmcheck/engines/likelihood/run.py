"""Fit by maximum likelihood."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.interface import Fit, Maximum, Task
from jsdmcheck.engines.likelihood import results
from jsdmcheck.engines.likelihood.choice import EXACT, Choice, can_integrate, choose
from jsdmcheck.engines.likelihood.objective import Objective
from jsdmcheck.engines.likelihood.search import Climb, search
from jsdmcheck.engines.likelihood.structure import Structure
from jsdmcheck.engines.likelihood.uncertainty import Uncertainty
from jsdmcheck.engines.likelihood.values import Values
from jsdmcheck.model.community import Community
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Posterior

DRAWS = 1000
CHECKING_NODES = {1: 41, 2: 15, 3: 9, 4: 6}
MOST_CHECKED = 1e8  # cells times nodes


def prepare(community: Community, model: Model) -> None:
    """Refuse what cannot be fitted, and evaluate the rest once so that its code is on disk."""
    choice = choose(community, model)
    structure = Structure(community, model, None)
    with suppress(FloatingPointError, np.linalg.LinAlgError):  # A real fit will meet it again.
        Objective(structure, choice.computed_as, choice.nodes)(*structure.start)


def fit(community: Community, model: Model, task: Task, rng: np.random.Generator) -> Fit:
    choice, (for_starts, for_draws) = choose(community, model), rng.spawn(2)
    climb, ends = search(community, model, choice, for_starts, task.threads)
    structure, ascent = climb.objective.structure, climb.ascent
    uncertainty = Uncertainty.at(climb.objective, ascent.end)
    values = Values(structure, *uncertainty.stencil())
    stencil = values.record()
    post = Posterior(stencil, community)
    summary, flags = results.summarise(post, task.rows, uncertainty, structure.guess.units)
    coefficients, loadings = results.runaway_species(stencil, uncertainty, structure.guess.units)
    unbounded = results.fitted_exactly(post, structure.guess.units)
    maximum = Maximum(
        method=choice.method,
        objective=choice.objective,
        loglik=ascent.end.value,
        df=structure.unknowns.df,
        gradient=uncertainty.gradient,
        least_information=uncertainty.least_information,
        starts=np.array(ends),
        flags=flags,
        runaway_coefficients=coefficients | unbounded,
        runaway_loadings=loadings,
        point=stencil.map(lambda array: array[:, :1]),
    )
    converged = ascent.converged and not unbounded.any()
    result = Fit(summary, converged, np.nan, np.nan, sweeps=ascent.steps, maximum=maximum)
    if not task.with_scores:
        return result
    maximum = _with_scores(maximum, values, uncertainty)
    maximum = replace(maximum, integrated=_integrated(climb, choice))
    draws = _draws(Values(structure, *uncertainty.draws(DRAWS, for_draws)), maximum.point)
    scored = draws if draws.scores else None
    return replace(result, maximum=maximum, draws=replace(draws, scores={}), scored=scored)


def _with_scores(maximum: Maximum, values: Values, uncertainty: Uncertainty) -> Maximum:
    """Species that diverge have no say in how the axes are turned, unless too few others remain."""
    structure, sound = values.structure, ~maximum.diverging
    reliable = sound | (sound.sum() <= max((own.scores.size for own in structure.axes), default=0))
    axes = (results.ordination(values, own, uncertainty, reliable) for own in structure.axes)
    scores = {name: own[:, :1] for name, own in values.level_scores().items()}
    point = replace(maximum.point, scores=scores)
    return replace(maximum, point=point, ordinations=tuple(axes), predictor=values.predictor())


@np.errstate(over="ignore", divide="ignore")
def _draws(values: Values, point: Parameters) -> Parameters:
    """Near zero, a dispersion's log has a huge SD. Upwards, it is normal on its own scale."""
    draws = values.record()
    extra = np.minimum(draws.extra, point.extra * (1 + np.abs(np.log(draws.extra / point.extra))))
    return replace(draws, extra=np.maximum(extra, 1e-4 * point.extra), scores=values.level_scores())


def _integrated(climb: Climb, choice: Choice) -> float:
    """The log-likelihood at the estimates by fine quadrature, if that is within reach."""
    structure, end, size = climb.objective.structure, climb.ascent.end, climb.objective.size
    if choice.objective == EXACT or not can_integrate(structure.community, structure.model):
        return np.nan
    nodes = max(CHECKING_NODES[size], choice.nodes + 2)
    if structure.community.y.size * nodes**size > MOST_CHECKED:
        return np.nan
    with suppress(FloatingPointError, np.linalg.LinAlgError):
        return Objective(structure, "quadrature", nodes).integrate(end.parameters, end.local)
    return np.nan
