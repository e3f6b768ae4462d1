"""The figures of VALIDATION.html, POWER.html and CROSSCHECK.html."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from jsdmcheck.harness.agreement import Pairing
from jsdmcheck.harness.curves import Curves
from jsdmcheck.harness.gate import Verdict
from jsdmcheck.harness.statistics import NOMINAL
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.report.pages import number
from jsdmcheck.report.style import BLUE, GREY, ORANGE, PALETTE, VERMILION, panels, short

MOST_POINTS = 2500


def estimate_against_truth(verdict: Verdict) -> Figure:
    classes = verdict.classes[verdict.classes.interpreted]
    figure, axes = panels(len(classes), 3, 2.2)
    for panel, name, slope in zip(axes, classes["class"], classes.slope, strict=True):
        found = verdict.passes[0].estimates.of((verdict.rows["class"] == name).to_numpy())
        title = name if np.isnan(slope) else f"{name}, slope {number(slope)}"
        _against(panel, found.truth, found.estimate, title)
    figure.supxlabel("Truth")
    figure.supylabel("Estimate")
    return figure


def engine_against_engine(pairings: Sequence[Pairing]) -> Figure:
    figure, axes = panels(len(pairings), 3, 2.2)
    for panel, own in zip(axes, pairings, strict=True):
        _against(panel, own.a.found.estimate, own.b.found.estimate, own.name)
    figure.supxlabel(short(pairings[0].a.engine, 60))
    figure.supylabel(short(pairings[0].b.engine))
    return figure


def _against(panel: Axes, across: Floats, up: Floats, title: str) -> None:
    """Both are replicates by rows. Whole replicates are taken, so that every row is seen."""
    shown = slice(max(1, MOST_POINTS // across.shape[1]))
    x, y = across[shown].ravel(), up[shown].ravel()
    alpha = 0.6 if x.size < 500 else 0.25
    panel.plot(x, y, ".", color=BLUE, alpha=alpha, markersize=4, markeredgewidth=0)
    panel.axline((x[0], x[0]), slope=1, color="black", linewidth=0.7)
    panel.set_title(title)
    panel.locator_params(nbins=4)


def checks_against_limits(verdict: Verdict, coverage_limit: float) -> Figure:
    rows, names = verdict.rows, list(verdict.classes["class"])
    figure, (left, right) = panels(2, 2, 1.1 + 0.27 * len(names), sharey=True)
    spread = (np.arange(len(rows)) * 0.618 % 1 - 0.5) * 0.55
    height = rows["class"].map(names.index).to_numpy() + spread
    for panel, values in ((left, rows.coverage), (right, rows.bias / rows.allowance)):
        _by_result(panel, values, height, rows.result)
    left.axvline(NOMINAL, color=GREY, linewidth=0.6)
    for panel, limit in ((left, coverage_limit), (right, -1), (right, 1)):
        panel.axvline(limit, color="black", linestyle="--", linewidth=0.8)
    left.set_xlabel("Coverage of 95% intervals")
    right.set_xlabel("Bias as a share of its allowance")
    marks = np.where(verdict.classes.interpreted, "{}", "({})")
    left.set_yticks(range(len(names)), [m.format(n) for m, n in zip(marks, names, strict=True)])
    left.invert_yaxis()
    figure.legend(*left.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _by_result(panel: Axes, values: pd.Series, height: np.ndarray, results: pd.Series) -> None:
    looks = {"passed": (BLUE, "."), "not confirmed": (ORANGE, "^"), "failed": (VERMILION, "x")}
    for result, (colour, marker) in looks.items():
        if (these := (results == result).to_numpy()).any():
            panel.plot(values[these], height[these], marker, color=colour, ms=4, label=result)


def power_curves(found: Curves, name: str, target: float) -> Figure:
    key, *others = found.keys
    titles = {"power": "Power", "bias": "Bias", "coverage": "Coverage", "width": "Interval width"}
    figure, axes = panels(4, 2, 2.3)
    for panel in axes:  # There may be more lines than colours.
        panel.set_prop_cycle(cycler(linestyle=["-", ":", "--"]) * cycler(color=PALETTE))
    for values, line in found.chosen.groupby(others) if others else [((), found.chosen)]:
        label = ", ".join(f"{other} = {v}" for other, v in zip(others, values, strict=True))
        for panel, column in zip(axes, titles, strict=True):
            panel.plot(line[key], line[column], marker="o", markersize=4, label=label)
        colour = axes[0].lines[-1].get_color()
        band = line[key], line.power_lower, line.power_upper
        axes[0].fill_between(*band, color=colour, alpha=0.18, linewidth=0)
    for panel, title, guide in zip(axes, titles.values(), (target, 0, NOMINAL, None), strict=True):
        panel.set(ylabel=title, xlabel=key)
        if guide is not None:
            panel.axhline(guide, color=GREY, linestyle="--", linewidth=0.8)
    axes[0].set_ylim(0, 1.02)
    # On its own scale, a bias that is nothing beside the intervals would look large.
    reach = np.nanmax([found.chosen.width.max() / 4, 1.1 * found.chosen.bias.abs().max(), 1e-3])
    axes[1].set_ylim(-reach, reach)
    axes[2].set_ylim(min(0.8, axes[2].get_ylim()[0]), 1.005)
    axes[3].set_ylim(0, 1.1 * axes[3].get_ylim()[1])
    if others:
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(name)
    return figure
