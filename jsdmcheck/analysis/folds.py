"""K-fold cross-validation: fit without some sites, and score the predictions for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jsdmcheck.analysis import scores
from jsdmcheck.analysis.conditional import conditional_chances
from jsdmcheck.analysis.estimates import fitted_rows
from jsdmcheck.analysis.prediction import expectations
from jsdmcheck.config.schema import Sampler
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.data.levels import flattened
from jsdmcheck.engines import engine_named
from jsdmcheck.engines.interface import REPLICATE_RULE, Task
from jsdmcheck.errors import InputError
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.seeds import FOLDS, generator

WATCHED_PER_CLASS = 200
CONDITIONAL_EFFORT = 50, 128  # draws and points: a score needs no interval


@dataclass(frozen=True)
class Candidate:
    name: str
    dataset: Dataset
    sampler: Sampler


@dataclass(frozen=True)
class HeldOut:
    candidate: str
    fold: int
    expected: Floats  # at the held-out sites: see `expectations`
    log_score: Floats  # of each held-out site's whole species list
    converged: bool
    conditional: Floats  # each column's chance of a record, given the other species


def assign_folds(groups: np.ndarray, folds: int, seed: int) -> Integers:
    """Whole groups, largest first and otherwise at random, each to the smallest fold so far."""
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if not 2 <= folds <= sizes.size:
        raise InputError(
            f"--folds must be from 2 to {sizes.size:,}, the number of groups, blocks or sites."
        )
    order = generator(seed, FOLDS).permutation(sizes.size)
    filled, fold_of = np.zeros(folds, int), np.empty(sizes.size, int)
    for group in order[np.argsort(-sizes[order], kind="stable")]:
        fold_of[group] = filled.argmin()
        filled[fold_of[group]] += sizes[group]
    return fold_of[members]


def spatial_blocks(datasets: Sequence[Dataset], side: float) -> Integers:
    """Each site's square, in the coordinates of the first spatial level that any model has."""
    if not 0 < side < np.inf:
        raise InputError("--blocks is the side of a block, and must be a positive number.")
    for dataset in datasets:
        for level in dataset.community.levels:
            if level.space:
                points = flattened(dataset.model.levels[level.name], level.space.points)[:, :2]
                cells = (points - points.min(axis=0)) // side
                return np.unique(cells, axis=0, return_inverse=True)[1][level.unit_of]
    raise InputError("--blocks needs a model that has a level with coordinates.")


def hold_out(job: tuple[Candidate, Integers, int, int]) -> HeldOut:
    """Columns keep the whole data's scale. A category with no training site keeps its prior."""
    candidate, folds, fold, seed = job
    dataset, rng = candidate.dataset, generator(seed, (*FOLDS, fold))
    training, test = dataset.community.at(folds != fold), dataset.community.at(folds == fold)
    rows = fitted_rows(dataset)
    task = Task(rows.where(rows.sample(WATCHED_PER_CLASS, rng)), REPLICATE_RULE, candidate.sampler)
    task = replace(task, with_scores=True)
    fit = engine_named(dataset.model.engine).fit(training, dataset.model, task, rng)
    assert fit.draws is not None
    post = Posterior(fit.maximum.point if fit.maximum else fit.scored or fit.draws, training)
    placements = [level.held_out(folds != fold) for level in dataset.community.levels]
    expected = expectations(post, test, placements)
    log_score = scores.log_predictive_density(scores.log_likelihoods(post, test, placements, rng))
    conditional = np.full(test.y.shape, np.nan)
    if test.visits is None:
        conditional = conditional_chances(post, test, placements, rng, *CONDITIONAL_EFFORT)[..., 0]
    exists = fit.maximum is None or not fit.maximum.diverging.any()
    return HeldOut(candidate.name, fold, expected, log_score, fit.converged and exists, conditional)


def score_candidates(
    candidates: list[Candidate], folds: Integers, groups: np.ndarray, results: list[HeldOut]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One row per candidate with the best first, and one per candidate and species."""
    records, by_species, by_site = [], [], {}
    surveyed = candidates[0].dataset.community.surveyed
    for candidate in candidates:
        community, model = candidate.dataset.community, candidate.dataset.model
        own = [result for result in results if result.candidate == candidate.name]
        expected, log_score = np.empty((2, *community.y.shape)), np.empty(len(folds))
        conditional = np.full(expected.shape, np.nan)
        for result in own:
            conditional[0, folds == result.fold] = result.conditional
            expected[:, folds == result.fold] = result.expected
            log_score[folds == result.fold] = result.log_score
        by_site[candidate.name] = log_score[surveyed]
        given = scores.species_scores(community, conditional)[["auc", "tjur_r2", "log_score"]]
        given = given.add_prefix("conditional_")
        species = scores.species_scores(community, expected).join(given)
        by_species.append(
            pd.concat([pd.Series(candidate.name, species.index, name="model"), species], axis=1)
        )
        records.append(
            {"model": candidate.name}
            | model.model_dump(include={"family", "formula", "trait_formula", "factors"})
            | {"structure": _structure(candidate.dataset)}
            | {"auc": species.auc.mean(), "tjur_r2": species.tjur_r2.mean()}
            | {"rank_correlation": species.rank_correlation.mean()}
            | {
                "marginal_log_score": species.log_score.mean(),
                "scored_species": species.auc.count(),
            }
            | given.mean().to_dict()
            | {"log_score": log_score[surveyed].mean(), "converged": all(r.converged for r in own)}
        )
    table = pd.DataFrame(records).sort_values("log_score", ascending=False, kind="stable")
    gaps = [by_site[name] - by_site[table.model.iloc[0]] for name in table.model]
    table["difference"] = [gap.mean() for gap in gaps]
    table["difference_se"] = [_clustered_error(gap, groups[surveyed]) for gap in gaps]
    return table.reset_index(drop=True), pd.concat(by_species, ignore_index=True)


def _structure(dataset: Dataset) -> str:
    community = dataset.community
    levels = [level.name + " (spatial)" * bool(level.space) for level in community.levels]
    tree, detection = community.relatedness is not None, dataset.model.detection
    levels += [f"clusters of {dataset.model.clusters}"] * bool(dataset.model.clusters)
    levels += [f"offset {dataset.model.known_part}"] * bool(dataset.model.known_part)
    levels += ["two processes"] * bool(community.surface)
    levels += ["by likelihood"] * dataset.model.by_likelihood
    return ", ".join(levels + ["tree"] * tree + [f"detection {detection}"] * bool(community.visits))


def _clustered_error(values: Floats, units: np.ndarray) -> float:
    """The standard error of a mean, when values of one unit are not independent."""
    sums = pd.Series(values - values.mean()).groupby(units).sum()
    return float(np.sqrt(len(sums) * sums.var()) / values.size)
