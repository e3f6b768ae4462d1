"""What is expected at given sites, whose own factors are unknown."""

import numpy as np
import pandas as pd

from jsdmcheck.analysis.intervals import interval
from jsdmcheck.data.dataset import Survey
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Floats

FIGURES = ["estimate", "lower", "upper"]


def expectations(post: Posterior) -> Floats:
    """At the community's sites: each column's probability, and its mean response, as (2, n, m)."""
    x, offset = post.community.x, post.community.offset
    out = np.full((2, len(x), len(post.beta)), np.nan)
    for sites in post.blocks(len(x)):
        for j, family in enumerate(post.columns.families):
            if family.occurs:
                out[0, sites, j] = post.occurrence(j, x[sites], offset[sites]).mean(
                    axis=1, dtype=float
                )
            if not family.presence_only:
                out[1, sites, j] = np.median(post.mean(j, x[sites], offset[sites]), axis=1)
    return out


def predict_sites(
    post: Posterior, survey: Survey, x: Floats, offset: Floats, labels: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Probabilities and mean responses by site and species, and expected richness by site."""
    columns, m = post.columns, len(survey.species)
    (chance, mean), richness = np.full((2, len(x), m, 3), np.nan), np.empty((len(x), 3))
    for sites in post.blocks(len(x)):
        total = np.zeros((len(x[sites]), post.n_draws))
        for j, family in enumerate(columns.families[:m]):
            if family.occurs:
                total += (draws := post.occurrence(j, x[sites], offset[sites]))
                chance[sites, j] = _figures(draws)
            if j in columns.hurdles or not family.presence_only:
                mean[sites, j] = _mean_response(post, survey, j, x[sites], offset[sites])
        richness[sites] = _figures(total)
    by_cell = labels.loc[labels.index.repeat(m)].reset_index(drop=True)
    by_cell["species"] = np.tile(np.array(survey.species, object), len(x))
    for names, values in ((FIGURES, chance), (["mean", "mean_lower", "mean_upper"], mean)):
        if not np.isnan(values).all():
            by_cell[names] = values.reshape(-1, 3)
    by_site = labels.assign(**dict(zip(FIGURES, richness.T, strict=True)))
    return by_cell, by_site if columns.having("occurs").size else by_site[:0]


def _mean_response(post: Posterior, survey: Survey, j: int, x: Floats, offset: Floats) -> Floats:
    """In the units in which it was recorded. An abundance is summarised by its median."""
    columns = post.columns
    if j in columns.hurdles:
        centre = survey.centre[columns.n_species + columns.hurdles.index(j)]
        return np.exp(centre) * _figures(post.hurdle_mean(j, x, offset), median=True)
    figures = _figures(post.mean(j, x, offset), median=columns.families[j].counts)
    return survey.centre[j] + survey.spread[j] * figures


def _figures(draws: Floats, median: bool = False) -> Floats:
    return np.column_stack(list(interval(draws, median=median).values()))
