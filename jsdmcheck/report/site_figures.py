"""Figures of the ways from checklists to sites."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, StrMethodFormatter

from jsdmcheck.checklists.comparison import Outcome
from jsdmcheck.checklists.export import occupancy
from jsdmcheck.checklists.methods import BASELINE, ORACLE
from jsdmcheck.data.checklists.picture import Picture
from jsdmcheck.report.style import BLUE, GREY, PALE, VERMILION, WIDTH, panels, short

MAPS_ACROSS = 5
COLOURS = colormaps["viridis"]


def labelled(method: str) -> str:
    return f"{method} (oracle)" if method == ORACLE else method


def by_method(panel: Axes, methods: Sequence[str]) -> np.ndarray:
    """A row for each, from the top down."""
    panel.set_yticks(range(len(methods)), [labelled(method) for method in methods])
    panel.set_ylim(len(methods) - 0.5, -0.5)
    return np.arange(len(methods))


def improvement(methods: pd.DataFrame, scores: pd.DataFrame) -> Figure:
    figure, (each, mean) = panels(2, 2, 0.8 + 0.22 * len(methods), sharey=True)
    rows = by_method(each, list(methods.method))
    for row, own in zip(rows, methods.to_dict("records"), strict=True):
        values, colour = scores.improvement[scores.method == own["method"]], BLUE
        colour = GREY if own["oracle"] else colour
        spread = row + np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
        each.plot(values, spread, "o", color=colour, ms=3, mew=0, alpha=0.6)
        mean.hlines(row, own["improvement_lower"], own["improvement_upper"], color=colour)
        mean.plot(own["improvement"], row, "o", color=colour, ms=4)
    for panel, title in ((each, "Each species"), (mean, "The mean, with its 95% interval")):
        panel.axvline(0, color="black", linewidth=0.6)
        panel.set_title(title)
    figure.supxlabel(f"Change in held-out AUC from {BASELINE}, %")
    return figure


def sizes(methods: pd.DataFrame) -> Figure:
    figure, (kept, size, single) = panels(3, 3, 0.8 + 0.22 * len(methods), sharey=True)
    rows = by_method(kept, list(methods.method))
    kept.barh(rows, methods.checklists_kept + methods.checklists_lost, color=PALE)
    kept.barh(rows, methods.checklists_kept, color=BLUE)
    kept.set_xlabel("Checklists kept")
    size.hlines(rows, methods.size_min, methods.size_max, color=PALE, linewidth=3)
    size.plot(methods.size_mean, rows, "o", color=BLUE, ms=4)
    size.set(xscale="log", xlabel="Visits to a site: mean and range")
    size.xaxis.set(major_formatter=StrMethodFormatter("{x:,g}"), minor_formatter=NullFormatter())
    single.barh(rows, methods.single_visit_share, color=BLUE)
    single.set(xlim=(0, 1), xlabel="Sites with one visit")
    single.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def maps(picture: Picture, species: str, layers: Sequence[Outcome]) -> Figure:
    """The panels are placed by hand, since a layout engine would take most of the time."""
    (low, high), across = picture.centres[[0, -1], [0, -1]], min(MAPS_ACROSS, len(layers))
    down, width = -(-len(layers) // across), min((WIDTH - 0.7) / across, 3.5)
    shape = float(np.clip(picture.aspect * (high - low)[1] / (high - low)[0], 0.3, 2))
    step = width * shape + 0.35
    size = np.array([across * width + 0.7, down * step + 0.5])
    figure = Figure(figsize=tuple(size))
    for position, own in enumerate(layers):
        corner = np.array(
            [position % across * width + 0.04, (down - 1 - position // across) * step + 0.25]
        )
        panel = figure.add_axes((*corner / size, *np.array([width - 0.08, width * shape]) / size))
        image = np.where(picture.covered[..., None], to_rgba(PALE), 0.0)
        image[picture.surveyed] = COLOURS(occupancy(picture, own))
        panel.imshow(image, origin="lower", extent=(low[0], high[0], low[1], high[1]))
        panel.set_aspect(picture.aspect)
        panel.set_axis_off()
        title = f"{labelled(own.method)}\n{own.flag or f'±{own.width / 2:.2f}'}"
        panel.set_title(title, fontsize=7, pad=2, y=1, color=VERMILION if own.flag else "black")
    bar = figure.add_axes((1 - 0.6 / size[0], 0.25 / size[1], 0.1 / size[0], 1 - 0.85 / size[1]))
    figure.colorbar(ScalarMappable(Normalize(0, 1), COLOURS), cax=bar, label="Occupancy")
    figure.suptitle(short(species, 70), y=1 - 0.05 / size[1])
    spans = (
        f"{short(n)} {a:,.7g} to {b:,.7g}" for n, a, b in zip(picture.axes, low, high, strict=True)
    )
    figure.text(0.01, 0.06 / size[1], f"North is up: {'; '.join(spans)}", fontsize=6, color=GREY)
    return figure
