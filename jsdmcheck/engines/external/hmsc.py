"""The R package Hmsc, through Rscript, with this project's model and priors."""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from jsdmcheck.config.schema import Model, Sampler
from jsdmcheck.engines.interface import Fit, Task, judge, summarise_rows
from jsdmcheck.errors import InputError, listing
from jsdmcheck.model.community import Community
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.model.posterior import Posterior

SCRIPT = Path(__file__).with_suffix(".R")
INSTALL = "conda install -c conda-forge r-hmsc"
CODES = {"probit": 1, "gaussian": 2, "lognormal_poisson": 3}  # positions in hmsc.R
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
# Hmsc cannot tune its run length. Without `sampler.draws` it gets 40,000 sweeps a chain.
LONG_RUN = {"warmup": 15_000, "draws": 1000, "thin": 25}


@cache
def _has_hmsc() -> bool:
    return not _rscript("-e", "library(Hmsc)").returncode


def prepare(community: Community) -> None:
    if community.offset.any() or not {f.name for f in community.columns.families} <= set(CODES):
        raise InputError(
            f"The hmsc engine takes no offset, and only the families {listing(CODES)}."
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
    prepare(community)
    settings = model.priors.model_dump() | _run_length(sampler)
    settings |= {"factors": model.factors, "chains": sampler.chains, "seed": rng.integers(2**31)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for label, matrix in {"y": community.y, "x": community.x, "t": community.t}.items():
            np.savetxt(folder / f"{label}.csv", matrix, delimiter=",")
        codes = [CODES[family.name] for family in community.columns.families]
        np.savetxt(folder / "families.csv", codes)
        lines = (",".join(settings), ",".join(map(str, settings.values())), "")
        (folder / "settings.csv").write_text("\n".join(lines))
        done = _rscript(str(SCRIPT), name)
        # Hmsc counts a failed update and carries on, which would leave a wrong posterior.
        if done.returncode or "failed in" in done.stdout + done.stderr:
            raise RuntimeError(f"Hmsc failed: {(done.stdout + done.stderr)[-2000:]}")
        flat = np.fromfile(folder / "draws.bin").reshape(sampler.chains, settings["draws"], -1)
        return _unpack(flat, community, model.factors), float((folder / "seconds.txt").read_text())


def _run_length(sampler: Sampler) -> dict[str, int]:
    if sampler.draws is None:
        return LONG_RUN | ({} if sampler.warmup is None else {"warmup": sampler.warmup})
    warmup = sampler.draws * sampler.thin // 2 if sampler.warmup is None else sampler.warmup
    return {"warmup": warmup, "draws": sampler.draws, "thin": sampler.thin}


def _unpack(flat: np.ndarray, community: Community, factors: int) -> Parameters:
    m, p, q = len(community.species), len(community.terms), len(community.trait_terms)
    shapes = [(m, p), (p, q), (p, p), (m, factors), (m, 1)]
    parts = np.split(flat, np.cumsum([rows * columns for rows, columns in shapes[:-1]]), axis=2)
    beta, gamma, v, loadings, variance = (
        part.reshape(*flat.shape[:2], *shape) for part, shape in zip(parts, shapes, strict=True)
    )
    return Parameters(
        beta, gamma, v, {SITE_LEVEL: loadings}, variance[..., : community.columns.extras]
    )


def _rscript(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = ["Rscript", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | ONE_THREAD)
