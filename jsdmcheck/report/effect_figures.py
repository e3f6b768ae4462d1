"""Figures of what a fit estimates. Each returns None when the model has nothing for it."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from jsdmcheck.analysis.estimates import Estimated, pair_matrix
from jsdmcheck.analysis.findings import Findings
from jsdmcheck.report import style
from jsdmcheck.report.pages import number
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
FURTHEST = 5  # an axis ends at this many times the reach of the typical interval
TRIANGLES = "Above: all pairs. Below: supported pairs"
SUPPORT = {
    "Positive": (BLUE, BLUE),
    "Negative": (VERMILION, VERMILION),
    "Interval includes zero": (GREY, "white"),
}


def responses(findings: Estimated, words: Wording) -> Figure | None:
    table, species = findings.responses, findings.dataset.community.species
    columns = [c for c in findings.dataset.coding.columns if c.alone and c.name in set(table.term)]
    if not (columns := columns[:MOST_PANELS]):
        return None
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
    lacking = np.flatnonzero(rows.estimate.isna())
    panel.plot(0 * lacking, lacking, "x", color="black", ms=4 if large else 1.5, mew=0.7)
    panel.axvline(0, color="black", linewidth=0.6)
    # One species that the data say little about must not flatten all the others.
    reach = FURTHEST * np.maximum(-rows.lower, rows.upper).median()
    if reach > 0:
        panel.set_xlim(
            *np.clip(
                panel.get_xlim(),
                -(far := max(reach, 1.1 * rows.estimate[rows.supported].abs().max())),
                far,
            )
        )
    panel.set_ylim(-0.8, len(rows) - 0.2)
    panel.locator_params("x", nbins=4)


def detection(findings: Estimated, words: Wording) -> Figure | None:
    if (coding := findings.dataset.visit_coding) is None:
        return None
    chances, effects, columns = (
        findings.of("detection"),
        findings.of("detection_effect"),
        coding.columns[1:4],
    )
    order, named = np.argsort(chances.estimate.to_numpy()), len(chances) <= MOST_NAMED
    figure, axes = panels(
        1 + len(columns), 4, 1.2 + 0.115 * len(chances) if named else 3.5, sharey=True
    )
    _intervals(axes[0], chances.iloc[order].assign(supported=True), named)
    axes[0].set(xlim=(0, 1), xlabel="Chance on the mean visit")
    for panel, column in zip(axes[1:], columns, strict=True):
        _intervals(panel, effects[effects.term == column.name].iloc[order], named)
        panel.set(title=wrapped(column.name, 22), xlabel="Effect on the logit scale")
    names = [short(name) for name in chances.species.iloc[order]] if named else []
    axes[0].set_yticks(range(len(names)), names, fontsize=6.5)
    axes[0].set_title("Detection")
    return figure


def associations(findings: Estimated, words: Wording) -> Figure | None:
    pairs, m = findings.of("latcor"), len(findings.dataset.community.species)
    if pairs.empty:
        return None
    side = min(style.WIDTH, 3.4 + 0.09 * m)
    figure = Figure(figsize=(side, side * 0.87), layout="constrained")
    image = _matrix(panel := figure.subplots(), findings, pairs, MOST_NAMED, min(8, 330 / m))
    panel.set_title(TRIANGLES)
    figure.colorbar(image, shrink=0.6, label="Residual correlation (latcor)")
    return figure


def level_associations(findings: Estimated, words: Wording) -> Figure | None:
    levels = list(findings.of("levelcor").groupby("level", sort=False))
    if not levels:
        return None
    figure, axes = panels(len(levels), 2, 3.4)
    size = min(7, 160 / len(findings.dataset.community.species))
    for panel, (name, pairs) in zip(axes, levels, strict=True):
        image = _matrix(panel, findings, pairs, MOST_NAMED // 2, size)
        panel.set_title(short(str(name)))
    figure.suptitle(TRIANGLES)
    figure.colorbar(image, ax=axes, shrink=0.6, label="The level's part of latcor")
    return figure


def _matrix(
    panel: Axes, findings: Estimated, pairs: pd.DataFrame, most: int, size: float
) -> AxesImage:
    species, order = findings.dataset.community.species, findings.association_order
    everything, supported = (
        pair_matrix(values, len(species))[np.ix_(order, order)]
        for values in (pairs.estimate, pairs.estimate * pairs.supported)
    )
    matrix = np.where(np.tri(len(species), dtype=bool), supported, everything)
    np.fill_diagonal(matrix, np.nan)
    colours = colormaps[style.DIVERGING].with_extremes(bad=GREY)
    image = panel.imshow(matrix, cmap=colours, vmin=-1, vmax=1, interpolation="none")
    names = [short(species[j], 24) for j in order] if len(species) <= most else []
    panel.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
    panel.set_yticks(range(len(names)), names, fontsize=size)
    panel.tick_params(length=0)
    panel.spines[:].set(visible=True, linewidth=0.5)
    panel.set_xlabel("" if names else f"{len(species)} species, with similar ones together")
    return image


def variance(findings: Estimated, words: Wording) -> Figure | None:
    table = findings.variance
    if table.empty or len(mean := table[table.species == ""]) == 1:
        return None
    species = table.species.unique()[1:]
    shares = table.estimate.to_numpy().reshape(-1, len(mean))[1:]
    order, named = np.argsort(-shares[:, -1]), len(species) <= MOST_NAMED
    height = (1.3 + 0.115 * len(species) if named else 4.5) + 0.06 * len(mean)
    figure = Figure(figsize=(style.WIDTH * 0.8, height), layout="constrained")
    panel, left = figure.subplots(), np.zeros(len(species))
    terms = int((mean.kind == "term").sum())
    colours = list(
        style.PALETTE[:terms] if terms < 8 else colormaps["viridis"].resampled(terms)(range(terms))
    )
    colours += [*map(str, np.linspace(0.25, 0.68, len(mean) - terms - 1)), PALE]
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


def fourth_corner(findings: Estimated, words: Wording) -> Figure | None:
    if (rows := findings.of("trait")).empty:
        return None
    traits, terms = rows.trait.unique(), rows.term.unique()
    estimate, supported = (
        rows[name].to_numpy().reshape(traits.size, -1) for name in ("estimate", "supported")
    )
    size = min(style.WIDTH, 3 + 0.6 * terms.size), min(9, 1.5 + 0.32 * traits.size)
    figure = Figure(figsize=size, layout="constrained")
    panel, limit = figure.subplots(), np.abs(np.nan_to_num(estimate)).max() + 1e-9
    colours = colormaps[style.DIVERGING].with_extremes(bad=GREY)
    image = panel.imshow(estimate, cmap=colours, vmin=-limit, vmax=limit, aspect="auto")
    for (row, column), value in (
        np.ndenumerate(estimate) if terms.size <= 12 and traits.size <= 30 else ()
    ):
        look: Look = {"color": "white" if abs(value) > 0.6 * limit else "black", "size": 7}
        weight = "bold" if supported[row, column] else "normal"
        panel.text(column, row, number(value), ha="center", va="center", weight=weight, **look)
    panel.set_xticks(
        range(terms.size), [short(name, 24) for name in terms], rotation=35, ha="right"
    )
    panel.set_yticks(range(traits.size), [short(name, 24) for name in traits])
    panel.tick_params(length=0)
    panel.spines[:].set(visible=False)
    figure.colorbar(image, shrink=0.8, label="Change in slope")
    return figure


def _capital(text: str) -> str:
    return text.replace("one SD", "One SD", 1) if text.startswith("one SD of ") else text
