"""Figures of how well a fit matches its data, and of how well its chains mixed."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jsdmcheck.analysis.findings import Findings
from jsdmcheck.report.style import BLUE, GREY, PALE, VERMILION, WIDTH, Look, panels, short
from jsdmcheck.report.terms import Wording

TRACE_POINTS = 500


def model_fit(findings: Findings, words: Wording) -> Figure:
    figure, axes = panels(2, 2, 2.6)
    scores = findings.scores
    looks = (("auc", "AUC", 0.5), ("tjur_r2", "Tjur's R²", 0))
    for panel, (column, title, chance) in zip(axes, looks, strict=True):
        size = 5 if len(scores) < 50 else 3
        panel.plot(scores.prevalence, scores[column], "o", ms=size, alpha=0.7, mew=0)
        panel.axhline(chance, color=GREY, linestyle="--", linewidth=0.8)
        panel.set(xlabel="Prevalence", ylabel=f"{title}, in sample")
        panel.set_xlim(left=0)
        panel.set_ylim(top=1.02)
    return figure


def predictive_checks(findings: Findings, words: Wording) -> Figure:
    checks = findings.checks
    figure, axes = panels(3 if len(checks.co_occurrence) else 2, 3, 2.7)
    species, counts = checks.prevalence, checks.richness
    axes[0].vlines(species.observed, species.lower, species.upper, color=PALE, linewidth=1)
    _against_observed(axes[0], species, "Sites with a species")
    band: Look = {"color": BLUE, "alpha": 0.2, "linewidth": 0, "step": "mid"}
    axes[1].fill_between(counts.richness, counts.lower, counts.upper, **band)
    axes[1].step(counts.richness, counts.estimate, where="mid", color=BLUE, label="Simulated")
    axes[1].plot(counts.richness, counts.observed, ".", color="black", ms=4, label="Observed")
    axes[1].set(title="Richness", xlabel="Species at a site", ylabel="Sites")
    axes[1].set_ylim(0, 1.25 * axes[1].get_ylim()[1])
    axes[1].locator_params("x", integer=True)
    axes[1].legend(fontsize=7)
    if len(checks.co_occurrence):
        _against_observed(axes[2], checks.co_occurrence, "Sites with both of a pair")
    return figure


def _against_observed(panel: Axes, table: pd.DataFrame, title: str) -> None:
    many = len(table) > 2000
    inside, outside = table[~table.outside], table[table.outside]
    size = 1.5 if many else 4
    panel.plot(inside.observed, inside.estimate, ".", color=BLUE, ms=size, rasterized=many)
    if len(outside):
        look: Look = {"color": VERMILION, "ms": max(size, 2.5), "mew": 0.7, "rasterized": many}
        panel.plot(outside.observed, outside.estimate, "x", label="Outside the 95% range", **look)
        panel.legend(fontsize=7, handletextpad=0, loc="upper left")
    panel.axline((0, 0), slope=1, color="black", linewidth=0.6)
    panel.set(title=title, xlabel="Observed", ylabel="Simulated")


def traces(findings: Findings, words: Wording) -> Figure:
    count = len(findings.traces)
    figure = Figure(figsize=(WIDTH, 0.5 + 1.1 * count), layout="constrained")
    grid = figure.subplots(count, 2, width_ratios=(4, 1), sharey="row", squeeze=False)
    for (trace, density), (name, chains) in zip(grid, findings.traces.items(), strict=True):
        shown = np.arange(0, chains.shape[1], -(-chains.shape[1] // TRACE_POINTS))
        trace.plot(shown, chains[:, shown].T, linewidth=0.35, alpha=0.8)
        trace.set_title(short(name, 80), loc="left")
        trace.margins(x=0)
        finite = np.nan_to_num(chains)
        edges = np.histogram_bin_edges(finite, 24)
        for chain in finite:
            density.plot(np.histogram(chain, edges)[0], (edges[1:] + edges[:-1]) / 2, linewidth=0.8)
        density.set_xticks([])
    trace.set_xlabel("Draw, with a colour for each chain")
    density.set_xlabel("Posterior density")
    return figure
