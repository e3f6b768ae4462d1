"""The files that an outside program is given. Whatever they count, they count from 1."""

from pathlib import Path

import numpy as np
import pandas as pd

from jsdmcheck.config.schema import Model, Sampler
from jsdmcheck.engines.interface import Task
from jsdmcheck.model.community import Community
from jsdmcheck.model.space import Space
from jsdmcheck.numerics.kriging import nearest_earlier

USUAL_DRAWS = 1000


def run_length(sampler: Sampler, usual_thin: int) -> dict[str, int]:
    """A program cannot be asked to go on, so its run is fixed beforehand."""
    draws, thin = sampler.draws, sampler.thin
    if draws is None:
        most = sampler.max_sweeps or np.inf
        thin = thin if thin > 1 else int(np.clip(most / USUAL_DRAWS, 1, usual_thin))
        draws = int(np.clip(most / thin, 8, USUAL_DRAWS))
    warmup = draws * thin // 2 if sampler.warmup is None else sampler.warmup
    return {"chains": sampler.chains, "warmup": warmup, "draws": draws, "thin": thin}


def factors_by_level(community: Community, model: Model) -> list[int]:
    return [model.factors, *(model.levels[level.name].factors for level in community.levels)]


def write_inputs(
    folder: Path, community: Community, model: Model, task: Task, run: dict[str, int]
) -> None:
    settings = run | {"slopes": model.slope_model} | model.priors.model_dump()
    tables = _records(community) | _levels(community, model)
    tables["settings"] = pd.DataFrame([settings])
    tables["estimands"] = pd.DataFrame(task.rows.labels(community))
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False, na_rep="NA", lineterminator="\n")
    (folder / "model.json").write_text(model.model_dump_json(indent=2), encoding="utf-8")


def _records(community: Community) -> dict[str, pd.DataFrame]:
    species, families = community.species, [own.name for own in community.columns.families]
    tables = {
        "y": pd.DataFrame(community.y, columns=species),
        "x": pd.DataFrame(community.x, columns=community.terms),
        "t": pd.DataFrame(community.t, columns=community.trait_terms),
        "sites": pd.DataFrame({"offset": community.offset, "trials": community.trials}),
        "species": pd.DataFrame({"species": species, "family": families}),
    }
    if community.relatedness is not None:
        tables["relatedness"] = pd.DataFrame(community.relatedness, columns=species)
    if visits := community.visits:
        tables["visits"] = pd.DataFrame({"site": visits.site + 1})
        tables["visits-y"] = pd.DataFrame(visits.y, columns=species)
        tables["visits-x"] = pd.DataFrame(visits.x, columns=visits.terms)
    return tables


def _levels(community: Community, model: Model) -> dict[str, pd.DataFrame]:
    names, factors = community.level_names, factors_by_level(community, model)
    units = [np.arange(len(community.y)), *(level.unit_of for level in community.levels)]
    levels = pd.DataFrame({"level": names, "factors": factors, "neighbours": 0, "extent": 0.0})
    tables = {"levels": levels, "units": pd.DataFrame(np.column_stack(units) + 1, columns=names)}
    for r, level in enumerate(community.levels, 1):
        if space := level.space:
            tables[f"coordinates-{r + 1}"] = pd.DataFrame(space.points).add_prefix("axis_")
            tables[f"neighbours-{r + 1}"] = pd.DataFrame(_neighbours(space)).add_prefix("unit_")
            levels.loc[r, ["neighbours", "extent"]] = [space.neighbours, space.extent]
    return tables


def _neighbours(space: Space) -> np.ndarray:
    """Each unit's, filled up with 0."""
    which, number = nearest_earlier(space.points[space.order], space.neighbours)
    used = np.arange(which.shape[1]) < number[:, None]
    return ((space.order[which] + 1) * used)[np.argsort(space.order)]
