"""Every table that a fit's report and figures draw on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jsdmcheck.analysis import gradients
from jsdmcheck.analysis.checks import Checks, predictive_checks
from jsdmcheck.analysis.prediction import expectations
from jsdmcheck.analysis.scores import Waic, log_likelihoods, species_scores, waic
from jsdmcheck.analysis.spatial import Map, correlograms, fitted_map
from jsdmcheck.analysis.variance import partition_variance
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.engines.interface import FIT_RULE, summarise_rows
from jsdmcheck.model.community import INTERCEPT
from jsdmcheck.model.levels import Placement
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows
from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.numerics.diagnostics import Summary
from jsdmcheck.seeds import CHECKS, generator

TRACES = 6


@dataclass(frozen=True)
class Findings:
    dataset: Dataset
    estimates: pd.DataFrame
    changes: pd.DataFrame
    contrasts: pd.DataFrame
    species_curves: dict[str, pd.DataFrame]
    richness_curves: dict[str, pd.DataFrame]
    # Richness along the first covariate, at each of a few values of the second.
    interactions: dict[tuple[str, str], dict[float | str, pd.DataFrame]]
    variance: pd.DataFrame
    scores: pd.DataFrame
    waic: Waic
    checks: Checks
    traces: dict[str, Floats]  # chains by draws
    association_order: Integers
    correlograms: pd.DataFrame
    map: Map | None
    signal: float | None  # the probability that rho is above zero

    def of(self, name: str) -> pd.DataFrame:
        return self.estimates[self.estimates["class"] == name]

    @property
    def responses(self) -> pd.DataFrame:
        """Each column's interpreted slopes, popavg or beta as its family has them, in order."""
        rows = self.estimates[self.estimates["class"].isin(["popavg", "beta"])]
        position = {name: j for j, name in enumerate(self.dataset.community.species)}
        slopes = rows[rows.interpreted & (rows.term != INTERCEPT)]
        return slopes.sort_values("species", key=lambda names: names.map(position), kind="stable")

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that are written as CSV, under their file names."""
        curves = [*self.richness_curves.values(), *self.species_curves.values()]
        tables = {
            "estimates": self.estimates,
            "changes": self.changes,
            "contrasts": self.contrasts,
            "gradients": pd.concat(curves, ignore_index=True) if curves else pd.DataFrame(),
            "variance": self.variance,
            "correlograms": self.correlograms,
            "scores": self.scores,
            "checks": self.checks.table(),
        }
        return {f"{name}.csv": table for name, table in tables.items() if len(table)}


def fitted_rows(dataset: Dataset) -> Rows:
    model = dataset.model
    return Rows.fitted(dataset.community, model, () if model.all_factors else ("latcor",))


def estimates_table(dataset: Dataset, summary: Summary) -> pd.DataFrame:
    labels = fitted_rows(dataset).labels(dataset.community)
    names = {key: labels.pop(key) for key in ("estimand", "class")}
    signed = fitted_rows(dataset).flags(lambda estimand: estimand.signed)
    supported = signed & ((summary.lower > 0) | (summary.upper < 0))
    flags = {"supported": supported, "converged": FIT_RULE.met(summary)}
    return pd.DataFrame(names | summary._asdict() | flags | labels)


def analyse(
    dataset: Dataset,
    draws: Parameters,
    scored: Parameters | None,
    seed: int,
    threads: int,
    summary: Summary | None = None,
) -> Findings:
    """`summary` spares the estimates' cost when the engine has just computed them."""
    community, post = dataset.community, Posterior(draws, dataset.community)
    summary = summary or summarise_rows(post, fitted_rows(dataset), threads)
    estimates = estimates_table(dataset, summary)
    curves = {
        name: gradients.along(dataset, post, name) for name in dataset.coding.formula.variables
    }
    for_waic, for_checks = generator(seed, CHECKS).spawn(2)
    surveyed, expected = community.at(community.surveyed), expectations(post, community)
    given = Posterior(scored or draws, community)
    placements = [Placement(level.unit_of[community.surveyed]) for level in community.levels]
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
        waic=waic(log_likelihoods(given, surveyed, placements, for_waic, threads)),
        checks=predictive_checks(draws, surveyed, expected[1, community.surveyed], for_checks),
        traces=_slowest_traces(dataset, post, estimates),
        association_order=_association_order(estimates, len(community.species)),
        correlograms=correlograms(post),
        map=fitted_map(dataset, given),
        signal=None if draws.rho is None else float((draws.rho > 0).mean()),
    )


def _association_order(estimates: pd.DataFrame, size: int) -> Integers:
    """Species by their angle in the two leading eigenvectors of latcor (Friendly 2002)."""
    pairs = estimates.estimate[estimates["class"] == "latcor"]
    if pairs.empty:
        return np.arange(size)
    vectors = np.linalg.eigh(pair_matrix(pairs.fillna(0), size)).eigenvectors
    angles = np.arctan2(vectors[:, -2], vectors[:, -1])
    order = np.argsort(angles)
    # The circle is cut at its widest gap, so that no cluster is split.
    return np.roll(order, -np.diff(angles[order], prepend=angles.max() - 2 * np.pi).argmax())


def pair_matrix(pairs: pd.Series, size: int) -> Floats:
    """A class of pairs as a symmetric matrix, with zeros on its diagonal."""
    matrix = np.zeros((size, size))
    matrix[np.triu_indices(size, 1)] = pairs
    return matrix + matrix.T


def _slowest_traces(
    dataset: Dataset, post: Posterior, estimates: pd.DataFrame
) -> dict[str, Floats]:
    """The row with the least ESS in each of the slowest interpreted classes."""
    ranked = estimates[estimates.interpreted].sort_values("ess_bulk", na_position="first")
    chosen = estimates.index.isin(ranked.drop_duplicates("class").index[:TRACES])
    values = fitted_rows(dataset).where(chosen).values(post)
    shaped = values.reshape(-1, *post.parameters.shape)
    return dict(zip(estimates.estimand[chosen], shaped, strict=True))
