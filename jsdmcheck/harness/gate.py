"""From passes of replicates to DONE or OPEN."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from jsdmcheck.config.schema import Gate
from jsdmcheck.harness import statistics
from jsdmcheck.harness.replicate import Replicate
from jsdmcheck.harness.statistics import Estimates

MIN_REPLICATES = 20
THIRD_PASS_ABOVE = 300  # interpreted rows
WEAK_SLOPE = WEAK_POWER = WEAK_ALLOWANCE = 0.5

CERTIFIED, WEAK, FAILED = "certified", "weak", "failed"
NOT_JUDGED, NOT_INTERPRETED = "not judged", "not interpreted"


@dataclass(frozen=True)
class Pass:
    replicates: list[Replicate]
    estimates: Estimates
    rows: pd.DataFrame
    mostly_converged: bool

    @property
    def converged(self) -> int:
        return len(self.estimates.truth)

    @property
    def errors(self) -> int:
        return sum(bool(replicate.error) for replicate in self.replicates)

    @property
    def rand_index(self) -> dict[str, float]:
        """Over all the replicates that have clusters, converged or not."""
        found = [own.rand_index for own in self.replicates if not np.isnan(own.rand_index)]
        return {"mean": float(np.mean(found)), "lowest": min(found)} if found else {}

    @property
    def can_judge(self) -> bool:
        return self.mostly_converged and self.converged >= MIN_REPLICATES


@dataclass(frozen=True)
class Verdict:
    passes: list[Pass]
    rows: pd.DataFrame  # the first pass's figures, and the result after all passes
    classes: pd.DataFrame

    @property
    def replicates(self) -> list[Replicate]:
        return [replicate for own in self.passes for replicate in own.replicates]

    @property
    def judged(self) -> bool:
        return self.passes[0].can_judge

    @property
    def done(self) -> bool:
        return self.judged and bool(self.rows.passed[self.rows.interpreted].all())

    @property
    def word(self) -> str:
        return "DONE" if self.done else "OPEN"

    @property
    def weak(self) -> list[str]:
        return self.classes["class"][self.classes.weak & self.classes.interpreted].tolist()


def decide(run_pass: Callable[[int], list[Replicate]], labels: pd.DataFrame, gate: Gate) -> Verdict:
    """`labels` has each row's class, and whether it is interpreted, signed, and an effect.

    Among a hundred rows, one fails by chance in about half of all runs. So an interpreted row
    that fails is tested again on fresh replicates, and fails only if it fails every time.
    """
    passes = [assess(run_pass(1), labels, gate)]
    allowed = (2 + (labels.interpreted.sum() > THIRD_PASS_ABOVE)) if gate.confirm else 1
    rows = pd.concat([labels.drop(columns=["signed", "effect"]), passes[0].rows], axis=1)
    rows["result"] = np.where(rows.passed, "passed", FAILED)
    while (open_rows := rows.interpreted & ~rows.passed).any():
        if len(passes) == allowed or not passes[-1].can_judge:
            break
        passes.append(latest := assess(run_pass(len(passes) + 1), labels, gate))
        for name in ("bias", "allowance", "coverage"):
            rows[f"{name}_pass_{len(passes)}"] = latest.rows[name].where(open_rows)
        cleared = open_rows & latest.rows.passed & latest.can_judge
        rows.loc[cleared, ["passed", "result"]] = True, "not confirmed"
    return Verdict(passes, rows, _classes(passes[0], rows, labels, gate))


def assess(replicates: list[Replicate], labels: pd.DataFrame, gate: Gate) -> Pass:
    values = [replicate.values for replicate in replicates if replicate.converged]
    estimates = Estimates(*np.reshape(values, (len(values), 4, len(labels))).swapaxes(0, 1))
    rows = statistics.by_row(estimates, labels.signed.to_numpy(), gate)
    return Pass(replicates, estimates, rows, len(values) / len(replicates) >= gate.min_converged)


def _classes(first: Pass, rows: pd.DataFrame, labels: pd.DataFrame, gate: Gate) -> pd.DataFrame:
    records = []
    for name, members in labels.groupby("class", sort=False):
        inside = (labels["class"] == name).to_numpy()
        figures = statistics.of_class(first.estimates.of(inside), members.effect.to_numpy(), gate)
        figures["allowed_share"] = statistics.allowed_share(rows[inside & ~labels.signed])
        interpreted, passed = bool(members.interpreted.all()), int(rows.passed[inside].sum())
        weak = bool(figures["slope"] < WEAK_SLOPE or figures["power"] < WEAK_POWER)
        weak |= figures["allowed_share"] > WEAK_ALLOWANCE
        status = (
            NOT_INTERPRETED if not interpreted
            else NOT_JUDGED if not first.can_judge
            else FAILED if passed < len(members)
            else WEAK if weak
            else CERTIFIED
        )  # fmt: skip
        head = {"class": name, "interpreted": interpreted, "status": status, "weak": weak}
        records.append(head | {"rows": len(members), "passed": passed} | figures)
    return pd.DataFrame(records)
