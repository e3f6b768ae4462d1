"""What a fit says about distance, and about places."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jsdmcheck.analysis.intervals import interval
from jsdmcheck.analysis.prediction import predict_sites
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.levels import degrees
from jsdmcheck.model.levels import Placement
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.space import correlation

LAGS = np.linspace(0.01, 0.5, 25)  # of the extent
MAPPED_SPECIES = 8


@dataclass(frozen=True)
class Map:
    axes: dict[str, np.ndarray]  # one or two coordinates of each site
    in_degrees: bool
    richness: pd.DataFrame
    species: dict[str, pd.DataFrame]  # those that vary most


def distance_unit(dataset: Dataset, level: str) -> str:
    """Blank where it is that of the user's own coordinates."""
    grouping = dataset.model.levels[level]
    dated = dataset.survey.covariates[grouping.coordinates[0]].dtype.kind != "f"
    return "km" if degrees(grouping) else "days" * dated


def correlograms(post: Posterior) -> pd.DataFrame:
    """Each species' correlation with itself. Rows with a blank species are the mean over them."""
    tables = []
    for level in post.community.levels:
        loadings, ranges = post.levels[level.name]
        for distance in LAGS * level.space.extent if level.space else ():
            own = np.einsum("jhd,jhd,hd->jd", loadings, loadings, correlation(distance, ranges))
            own /= post.total_sd**2
            labels = {
                "level": level.name,
                "distance": distance,
                "species": ["", *post.community.species],
            }
            tables.append(pd.DataFrame(labels | interval(np.vstack([own.mean(axis=0), own]))))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def fitted_map(dataset: Dataset, post: Posterior) -> Map | None:
    community, survey = dataset.community, dataset.survey
    if not community.lags:
        return None
    placements = [Placement(level.unit_of) for level in community.levels]
    labels = pd.DataFrame({"site": survey.sites})
    tables = predict_sites(post, survey, community.x, community.offset, labels, placements)
    return map_of(dataset, survey.covariates, *tables)


def map_of(
    dataset: Dataset, variables: Variables, cells: pd.DataFrame, richness: pd.DataFrame
) -> Map | None:
    """Predictions along the coordinates of the level that has the most of them."""
    given = [g for g in dataset.model.levels.values() if set(g.coordinates) <= set(variables)]
    grouping = max(given, key=lambda own: len(own.coordinates), default=None)
    if grouping is None or not grouping.coordinates:
        return None
    axes = {name: variables[name] for name in degrees(grouping) or grouping.coordinates[:2]}
    by_species = dict(list(cells.groupby("species", sort=False)))
    spread = {name: np.ptp(rows[mapped_column(rows)]) for name, rows in by_species.items()}
    chosen = sorted(spread, key=spread.__getitem__, reverse=True)[:MAPPED_SPECIES]
    return Map(axes, bool(degrees(grouping)), richness, {name: by_species[name] for name in chosen})


def mapped_column(rows: pd.DataFrame) -> str:
    """A species' mean response if it has one, and otherwise its probability."""
    return "mean" if "mean" in rows and rows["mean"].notna().all() else "estimate"
