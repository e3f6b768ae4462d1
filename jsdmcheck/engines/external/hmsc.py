"""The R package Hmsc, through Rscript, with this project's model and priors."""

import math
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from jsdmcheck.config.schema import Model, Sampler
from jsdmcheck.engines.interface import Fit, Task, judge, summarise_rows
from jsdmcheck.errors import InputError, listing
from jsdmcheck.model.community import Community
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.space import STEPS, Space
from jsdmcheck.numerics.kriging import nearest_earlier

SCRIPT = Path(__file__).with_suffix(".R")
INSTALL = "conda install -c conda-forge r-hmsc"
CODES = {"probit": 1, "gaussian": 2, "lognormal_poisson": 3}  # positions in hmsc.R
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# Hmsc cannot tune its run length. Without `sampler.draws` it gets 40,000 sweeps a chain.
LONG_RUN = {"warmup": 15_000, "draws": 1000, "thin": 25}


@cache
def _has_hmsc() -> bool:
    return not _rscript("-e", "library(Hmsc)").returncode


def prepare(community: Community, model: Model) -> None:
    families = {family.name for family in community.columns.families}
    if community.offset.any() or community.visits or not families <= set(CODES):
        raise InputError(
            f"The hmsc engine takes no offset, no detection, and only {listing(CODES)} responses."
        )
    if model.clusters or community.surface:
        raise InputError("The hmsc engine has no clusters, and no short_range.")
    if model.engine == "likelihood":
        raise InputError(
            "The hmsc engine fits the sampler's models. Take out `engine: likelihood`."
        )
    if not shutil.which("Rscript") or not _has_hmsc():
        raise InputError(f"The hmsc engine needs Rscript on the PATH, with Hmsc. Try: {INSTALL}")


def fit(community: Community, model: Model, task: Task, rng: np.random.Generator) -> Fit:
    draws, _ = sample(community, model, task.sampler, rng)
    length = _run_length(task.sampler)
    sweeps = length["warmup"] + length["draws"] * length["thin"]
    return judge(draws, summarise_rows(Posterior(draws, community), task.rows), task, sweeps)


def sample(
    community: Community, model: Model, sampler: Sampler, rng: np.random.Generator
) -> tuple[Parameters, float]:
    """Hmsc's draws, and the CPU seconds that its sampler took."""
    prepare(community, model)
    settings = model.priors.model_dump() | _run_length(sampler)
    settings |= {"chains": sampler.chains, "seed": rng.integers(2**31)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _write_inputs(folder, community, model)
        pd.DataFrame([settings]).to_csv(folder / "settings.csv", index=False)
        done = _rscript(str(SCRIPT), name)
        # Hmsc counts a failed update and carries on, which would leave a wrong posterior.
        if done.returncode or "failed in" in done.stdout + done.stderr:
            raise RuntimeError(f"Hmsc failed: {(done.stdout + done.stderr)[-2000:]}")
        flat = np.fromfile(folder / "draws.bin").reshape(sampler.chains, settings["draws"], -1)
        return _unpack(flat, community, model), float((folder / "seconds.txt").read_text())


def _write_inputs(folder: Path, community: Community, model: Model) -> None:
    codes = [CODES[family.name] for family in community.columns.families]
    matrices = {"y": community.y, "x": community.x, "t": community.t, "families": np.array(codes)}
    if community.relatedness is not None:
        matrices["tree"] = community.relatedness
    units = [np.arange(len(community.y)), *(level.unit_of for level in community.levels)]
    matrices["units"] = 1.0 + np.column_stack(units)
    levels = pd.DataFrame({"factors": _factors(community, model), "neighbours": 0, "extent": 0.0})
    for r, level in enumerate(community.levels, 1):
        if space := level.space:
            matrices[f"points-{r + 1}"] = space.points
            matrices[f"neighbours-{r + 1}"] = _neighbours(space)
            levels.loc[r, ["neighbours", "extent"]] = [space.neighbours, space.extent]
    levels.to_csv(folder / "levels.csv", index=False)
    for label, matrix in matrices.items():
        np.savetxt(folder / f"{label}.csv", matrix, delimiter=",")


def _neighbours(space: Space) -> np.ndarray:
    """Each unit's, counted from 1 and filled up with 0."""
    which, number = nearest_earlier(space.points[space.order], space.neighbours)
    used = np.arange(which.shape[1]) < number[:, None]
    return ((space.order[which] + 1) * used)[np.argsort(space.order)]


def _factors(community: Community, model: Model) -> list[int]:
    return [model.factors, *(model.levels[level.name].factors for level in community.levels)]


def _run_length(sampler: Sampler) -> dict[str, int]:
    if sampler.draws is None:
        return LONG_RUN | ({} if sampler.warmup is None else {"warmup": sampler.warmup})
    warmup = sampler.draws * sampler.thin // 2 if sampler.warmup is None else sampler.warmup
    return {"warmup": warmup, "draws": sampler.draws, "thin": sampler.thin}


def _unpack(flat: np.ndarray, community: Community, model: Model) -> Parameters:
    m, p, q = len(community.species), len(community.terms), len(community.trait_terms)
    names, factors = community.level_names, _factors(community, model)
    shapes = [(m, p), (p, q), (p, p), (m, 1), (), *((m, k) for k in factors)]
    shapes += [(k,) for k in factors]
    parts = np.split(flat, np.cumsum([math.prod(shape) for shape in shapes[:-1]]), axis=2)
    beta, gamma, v, variance, rho, *by_level = (
        part.reshape(*flat.shape[:2], *shape) for part, shape in zip(parts, shapes, strict=True)
    )
    steps = zip(community.levels, by_level[len(names) + 1 :], strict=True)
    return Parameters(
        *(beta, gamma, v, dict(zip(names, by_level, strict=False))),
        extra=variance[..., : community.columns.extras],
        ranges={v.name: (step - 1) * v.space.extent / STEPS for v, step in steps if v.space},
        rho=None if community.relatedness is None else rho,
    )


def _rscript(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = ["Rscript", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | ONE_THREAD)
