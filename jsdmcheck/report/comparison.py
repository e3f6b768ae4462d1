"""COMPARISON.md and its HTML twin."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from jsdmcheck.report.pages import number, render
from jsdmcheck.report.style import BLUE, GREY, panels, save, short, styled

CLEAR = 2  # standard errors


def headline(models: pd.DataFrame) -> str:
    best, others = models.iloc[0], models.iloc[1:]
    scores = (
        f"log score {number(best.log_score, 3)} a site, AUC {number(best.auc)}, "
        f"Tjur's R² {number(best.tjur_r2)}"
    )
    lines = [f"On held-out sites: {scores}."]
    if len(others):
        close = others.model[others.difference >= -CLEAR * others.difference_se]
        lines = [
            f"Best on held-out sites: {best.model} ({best.formula or '~ 1'}, {best.factors} "
            f"factors), with {scores}.",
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
    figure, (joint, auc, tjur) = panels(3, 3, 1 + 0.35 * len(models), sharey=True)
    joint.errorbar(
        models.difference, models.index, xerr=CLEAR * models.difference_se, fmt="o", ms=4
    )
    joint.axvline(0, color=GREY, linewidth=0.6)
    joint.set_xlabel("Log score against the best")
    joint.set_yticks(models.index, map(short, models.model))
    joint.set_ylim(len(models) - 0.4, -0.6)
    height = species.model.map(list(models.model).index) + (species.index * 0.618 % 1 - 0.5) * 0.5
    for panel, column, title in ((auc, "auc", "AUC"), (tjur, "tjur_r2", "Tjur's R²")):
        panel.plot(species[column], height, ".", color=GREY, markersize=3, alpha=0.6)
        panel.plot(models[column], models.index, "o", color=BLUE, markersize=5)
        panel.set_xlabel(title)
    return figure
