"""What the timing benchmarks share."""

import time
from contextlib import contextmanager

import numpy as np
from threadpoolctl import threadpool_limits

import jsdmcheck
from jsdmcheck.config.load import load_analysis
from jsdmcheck.config.schema import Sampler
from jsdmcheck.data.read import read_dataset
from jsdmcheck.engines import likelihood
from jsdmcheck.engines.interface import FIT_RULE, Task
from jsdmcheck.model.rows import Rows


def fit_for_coefficients(community, model):
    """With a standard error for every coefficient and dispersion, as the peers give."""
    rows = Rows.fitted(community, model)
    task = Task(
        rows.where(rows.flags(lambda own: own.name in ("beta", "dispersion", "trait"))),
        FIT_RULE,
        Sampler(),
    )
    return likelihood.fit(community, model, task, np.random.default_rng(1))


def timed(config, **model):
    """The data, their fit, and its CPU seconds on one thread, without reading or compiling."""
    dataset = read_dataset(
        load_analysis(config, {f"model.{key}": own for key, own in model.items()})
    )
    with threadpool_limits(1):
        likelihood.prepare(dataset.community, dataset.model)
        started = time.process_time()
        fit = fit_for_coefficients(dataset.community, dataset.model)
    return dataset, fit, time.process_time() - started


@contextmanager
def by_peer(package, dataset, sampler):
    """An R package's answer: its folder, the task, and the CPU seconds of the fit alone."""
    community, model = dataset.community, dataset.model
    task = Task(Rows.fitted(community, model), FIT_RULE, sampler)
    package.prepare(community, model)
    with package.answered(community, model, task, np.random.default_rng(1)) as folder:
        yield folder, task, float((folder / "seconds.txt").read_text())


def simulated(folder, family, sites, species, covariates):
    """The path of a config."""
    gamma = {"intercept": {"mean": 0.5}} | {f"x{a}": {"mean": 0.2} for a in range(covariates)}
    design = {"n_sites": sites, "n_species": species, "family": family, "gamma": gamma}
    study = {"design": design | {"loading_sd": [0.8, 0.6]}, "model": {"engine": "likelihood"}}
    return jsdmcheck.simulate(study, out=folder, overwrite=True, quiet=True).folder / "config.yaml"
