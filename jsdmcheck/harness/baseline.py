"""Has anything got worse than in a stored verdict, beyond the Monte Carlo noise of both runs?

The rows of one replicate are not independent, so every error is taken between replicates. A
stored verdict has only each row's figures. How strongly its rows move together is taken from
the new run, which is exact when nothing has changed.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr

from jsdmcheck.errors import InputError
from jsdmcheck.harness import statistics
from jsdmcheck.harness.gate import MIN_REPLICATES, Pass
from jsdmcheck.harness.statistics import NOMINAL, Estimates
from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.storage.verdicts import StoredVerdict

FALSE_ALARMS = 0.01  # the chance that a sound run fails, shared among all the comparisons
LEAST_TO_COMPARE = 10  # converged replicates
ROUNDING = 1e-4  # the share of a stored figure that may be lost in writing it
ALL = "all"


class Change(NamedTuple):
    measure: str
    baseline: float
    current: float
    p: float  # one-sided, so that an improvement never fails
    estimand: str = ""


def require_comparable(
    stored: StoredVerdict, design: dict[str, Any], labels: pd.DataFrame, nsim: int
) -> None:
    for key, theirs, ours in _differences(stored.design, design):
        raise InputError(
            f"The baseline {stored.folder} has another design: {key} is {theirs} there, and "
            f"{ours} here. Only the model, the engine and the seed may differ."
        )
    if min(stored.record.converged, nsim) < MIN_REPLICATES:
        raise InputError(
            f"A comparison needs {MIN_REPLICATES} replicates on each side. The baseline has "
            f"{stored.record.converged} that converged, and this run would have {nsim}."
        )
    if not _shared(stored, labels).any():
        raise InputError(f"The baseline {stored.folder} has none of this model's interpreted rows.")


def _differences(theirs: Any, ours: Any, *path: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key in theirs | ours:
            pair = (own.get(key, "not set") for own in (theirs, ours))
            yield from _differences(*pair, *path, key)
    elif theirs != ours:
        yield ".".join(path), theirs, ours


def _shared(stored: StoredVerdict, labels: pd.DataFrame) -> Flags:
    return (labels.interpreted & labels.estimand.isin(stored.rows.index)).to_numpy()


def compare(stored: StoredVerdict, first: Pass, labels: pd.DataFrame) -> pd.DataFrame:
    """A row for each class and measure, over the interpreted rows that both runs have."""
    changes = [(ALL, _convergence(stored, first))]
    shared = _shared(stored, labels) & (first.converged >= LEAST_TO_COMPARE)
    for name in labels["class"][shared].unique():
        inside = shared & (labels["class"] == name).to_numpy()
        before = stored.rows.loc[labels.estimand[inside]]
        pair = _Pair(before, stored.record.converged, first.estimates.of(inside))
        own = stored.record.classes[name]  # Its slope is of all its rows.
        changes += [(name, c) for c in pair.changes(own.slope if own.rows == len(before) else None)]
    table = pd.DataFrame([{"class": name} | change._asdict() for name, change in changes])
    table["worse"] = table.p < FALSE_ALARMS / len(table)
    table.loc[0, "worse"] |= first.converged < LEAST_TO_COMPARE
    return table


def _convergence(stored: StoredVerdict, first: Pass) -> Change:
    then, now = stored.record.nsim, len(first.replicates)
    before, after = stored.record.converged / then, first.converged / now
    return Change("convergence", before, after, _more_often(1 - before, then, 1 - after, now))


class _Pair:
    """The rows of one class, in the baseline and now."""

    def __init__(self, before: pd.DataFrame, replicates: int, now: Estimates) -> None:
        self.before, self.now = before, now
        self.sizes = replicates, len(now.truth)
        self.mcse = _mcse(now.error)

    @np.errstate(invalid="ignore", divide="ignore")
    def changes(self, slope: float | None) -> list[Change]:
        found, null = [self.mean_bias(), self.rmse()], self.now.null
        if slope is not None:
            found.insert(1, self.slope(slope))
        if len(self.before) > 1:
            found.insert(1, self.row_bias())
        if not null.all():
            # Intervals that were too wide may come down to their nominal coverage.
            before, now, p = self.misses(~null, least=1 - NOMINAL)
            found.append(Change("coverage", 1 - before, 1 - now, p))
        if null.any():
            found.append(Change("false positives", *self.misses(null, least=0)))
        return found

    def mean_bias(self) -> Change:
        before, by_replicate = self.before.bias.mean(), self.now.error.mean(axis=1)
        now, error = by_replicate.mean(), _mcse(by_replicate)
        p = self.larger(abs(before), self.error_before(error), abs(now), error)
        return Change("bias", before, float(now), float(p))

    def row_bias(self) -> Change:
        """Biases of opposite sign cancel in the mean, and one row's is lost in it."""
        before, now = self.before.bias.to_numpy(), self.now.error.mean(axis=0)
        p = self.larger(abs(before), self.before.mcse.to_numpy(), abs(now), self.mcse)
        row = int(p.argmin())
        name = self.before.index[row]
        return Change("bias of one row", before[row], now[row], min(1, p[row] * p.size), name)

    def slope(self, before: float) -> Change:
        """Of estimate on truth. Shrinkage and inflation are biases that the mean may not show."""
        now, error = statistics.slope(self.now)
        p = self.larger(abs(before - 1), self.error_before(error), abs(now - 1), error)
        return Change("bias in slope on truth", before, now, float(p))

    def rmse(self) -> Change:
        before, by_replicate = (self.before.rmse**2).mean(), (self.now.error**2).mean(axis=1)
        now, error = by_replicate.mean(), _mcse(by_replicate)
        # A baseline that was low by luck also had a low spread, so its own is not used.
        error_before = error * (self.sizes[1] / self.sizes[0]) ** 0.5
        p = self.larger(before, error_before, now, error)
        return Change("RMSE", before**0.5, float(now**0.5), float(p))

    def misses(self, rows: Flags, least: float) -> tuple[float, float, float]:
        """The share of intervals that missed then and now, and the p-value."""
        missed = ~self.now.covered[:, rows]
        before, now = 1 - self.before.coverage[rows].mean(), missed.mean()
        trials = statistics.rate(missed, np.ones_like(missed)).trials
        trials_before = trials * self.sizes[0] / self.sizes[1]
        return before, now, _more_often(max(before, least), trials_before, now, trials)

    def error_before(self, error: float) -> float:
        """Of a pooled figure: the present one, scaled as the errors of the single rows are."""
        then, now = (np.sqrt(np.mean(own**2)) for own in (self.before.mcse, self.mcse))
        return then * (error / now if now else 1)

    def larger(self, before: Any, error_before: Any, now: Any, error: Any) -> Floats:
        spread = np.hypot(error_before, error) + ROUNDING * before + 1e-12
        return np.nan_to_num(stdtr(min(self.sizes) - 1, (before - now) / spread), nan=1)


def _mcse(by_replicate: Floats) -> Any:
    return by_replicate.std(axis=0, ddof=1) / len(by_replicate) ** 0.5


def _more_often(before: float, trials_before: float, now: float, trials: float) -> float:
    """Fisher's exact test, since the events can be few."""
    from scipy.stats import hypergeom

    then, count = round(before * trials_before), round(now * trials)
    total = round(trials_before) + round(trials)
    return float(hypergeom.sf(count - 1, total, then + count, round(trials)))
