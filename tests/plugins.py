"""The engines of outside.py as Python plug-ins, sound and faulty."""

import sys
from dataclasses import replace

import numpy as np
import outside
import pandas as pd

from jsdmcheck.model.parameters import Parameters


def exact(community, model, task, rng, narrow=1.0):
    names = task.rows.labels(community)["estimand"]
    return pd.DataFrame(outside.estimates(community.y, community.x, names, narrow))


def narrow(*arguments):
    return exact(*arguments, narrow=0.75)


def inflated(*arguments):
    table = exact(*arguments).set_index("estimand")
    table[~table.index.str.contains("intercept")] *= 1.2
    return table.reset_index()


def noisy(community, model, task, rng):
    """A quarter of the sites give twice the noise, with intervals that still cover."""
    return exact(community.at(slice(len(community.y) // 4)), model, task, rng, narrow=1.08)


class sampled:
    @staticmethod
    def fit(community, model, task, rng):
        beta = outside.draws(community.y, community.x, task.sampler.chains, 500, rng)
        none = beta[..., :0]
        return Parameters(beta, none, none, {"site": none}, np.ones_like(beta[..., :1]))


def shifted(*arguments):
    draws = sampled.fit(*arguments)
    return replace(draws, beta=draws.beta + 0.05)


def silent(*arguments):
    return None


def quitter(*arguments):
    sys.exit("no licence")
