"""Refuse at once a job that cannot fit in this machine."""

from contextlib import suppress
from pathlib import Path

import joblib
import psutil

from jsdmcheck.config.schema import Model, Sampler
from jsdmcheck.errors import USE_LESS, InputError

CGROUP = Path("/sys/fs/cgroup")


def require_memory(size: float, what: str) -> None:
    if size > (limit := memory_limit()):
        raise InputError(
            f"{what} needs about {size / 1e9:,.1f} GB, and the limit here is {limit / 1e9:.1f} GB. "
            f"{USE_LESS}"
        )


def memory_limit() -> int:
    """The machine's memory, or less under a ulimit, in a container or in a cluster's job."""
    limits = [psutil.virtual_memory().total]
    with suppress(AttributeError, OSError):  # The rest is Linux's.
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
        group = Path(Path("/proc/self/cgroup").read_text().strip().rpartition(":/")[2])
        files = (CGROUP / own / "memory.max" for own in (group, *group.parents))
        texts = (file.read_text().strip() for file in files if file.exists())
        limits += [int(text) for text in texts if text != "max"]
    return min(limit for limit in limits if limit > 0)


def fit_bytes(sites: int, species: int, terms: int, model: Model, sampler: Sampler) -> float:
    """The chains, and the copies of the draws that extending and summarising them makes."""
    draws = sampler.chains * max(sampler.draws or 1000, 1)
    cells = sites * species * (64 + 12 * sampler.chains)
    # A spatial level has each unit's weights on its neighbours for every range, and its scores.
    spatial = [level for level in model.levels.values() if level.coordinates]
    units = sum(1000 * (level.neighbours or 10) + 8000 * level.factors for level in spatial) * sites
    return cells + units + 40.0 * draws * species * (terms + model.all_factors)


def cores(jobs: int | None) -> int:
    """By default, the cores that this process may use."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}.")
    return jobs or joblib.cpu_count()
