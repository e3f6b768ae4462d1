"""Whether a run passes: by its verdict, by what its design expects, and beside a baseline."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from jsdmcheck.config.schema import Study
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.harness import baseline
from jsdmcheck.harness.gate import FAILED, Verdict
from jsdmcheck.storage.verdicts import StoredVerdict

GATE, CONTROL, BASELINE = "gate", "negative control", "baseline"


class Check(NamedTuple):
    group: str
    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Outcome:
    checks: list[Check]  # only those that decide it
    baseline: StoredVerdict | None = None
    changes: pd.DataFrame | None = None
    unmatched: tuple[str, ...] = ()  # interpreted classes that only one of the two runs has

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def of(self, group: str) -> list[Check]:
        return [check for check in self.checks if check.group == group]


def require_named_classes(study: Study, labels: pd.DataFrame) -> None:
    known = list(labels["class"][labels.interpreted].unique())
    for name in (name for name in study.must_fail if name not in known):
        raise InputError(
            f"must_fail: {name!r} is not an interpreted class here.{suggest(name, known)} "
            f"Choose from {listing(known, 99)}."
        )


def conclude(
    verdict: Verdict, study: Study, labels: pd.DataFrame, stored: StoredVerdict | None
) -> Outcome:
    """Beside a baseline, the verdict counts only if the design says what it expects."""
    checks: list[Check] = []
    if study.expect == "OPEN":
        checks += _control(verdict, study.must_fail)
    elif study.expect == "DONE" or stored is None:
        checks += _gate(verdict)
    if stored is None:
        return Outcome(checks)
    changes = baseline.compare(stored, verdict.passes[0], labels)
    checks += map(_change, changes.to_dict("records"))
    unmatched = set(stored.rows["class"]) ^ set(labels["class"][labels.interpreted])
    return Outcome(checks, stored, changes, tuple(sorted(unmatched)))


def _gate(verdict: Verdict) -> Iterator[Check]:
    yield Check(GATE, "convergence", verdict.judged, _converged(verdict, 1))
    for own in judged_classes(verdict).values():
        yield Check(GATE, own["class"], own["status"] != FAILED, _rows_passed(own))


def _control(verdict: Verdict, must_fail: list[str]) -> Iterator[Check]:
    """Replicates that crash make any run OPEN, and leave any row failed, so they prove nothing."""
    last = len(verdict.passes)
    yield Check(CONTROL, "convergence", verdict.passes[-1].can_judge, _converged(verdict, last))
    yield Check(CONTROL, "verdict", not verdict.done, f"{verdict.word}, and OPEN is expected")
    for name, own in judged_classes(verdict).items():
        if name in must_fail:
            detail = f"{_rows_passed(own)}, and a failure is expected"
            yield Check(CONTROL, name, own["status"] == FAILED, detail)


def judged_classes(verdict: Verdict) -> dict[str, dict]:
    judged = verdict.classes[verdict.classes.interpreted & verdict.judged]
    return {own["class"]: own for own in judged.to_dict("records")}


def _converged(verdict: Verdict, round: int) -> str:
    found = verdict.passes[round - 1]
    return f"{found.converged} of {len(found.replicates)} replicates converged in pass {round}"


def _rows_passed(own: dict) -> str:
    return f"{own['passed']} of {own['rows']} rows pass"


def _change(change: dict) -> Check:
    name = f"{change['class']} {change['measure']}".removeprefix(f"{baseline.ALL} ")
    where = f" for {change['estimand']}" if change["estimand"] else ""
    detail = f"from {change['baseline']:.3g} to {change['current']:.3g}{where}"
    return Check(BASELINE, name, not change["worse"], detail)
