"""Occurrence and richness at given sites, whose own factors are unknown."""

import numpy as np
import pandas as pd

from jsdmcheck.analysis.intervals import interval
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Floats


def mean_occurrence(post: Posterior, x: Floats, offset: Floats) -> Floats:
    """The posterior mean probability, by site and species."""
    out = np.empty((len(x), len(post.beta)))
    for sites in post.blocks(len(x)):
        for j in range(len(post.beta)):
            out[sites, j] = post.occurrence(j, x[sites], offset[sites]).mean(axis=1, dtype=float)
    return out


def predict_sites(
    post: Posterior, x: Floats, offset: Floats, labels: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Probabilities by site and species, and expected richness. `labels` names the sites."""
    species = post.community.species
    cells, richness = np.empty((len(x), len(species), 3)), np.empty((len(x), 3))
    for sites in post.blocks(len(x)):
        total = np.zeros((len(x[sites]), post.n_draws))
        for j in range(len(species)):
            draws = post.occurrence(j, x[sites], offset[sites])
            cells[sites, j] = np.column_stack(list(interval(draws).values()))
            total += draws
        richness[sites] = np.column_stack(list(interval(total).values()))
    names = list(interval(np.zeros(2)))
    by_cell = labels.loc[labels.index.repeat(len(species))].reset_index(drop=True)
    by_cell["species"] = np.tile(np.array(species, object), len(x))
    by_cell[names] = cells.reshape(-1, 3)
    return by_cell, labels.assign(**dict(zip(names, richness.T, strict=True)))
