"""Names beside points, placed so that they do not overlap."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from jsdmcheck.numerics.arrays import Floats

SIZE = 6
GAPS = (3, 9, 16, 24, 34, 46)  # in points, nearest first
TURNS = np.radians([0, 35, -35, 70, -70, 110, -110, 145, -145, 180])  # from straight outwards


def place_labels(panel: Axes, points: Floats, names: Sequence[str], colours: Sequence[str]) -> None:
    """In order of priority, once the layout is final. One that finds no room is left out."""
    scale, frame = panel.figure.dpi / 72, panel.get_window_extent()
    spots = panel.transData.transform(points)
    taken = [Bbox([spot - 1.5 * scale, spot + 1.5 * scale]) for spot in spots]
    for point, spot, name, colour in zip(points, spots, names, colours, strict=True):
        text = panel.annotate(
            name,
            point,
            (0, 0),
            textcoords="offset points",
            size=SIZE,
            color=colour,
            ha="center",
            va="center",
        )
        half = np.array(text.get_window_extent().size) / 2 + 0.5 * scale
        outwards = np.arctan2(*(spot - frame.get_points().mean(axis=0))[::-1])
        for gap, turn in product(GAPS, TURNS):
            way = np.array([np.cos(outwards + turn), np.sin(outwards + turn)])
            near = spot + gap * scale * way
            centre = near + half * np.clip(2 * way, -1, 1)
            box = Bbox([centre - half, centre + half])
            if all(
                frame.contains(*corner) for corner in box.get_points()
            ) and not box.count_overlaps(taken):
                text.set_position(tuple((centre - spot) / scale))
                taken.append(box)
                if gap > GAPS[0]:
                    line = panel.transData.inverted().transform([spot, near])
                    panel.plot(*line.T, color=colour, lw=0.3, scalex=False, scaley=False)
                break
        else:
            text.remove()
