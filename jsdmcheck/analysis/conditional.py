"""Each species' chance at a site, given what was recorded of the others there."""

from collections.abc import Sequence

import numpy as np

from jsdmcheck.analysis.intervals import interval
from jsdmcheck.model.community import Community
from jsdmcheck.model.levels import Placement
from jsdmcheck.model.likelihood import SITES_AT_ONCE, SiteLikelihood
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.threads import in_threads

DRAWS, POINTS = 200, 256


def conditional_chances(
    post: Posterior,
    sites: Community,
    placements: Sequence[Placement],
    rng: np.random.Generator,
    draws: int = DRAWS,
    points: int = POINTS,
) -> Floats:
    """By site and column: the estimate and its interval. These sites say nothing of the parameters.

    A single estimate is used many times over, so that the error of the integration averages out.
    """
    some = post.at_most(draws)
    each, parts = list(enumerate(some.parameters.each())) * max(1, draws // some.n_draws), []
    for first in range(0, len(sites.y), SITES_AT_ONCE):
        block = slice(first, first + SITES_AT_ONCE)
        likelihood, known = SiteLikelihood(sites.at(block)), some.known(placements, block)
        jobs = (
            (draw, own, known and known.of_draw(d), points)
            for (d, draw), own in zip(each, rng.spawn(len(each)), strict=True)
        )
        chances = in_threads(lambda job, of=likelihood: of.conditional(*job), jobs, post.threads)
        parts.append(np.stack(list(interval(np.stack(chances, axis=-1)).values()), axis=-1))
    return np.concatenate(parts)
