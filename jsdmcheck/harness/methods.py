"""The verdicts of several ways from checklists to sites, side by side."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from jsdmcheck.checklists.methods import ORACLE
from jsdmcheck.harness.checklists import TRUE_SITES
from jsdmcheck.harness.gate import Verdict


@dataclass(frozen=True)
class MethodVerdicts:
    verdicts: dict[str, Verdict]  # by method, with the control

    @property
    def of_methods(self) -> dict[str, Verdict]:
        return {name: own for name, own in self.verdicts.items() if name != TRUE_SITES}

    @property
    def word(self) -> str:
        return "DONE" if all(own.done for own in self.of_methods.values()) else "OPEN"

    @property
    def weak(self) -> list[str]:
        return list(dict.fromkeys(name for own in self.of_methods.values() for name in own.weak))

    @cached_property
    def rows(self) -> pd.DataFrame:
        return _stacked({name: own.rows for name, own in self.verdicts.items()})

    @cached_property
    def classes(self) -> pd.DataFrame:
        return _stacked({name: own.classes for name, own in self.verdicts.items()})

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each, from the most accurate map down."""
        table = pd.DataFrame({"method": name} | _figures(v) for name, v in self.verdicts.items())
        competes = table.judged & ~table.method.isin([TRUE_SITES, ORACLE])
        table.insert(1, "rank", table.map_rmse.where(competes).rank(method="min"))
        order = ["judged", "map_rmse"]
        return table.sort_values(order, ascending=[False, True], kind="stable", ignore_index=True)


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["method"]).reset_index("method").reset_index(drop=True)


def _figures(verdict: Verdict) -> dict:
    first, classes = verdict.passes[0], verdict.classes.set_index("class")
    on_map = (verdict.rows["class"] == "map").to_numpy()
    squares = pd.Series((first.estimates.of(on_map).error ** 2).mean(axis=1))
    return {
        "verdict": verdict.word,
        "judged": verdict.judged,
        "nsim": len(first.replicates),
        "converged": first.converged,
        "errors": first.errors,
        "interpreted_rows": len(verdict.rows),
        "passed_rows": int(verdict.rows.passed.sum()),
        **{
            f"{c}_{name}": own[name]
            for c, own in classes.iterrows()
            for name in ("rmse", "coverage")
        },
        "map_rmse_mcse": squares.sem() / (2 * np.sqrt(squares.mean())),
    }
