"""Sites, species and covariates on the leading axes."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure

from jsdmcheck.analysis.estimates import Estimated
from jsdmcheck.model.ordination import KINDS, Ordination
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.diagnostics import Z_95
from jsdmcheck.report.labels import place_labels
from jsdmcheck.report.style import BLUE, GREY, PRINT_DPI, VERMILION, Look, panels, short
from jsdmcheck.report.terms import Wording

MOST_SETS, MOST_SPECIES, MOST_NAMED_SITES, MOST_REGIONS = 3, 15, 50, 100
RADIUS_95 = 2.4477  # of a standard normal in the plane
FADED = "#E8A880"
type Labels = Callable[[], None]


def ordination(findings: Estimated, words: Wording) -> Figure | None:
    if not (sets := findings.ordinations[:MOST_SETS]):
        return None
    figure, axes = panels(2 * len(sets), 2, 3.7)
    figure.set_dpi(PRINT_DPI)  # Text is measured as it will be drawn.
    labels: list[Labels] = []
    for own, left, right in zip(sets, axes[::2], axes[1::2], strict=True):
        title = (
            f"{own.kind.capitalize()} axes"
            if own.kind in KINDS
            else f"The level {short(own.kind, 20)}"
        )
        if own.scores.shape[1] == 1:
            _one_axis(left, right, findings, own, title)
        else:
            labels += [_sites(left, findings, own, title), _biplot(right, findings, own)]
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for place in labels:
        place()
    return figure


def _units(findings: Estimated, own: Ordination) -> tuple[np.ndarray, list[str]]:
    """One site of each unit, and its name."""
    dataset = findings.dataset
    for level in dataset.community.levels:
        if level.name == own.kind and level.name in dataset.survey.covariates:
            values = dataset.survey.covariates[level.name][level.first_sites]
            return level.first_sites, [f"{v:g}" if isinstance(v, float) else str(v) for v in values]
    return np.arange(len(own.scores)), dataset.survey.sites


def _frame(panel: Axes, title: str, points: Floats) -> None:
    """Square, and fixed, so that labels stay where they are put."""
    low, high = points.min(axis=0), points.max(axis=0)
    (x, y), half = (low + high) / 2, 0.62 * (high - low).max() + 1e-6
    panel.axhline(0, color=GREY, linewidth=0.4)
    panel.axvline(0, color=GREY, linewidth=0.4)
    panel.set(title=title, xlabel="Axis 1", ylabel="Axis 2", aspect="equal")
    panel.set(xlim=(x - half, x + half), ylim=(y - half, y + half))


def _sites(panel: Axes, findings: Estimated, own: Ordination, title: str) -> Labels:
    rows, names = _units(findings, own)
    points, some = own.scores[rows, :2], slice(None, None, -(-rows.size // MOST_REGIONS))
    values, vectors = np.linalg.eigh(np.nan_to_num(own.score_covariance[rows[some], :2, :2]))
    widths, heights = 2 * RADIUS_95 * np.sqrt(np.maximum(values, 0)).T
    angles = np.degrees(np.arctan2(vectors[:, 1, 0], vectors[:, 0, 0]))
    look: Look = {"facecolors": "none", "edgecolors": BLUE, "linewidths": 0.4, "alpha": 0.3}
    regions = EllipseCollection(
        widths,
        heights,
        angles,
        units="xy",
        offsets=points[some],
        offset_transform=panel.transData,
        **look,
    )
    panel.add_collection(regions, autolim=False)
    panel.plot(*points.T, "o", color=BLUE, ms=3 if rows.size <= 300 else 1.2, mew=0)
    _frame(panel, f"{title}, with 95% regions", points)
    count = rows.size if rows.size <= MOST_NAMED_SITES else 0
    return partial(
        place_labels,
        panel,
        points[:count],
        [short(n, 16) for n in names[:count]],
        ["black"] * count,
    )


def _biplot(panel: Axes, findings: Estimated, own: Ordination) -> Labels:
    community, scores = findings.dataset.community, own.scores[:, :2]
    reach = float(np.quantile(np.linalg.norm(scores, axis=1), 0.95))
    panel.plot(*scores.T, "o", color="#BBBBBB", ms=2.5 if len(scores) <= 300 else 1, mew=0)
    species, points = _leading_species(own, reach)
    panel.plot(*points.T, "^", color=BLUE, ms=4, mew=0)
    tips = _stretched(own.coefficients[0, :, :2], 0.9 * reach)
    clear = (np.abs(own.coefficients[0]) > Z_95 * own.coefficients[1])[:, :2].any(axis=1)
    colours = [VERMILION if one else FADED for one in clear]
    for tip, colour in zip(np.nan_to_num(tips), colours, strict=True):
        arrow: Look = {"arrowstyle": "-|>", "color": colour, "lw": 0.9, "shrinkA": 0, "shrinkB": 0}
        panel.annotate("", tuple(tip), (0, 0), arrowprops=arrow | {"mutation_scale": 7})
    every = np.nan_to_num(np.vstack([tips, points]))
    shown = "Optima" if own.optima.size else "Largest loadings"
    _frame(panel, shown + (", and covariates" if tips.size else ""), np.vstack([every, scores]))
    names = [community.terms[a] for a in community.in_axes][: len(tips)]
    names += [community.species[j] for j in species]
    return partial(
        place_labels, panel, every, [short(n, 22) for n in names], colours + [BLUE] * len(points)
    )


def _leading_species(own: Ordination, reach: float) -> tuple[np.ndarray, Floats]:
    """Optima are in the units of the scores, and are shown if they lie among the sites."""
    points = (own.optima if own.optima.size else own.loadings)[0, :, :2]
    size = np.linalg.norm(points, axis=1)
    shown = np.flatnonzero(size < (1.5 * reach if own.optima.size else np.inf))
    shown = shown[np.argsort(-size[shown])[:MOST_SPECIES]]
    return shown, points[shown] if own.optima.size else _stretched(points[shown], reach)


def _stretched(vectors: Floats, length: float) -> Floats:
    return vectors * length / np.linalg.norm(np.nan_to_num(vectors), axis=1).max(initial=1e-12)


def _one_axis(left: Axes, right: Axes, findings: Estimated, own: Ordination, title: str) -> None:
    rows, names = _units(findings, own)
    _ranked(left, own.scores[rows, 0], np.sqrt(own.score_covariance[rows, 0, 0]), names)
    left.set(title=f"{title}, with 95% intervals", xlabel="Score on the one axis")
    estimate, sd = (own.optima if own.optima.size else own.loadings)[..., 0]
    shown = np.argsort(-np.abs(np.nan_to_num(estimate)) * (-1 if own.optima.size else 1))
    shown = shown[np.isfinite(estimate[shown])][: 2 * MOST_SPECIES]
    _ranked(
        right, estimate[shown], sd[shown], [findings.dataset.community.species[j] for j in shown]
    )
    right.set(title="Optima" if own.optima.size else "Largest loadings", xlabel="With 95% interval")


def _ranked(panel: Axes, estimate: Floats, sd: Floats, names: list[str]) -> None:
    order, named = np.argsort(estimate), len(names) <= 2 * MOST_SPECIES + 5
    y, half = np.arange(order.size), Z_95 * sd[order]
    panel.hlines(y, estimate[order] - half, estimate[order] + half, color=BLUE, lw=0.6, alpha=0.5)
    panel.plot(estimate[order], y, "o", color=BLUE, ms=3 if named else 1.2, mew=0)
    panel.axvline(0, color=GREY, linewidth=0.4)
    panel.set_yticks(
        y * 1 if named else [], [short(names[i], 22) for i in order] if named else [], size=6
    )
