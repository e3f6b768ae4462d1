"""COMPARISON.md and its HTML twin, for models that are ranked by a criterion."""

import pandas as pd
from matplotlib.figure import Figure

from jsdmcheck.report.pages import MOST_ROWS, number, render
from jsdmcheck.report.style import BLUE, GREY, panels, save, short, styled

NAMES = {"aic": "AIC", "aicc": "AICc", "bic": "BIC"}
CLOSE = 2


def headline(models: pd.DataFrame, criterion: str) -> str:
    best, others, name = models.iloc[0], models.iloc[1:], NAMES[criterion]
    if not best.converged:
        return "NOT CONVERGED: no model reached a maximum, so none can be chosen."
    if pd.isna(best[criterion]):
        return f"{name} is undefined: no model has more records than parameters."
    close = others.model[others.converged & (others.difference < CLOSE)]
    value = f"{number(best[criterion], 1)} on {best.df} df"
    lines = [f"Lowest {name}: {best.model} ({_label(best)}), with {value}."]
    lines += [f"Within {CLOSE} of it: {', '.join(close) or 'no other model'}."] * bool(len(others))
    warnings = {
        "NOT CONVERGED, so ranked last": ~models.converged,
        "A loading runs off, so the likelihood is doubtful": models.diverging_loadings > 0,
    }
    named = [
        f"{text}: {', '.join(models.model[own])}." for text, own in warnings.items() if own.any()
    ]
    return "\n".join(named + lines)


def _label(model: pd.Series) -> str:
    parts = model.family, model.formula, f"{model.factors} factors", model.structure
    traits = [f"traits {model.trait_formula}"] if pd.notna(model.trait_formula) else []
    return ", ".join([*(part for part in parts if pd.notna(part) and part), *traits])


def pages(models: pd.DataFrame, tests: pd.DataFrame, name: str, criterion: str) -> dict[str, bytes]:
    shown = models[:MOST_ROWS]
    with styled():
        images = {"criteria": save(_differences(shown, criterion))}
    return render(
        "selection.md",
        "COMPARISON",
        images,
        name=name,
        criterion=NAMES[criterion],
        headline=headline(models, criterion).splitlines(),
        models=shown.fillna({"formula": "", "trait_formula": ""}).to_dict("records"),
        total=len(models),
        tests=tests[tests.simpler.isin(shown.model) & tests.larger.isin(shown.model)].to_dict(
            "records"
        ),
    )


def _differences(models: pd.DataFrame, criterion: str) -> Figure:
    figure, (panel,) = panels(1, 1, 0.9 + 0.2 * len(models))
    panel.hlines(models.index, 0, models.difference, color=GREY, linewidth=0.6)
    panel.plot(models.difference, models.index, "o", color=BLUE, markersize=4)
    panel.set_yticks(models.index, map(short, models.model))
    panel.set(ylim=(len(models) - 0.4, -0.6), xlabel=f"{NAMES[criterion]} above the lowest")
    return figure
