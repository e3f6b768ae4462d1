"""What is expected at given sites, whose own factors are unknown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from jsdmcheck.analysis.intervals import interval
from jsdmcheck.data.dataset import Survey
from jsdmcheck.model.community import Community
from jsdmcheck.model.levels import Placement
from jsdmcheck.model.posterior import Known, Posterior
from jsdmcheck.model.richness import draw_richness
from jsdmcheck.model.visits import Visits
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.diagnostics import INTERVAL

FIGURES = ["estimate", "lower", "upper"]
MEAN_FIGURES = ["mean", "mean_lower", "mean_upper"]
SITE_FIGURES = [
    f"{kind}_{name}" for kind in ("joint", "stacked") for name in ("sd", "lower", "upper")
]
RICHNESS_DRAWS = 4000


def expectations(post: Posterior, sites: Community, placements: Sequence[Placement] = ()) -> Floats:
    """Each column's probability of a record, and its mean response, as (2, sites, columns)."""
    out = np.full((2, *sites.y.shape), np.nan)

    def fill(block: slice) -> None:
        at = sites.x[block], sites.offset[block], post.known(placements, block)
        visits = sites.visits and sites.visits.at(block)
        for j, family in enumerate(post.columns.families):
            if family.occurs:
                chance = post.occurrence(j, *at) * (_found(post, j, visits) if visits else 1)
                out[0, block, j] = chance.mean(axis=1, dtype=float)
            if not family.presence_only:
                out[1, block, j] = np.median(post.mean(j, *at), axis=1)

    post.by_block(fill, len(sites.y))
    return out


def _found(post: Posterior, j: int, visits: Visits) -> Floats:
    """By site and draw: the chance that some visit records species j, if it is present."""
    return -np.expm1(replace(visits, y=visits.y[:, [j]]).log_missed(post.detection.beta[j].T))


def predict_sites(
    post: Posterior,
    survey: Survey,
    x: Floats,
    offset: Floats,
    labels: pd.DataFrame,
    placements: Sequence[Placement] = (),
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Probabilities and mean responses by site and species, and expected richness by site."""
    columns, m = post.columns, len(survey.species)
    (chance, mean), richness = np.full((2, len(x), m, 3), np.nan), np.empty((len(x), 3))

    def fill(sites: slice) -> None:
        total = np.zeros((len(x[sites]), post.n_draws))
        at = x[sites], offset[sites], post.known(placements, sites)
        for j, family in enumerate(columns.families[:m]):
            if family.occurs:
                total += (draws := post.occurrence(j, *at))
                chance[sites, j] = _figures(draws)
            if j in columns.hurdles or not family.presence_only:
                mean[sites, j] = _mean_response(post, survey, j, *at)
        richness[sites] = _figures(total)

    post.by_block(fill, len(x))
    by_cell = labels.loc[labels.index.repeat(m)].reset_index(drop=True)
    by_cell["species"] = np.tile(np.array(survey.species, object), len(x))
    for names, values in ((FIGURES, chance), (MEAN_FIGURES, mean)):
        if not np.isnan(values).all():
            by_cell[names] = values.reshape(-1, 3)
    by_site = labels.assign(**dict(zip(FIGURES, richness.T, strict=True)))
    return by_cell, by_site if columns.having("occurs").size else by_site[:0]


def site_richness(
    post: Posterior,
    x: Floats,
    offset: Floats,
    placements: Sequence[Placement],
    rng: np.random.Generator,
) -> pd.DataFrame:
    """The SD and the 95% range of what one site would hold: jointly, and with species stacked."""
    repeats, key = -(-RICHNESS_DRAWS // post.n_draws), int(rng.integers(2**63))

    def spread(sites: slice) -> Floats:
        at = x[sites], offset[sites], post.known(placements, sites)
        own = np.random.default_rng([key, sites.start])  # whichever thread gets these sites
        drawn = np.concatenate([draw_richness(post, *at, own) for _ in range(repeats)], axis=2)
        ends = np.quantile(drawn, INTERVAL, axis=2, method="inverted_cdf")
        return np.stack([drawn.std(axis=2), *ends], axis=1).reshape(len(SITE_FIGURES), -1).T

    return pd.DataFrame(np.concatenate(post.by_block(spread, len(x))), columns=SITE_FIGURES)


def _mean_response(
    post: Posterior, survey: Survey, j: int, x: Floats, offset: Floats, known: Known | None
) -> Floats:
    """In the units in which it was recorded. An abundance is summarised by its median."""
    columns = post.columns
    if j in columns.hurdles:
        centre = survey.centre[columns.n_species + columns.hurdles.index(j)]
        return np.exp(centre) * _figures(post.hurdle_mean(j, x, offset, known), median=True)
    figures = _figures(post.mean(j, x, offset, known), median=columns.families[j].counts)
    return survey.centre[j] + survey.spread[j] * figures


def _figures(draws: Floats, median: bool = False) -> Floats:
    return np.column_stack(list(interval(draws, median=median).values()))
