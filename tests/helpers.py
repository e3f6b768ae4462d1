import numpy as np
from click.testing import CliRunner

from jsdmcheck.cli import main
from jsdmcheck.model.community import Community
from jsdmcheck.model.families import Columns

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
