"""Every table that the report and figures of a fit by the sampler draw on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jsdmcheck.analysis import gradients
from jsdmcheck.analysis.checks import Checks, predictive_checks
from jsdmcheck.analysis.clusters import Clustering, clustering
from jsdmcheck.analysis.estimates import Estimated, estimates_table, fitted_rows
from jsdmcheck.analysis.ordination import sampled_ordinations
from jsdmcheck.analysis.pairs import odds_ratios
from jsdmcheck.analysis.prediction import expectations, site_richness
from jsdmcheck.analysis.scores import Waic, log_likelihoods, species_scores, waic
from jsdmcheck.analysis.spatial import Map, correlograms, fitted_map
from jsdmcheck.analysis.variance import partition_variance
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.engines.interface import FIT_RULE, summarise_rows
from jsdmcheck.model.levels import Placement
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.diagnostics import Summary
from jsdmcheck.seeds import CHECKS, generator

TRACES = 6


@dataclass(frozen=True)
class Findings(Estimated):
    changes: pd.DataFrame
    contrasts: pd.DataFrame
    species_curves: dict[str, pd.DataFrame]
    richness_curves: dict[str, pd.DataFrame]
    # Richness along the first covariate, at each of a few values of the second.
    interactions: dict[tuple[str, str], dict[float | str, pd.DataFrame]]
    scores: pd.DataFrame
    waic: Waic
    checks: Checks
    traces: dict[str, Floats]  # chains by draws
    correlograms: pd.DataFrame
    map: Map | None
    pairs: pd.DataFrame  # at the mean site
    pair_curves: dict[str, pd.DataFrame]
    site_richness: pd.DataFrame  # one row, for the mean site
    clustering: Clustering | None
    signal: float | None  # the probability that rho is above zero

    def _own_tables(self) -> dict[str, pd.DataFrame]:
        curves = [*self.richness_curves.values(), *self.species_curves.values()]
        return {
            "changes": self.changes,
            "contrasts": self.contrasts,
            "gradients": pd.concat(curves, ignore_index=True) if curves else pd.DataFrame(),
            "correlograms": self.correlograms,
            "pairs": self.pairs,
            "clusters": self.clustering.members if self.clustering else pd.DataFrame(),
            "scores": self.scores,
            "checks": self.checks.table(),
        }


def analyse(
    dataset: Dataset,
    draws: Parameters,
    scored: Parameters | None,
    seed: int,
    threads: int,
    summary: Summary | None = None,
) -> Findings:
    """`summary` spares the estimates' cost when the engine has just computed them."""
    community, post = dataset.community, Posterior(draws, dataset.community, threads)
    summary = summary or summarise_rows(post, fitted_rows(dataset))
    # Draws that are all equal have no R-hat, and of a discrete row that is no fault.
    steady = fitted_rows(dataset).flags(lambda own: own.discrete) & ~(summary.rhat >= FIT_RULE.rhat)
    estimates = estimates_table(dataset, summary, converged=FIT_RULE.met(summary) | steady)
    curves = {
        name: gradients.along(dataset, post, name) for name in dataset.coding.formula.variables
    }
    for_waic, for_checks, for_richness = generator(seed, CHECKS).spawn(3)
    pairs, pair_curves = odds_ratios(dataset, post)
    surveyed, expected = community.at(community.surveyed), expectations(post, community)
    given = Posterior(scored or draws, community, threads)
    placements = [Placement(level.unit_of[community.surveyed]) for level in community.levels]
    checks = predictive_checks(draws, surveyed, expected[1, community.surveyed], for_checks)
    residuals = np.full(community.y.shape, np.nan)
    residuals[community.surveyed] = checks.residuals
    return Findings(
        dataset=dataset,
        estimates=estimates,
        changes=gradients.probability_changes(dataset, post),
        contrasts=gradients.richness_contrasts(dataset, post),
        species_curves={name: pair[0] for name, pair in curves.items()},
        richness_curves={name: pair[1] for name, pair in curves.items() if len(pair[1])},
        interactions={
            (first, second): {
                end: gradients.along(dataset, post, first, {second: end})[1]
                for end in gradients.ends_of(dataset, second)
            }
            for first, second in gradients.interacting_pairs(dataset)
            if len(curves[first][1])
        },
        variance=partition_variance(dataset, post),
        scores=species_scores(community, expected),
        waic=waic(log_likelihoods(given, surveyed, placements, for_waic)),
        checks=checks,
        traces=_slowest_traces(dataset, post, estimates),
        ordinations=tuple(sampled_ordinations(given)),
        residuals=residuals,
        predictor=community.offset[:, None] + community.x @ post.beta.mean(axis=-1).T,
        correlograms=correlograms(post),
        map=fitted_map(dataset, given),
        pairs=pairs,
        pair_curves=pair_curves,
        site_richness=site_richness(post, *community.mean_site, (), for_richness),
        clustering=clustering(post),
        signal=None if draws.rho is None else float((draws.rho > 0).mean()),
    )


def _slowest_traces(
    dataset: Dataset, post: Posterior, estimates: pd.DataFrame
) -> dict[str, Floats]:
    """The row with the least ESS in each of the slowest interpreted classes."""
    judged = fitted_rows(dataset).flags(lambda own: own.interpreted and not own.discrete)
    ranked = estimates[judged].sort_values("ess_bulk", na_position="first")
    chosen = estimates.index.isin(ranked.drop_duplicates("class").index[:TRACES])
    values = fitted_rows(dataset).where(chosen).values(post)
    shaped = values.reshape(-1, *post.parameters.shape)
    return dict(zip(estimates.estimand[chosen], shaped, strict=True))
