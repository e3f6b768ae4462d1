"""Figures of how well a fit matches its data, and of how well its chains mixed."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv, ndtri

from jsdmcheck.analysis.estimates import Estimated
from jsdmcheck.analysis.findings import Findings
from jsdmcheck.analysis.maximum import MaximumFindings
from jsdmcheck.numerics.diagnostics import INTERVAL
from jsdmcheck.report.style import BLUE, GREY, ORANGE, PALE, VERMILION, WIDTH, Look, panels, short
from jsdmcheck.report.terms import Wording

TRACE_POINTS = 500
RESIDUAL_POINTS = 5000
DECILES = np.arange(1, 10) / 10
FURTHEST = 5  # interquartile ranges: a diverging predictor is drawn there


def model_fit(findings: Findings, words: Wording) -> Figure | None:
    scores = findings.scores
    looks = [
        ("auc", "AUC", 0.5),
        ("tjur_r2", "Tjur's R²", 0),
        ("rank_correlation", "Rank correlation", 0),
    ]
    if not (looks := [look for look in looks if scores[look[0]].notna().any()]):
        return None
    figure, axes = panels(len(looks), 3, 2.6)
    for panel, (column, title, chance) in zip(axes, looks, strict=True):
        scored = scores.dropna(subset=column).sort_values(column)
        by_prevalence = scored.prevalence.notna().all()
        x = scored.prevalence if by_prevalence else range(1, len(scored) + 1)
        panel.plot(x, scored[column], "o", ms=5 if len(scores) < 50 else 3, alpha=0.7, mew=0)
        panel.axhline(chance, color=GREY, linestyle="--", linewidth=0.8)
        panel.set(
            xlabel="Prevalence" if by_prevalence else "Species, ranked",
            ylabel=f"{title}, in sample",
        )
        panel.set_xlim(left=0)
        panel.set_ylim(top=1.02)
    return figure


def predictive_checks(findings: Findings, words: Wording) -> Figure:
    checks = findings.checks
    tables = {
        "Sites with a species": checks.prevalence,
        "Richness": checks.richness,
        "Sites with both of a pair": checks.co_occurrence,
        "Scatter about the mean": checks.dispersion,
    }
    shown = {title: table for title, table in tables.items() if len(table)}
    figure, axes = panels(len(shown), 2 if len(shown) == 4 else 3, 2.7)
    for panel, (title, table) in zip(axes, shown.items(), strict=True):
        (_richness if table is checks.richness else _against_observed)(panel, table, title)
    return figure


def _richness(panel: Axes, counts: pd.DataFrame, title: str) -> None:
    band: Look = {"color": BLUE, "alpha": 0.2, "linewidth": 0, "step": "mid"}
    panel.fill_between(counts.richness, counts.lower, counts.upper, **band)
    panel.step(counts.richness, counts.estimate, where="mid", color=BLUE, label="Simulated")
    panel.plot(counts.richness, counts.observed, ".", color="black", ms=4, label="Observed")
    panel.set(title=title, xlabel="Species at a site", ylabel="Sites")
    panel.set_ylim(0, 1.25 * panel.get_ylim()[1])
    panel.locator_params("x", integer=True)
    panel.legend(fontsize=7)


def residuals(findings: Estimated, words: Wording) -> Figure:
    """A likelihood fit's are given its scores. Only then are they independent, and get a band."""
    recorded, given = ~np.isnan(findings.residuals), isinstance(findings, MaximumFindings)
    values, (site, species) = findings.residuals[recorded], np.nonzero(recorded)
    predictor = findings.predictor[recorded]
    reach = FURTHEST * np.maximum(np.ptp(np.quantile(predictor, (0.25, 0.75))), 1)
    predictor = predictor.clip(*np.median(predictor) + np.array([-reach, reach]))
    shown = np.unique(np.linspace(0, values.size - 1, RESIDUAL_POINTS).astype(int))
    figure, (normal, *others) = panels(5, 3, 2.3)
    look: Look = {"color": BLUE, "ms": 2, "mew": 0, "alpha": 0.5, "rasterized": True}
    expected = ndtri((shown + 0.5) / values.size)
    if given:
        band = (ndtri(betaincinv(shown + 1, values.size - shown, p)) for p in INTERVAL)
        normal.fill_between(expected, *band, color=PALE, linewidth=0)
    normal.plot(expected, np.sort(values)[shown], "o", **look)
    normal.axline((0, 0), slope=1, color="black", linewidth=0.6)
    normal.set(xlabel="Normal quantile", ylabel="Dunn-Smyth residual")
    fitted = f"Predictor on the {words.scale}" + ("" if given else ",\nwithout the factors")
    pairs = (
        (predictor, values, fitted, "Residual"),
        (predictor, np.sqrt(np.abs(values)), fitted, "Root of its size"),
        (site + 1, values, "Site, in order", "Residual"),
        (species + 1, values, "Species, in order", "Residual"),
    )
    for panel, (x, y, across, up) in zip(others, pairs, strict=True):
        panel.plot(x[shown], y[shown], "o", **look)
        bins = pd.DataFrame({"x": x, "y": y}).groupby(np.searchsorted(np.quantile(x, DECILES), x))
        panel.plot(*bins.mean().to_numpy().T, color=ORANGE, linewidth=1.2)
        panel.set(xlabel=across, ylabel=up)
    return figure


def _against_observed(panel: Axes, table: pd.DataFrame, title: str) -> None:
    many = len(table) > 2000
    if "lower" in table:
        panel.vlines(table.observed, table.lower, table.upper, color=PALE, linewidth=1)
    inside, outside = table[~table.outside], table[table.outside]
    size = 1.5 if many else 4
    panel.plot(inside.observed, inside.estimate, ".", color=BLUE, ms=size, rasterized=many)
    if len(outside):
        look: Look = {"color": VERMILION, "ms": max(size, 2.5), "mew": 0.7, "rasterized": many}
        panel.plot(outside.observed, outside.estimate, "x", label="Outside the 95% range", **look)
        panel.legend(fontsize=7, handletextpad=0, loc="upper left")
    ends = [0, table.observed.max()]
    panel.plot(ends, ends, color="black", linewidth=0.6)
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
