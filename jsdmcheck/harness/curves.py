"""Power along a design key, and the smallest value that reaches a target."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from jsdmcheck.harness.gate import Verdict

FIGURES = (
    *("power", "power_lower", "power_upper", "overall_power", "large_effects"),
    *("bias", "coverage", "width"),
)


@dataclass(frozen=True)
class Curves:
    """Every table starts with one column for each varied key."""

    keys: list[str]
    rows: pd.DataFrame
    classes: pd.DataFrame
    chosen: pd.DataFrame  # the chosen estimand or class, at each point
    smallest: pd.DataFrame  # its first point that reaches the target, for each other key's value


def curves(points: Sequence[dict], verdicts: Sequence[Verdict], name: str, target: float) -> Curves:
    keys = list(points[0])
    pairs = list(zip(points, verdicts, strict=True))
    rows = pd.concat([_at(point, v.rows) for point, v in pairs], ignore_index=True)
    classes = pd.concat([_at(point, v.classes) for point, v in pairs], ignore_index=True)
    chosen = pd.DataFrame([point | _chosen(verdict, name) for point, verdict in pairs])
    # Power among the few fits that happened to converge says nothing of the design.
    chosen["reaches"] = (chosen.power >= target) & chosen.mostly_converged
    reached = chosen[chosen.reaches].sort_values(keys[0], kind="stable")
    smallest = reached.drop_duplicates(keys[1:]) if keys[1:] else reached.head(1)
    return Curves(keys, rows, classes, chosen, smallest)


def _at(point: dict, table: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([pd.DataFrame(point, index=table.index), table], axis=1)


def _chosen(verdict: Verdict, name: str) -> dict:
    first, classes, rows = verdict.passes[0], verdict.classes, verdict.rows
    as_class = classes[classes["class"] == name]
    found = as_class if len(as_class) else rows[rows.estimand == name]
    return {
        **found[list(FIGURES)].iloc[0].to_dict(),
        "passed": int(found.passed.iloc[0]),
        "rows": int(found.rows.iloc[0]) if len(as_class) else 1,
        "converged": first.converged,
        "errors": first.errors,
        "nsim": len(first.replicates),
        "mostly_converged": first.mostly_converged,
    }
