"""How well probabilities match records."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from jsdmcheck.model.community import Community
from jsdmcheck.model.levels import Placement
from jsdmcheck.model.likelihood import SiteLikelihood
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.threads import in_threads

LIKELIHOOD_DRAWS = 500
POINTS_PER_DRAW, POINTS_IN_ALL = 16, 512  # at least, in each integral over the factors
SITES_AT_ONCE = 2048
# Above this variance of a site's log likelihood, WAIC is unreliable (Vehtari et al. 2017).
INFLUENTIAL = 0.4
CERTAIN = 1e-7  # single precision cannot tell a probability nearer 1 from 1


@dataclass(frozen=True)
class Waic:
    waic: float
    se: float
    effective_parameters: float
    influential_sites: int


def species_scores(community: Community, expected: Floats) -> pd.DataFrame:
    """`expected` is from `expectations`. A score is NaN where it is undefined.

    AUC, Tjur's R2 and the log score judge presence, and need both presences and absences. The rank
    correlation judges the responses that are more than presence.
    """
    y, columns = community.y, community.columns
    has_presence = community.observed & [f.occurs and not f.repeated for f in columns.families]
    p, mean = (
        pd.DataFrame(expected[0]).where(has_presence),
        pd.DataFrame(expected[1]).where(community.observed),
    )
    present, absent = (y > 0) & has_presence, (y == 0) & has_presence
    found, not_found = pd.Series(present.sum(axis=0)), pd.Series(absent.sum(axis=0))
    # Mann and Whitney's statistic, from the mean rank of the presences.
    auc = (p.rank().where(present).mean() - (found + 1) / 2) / not_found.where(not_found > 0)
    chance = p.where(present, 1 - p).clip(lower=CERTAIN)
    return pd.DataFrame(
        {
            "species": community.species,
            "prevalence": found / (found + not_found),
            "auc": auc,
            "tjur_r2": p.where(present).mean() - p.where(absent).mean(),
            "log_score": np.log(chance).mean(),
            "rank_correlation": _spearman(mean, pd.DataFrame(y / columns.trials(community.trials))),
        }
    )


def _spearman(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
    a, b = (table.rank() - table.rank().mean() for table in (first, second))
    return (a * b).sum() / np.sqrt((a**2).sum() * (b**2).sum())


def log_likelihoods(
    post: Posterior,
    sites: Community,
    placements: Sequence[Placement],
    rng: np.random.Generator,
) -> Floats:
    """Of each site's whole species list: two independent estimates, by site and draw."""
    some = post.at_most(LIKELIHOOD_DRAWS)
    draws, parts = list(some.parameters.each()), []
    points = POINTS_PER_DRAW * max(1, POINTS_IN_ALL // (POINTS_PER_DRAW * len(draws)))
    for first in range(0, len(sites.y), SITES_AT_ONCE):
        block = slice(first, first + SITES_AT_ONCE)
        likelihood, known = SiteLikelihood(sites.at(block)), some.known(placements, block)
        by_draw = [known and known.of_draw(d) for d in range(len(draws))]
        jobs = zip(draws, rng.spawn(len(draws)), by_draw, strict=True)
        found = in_threads(lambda job, of=likelihood: of(*job, points), jobs, post.threads)
        parts.append(np.stack(found, axis=2))
    return np.concatenate(parts, axis=1)


def log_predictive_density(log_likelihood: Floats) -> Floats:
    return logsumexp(log_likelihood, axis=(0, 2)) - np.log(log_likelihood[:, 0].size)


def waic(log_likelihood: Floats) -> Waic:
    """On the deviance scale, with the site as the unit (Watanabe 2010).

    The penalty is the covariance of the two estimates. The variance of either would include the
    noise of integration, and so charge a model with factors a little for every site.
    """
    first, second = log_likelihood - log_likelihood.mean(axis=2, keepdims=True)
    penalty = (first * second).sum(axis=1) / (first.shape[1] - 1)
    by_site = -2 * (log_predictive_density(log_likelihood) - penalty)
    se = np.sqrt(by_site.size * by_site.var())
    return Waic(by_site.sum(), se, penalty.sum(), int((penalty > INFLUENTIAL).sum()))
