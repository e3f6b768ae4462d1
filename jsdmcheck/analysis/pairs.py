"""Pairs of species at given sites: their 2 x 2 probabilities and their odds ratio."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from jsdmcheck.analysis import gradients
from jsdmcheck.analysis.intervals import interval
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.model.levels import Placement
from jsdmcheck.model.pairs import CELLS, log_cells, log_odds_ratio
from jsdmcheck.model.posterior import Known, Posterior
from jsdmcheck.numerics.arrays import Floats, Integers

DRAWS, CURVES = 1000, 6
CENTRES = [f"{name}_estimate" for name in ("logodds", *CELLS)]


def every_pair(post: Posterior) -> Integers:
    """Of the species whose presence is a normal latent value above zero, as (2, pairs)."""
    species = post.columns.having("latent_normal")
    return species[np.array(np.triu_indices(species.size, 1))]


def pair_tables(
    post: Posterior,
    x: Floats,
    offset: Floats,
    labels: pd.DataFrame,
    placements: Sequence[Placement] = (),
    pairs: Integers | None = None,
) -> pd.DataFrame:
    """A row for each site and pair. A log odds ratio is summarised by its median."""
    post, pairs = post.at_most(DRAWS), every_pair(post) if pairs is None else pairs
    names, parts = np.array(post.community.species, object), []
    for site in (slice(i, i + 1) for i in range(len(x))):
        parts += _at_site(post, x[site], offset[site], post.known(placements, site), pairs)
    heads = labels.loc[labels.index.repeat(pairs.shape[1])].reset_index(drop=True)
    heads["species"], heads["species_2"] = np.tile(names[pairs], len(x))
    return pd.concat([heads, pd.concat(parts, ignore_index=True)], axis=1)


def _at_site(
    post: Posterior, x: Floats, offset: Floats, known: Known | None, pairs: Integers
) -> list[pd.DataFrame]:
    means = np.array([post.fixed(j, x, offset, known)[0] for j in range(len(post.beta))])
    loadings = post.loadings * (1 if known is None else np.sqrt(known.variance))
    sd = np.sqrt(1 + (loadings**2).sum(axis=1))
    means, loadings = means / sd, loadings / sd[:, None]

    def table(block: slice) -> pd.DataFrame:
        j, k = pairs[:, block]
        cells = log_cells(means[j], means[k], np.einsum("phd,phd->pd", loadings[j], loadings[k]))
        columns = interval(log_odds_ratio(cells), "logodds_", median=True)
        for name, cell in zip(CELLS, np.exp(cells, dtype=np.float32), strict=True):
            columns |= interval(cell, f"{name}_")
        return pd.DataFrame(columns)

    return post.by_block(table, pairs.shape[1])


def odds_ratios(dataset: Dataset, post: Posterior) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """Every pair at the mean site, and the clearest few along each covariate."""
    if not (dataset.model.all_factors and (pairs := every_pair(post)).size):
        return pd.DataFrame(), {}
    table = pair_tables(post, *post.community.mean_site, pd.DataFrame(index=[0]))
    clearest = np.maximum(table.logodds_lower, -table.logodds_upper).nlargest(CURVES).index
    return table, {
        name: pair_tables(post, *gradients.grid(dataset, name), pairs=pairs[:, clearest])
        for name in dataset.coding.formula.variables
    }
