"""Every method on every species, and the methods side by side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from jsdmcheck.checklists.fits import NO_MAXIMUM, Sites, best_fit, flag
from jsdmcheck.checklists.holdout import Holdout, mean_auc
from jsdmcheck.checklists.methods import BASELINE, ORACLE
from jsdmcheck.checklists.partition import Partition
from jsdmcheck.data.checklists.read import ChecklistSet
from jsdmcheck.engines.interface import DIVERGING
from jsdmcheck.engines.occupancy.species import Occupancy
from jsdmcheck.model.checklists import Checklists
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.diagnostics import INTERVAL, Z_95
from jsdmcheck.seeds import CHECKS, generator


@dataclass(frozen=True)
class Outcome:
    """Of one species under one method."""

    species: int
    method: str
    candidate: int
    flag: str
    coefficients: Floats  # the last reached, even if some run off; NaN without a fit
    sd: Floats  # NaN for one that runs off
    loglik: float
    width: float  # of the 95% interval of occupancy, on average over the fitted sites
    auc: float
    auc_elsewhere: float


@dataclass(frozen=True)
class Contest:
    train: Checklists
    holdout: Holdout | None
    partitions: dict[str, list[Partition]]
    seed: int

    @cached_property
    def _sites(self) -> dict[str, list[Sites]]:
        return {m: [Sites(self.train, p) for p in own] for m, own in self.partitions.items()}

    def outcomes(self, species: range) -> list[Outcome]:
        return [outcome for j in species for outcome in self._of_species(j)]

    def _of_species(self, j: int) -> list[Outcome]:
        """All methods are scored on the same draws."""
        holdout, rng, found = self.holdout, generator(self.seed, (*CHECKS, j)), []
        draws = [holdout.draw(j, rng, own) for own in (True, holdout.elsewhere)] if holdout else []
        for method, candidates in self._sites.items():
            chosen, fit = best_fit(candidates, j, holdout, draws[0] if draws else None)
            aucs = [np.nan, np.nan]
            if holdout and fit:
                aucs = [mean_auc(holdout.chances(fit), own) for own in draws]
            found.append(Outcome(j, method, chosen, flag(fit), *self._figures(fit), *aucs))
        return found

    def _figures(self, fit: Occupancy | None) -> tuple[Floats, Floats, float, float]:
        if fit is None:
            nothing = np.full(self.train.x.shape[1] + self.train.w.shape[1], np.nan)
            return nothing, nothing, np.nan, np.nan
        (sd, runaway), end = fit.errors, fit.ascent.end
        return end.parameters, np.where(runaway, np.nan, sd), end.value, fit.width


def scores_table(data: ChecklistSet, contest: Contest, outcomes: list[Outcome]) -> pd.DataFrame:
    """By species and method."""
    detections = np.nansum(data.train.y, axis=0, dtype=float).astype(int)
    table = pd.DataFrame(
        {"species": data.species[own.species], "method": own.method}
        | {"detections": detections[own.species], "auc": own.auc}
        | {"auc_elsewhere": own.auc_elsewhere, "loglik": own.loglik, "flag": own.flag}
        | {"occupancy_width": own.width, "alpha": np.nan, "percent": np.nan}
        | contest.partitions[own.method][own.candidate].tuning
        for own in outcomes
    )
    # Where a search ran off, it stopped anywhere, and its AUC is that of no estimate.
    table["auc"], table["auc_elsewhere"] = (
        table[name].mask(table.flag.isin([DIVERGING, NO_MAXIMUM]))
        for name in ("auc", "auc_elsewhere")
    )
    baseline = table.species.map(table[table.method == BASELINE].set_index("species").auc)
    table.insert(4, "improvement", 100 * (table.auc / baseline.where(baseline > 0) - 1))
    return table


def estimates_table(data: ChecklistSet, outcomes: list[Outcome]) -> pd.DataFrame:
    """By species, method and coefficient. One that does not exist is blank."""
    parts = {"occupancy": data.coding.columns, "detection": data.visit_coding.columns}
    terms = pd.DataFrame(
        {"part": part, "term": own.name, "centre": own.mean, "unit": own.sd}
        for part, columns in parts.items()
        for own in columns
    )
    labels = ({"species": data.species[own.species], "method": own.method} for own in outcomes)
    table = pd.DataFrame(labels).merge(terms, how="cross")
    sd, flags = (
        np.ravel([own.sd for own in outcomes]),
        np.repeat([o.flag for o in outcomes], len(terms)),
    )
    estimate = np.where(np.isnan(sd), np.nan, np.ravel([own.coefficients for own in outcomes]))
    figures = {
        "estimate": estimate,
        "sd": sd,
        "lower": estimate - Z_95 * sd,
        "upper": estimate + Z_95 * sd,
    }
    table = table.assign(**figures, flag=flags)
    return table[[*table.columns.drop(["centre", "unit"]), "centre", "unit"]]


def methods_table(contest: Contest, outcomes: list[Outcome], scores: pd.DataFrame) -> pd.DataFrame:
    """The best first, and the oracle unranked at the end. Its sites are a mean over species."""
    records, rows = [], scores.groupby("method", sort=False)
    for method, partitions in contest.partitions.items():
        described = pd.DataFrame(own.description(contest.train) for own in partitions)
        chosen = described.iloc[[own.candidate for own in outcomes if own.method == method]]
        own = rows.get_group(method)
        records.append(
            {"method": method, "oracle": method == ORACLE}
            | _scores(own[own.improvement.notna()])
            | {"species_flagged": (own.flag != "").sum()}
            | {"species_diverging": (own.flag == DIVERGING).sum()}
            | (chosen.mean() if method == ORACLE else chosen.iloc[0]).to_dict()
        )
    table = pd.DataFrame(records)
    table.insert(
        2, "rank", table.improvement.where(~table.oracle).rank(method="min", ascending=False)
    )
    return table.sort_values(["oracle", "rank"], kind="stable", ignore_index=True)


def _scores(rows: pd.DataFrame) -> dict[str, float]:
    """The interval is over species. Each has its own fit, so it includes the noise of fitting."""
    mean, count = rows.improvement.mean(), len(rows)
    half = stdtrit(count - 1, INTERVAL[1]) * rows.improvement.sem() if count > 1 else np.nan
    return {
        "auc": rows.auc.mean(),
        "improvement": mean,
        "improvement_lower": mean - half,
        "improvement_upper": mean + half,
        "auc_elsewhere": rows.auc_elsewhere.mean(),
        "species_scored": count,
    }
