"""What all figures share: colours, panels and saving."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PALETTE = (BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", VERMILION, "#F0E442", "#000000")
GREY, PALE = "#7F7F7F", "#D9D9D9"
DIVERGING = "RdBu"  # red is negative and blue positive, as with VERMILION and BLUE
type Look = dict[str, Any]  # keyword arguments for matplotlib
MOST_PANELS = 12
PRINT_DPI = 300
WIDTH = 7.2  # inches: a journal's full page
STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": matplotlib.cycler(color=PALETTE),  # type: ignore[attr-defined]
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "figure.labelsize": 8,
    "figure.titlesize": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # text that a journal can edit
    "text.parse_math": False,  # a name with $ in it is a name
    "text.usetex": False,
}


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(count: int, columns: int, height: float, **shared: Any) -> tuple[Figure, list[Axes]]:
    """`count` panels in reading order, each row `height` inches tall."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    width = WIDTH if columns > 1 else WIDTH * 0.65
    figure = Figure(figsize=(width, rows * height), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def short(name: str, width: int = 32) -> str:
    return name if len(name) <= width else name[: width - 9] + "…" + name[-8:]


def wrapped(title: str, width: int = 30) -> str:
    return textwrap.fill(short(title, 3 * width), width)


def save(figure: Figure, kind: str = "png", dpi: int = 130) -> bytes:
    buffer = io.BytesIO()
    undated = {"CreationDate": None} if kind == "pdf" else None
    # Left to savefig, the layout would cost a whole extra drawing in each format.
    if layout := figure.get_layout_engine():
        layout.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(buffer, format=kind, dpi=dpi, metadata=undated)
    return buffer.getvalue()


def for_print(figure: Figure, stem: str) -> dict[str, bytes]:
    return {f"{stem}.{kind}": save(figure, kind, PRINT_DPI) for kind in ("png", "pdf")}
