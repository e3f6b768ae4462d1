"""A whole plug-in: a probit regression of each species alone, with Wald intervals.

It ignores the factors, so its slopes are averaged over them. That is the class `popavg`.
"""

import numpy as np
import pandas as pd
from scipy import optimize, special


def regression(x, y):
    """The coefficients, and their standard errors."""

    def deviance(beta):
        return -special.log_ndtr((2 * y - 1) * (x @ beta)).sum()

    beta = optimize.minimize(deviance, np.zeros(x.shape[1])).x
    eta = x @ beta
    weight = np.exp(-(eta**2) - special.log_ndtr(eta) - special.log_ndtr(-eta)) / (2 * np.pi)
    return beta, np.sqrt(np.linalg.inv(x.T * weight @ x).diagonal())


def fit(community, model, task, rng):
    rows = pd.DataFrame(task.rows.labels(community))
    fits = np.array([regression(community.x[y >= 0], y[y >= 0]) for y in community.y.T])
    species = [community.species.index(name) for name in rows.species]
    terms = [community.terms.index(name) for name in rows.term]
    estimate, se = fits[species, :, terms].T
    return rows.assign(estimate=estimate, lower=estimate - 1.96 * se, upper=estimate + 1.96 * se)
