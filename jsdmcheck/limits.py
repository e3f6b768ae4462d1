"""Refuse at once a job that cannot fit in this machine."""

import joblib
import psutil

from jsdmcheck.config.schema import Model, Sampler
from jsdmcheck.errors import InputError


def require_memory(size: float, what: str) -> None:
    limit = psutil.virtual_memory().total
    if size > limit:
        raise InputError(
            f"{what} needs about {size / 1e9:,.1f} GB, and this machine has {limit / 1e9:.1f} GB. "
            "Use fewer species, sites, draws or jobs."
        )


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
