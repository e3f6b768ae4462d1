"""How well probabilities match records."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from jsdmcheck.engines.interface import in_threads
from jsdmcheck.model.community import Community
from jsdmcheck.model.likelihood import site_log_likelihood
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Floats

LIKELIHOOD_DRAWS = 500
# Above this variance of a site's log likelihood, WAIC is unreliable (Vehtari et al. 2017).
INFLUENTIAL = 0.4
CERTAIN = 1e-7  # single precision cannot tell a probability nearer 1 from 1


@dataclass(frozen=True)
class Waic:
    waic: float
    se: float
    effective_parameters: float
    influential_sites: int


def species_scores(community: Community, probability: Floats) -> pd.DataFrame:
    """AUC and Tjur's R2 are NaN for a species without both presences and absences."""
    p = pd.DataFrame(probability).where(community.observed)
    present, absent = community.y == 1, community.y == 0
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
        }
    )


def log_likelihoods(
    draws: Parameters, community: Community, rng: np.random.Generator, threads: int = 1
) -> Floats:
    """Of each site's whole species list, by site and draw."""
    post = Posterior(draws.pooled(LIKELIHOOD_DRAWS), community)
    jobs = list(enumerate(rng.spawn(post.n_draws)))
    first = site_log_likelihood(post, *jobs[0])  # Any compilation happens in this thread.
    others = in_threads(lambda job: site_log_likelihood(post, *job), jobs[1:], threads)
    return np.column_stack([first, *others])


def log_predictive_density(log_likelihood: Floats) -> Floats:
    return logsumexp(log_likelihood, axis=1) - np.log(log_likelihood.shape[1])


def waic(log_likelihood: Floats) -> Waic:
    """On the deviance scale, with the site as the unit (Watanabe 2010)."""
    penalty = log_likelihood.var(axis=1, ddof=1)
    by_site = -2 * (log_predictive_density(log_likelihood) - penalty)
    se = np.sqrt(by_site.size * by_site.var())
    return Waic(by_site.sum(), se, penalty.sum(), int((penalty > INFLUENTIAL).sum()))
