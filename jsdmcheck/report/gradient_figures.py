"""Figures of what a fit expects along each covariate."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jsdmcheck.analysis.findings import Findings
from jsdmcheck.report import style
from jsdmcheck.report.style import (
    BLUE,
    GREY,
    MOST_PANELS,
    Look,
    panels,
    short,
    wrapped,
)
from jsdmcheck.report.terms import Wording


def richness(findings: Findings, words: Wording) -> Figure | None:
    curves = list(findings.richness_curves.items())[:MOST_PANELS]
    pairs = list(findings.interactions.items())[:MOST_PANELS]
    if not curves:
        return None
    figure, axes = panels(len(curves) + len(pairs), 3, 2.4, sharey=True)
    for panel, (name, curve) in zip(axes, curves, strict=False):
        _band(panel, curve, BLUE)
        _gradient_axis(panel, findings, name, words)
    for panel, ((name, other), given) in zip(axes[len(curves) :], pairs, strict=True):
        for colour, (value, curve) in zip(style.PALETTE, given.items(), strict=False):
            _band(panel, curve, colour, f" {short(words.amount(other, value), 16)}")
        panel.legend(title=short(other, 20), fontsize=6.5, title_fontsize=6.5)
        _gradient_axis(panel, findings, name, words)
    figure.supylabel("Expected richness")
    return figure


def occurrence(findings: Findings, words: Wording) -> Figure | None:
    if figure := _by_species(findings, words, "estimate", f"Probability of {words.record}"):
        figure.axes[0].set_ylim(0, 1)
    return figure


def mean_response(findings: Findings, words: Wording) -> Figure | None:
    figure = _by_species(findings, words, "mean", "Mean response")
    if figure and (words.all("counts") or len(words.columns.hurdles) == words.columns.n_species):
        top = max(curve["mean"].max() for curve in findings.species_curves.values())
        figure.axes[0].set(yscale="log")
        figure.axes[0].yaxis.set_major_formatter("{x:g}")
        figure.axes[0].yaxis.set_minor_formatter("")
        figure.axes[0].set_ylim(max(figure.axes[0].get_ylim()[0], top / 1e5), 1.5 * top)
    return figure


def _by_species(findings: Findings, words: Wording, column: str, title: str) -> Figure | None:
    curves = [item for item in findings.species_curves.items() if column in item[1]][:MOST_PANELS]
    if not curves:
        return None
    curves = [(name, curve[curve[column].notna()]) for name, curve in curves]
    species = list(curves[0][1].species.unique())
    few = len(species) <= len(style.PALETTE)
    figure, axes = panels(len(curves), 3, 2.6, sharey=True)
    for panel, (name, curve) in zip(axes, curves, strict=False):
        x = _positions(curve.value[:: len(species)])
        lines = curve[column].to_numpy().reshape(-1, len(species))
        faint: Look = {"color": GREY, "linewidth": 0.6, "alpha": min(0.8, 5 / len(species) ** 0.5)}
        drawn = panel.plot(x, lines, marker="." if len(x) < 20 else "", **({} if few else faint))
        if not few:
            drawn = drawn[:1] + panel.plot(x, lines.mean(axis=1), color=BLUE, linewidth=2)
        _gradient_axis(panel, findings, name, words)
    labels = [f" {short(name, 22)}" for name in species] if few else ["One species", "Mean"]
    figure.legend(drawn, labels, loc="outside upper center", ncols=4 if len(curves) > 1 else 2)
    figure.supylabel(title)
    return figure


def _positions(values: pd.Series) -> np.ndarray:
    return values.to_numpy() if values.dtype.kind == "f" else np.arange(len(values))


def _band(panel: Axes, curve: pd.DataFrame, colour: str, label: str = "") -> None:
    x = _positions(curve.value)
    if curve.value.dtype.kind == "f" and len(curve) > 2:
        panel.fill_between(x, curve.lower, curve.upper, color=colour, alpha=0.2, linewidth=0)
        panel.plot(x, curve.estimate, color=colour, label=label)
    else:
        x = x + 0.07 * len(panel.collections)
        panel.vlines(x, curve.lower, curve.upper, color=colour)
        panel.plot(x, curve.estimate, "o", color=colour, markersize=4, label=label)


def _gradient_axis(panel: Axes, findings: Findings, name: str, words: Wording) -> None:
    values = findings.species_curves[name].value.drop_duplicates()
    panel.set_xlabel(wrapped(words.axis(name)))
    if values.dtype.kind == "f" and len(values) > 2:
        sites = np.quantile(findings.dataset.survey.covariates[name], np.linspace(0, 1, 101))
        rug = panel.get_xaxis_transform()
        panel.vlines(sites, 0, 0.025, transform=rug, color="black", linewidth=0.3)
        panel.locator_params("x", nbins=5)
    else:
        labels = [short(words.amount("", value), 16) for value in values]
        turned = sum(map(len, labels)) > 24
        size = min(8, 130 / len(labels))
        panel.set_xticks(range(len(labels)), labels, rotation=90 * turned, fontsize=size)
        panel.set_xlim(-0.5, len(labels) - 0.5)
