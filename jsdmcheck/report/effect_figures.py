"""Figures of what a fit estimates. Each returns None when the model has nothing for it."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from jsdmcheck.analysis.findings import Findings, pair_matrix
from jsdmcheck.report import style
from jsdmcheck.report.style import (
    BLUE,
    GREY,
    MOST_PANELS,
    PALE,
    VERMILION,
    Look,
    panels,
    short,
    wrapped,
)
from jsdmcheck.report.terms import Wording

MOST_NAMED = 70  # species; beyond this their names could not be read
MOST_TRAIT_ROWS = 40
SUPPORT = {
    "Positive": (BLUE, BLUE),
    "Negative": (VERMILION, VERMILION),
    "Interval includes zero": (GREY, "white"),
}


def responses(findings: Findings, words: Wording) -> Figure | None:
    columns = [c for c in findings.dataset.coding.columns if c.alone][:MOST_PANELS]
    if not columns:
        return None
    table, species = findings.responses, findings.dataset.community.species
    by_term = [table[table.term == column.name] for column in columns]
    named = len(species) <= MOST_NAMED and len(species) * -(-len(columns) // 4) <= 1.5 * MOST_NAMED
    height = 1.2 + 0.115 * len(species) if named else 2.8
    figure, axes = panels(len(columns), 3 if len(columns) in (5, 6, 9) else 4, height, sharey=True)
    order = np.argsort(by_term[0].estimate.to_numpy())
    for panel, column, rows in zip(axes, columns, by_term, strict=True):
        # Unnamed species are ranked within each panel, which shows more than a shared order.
        _intervals(panel, rows.iloc[order] if named else rows.sort_values("estimate"), named)
        panel.set_title(wrapped(_capital(words.step(column)), 22))
    if named:
        axes[0].set_yticks(range(len(species)), [short(species[j]) for j in order], fontsize=6.5)
    else:
        axes[0].set_yticks([])
        figure.supylabel(f"{len(species)} species, ranked in each panel")
    figure.supxlabel(f"Response on the {words.scale}, with 95% interval")
    keys = [Line2D([], [], color=c, marker="o", mfc=f, ms=4, lw=1) for c, f in SUPPORT.values()]
    figure.legend(keys, SUPPORT, loc="outside upper center", ncols=3)
    return figure


def _intervals(panel: Axes, rows: pd.DataFrame, large: bool) -> None:
    kinds = np.where(rows.supported, rows.estimate < 0, 2)
    for kind, (colour, fill) in enumerate(SUPPORT.values()):
        these, y = rows[kinds == kind], np.flatnonzero(kinds == kind)
        line: Look = {
            "color": colour if large or kind < 2 else "#BBBBBB",
            "lw": 1 if large else 0.4,
        }
        panel.hlines(y, these.lower, these.upper, **line)
        point: Look = {"mfc": fill, "ms": 3.5} if large else {"ms": 0.8}
        panel.plot(these.estimate, y, "o", color=colour, **point)
    panel.axvline(0, color="black", linewidth=0.6)
    panel.set_ylim(-0.8, len(rows) - 0.2)
    panel.locator_params("x", nbins=4)


def associations(findings: Findings, words: Wording) -> Figure | None:
    pairs, species = findings.of("latcor"), findings.dataset.community.species
    if pairs.empty:
        return None
    m, order = len(species), findings.association_order
    everything, supported = (
        pair_matrix(values, m)[np.ix_(order, order)]
        for values in (pairs.estimate, pairs.estimate * pairs.supported)
    )
    matrix = np.where(np.tri(m, dtype=bool), supported, everything)
    np.fill_diagonal(matrix, np.nan)
    side = min(style.WIDTH, 3.4 + 0.09 * m)
    figure = Figure(figsize=(side, side * 0.87), layout="constrained")
    panel = figure.subplots()
    colours = colormaps[style.DIVERGING].with_extremes(bad=GREY)
    image = panel.imshow(matrix, cmap=colours, vmin=-1, vmax=1, interpolation="none")
    names = [short(species[j], 24) for j in order] if m <= MOST_NAMED else []
    size = min(8, 330 / m)
    panel.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
    panel.set_yticks(range(len(names)), names, fontsize=size)
    panel.tick_params(length=0)
    panel.spines[:].set(visible=True, linewidth=0.5)
    panel.set_title("Above: all pairs. Below: supported pairs")
    panel.set_xlabel("" if names else f"{m} species, with similar ones together")
    figure.colorbar(image, shrink=0.6, label="Residual correlation (latcor)")
    return figure


def variance(findings: Findings, words: Wording) -> Figure | None:
    table, species = findings.variance, findings.dataset.community.species
    mean = table[table.species == ""]
    if len(mean) == 1:
        return None
    shares = table.estimate.to_numpy().reshape(-1, len(mean))[1:]
    order, named = np.argsort(-shares[:, -1]), len(species) <= MOST_NAMED
    height = (1.3 + 0.115 * len(species) if named else 4.5) + 0.06 * len(mean)
    figure = Figure(figsize=(style.WIDTH * 0.8, height), layout="constrained")
    panel, left = figure.subplots(), np.zeros(len(species))
    terms = int((mean.kind == "term").sum())
    colours = list(
        style.PALETTE[:terms] if terms < 8 else colormaps["viridis"].resampled(terms)(range(terms))
    )
    colours += ["#555555"] * (len(mean) - terms - 1) + [PALE]
    edges = np.arange(len(species) + 1) - 0.5
    for part, row, colour in zip(shares[order].T, mean.itertuples(), colours, strict=True):
        label = f"{short(row.component)}, mean {row.estimate:.0%}"
        look: Look = {"color": colour, "label": f" {label}", "fill": True, "linewidth": 0}
        panel.stairs(left + part, edges, baseline=left, orientation="horizontal", **look)
        left = left + part
    names = [short(species[j]) for j in order] if named else []
    panel.hlines(edges[: len(names)], 0, 1, color="white", linewidth=0.8)
    panel.set_yticks(range(len(names)), names, fontsize=6.5)
    panel.set(
        xlim=(0, 1), ylim=(edges[0], edges[-1]), xlabel=f"Share of variance on the {words.scale}"
    )
    panel.set_ylabel("" if named else f"{len(species)} species, by share explained")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def traits(findings: Findings, words: Wording) -> Figure | None:
    sampled, pool = findings.of("popavg_trait"), findings.of("trait")
    if pool.empty:
        return None
    strength = np.abs(pool.estimate / pool.sd).to_numpy()
    shown = np.sort(np.argsort(-strength)[:MOST_TRAIT_ROWS])
    figure = Figure(figsize=(style.WIDTH * 0.8, 1.1 + 0.22 * shown.size), layout="constrained")
    panel, y = figure.subplots(), np.arange(shown.size)
    pool = pool.iloc[shown]
    for rows, shift, colour, marker, label in (
        (
            pool[["trait", "term"]].merge(sampled, how="left"),
            -0.15,
            BLUE,
            "o",
            "Among these species",
        ),
        (pool, 0.15 * bool(len(sampled)), style.ORANGE, "s", "In the species pool (Gamma)"),
    ):
        if rows.estimate.notna().any():
            panel.hlines(y + shift, rows.lower, rows.upper, color=colour, linewidth=1)
            panel.plot(rows.estimate, y + shift, marker, color=colour, markersize=3.5, label=label)
    names = [f"{short(row.trait, 24)} on {short(row.term, 24)}" for row in pool.itertuples()]
    panel.set_yticks(y, names)
    panel.set(ylim=(shown.size - 0.5, -0.5), xlabel="Trait effect, with 95% interval")
    panel.axvline(0, color="black", linewidth=0.6)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def _capital(text: str) -> str:
    return text.replace("one SD", "One SD", 1) if text.startswith("one SD of ") else text
