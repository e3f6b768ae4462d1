"""CROSSCHECK.md and its HTML twin."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import pandas as pd

from jsdmcheck.config.schema import Study
from jsdmcheck.harness.agreement import WITHIN, Entrant, Pairing
from jsdmcheck.harness.communities import CommunityExperiment
from jsdmcheck.report.design import design_context, fit_context
from jsdmcheck.report.failures import first_error
from jsdmcheck.report.pages import number, percent, plural, render, series
from jsdmcheck.report.recovery_figures import engine_against_engine
from jsdmcheck.report.style import save, styled


def headline(entrants: Sequence[Entrant], classes: pd.DataFrame) -> str:
    """A line for each pair of engines, and one for each engine's first error."""
    lines = [_of_pair(a, b, _rows_of(classes, a, b)) for a, b in combinations(entrants, 2)]
    errors = (f"{own.name}: {line}" for own in entrants for line in first_error(own.replicates))
    return "\n".join([*lines, *errors])


def _rows_of(classes: pd.DataFrame, a: Entrant, b: Entrant) -> list[dict]:
    rows = classes.to_dict("records")
    return [row for row in rows if (row["engine_a"], row["engine_b"]) == (a.name, b.name)]


def _of_pair(a: Entrant, b: Entrant, rows: list[dict]) -> str:
    if not (rows := [row for row in rows if row["interpreted"]]):
        return f"{a.name} and {b.name} cannot be compared: on no data set did both converge."
    used = f"{rows[0]['data_sets']} of {plural(len(a.replicates), 'data set')}"
    correlations = series(f"{number(row['correlation'], 3)} ({row['class']})" for row in rows)
    line = f"{a.name} and {b.name} both converged on {used}. Estimates correlate {correlations}."
    if chained := [row for row in rows if not pd.isna(row["within_mcse"])]:
        share = sum(row["within_mcse"] * row["rows"] for row in chained)
        share /= sum(row["rows"] for row in chained)
        line += f" {percent(share, 1)} of them are within {WITHIN} Monte Carlo errors."
    return line


def crosscheck_pages(
    entrants: Sequence[Entrant],
    paired: Sequence[Pairing],
    classes: pd.DataFrame,
    study: Study,
    experiments: Mapping[str, CommunityExperiment],
    command: str,
) -> dict[str, bytes]:
    images, pairs = {}, []
    for place, (a, b) in enumerate(combinations(entrants, 2)):
        own = [p for p in paired if (p.a.engine, p.b.engine) == (a.name, b.name) and p.interpreted]
        if own:
            with styled():
                images[f"pair{place}"] = save(engine_against_engine(own))
            pairs.append((f"pair{place}", a.name, b.name, _rows_of(classes, a, b)))
    return render(
        "crosscheck.md",
        "CROSSCHECK",
        images,
        study=study,
        headline=headline(entrants, classes).splitlines(),
        entrants=[(own, fit_context(experiments[own.name], own.replicates)) for own in entrants],
        pairs=pairs,
        within=WITHIN,
        command=command,
        **design_context(experiments[entrants[0].name]),
    )
