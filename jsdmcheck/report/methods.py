"""The verdicts of a study of checklists, method by method."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jsdmcheck.config.schema import ChecklistStudy, Gate
from jsdmcheck.harness import statistics
from jsdmcheck.harness.checklists import TRUE_SITES
from jsdmcheck.harness.gate import MIN_REPLICATES
from jsdmcheck.harness.methods import MethodVerdicts
from jsdmcheck.report.pages import render, series
from jsdmcheck.report.site_figures import by_method, labelled
from jsdmcheck.report.style import BLUE, GREY, VERMILION, panels, save, styled


def headline(found: MethodVerdicts) -> str:
    table = found.table[found.table.method != TRUE_SITES]
    done = [labelled(method) for method in table.method[table.verdict == "DONE"]]
    lines = [f"{found.word}: {len(done)} of {len(table)} methods recover the truth"]
    lines[0] += f": {series(done)}." if done else "."
    if (ranked := table[table["rank"].notna()]).shape[0] > 1:
        lines.append(f"From the most accurate map to the least: {', '.join(ranked.method)}.")
    if not found.verdicts[TRUE_SITES].done:
        lines.append("Even the true sites are OPEN, so the fault is not only in the methods.")
    return "\n".join(lines)


def method_pages(found: MethodVerdicts, study: ChecklistStudy, command: str) -> dict[str, bytes]:
    images, rows = {}, found.rows
    if found.table.map_rmse.notna().any():
        with styled():
            images["methods"] = save(_errors(found.table, rows))
    judged = found.table.method[found.table.judged]
    failing = rows[~rows.passed & rows.method.isin(judged)].sort_values("coverage", kind="stable")
    by_name: Mapping = dict(iter(failing.groupby("method")))
    return render(
        "methods.md",
        "VALIDATION",
        images,
        study=study,
        word=found.word,
        headline=headline(found).splitlines(),
        methods=found.table.to_dict("records"),
        failing={name: by_name[name].to_dict("records") for name in judged if name in by_name},
        coverage_limit=statistics.coverage_limit(study.nsim, study.gate),
        changed={key: value for key, value in study.gate if value != getattr(Gate(), key)},
        least=MIN_REPLICATES,
        labelled=labelled,
        command=command,
    )


def _errors(table: pd.DataFrame, rows: pd.DataFrame) -> Figure:
    figure, (error, bias, cover) = panels(3, 3, 0.9 + 0.24 * len(table), sharey=True)
    place = dict(zip(table.method, by_method(error, list(table.method)), strict=True))
    error.barh(
        list(place.values()), table.map_rmse, color=np.where(table["rank"].isna(), GREY, BLUE)
    )
    error.set_xlabel("RMSE of the map")
    height = rows.method.map(place) + rows["class"].map({"occupancy": -0.2, "map": 0.2}).fillna(0)
    for passed, colour, marker in ((True, BLUE, "o"), (False, VERMILION, "x")):
        own = rows.passed == passed
        look = {"color": colour, "ms": 3, "mew": 0.7, "alpha": 0.7}
        bias.plot((rows.bias / rows.allowance)[own], height[own], marker, **look)  # type: ignore[arg-type]
        cover.plot(rows.coverage[own], height[own], marker, **look)  # type: ignore[arg-type]
    for limit in (-1, 1):
        bias.axvline(limit, color="black", linewidth=0.6, linestyle="--")
    cover.axvline(statistics.NOMINAL, color="black", linewidth=0.6)
    bias.set_xlabel("Bias, in allowances")
    cover.set_xlabel("Coverage of 95% intervals")
    return figure
