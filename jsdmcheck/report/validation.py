"""VALIDATION.md and its HTML twin."""

import pandas as pd

from jsdmcheck.config.schema import Gate, Study
from jsdmcheck.engines.interface import REPLICATE_RULE
from jsdmcheck.harness import gate, statistics
from jsdmcheck.harness.baseline import FALSE_ALARMS
from jsdmcheck.harness.communities import CommunityExperiment
from jsdmcheck.harness.gate import Pass, Verdict
from jsdmcheck.harness.outcome import Outcome
from jsdmcheck.model.community import Community
from jsdmcheck.model.estimands import ESTIMANDS
from jsdmcheck.report import recovery_figures
from jsdmcheck.report.design import design_context
from jsdmcheck.report.failures import first_error
from jsdmcheck.report.outcome import outcome_lines
from jsdmcheck.report.pages import MOST_ROWS, plural, render, series
from jsdmcheck.report.style import save, styled


def headline(verdict: Verdict) -> str:
    """The verdict in a line, and the weak classes in another."""
    first, rows = verdict.passes[0], verdict.rows[verdict.rows.interpreted]
    converged = f"{first.converged} of {plural(len(first.replicates), 'replicate')} converged"
    converged += f", and {first.errors} raised an error" if first.errors else ""
    if not verdict.judged:
        needed = f"; at least {gate.MIN_REPLICATES} are needed" if first.mostly_converged else ""
        line = f"OPEN: too little to judge. {'' if needed else 'Only '}{converged}{needed}."
        return "\n".join([line, *first_error(first.replicates)])
    lines = [
        f"{verdict.word}: {rows.passed.sum()} of {len(rows)} interpreted rows pass; {converged}."
    ]
    if failed := list(rows["class"][~rows.passed].unique()):
        lines.append(f"Failed: {series(failed)}.")
    if verdict.weak:
        lines.append(f"Weak (too little information at this design): {series(verdict.weak)}.")
    return "\n".join(lines)


def validation_pages(
    verdict: Verdict,
    outcome: Outcome,
    study: Study,
    experiment: CommunityExperiment,
    community: Community,
    command: str,
) -> dict[str, bytes]:
    limit = statistics.coverage_limit(verdict.passes[0].converged, study.gate)
    images = {}
    if verdict.passes[0].converged > 1:
        with styled():
            images["truth"] = save(recovery_figures.estimate_against_truth(verdict))
            images["limits"] = save(recovery_figures.checks_against_limits(verdict, limit))
    sizes = {name: len(ESTIMANDS[name].index(community)) for name in experiment.rows.classes}
    rows = verdict.rows
    return render(
        "validation.md",
        "VALIDATION",
        images,
        verdict=verdict,
        study=study,
        outcome=outcome,
        false_alarms=FALSE_ALARMS,
        headline=[*headline(verdict).splitlines(), *outcome_lines(outcome)],
        classes=verdict.classes.to_dict("records"),
        passes=[_convergence(each) for each in verdict.passes],
        notable=_notable(rows[rows.interpreted]).to_dict("records"),
        notable_others=_notable(rows[~rows.interpreted], most=5).to_dict("records"),
        nulls=rows[rows.false_positives.notna() & (rows.species == "")].to_dict("records"),
        failed_on=set(" and ".join(rows.failed_on[rows.interpreted & ~rows.passed]).split(" and ")),
        sampled={name: size for name, size in sizes.items() if size > study.rows_per_class},
        changed={key: value for key, value in study.gate if value != getattr(Gate(), key)},
        coverage_limit=limit,
        rule=REPLICATE_RULE,
        gate=gate,
        negligible=statistics.NEGLIGIBLE,
        command=command,
        **design_context(experiment, verdict.replicates),
    )


def _convergence(found: Pass) -> dict[str, object]:
    finished = [replicate for replicate in found.replicates if not replicate.error]
    sweeps = pd.Series([replicate.sweeps for replicate in finished], dtype=float)
    return {
        "nsim": len(found.replicates),
        "converged": found.converged,
        "errors": found.errors,
        "can_judge": found.can_judge,
        "capped": sum(replicate.capped for replicate in finished),
        "median_sweeps": sweeps.median(),
        "most_sweeps": sweeps.max(),
        "failures": [replicate for replicate in found.replicates if not replicate.converged],
    }


def _notable(rows: pd.DataFrame, most: int = MOST_ROWS) -> pd.DataFrame:
    """Failing and borderline rows; of a long list, the worst in each class."""
    rows = rows[(rows.result != "passed") | rows.borderline]
    worst = rows.sort_values(["passed", "coverage"], kind="stable").groupby("class").head(most)
    return worst.sort_index()
