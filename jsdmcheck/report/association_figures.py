"""What associations mean: odds ratios along gradients, and clusters of species."""

import numpy as np
from matplotlib.figure import Figure

from jsdmcheck.analysis.findings import Findings
from jsdmcheck.report.effect_figures import MOST_NAMED
from jsdmcheck.report.style import GREY, PALETTE, VERMILION, WIDTH, panels, short
from jsdmcheck.report.terms import Wording

MOST_GRADIENTS = 6


def odds_ratios(findings: Findings, words: Wording) -> Figure | None:
    if not (curves := list(findings.pair_curves.items())[:MOST_GRADIENTS]):
        return None
    figure, axes = panels(len(curves), 3, 2.6, sharey=True)
    figure.set_figheight(figure.get_figheight() + 0.6)
    for panel, (name, table) in zip(axes, curves, strict=True):
        is_category = table.value.nunique() < 3 or table.value.dtype.kind != "f"
        pairs = table.groupby(["species", "species_2"], sort=False)
        for number, (colour, ((first, second), rows)) in enumerate(
            zip(PALETTE, pairs, strict=False)
        ):
            label, ends = (
                f" {short(str(first), 20)} and {short(str(second), 20)}",
                (rows.logodds_lower, rows.logodds_upper),
            )
            x = np.arange(len(rows)) + 0.08 * (number - 2.5) if is_category else rows.value
            if is_category:
                panel.vlines(x, *ends, color=colour, linewidth=0.8)
                panel.set_xticks(
                    range(len(rows)), [short(words.amount(name, own), 12) for own in rows.value]
                )
            else:
                panel.fill_between(x, *ends, color=colour, alpha=0.08, linewidth=0)
            panel.plot(
                x,
                rows.logodds_estimate,
                "o" if is_category else "-",
                ms=3,
                color=colour,
                label=label,
            )
        panel.axhline(0, color=GREY, linewidth=0.6)
        panel.set_xlabel(short(words.axis(name)))
    figure.supylabel("Log odds ratio")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, fontsize=7
    )
    return figure


def clusters(findings: Findings, words: Wording) -> Figure | None:
    if (found := findings.clustering) is None:
        return None
    members, m = (
        found.members.sort_values(["cluster", "cohesion"], ascending=[True, False]),
        len(found.members),
    )
    figure = Figure(figsize=(WIDTH, 5.2), layout="constrained")
    matrix, number = figure.subplots(1, 2, width_ratios=(4, 1))
    image = matrix.imshow(
        found.together[np.ix_(members.index, members.index)],
        cmap="Blues",
        vmin=0,
        vmax=1,
        interpolation="none",
    )
    for edge in np.flatnonzero(np.diff(members.cluster)) + 0.5:
        matrix.axhline(edge, color=VERMILION, linewidth=0.4)
        matrix.axvline(edge, color=VERMILION, linewidth=0.4)
    names = [short(name, 22) for name in members.species] if m <= MOST_NAMED else []
    matrix.set_yticks(range(len(names)), names, fontsize=min(7, 270 / m))
    matrix.set(xticks=[], xlabel=f"The {m} species in the same order, by cluster")
    figure.colorbar(image, location="top", shrink=0.5, label="Probability of sharing a cluster")
    number.barh(found.counts.index, found.counts, height=0.7)
    number.set(xlabel="Probability", ylabel="Number of clusters")
    number.locator_params("y", integer=True, min_n_ticks=1)
    return figure
