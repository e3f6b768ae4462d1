"""Each species' fit, gathered into one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.interface import BOUNDARY, DIVERGING, SINGLE_VISITS, Fit, Maximum, Task
from jsdmcheck.engines.likelihood import results
from jsdmcheck.engines.likelihood.choice import EXACT
from jsdmcheck.engines.likelihood.run import DRAWS
from jsdmcheck.engines.likelihood.values import described_pool
from jsdmcheck.engines.occupancy.species import WIDEST, Histories, Occupancy
from jsdmcheck.errors import InputError, listing
from jsdmcheck.model.community import Community
from jsdmcheck.model.families import Columns
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.diagnostics import Summary


def prepare(community: Community, model: Model) -> None:
    for problem in _problems(community, model):
        raise InputError(problem)


def _problems(community: Community, model: Model) -> Iterator[str]:
    if community.visits is None or {own.name for own in community.columns.families} != {"logit"}:
        yield "The occupancy engine needs the logit family, and model.detection."
    joint = {
        "factors": model.factors,
        "levels": model.levels,
        "clusters": model.clusters,
        "estimands": model.estimands,
        "trait_formula": len(community.trait_terms) > 1,
        "phylogeny": community.relatedness is not None,
    }
    if used := [f"model.{name}" for name, value in joint.items() if value]:
        yield f"The occupancy engine fits each species alone. Turn off {listing(used)}."
    if unseen := np.array(community.species)[~community.observed.any(axis=0)].tolist():
        yield f"No visit looked for {listing(unseen)}. Leave those out with data.species."


def fit(community: Community, model: Model, task: Task, rng: np.random.Generator) -> Fit:
    prepare(community, model)
    visits = community.visits
    assert visits is not None
    fits = [
        Occupancy.fit(Histories.of(community.x, visits.x, y, visits.site, community.offset))
        for y in visits.y.T
    ]
    summary, flags = _summarise(fits, community, task.rows)
    point = _record(fits[0], np.array([[own.ascent.end.parameters for own in fits]]), community.t)
    converged = all(own.ascent.converged or own.errors[1].all() for own in fits)
    loglik = sum(own.ascent.end.value for own in fits)
    maximum = Maximum(
        method=EXACT,
        objective=EXACT,
        loglik=loglik,
        df=sum(own.ascent.end.parameters.size for own in fits),
        gradient=max(own.uncertainty.gradient for own in fits),
        least_information=min(own.uncertainty.least_information for own in fits),
        starts=np.array([loglik if converged else np.nan]),
        flags=flags,
        runaway_coefficients=np.array([own.errors[1].any() for own in fits]),
        runaway_loadings=np.zeros(len(fits), bool),
        point=point,
        predictor=community.offset[:, None] + community.x @ point.beta[0, 0].T,
    )
    steps = max(own.ascent.steps for own in fits)
    result = Fit(summary, converged, np.nan, np.nan, sweeps=steps, maximum=maximum)
    if not task.with_scores:
        return result
    draws = np.stack([own.uncertainty.draws(DRAWS, rng)[0] for own in fits], axis=1)
    return replace(result, draws=_record(fits[0], draws, community.t))


def _record(like: Occupancy, parameters: Floats, t: Floats) -> Parameters:
    """From (draws, species, parameters), as one chain."""
    beta, alpha = like.split(parameters[None])
    detection = Parameters(alpha, *described_pool(alpha, t), {}, alpha[..., :0])
    nothing = beta[..., :0]
    pool = described_pool(beta, t)
    return Parameters(beta, *pool, {SITE_LEVEL: nothing}, nothing, detection=detection)


def _summarise(
    fits: list[Occupancy], community: Community, rows: Rows
) -> tuple[Summary, np.ndarray]:
    """Every row is of one species, so each is summarised as a community of its own."""
    alone = replace(community, columns=Columns.of(["logit"]), t=community.t[:1])
    figures = np.empty((len(Summary._fields), len(rows)))
    flags = np.full(len(rows), "", np.array(SINGLE_VISITS).dtype)
    chances = rows.flags(lambda estimand: not estimand.signed)
    for j, own in enumerate(fits):
        if not (its := rows.of_species(np.arange(len(fits)) == j)).any():
            continue
        chosen = rows.where(its)
        for index in chosen.classes.values():
            index[:, -1] = 0
        post = Posterior(_record(own, own.stencil[:, None], alone.t), alone)
        figures[:, its], flags[its] = results.summarise(post, chosen, own.uncertainty, np.ones(1))
        # Nothing here has a boundary. A chance that no longer moves has run off to 0 or 1.
        lost = its & ((flags == BOUNDARY) | own.errors[1].all())
        figures[:, lost], flags[lost] = np.nan, DIVERGING
        flags[its & (flags == "")] = own.caveat
        # Where most sites are fitted at 0 or 1, the delta method sees no doubt in their mean.
        figures[1:, its & chances & (own.width > WIDEST)] = np.nan
    return Summary(*figures), flags
