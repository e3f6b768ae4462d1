"""COMPARISON.md and its HTML twin."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jsdmcheck.report.pages import number, render
from jsdmcheck.report.style import BLUE, GREY, panels, save, short, styled

SCORES = {"auc": "AUC", "tjur_r2": "Tjur's R²", "rank_correlation": "Rank correlation"}
CLEAR = 2  # standard errors


def headline(models: pd.DataFrame) -> str:
    best, others = models.iloc[0], models.iloc[1:]
    named = {title: best[column] for column, title in SCORES.items() if not np.isnan(best[column])}
    scores = ", ".join(
        [
            f"log score {number(best.log_score, 3)} a site",
            *(f"{title} {number(value)}" for title, value in named.items()),
        ]
    )
    lines = [f"On held-out sites: {scores}."]
    if len(others):
        close = others.model[
            others.converged & (others.difference >= -CLEAR * others.difference_se)
        ]
        lines = [
            f"Best on held-out sites: {best.model} ({best.family}, {best.formula or '~ 1'}, "
            f"{best.factors} factors), with {scores}.",
            f"Within {CLEAR} standard errors of it: {', '.join(close) or 'no other model'}.",
        ]
    if not models.converged.all():
        failed = ", ".join(models.model[~models.converged])
        lines.insert(0, f"NOT CONVERGED in some folds, so unreliable: {failed}.")
    return "\n".join(lines)


def comparison_pages(
    models: pd.DataFrame, species: pd.DataFrame, name: str, sizes: np.ndarray, group: str | None
) -> dict[str, bytes]:
    with styled():
        images = {"scores": save(_scores(models, species))}
    return render(
        "comparison.md",
        "COMPARISON",
        images,
        name=name,
        headline=headline(models).splitlines(),
        models=models.fillna({"formula": "", "trait_formula": ""}).to_dict("records"),
        n_species=len(species) // len(models),
        sizes=sizes.tolist(),
        group=group,
    )


def _scores(models: pd.DataFrame, species: pd.DataFrame) -> Figure:
    shown = [column for column in SCORES if models[column].notna().any()]
    figure, (joint, *others) = panels(1 + len(shown), 4, 1 + 0.35 * len(models), sharey=True)
    joint.errorbar(
        models.difference, models.index, xerr=CLEAR * models.difference_se, fmt="o", ms=4
    )
    joint.axvline(0, color=GREY, linewidth=0.6)
    joint.set_xlabel("Log score against the best")
    joint.set_yticks(models.index, map(short, models.model))
    joint.set_ylim(len(models) - 0.4, -0.6)
    height = species.model.map(list(models.model).index) + (species.index * 0.618 % 1 - 0.5) * 0.5
    for panel, column in zip(others, shown, strict=True):
        panel.plot(species[column], height, ".", color=GREY, markersize=3, alpha=0.6)
        panel.plot(models[column], models.index, "o", color=BLUE, markersize=5)
        panel.set_xlabel(SCORES[column])
    return figure
