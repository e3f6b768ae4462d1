"""How far engines agree on the same data sets, and how near each comes to the truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from jsdmcheck.harness.replicate import Replicate
from jsdmcheck.harness.statistics import Estimates
from jsdmcheck.numerics.arrays import Floats, Integers

WITHIN = 4  # Monte Carlo errors


@dataclass(frozen=True)
class Entrant:
    """One engine's fits of the data sets."""

    name: str
    labels: pd.DataFrame
    replicates: list[Replicate]

    @property
    def seconds(self) -> float:
        """The median, since each worker's first fit also loads code."""
        return pd.Series([replicate.seconds for replicate in self.replicates]).median()

    def side(self, data_sets: Sequence[int], rows: Integers) -> Side:
        chosen = [self.replicates[i] for i in data_sets]
        values = np.array([own.values for own in chosen])[..., rows]
        mcse = np.array([np.broadcast_to(own.mcse, len(self.labels)) for own in chosen])
        return Side(self.name, Estimates(*values.swapaxes(0, 1)), mcse[:, rows], self.seconds)


@dataclass(frozen=True)
class Side:
    engine: str
    found: Estimates
    mcse: Floats
    seconds: float


@dataclass(frozen=True)
class Pairing:
    """Two engines on one class: the rows that both estimate, where both converged."""

    name: str
    interpreted: bool
    signed: bool
    a: Side
    b: Side

    @np.errstate(invalid="ignore", divide="ignore")
    def figures(self) -> dict[str, object]:
        first, second = self.a.found.estimate, self.b.found.estimate
        difference, agree = second - first, np.sign(first) == np.sign(second)
        errors = np.abs(difference) / np.hypot(self.a.mcse, self.b.mcse)
        errors = pd.Series(errors[np.isfinite(errors)])
        exists = np.isfinite(difference)
        figures = {
            "engine_a": self.a.engine,
            "engine_b": self.b.engine,
            "class": self.name,
            "interpreted": self.interpreted,
            "data_sets": len(first),
            "rows": first.shape[1],
            "correlation": pd.Series(first.ravel()).corr(pd.Series(second.ravel()), min_periods=3),
            "mean_difference": difference[exists].sum() / exists.sum(),
            "mean_difference_mcse": pd.DataFrame(difference).mean(axis=1).sem(),
            "sign_agreement": agree[exists].sum() / exists.sum() if self.signed else np.nan,
            "within_mcse": (errors < WITHIN).mean(),
            "rms_in_mcse": (errors**2).mean() ** 0.5,
        }
        for letter, side in (("a", self.a), ("b", self.b)):
            figures[f"rmse_{letter}"] = np.sqrt(
                (side.found.error[exists] ** 2).sum() / exists.sum()
            )
            figures[f"coverage_{letter}"] = side.found.covered.mean()
            figures[f"seconds_{letter}"] = side.seconds
        return figures


def pairings(entrants: Sequence[Entrant]) -> Iterator[Pairing]:
    for a, b in combinations(entrants, 2):
        fits = enumerate(zip(a.replicates, b.replicates, strict=True))
        data_sets = [i for i, pair in fits if all(own.converged for own in pair)]
        shared = a.labels.reset_index(names="a").merge(
            b.labels[["estimand"]].reset_index(names="b"), on="estimand"
        )
        for name, rows in shared.groupby("class", sort=False) if data_sets else ():
            sides = a.side(data_sets, rows.a.to_numpy()), b.side(data_sets, rows.b.to_numpy())
            yield Pairing(name, bool(rows.interpreted.all()), bool(rows.signed.all()), *sides)
