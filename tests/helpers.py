import shlex
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from jsdmcheck.cli import main
from jsdmcheck.model.community import Community
from jsdmcheck.model.families import Columns
from jsdmcheck.model.levels import Level
from jsdmcheck.model.space import Space
from jsdmcheck.model.visits import Visits
from jsdmcheck.simulator.trees import pure_birth

# A design and a run length for tests of plumbing, where the verdict does not matter.
TINY = {"design.n_sites": 30, "design.n_species": 4, "model.factors": 2}


def cli(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def options(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def random_community(rng, n=20, m=4, p=3, q=2, missing=0.2, family="probit"):
    y = 1.0 * (rng.random((n, m)) < 0.4)
    y[rng.random((n, m)) < missing] = np.nan
    return Community(
        y=y,
        x=np.column_stack([np.ones(n), rng.standard_normal((n, p - 1))]),
        t=np.column_stack([np.ones(m), rng.standard_normal((m, q - 1))]),
        offset=rng.normal(0.2, 0.5, n),
        trials=np.ones(n),
        columns=Columns.of([family] * m),
        species=tuple(f"sp{j}" for j in range(m)),
        terms=("intercept", *(f"x{a}" for a in range(1, p))),
        trait_terms=("intercept", *(f"t{a}" for a in range(1, q))),
    )


def assert_gaussian(draws, mean, covariance):
    white = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    limit = 4.5 / np.sqrt(len(draws))
    assert np.abs(white.mean(axis=1)).max() < limit
    assert np.abs(np.cov(white) - np.eye(len(white))).max() < limit * np.sqrt(2)


def exponential(first, second, reach):
    return np.exp(-np.linalg.norm(first[:, None] - second, axis=-1) / reach)


def structured_community(rng):
    """Twenty sites in five plots and at twelve places, with a tree and up to three visits."""
    plain, site = random_community(rng), np.repeat(np.arange(20), 1 + np.arange(20) % 3)
    seen = plain.y[site] * (rng.random((site.size, 4)) < 0.7)
    x = np.column_stack([np.ones(site.size), rng.standard_normal(site.size)])
    visits = Visits(seen, x, ("intercept", "wind"), site, 20)
    levels = (
        Level("plot", np.arange(20) // 4),
        Level("space", np.arange(20) % 12, Space(rng.random((12, 2)), 1.0, (0.2,))),
    )
    relatedness = pure_birth(plain.species, rng).relatedness
    return replace(plain, y=visits.records, levels=levels, relatedness=relatedness, visits=visits)


# What the engines of outside.py can fit, and fit exactly.
REGRESSION = {
    "design.family": "gaussian",
    "design.n_sites": 80,
    "design.n_species": 5,
    "design.loading_sd": [],
    "model.factors": 0,
    "classes": ["beta"],
}
OUTSIDE = Path(__file__).with_name("outside.py")


def program(manner, script=OUTSIDE):
    return "program:" + shlex.join([sys.executable, str(script), manner])


def results(folder):
    """Every file that must not depend on where or how the replicates were fitted."""
    found = (path for path in Path(folder).glob("[!.]*.*") if path.name != "run.json")
    return {path.name: path.read_bytes() for path in found}
