"""Figures of spatial and temporal levels."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from jsdmcheck.analysis.findings import Findings
from jsdmcheck.analysis.spatial import Map, distance_unit, mapped_column
from jsdmcheck.report.style import BLUE, DIVERGING, GREY, for_print, panels, save, short, styled
from jsdmcheck.report.terms import Wording
from jsdmcheck.simulator.surfaces import Surfaces


def correlogram(findings: Findings, words: Wording) -> Figure | None:
    if findings.correlograms.empty:
        return None
    levels = list(findings.correlograms.groupby("level", sort=False))
    figure, axes = panels(len(levels), 2, 2.7, sharey=True)
    for panel, (name, rows) in zip(axes, levels, strict=True):
        mean = rows[rows.species == ""]
        lines = rows.estimate.to_numpy().reshape(len(mean), -1)[:, 1:]
        each, *_ = panel.plot(mean.distance, lines, color=GREY, linewidth=0.5, alpha=0.6)
        panel.fill_between(mean.distance, mean.lower, mean.upper, color=BLUE, alpha=0.25, lw=0)
        (average,) = panel.plot(mean.distance, mean.estimate, color=BLUE, linewidth=2)
        unit = distance_unit(findings.dataset, str(name))
        panel.set(xlabel=f"Distance in {short(str(name))}" + f" ({unit})" * bool(unit), xlim=0)
    axes[0].set(ylabel="Residual correlation", ylim=0)
    axes[0].legend([each, average], ["One species", "Mean"])
    return figure


def fitted_map(findings: Findings, words: Wording) -> Figure | None:
    return _map(findings.map, words) if findings.map else None


def map_files(found: Map, words: Wording) -> dict[str, bytes]:
    with styled():
        return for_print(_map(found, words), "map")


def surface_maps(found: Surfaces) -> bytes:
    with styled():
        figure, (first, *others) = panels(4, 4, 2.2)
        reach = np.abs(found.shared).max()
        first.imshow(found.shared, cmap=DIVERGING, vmin=-reach, vmax=reach)
        first.set(title="Predictor (blue is high)", xticks=[], yticks=[])
        for panel, (name, present) in zip(others, found.presence.items(), strict=True):
            panel.imshow(
                present,
                cmap=ListedColormap(["#EEEEEE", BLUE]),
                vmin=0,
                vmax=1,
                interpolation="none",
            )
            panel.set(
                title=name.capitalize() + " (planted)" * (name == found.planted),
                xticks=[],
                yticks=[],
            )
        for panel in figure.axes:
            panel.spines[:].set_visible(False)
        return save(figure)


def _map(found: Map, words: Wording) -> Figure:
    layers = [("Richness", "Expected species", found.richness.estimate)] * bool(len(found.richness))
    chance = f"Probability of {words.record}"
    for name, rows in found.species.items():
        column = mapped_column(rows)
        layers.append((name, "Mean response" if column == "mean" else chance, rows[column]))
    x, *y = (_as_axis(values) for values in found.axes.values())
    stretch = 1 / np.cos(np.radians(y[0].mean())) if found.in_degrees else 1.0
    shape = stretch * np.ptp(y[0]) / np.ptp(x) if y and np.ptp(x) else 0.7
    figure, axes = panels(
        len(layers), 3, 0.6 + 1.6 * np.clip(shape, 0.6, 1.5), sharex=True, sharey=bool(y)
    )
    for panel, (name, label, values) in zip(axes, layers, strict=True):
        panel.set_title(short(name, 26))
        panel.tick_params(labelsize=6)
        if y:
            _dots(
                panel,
                x,
                y[0],
                values.to_numpy(),
                label,
                Normalize(0, 1) if label == chance else Normalize(),
            )
            panel.set_aspect(stretch)
        else:
            panel.plot(x, values, ".", color=BLUE, markersize=3, rasterized=True)
            panel.set_ylabel(label, fontsize=6.5)
            panel.tick_params("x", rotation=45)
    for label_axis, name in zip((figure.supxlabel, figure.supylabel), found.axes, strict=False):
        label_axis(words.axis(name))
    return figure


def _dots(
    panel: Axes, x: np.ndarray, y: np.ndarray, values: np.ndarray, label: str, norm: Normalize
) -> None:
    size = np.clip(7000 / len(x), 0.6, 20)
    dots = panel.scatter(x, y, size, values, norm=norm, linewidths=0, rasterized=True)
    panel.locator_params(nbins=3)
    panel.ticklabel_format(useOffset=False, style="plain")
    bar = panel.figure.colorbar(dots, cax=panel.inset_axes((1.03, 0, 0.05, 1)))
    bar.set_label(label, fontsize=6)
    bar.ax.tick_params(labelsize=6)


def _as_axis(values: np.ndarray) -> np.ndarray:
    return values if values.dtype.kind == "f" else values.astype("datetime64[s]")
