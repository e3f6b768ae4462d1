"""The sampler's ordination, and the tables of any ordination."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from jsdmcheck.data.dataset import Dataset
from jsdmcheck.model.levels import Placement
from jsdmcheck.model.likelihood import SiteLikelihood
from jsdmcheck.model.ordination import UNCONSTRAINED, AxisDraws, Ordination, mean_loadings
from jsdmcheck.model.parameters import SITE_LEVEL
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Floats

DRAWS = 50  # at each of which every site's scores are found
AXES = 2  # the sampler's later factors are mostly spare
TABLES = ("axes", "site_scores", "loadings", "axis_coefficients")


def sampled_ordinations(post: Posterior) -> Iterator[Ordination]:
    """One for each level. A site's own scores are not kept, so each draw's are found again."""
    community, pooled = post.community, post.parameters.pooled()
    if pooled.levels[SITE_LEVEL].size:
        some = post.at_most(DRAWS)
        placements = [Placement(level.unit_of) for level in community.levels]
        known, likelihood = some.known(placements, slice(None)), SiteLikelihood(community)
        found = [
            likelihood.site_factors(draw, known and known.of_draw(d))
            for d, draw in enumerate(some.parameters.each())
        ]
        loadings = pooled.levels[SITE_LEVEL], some.parameters.levels[SITE_LEVEL]
        yield _from_draws(UNCONSTRAINED, *loadings, *map(np.array, zip(*found, strict=True)))
    for level in community.levels:
        scores = post.parameters.pooled(DRAWS).scores[level.name][:, level.unit_of]
        few = post.parameters.pooled(DRAWS).levels[level.name]
        yield _from_draws(level.name, pooled.levels[level.name], few, scores, None)


def _from_draws(
    kind: str, every: Floats, loadings: Floats, scores: Floats, covariance: Floats | None
) -> Ordination:
    """Each draw is turned to match the loadings whose Omega is nearest to the mean of `every`."""
    count, m, size = loadings.shape
    identity, nothing = np.tile(np.eye(size), (count + 1, 1, 1)), np.zeros((count + 1, m, 0))
    with_target = (
        np.concatenate([scores[:1], scores]),
        np.concatenate([[mean_loadings(every)], loadings]),
    )
    aligned = AxisDraws(*with_target, identity[:, :0], identity, nothing).aligned(
        identity, np.ones(m, bool)
    )
    scores, loadings, turns = (
        aligned.scores[1:, :, :AXES],
        aligned.loadings[1:, :, :AXES],
        aligned.spread[1:, None, :AXES],
    )
    moves = np.moveaxis(scores - scores.mean(axis=0), 0, -1)
    given_draw = 0 if covariance is None else (turns @ covariance @ turns.mT).mean(axis=0)
    none = np.zeros((2, 0, scores.shape[2]))
    return Ordination(
        kind=kind,
        scores=scores.mean(axis=0),
        score_covariance=moves @ moves.mT / count + given_draw,
        loadings=np.array([loadings.mean(axis=0), loadings.std(axis=0)]),
        coefficients=none,
        optima=none,
        tolerances=none,
        residual_sd=np.ones(scores.shape[2]),
    )


def ordination_tables(
    dataset: Dataset, ordinations: Sequence[Ordination]
) -> dict[str, pd.DataFrame]:
    if not ordinations:
        return {}
    parts = zip(*(_tables(dataset, own) for own in ordinations), strict=True)
    axes, *others = (pd.concat(own, ignore_index=True) for own in parts)
    axes["share"] = axes.variance / axes.variance.sum()
    return dict(zip(TABLES, (axes, *others), strict=True))


def _tables(dataset: Dataset, own: Ordination) -> tuple[pd.DataFrame, ...]:
    community, numbers = dataset.community, np.arange(own.scores.shape[1]) + 1

    def table(key: str, names: Sequence[str], **pairs: Floats) -> pd.DataFrame:
        columns = {"kind": own.kind, "axis": np.tile(numbers, len(names))}
        columns[key] = np.repeat(np.array(names, object), numbers.size)
        for name, (estimate, sd) in pairs.items():
            columns |= {name: estimate.ravel(), f"{name}_sd": sd.ravel()}
        return pd.DataFrame(columns)

    sds = np.sqrt(own.score_covariance.diagonal(axis1=1, axis2=2))
    niches = {"optimum": own.optima, "tolerance": own.tolerances} if own.optima.size else {}
    terms = [community.terms[a] for a in community.in_axes][: own.coefficients.shape[1]]
    coefficients = table("term", terms, coefficient=own.coefficients)
    z = coefficients.coefficient / coefficients.coefficient_sd
    variance = pd.DataFrame(own.loadings[0] ** 2).mean().to_numpy()
    return (
        pd.DataFrame(
            {
                "kind": own.kind,
                "axis": numbers,
                "variance": variance,
                "residual_sd": own.residual_sd,
            }
        ),
        table("site", dataset.survey.sites, score=np.array([own.scores, sds])),
        table("species", community.species, loading=own.loadings, **niches),
        coefficients.assign(z=z, p=2 * ndtr(-np.abs(z))),
    )
