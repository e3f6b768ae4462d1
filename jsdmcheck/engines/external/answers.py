"""What an outside engine answers, checked and made into a Fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jsdmcheck.engines.interface import Fit, Task, judge, summarise_rows
from jsdmcheck.errors import EngineError, listing
from jsdmcheck.model.community import Community
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.numerics.diagnostics import Summary

FIGURES = ("estimate", "lower", "upper")
TRUTH = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


@dataclass(frozen=True)
class Answer:
    """A table from an engine. Columns that are not asked for are ignored."""

    source: str
    table: pd.DataFrame

    @classmethod
    def of(cls, source: str, table: pd.DataFrame) -> Answer:
        named = table.rename(columns=lambda name: str(name).strip().casefold())
        return cls(source, named.reset_index(drop=True))

    def cells(self, names: Sequence[str]) -> pd.DataFrame:
        if missing := [name for name in names if name not in self.table]:
            raise EngineError(
                f"{self.source} has no column {listing(missing, 3)}. "
                f"Its header reads {listing(self.table, 4)}."
            )
        cells = self.table[list(names)]
        if len(repeated := cells.columns[cells.columns.duplicated()]):
            raise EngineError(f"{self.source} has more than one column {listing(repeated, 3)}.")
        return cells

    def numbers(self, names: Sequence[str], finite: bool = True) -> Floats:
        cells = self.cells(names)
        flat = pd.to_numeric(cells.to_numpy(object).ravel(), errors="coerce")
        values = np.asarray(flat, float).reshape(cells.shape)
        if finite:
            self._require(np.isfinite(values), cells, "a finite number")
        return values

    def flags(self, name: str) -> Flags:
        cells = self.cells([name])
        values = cells[name].map(lambda cell: TRUTH.get(str(cell).strip().casefold()))
        self._require(values.notna().to_numpy()[:, None], cells, "TRUE or FALSE")
        return values.to_numpy(bool)

    def _require(self, valid: Flags, cells: pd.DataFrame, kind: str) -> None:
        for row, column in np.argwhere(~valid)[:1]:
            raise EngineError(
                f"{self.source}, row {cells.index[row] + 1} under the header, column "
                f"{cells.columns[column]!r}: {str(cells.iat[row, column])[:40]!r} is not {kind}."
            )


def from_draws(draws: Parameters, community: Community, task: Task) -> Fit:
    """They are summarised, and their convergence judged, exactly as ours are."""
    expected = len(community.species), len(community.terms)
    if draws.beta.shape[2:] != expected:
        raise EngineError(
            f"beta has the shape {draws.beta.shape}. It must be chains by draws by "
            f"{expected[0]} species by {expected[1]} terms."
        )
    return judge(draws, summarise_rows(Posterior(draws, community), task.rows), task, sweeps=0)


@np.errstate(all="ignore")
def from_maximum(
    point: Parameters, around: Parameters | None, community: Community, task: Task
) -> Fit:
    """Estimates at the point, with percentile intervals from the draws around it, if any."""
    estimate = task.rows.values(Posterior(point, community))[:, 0]
    if around is None:
        return _point_fit(estimate, np.nan * estimate, np.nan * estimate, converged=False)
    spread = summarise_rows(Posterior(around.map(lambda own: own[None]), community), task.rows)
    return _point_fit(estimate, spread.lower, spread.upper, converged=True)


def from_estimates(answer: Answer, community: Community, task: Task) -> Fit:
    """An engine that does not say otherwise has converged."""
    answer = _in_order(answer, pd.DataFrame(task.rows.labels(community)))
    converged = "converged" not in answer.table or bool(answer.flags("converged").all())
    estimate, lower, upper = answer.numbers(FIGURES, finite=converged).T
    for name in answer.table.estimand[lower > upper][:1]:
        raise EngineError(f"{answer.source}: for {name!r}, lower is above upper.")
    return _point_fit(estimate, lower, upper, converged)


def _in_order(answer: Answer, labels: pd.DataFrame) -> Answer:
    """Every row is needed: an engine that could skip some would be judged on its best ones."""
    names = answer.cells(["estimand"]).estimand.astype(str).str.strip().str.normalize("NFC")
    labels = labels.assign(estimand=labels.estimand.str.normalize("NFC"))
    names = names[names.isin(labels.estimand)]
    if len(repeated := names[names.duplicated()]):
        raise EngineError(f"{answer.source} has more than one row for {listing(repeated, 3)}.")
    if len(missing := labels[~labels.estimand.isin(names)]):
        whole = labels["class"][~labels["class"].isin(missing["class"])].unique()
        raise EngineError(
            f"{answer.source} has no row for {listing(missing.estimand, 2)}."
            + bool(len(whole)) * f" To judge the rest, add --set 'classes=[{','.join(whole)}]'."
        )
    rows = names.index[pd.Index(names).get_indexer(labels.estimand)]
    return Answer(answer.source, answer.table.loc[rows])


def _point_fit(estimate: Floats, lower: Floats, upper: Floats, converged: bool) -> Fit:
    unknown = np.full(estimate.shape, np.nan)
    summary = Summary(estimate, unknown, lower, upper, unknown, unknown, unknown)
    return Fit(summary, converged, max_rhat=np.nan, min_ess=np.nan, capped=not converged)
