"""What the fit expects along one covariate, with the other model columns at their means."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from jsdmcheck.analysis.intervals import interval
from jsdmcheck.analysis.prediction import predict_sites
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Floats

GRID_POINTS = 25
PERCENTILES = (10, 90)


def levels_of(dataset: Dataset, name: str) -> list | None:
    """A category's levels with its reference first, or those of a 0/1 variable."""
    values = dataset.survey.covariates[name]
    if values.dtype.kind != "f":
        return dataset.coding.levels[name]
    return [0.0, 1.0] if np.isin(values, (0, 1)).all() else None


def ends_of(dataset: Dataset, name: str) -> list:
    return levels_of(dataset, name) or list(
        np.percentile(dataset.survey.covariates[name], PERCENTILES)
    )


def typical_sites(dataset: Dataset, settings: Sequence[Mapping]) -> tuple[Floats, Floats]:
    """For each setting, the mean model row and offset when every site is given those values."""
    survey, rows = dataset.survey, []
    for setting in settings:
        changed = {name: np.full(len(survey.sites), value) for name, value in setting.items()}
        x, offset = dataset.at({**survey.covariates, **changed}, survey.sites)
        rows.append([*x.mean(axis=0), offset.mean()])
    return np.array(rows)[:, :-1], np.array(rows)[:, -1]


def along(
    dataset: Dataset, post: Posterior, name: str, given: Mapping | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each species' probability, and expected richness, over the observed range of a covariate."""
    return predict_sites(post, dataset.survey, *grid(dataset, name, given))


def grid(
    dataset: Dataset, name: str, given: Mapping | None = None
) -> tuple[Floats, Floats, pd.DataFrame]:
    """Typical sites over the observed range of a covariate, with their labels."""
    values = dataset.survey.covariates[name]
    points = levels_of(dataset, name) or np.linspace(values.min(), values.max(), GRID_POINTS)
    x, offset = typical_sites(dataset, [{name: value, **(given or {})} for value in points])
    labels = pd.DataFrame({"variable": name, "value": points})
    return x, offset, labels.assign(area=dataset.typical_area) if dataset.model.area else labels


def interacting_pairs(dataset: Dataset) -> list[tuple[str, str]]:
    """Covariates that share a term, with a continuous one first where there is one."""
    pairs = {
        tuple(sorted(pair, key=lambda name: (levels_of(dataset, name) is not None, name)))
        for column in dataset.coding.columns
        for pair in combinations(column.variables, 2)
    }
    return sorted((first, second) for first, second in pairs)


def richness_contrasts(dataset: Dataset, post: Posterior) -> pd.DataFrame:
    """Richness at the 10th and 90th percentiles, or at each level beside the reference."""
    records = []
    for name in dataset.coding.formula.variables if post.columns.having("occurs").size else ():
        ends = ends_of(dataset, name)
        first, *others = post.richness(*typical_sites(dataset, [{name: end} for end in ends]))
        kind = "levels" if levels_of(dataset, name) else "percentiles"
        records += [
            {"variable": name, "kind": kind, "from": ends[0], "to": end}
            | interval(first, "from_")
            | interval(richness, "to_")
            | interval(richness - first, "difference_")
            for end, richness in zip(ends[1:], others, strict=True)
        ]
    return pd.DataFrame(records)


def probability_changes(dataset: Dataset, post: Posterior) -> pd.DataFrame:
    """The change in probability, averaged over species, for each column that is an effect alone.

    A numeric column goes from its mean to one SD above; an indicator from its reference to 1.
    """
    community, columns, records = dataset.community, dataset.coding.columns, []
    count = post.columns.having("occurs").size
    for a, column in enumerate(columns):
        if column.alone and count:
            x = np.tile(community.x.mean(axis=0), (2, 1))
            x[:, [other.term == column.term for other in columns]] = 0
            x[1, a] = 1
            before, after = post.richness(x, np.full(2, community.offset.mean()))
            records.append({"term": column.name} | interval((after - before) / count))
    return pd.DataFrame(records, columns=["term", "estimate", "lower", "upper"])
