"""How each species' variance on the link scale divides among terms and levels."""

import numpy as np
import pandas as pd

from jsdmcheck.analysis.intervals import interval
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.model.parameters import SITE_LEVEL
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Flags, Floats

UNEXPLAINED = "unexplained"


def partition_variance(
    dataset: Dataset, post: Posterior, sound: Flags | bool = True
) -> pd.DataFrame:
    """Shares by species and component; rows with a blank species are the mean over the sound."""
    groups = _term_groups(dataset)
    levels = _level_variances(post)
    components = pd.DataFrame(
        [(name, "term") for name in groups]
        + [(name, "level") for name in levels]
        + [(UNEXPLAINED, "residual")],
        columns=["component", "kind"],
    )
    covariance = np.atleast_2d(np.cov(dataset.community.x, rowvar=False))
    tables, total = [], np.zeros((2, len(components), post.n_draws))
    chosen = np.flatnonzero(np.broadcast_to(sound, len(post.beta)))
    for j in chosen:
        parts = _fixed_parts(post.beta[j], covariance, list(groups.values()))
        shares = _shares(
            np.array([*parts, *(v[j] for v in levels.values()), post.unexplained_variance[j]])
        )
        tables.append(_table(components, post.community.species[j], shares))
        total += shares / chosen.size
    return pd.concat([_table(components, "", total), *tables], ignore_index=True)


def _level_variances(post: Posterior) -> dict[str, Floats]:
    """By species and draw. Where each site is its own place, a range of 0 makes a site factor."""
    found = {name: (loadings**2).sum(axis=1) for name, (loadings, _) in post.levels.items()}
    for level in post.community.levels:
        if level.is_site_sized:
            loadings, ranges = post.levels[level.name]
            found[SITE_LEVEL] += (loadings**2 * (ranges == 0)).sum(axis=1)
            found[level.name] = (loadings**2 * (ranges > 0)).sum(axis=1)
    return {f"{name} factors": own for name, own in found.items() if own.any()}


def _term_groups(dataset: Dataset) -> dict[str, list[int]]:
    """Terms that share a covariate are one group.

    The separate variances of x, I(x^2) and x:z would depend on where x happens to be zero.
    """
    columns, order = dataset.coding.columns, dataset.coding.formula.variables
    linked = {name: {name} for name in order}
    for column in columns:
        merged = set().union(*(linked[name] for name in column.variables))
        linked |= dict.fromkeys(merged, merged)
    groups: dict[str, list[int]] = {}
    for a, column in enumerate(columns[1:], 1):
        label = " with ".join(sorted(linked[column.variables[0]], key=order.index))
        groups.setdefault(label, []).append(a)
    return groups


def _fixed_parts(beta: Floats, covariance: Floats, groups: list[list[int]]) -> list[Floats]:
    """The variance of x'beta, split in proportion to each group's own, as in Hmsc."""

    def variance(columns: list[int]) -> Floats:
        return (beta[columns] * (covariance[np.ix_(columns, columns)] @ beta[columns])).sum(axis=0)

    own = [variance(columns) for columns in groups]
    together = variance([a for columns in groups for a in columns])
    return [part * together / sum(own) for part in own]


@np.errstate(invalid="ignore")
def _shares(variances: Floats) -> Floats:
    """Of the total, and of the total without the residual, which is last."""
    explained = variances / variances[:-1].sum(axis=0) if len(variances) > 1 else variances.copy()
    explained[-1] = np.nan
    return np.array([variances / variances.sum(axis=0), explained])


def _table(components: pd.DataFrame, species: str, shares: Floats) -> pd.DataFrame:
    figures = interval(shares[0]) | {"share_of_explained": shares[1].mean(axis=-1)}
    return pd.DataFrame({"species": species, **components, **figures})
