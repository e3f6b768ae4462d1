"""Which figures a fit gets."""

from collections.abc import Callable

from jsdmcheck.analysis.estimates import Estimated
from jsdmcheck.analysis.maximum import MaximumFindings
from jsdmcheck.report import (
    association_figures,
    check_figures,
    effect_figures,
    gradient_figures,
    ordination_figures,
    spatial_figures,
)
from jsdmcheck.report.style import for_print, styled
from jsdmcheck.report.terms import Wording

SHARED: dict[str, Callable] = {
    "ordination": ordination_figures.ordination,
    "responses": effect_figures.responses,
    "variance": effect_figures.variance,
    "associations": effect_figures.associations,
    "levels": effect_figures.level_associations,
    "detection": effect_figures.detection,
    "residuals": check_figures.residuals,
}
OF_SAMPLER: dict[str, Callable] = {
    "traits": effect_figures.traits,
    "richness": gradient_figures.richness,
    "occurrence": gradient_figures.occurrence,
    "mean-response": gradient_figures.mean_response,
    "odds-ratios": association_figures.odds_ratios,
    "clusters": association_figures.clusters,
    "correlogram": spatial_figures.correlogram,
    "map": spatial_figures.fitted_map,
    "model-fit": check_figures.model_fit,
    "checks": check_figures.predictive_checks,
    "traces": check_figures.traces,
}
OF_MAXIMUM: dict[str, Callable] = {"fourth-corner": effect_figures.fourth_corner}
FIGURES = (*SHARED, *OF_SAMPLER, *OF_MAXIMUM)
FIGURE_FILES = tuple(f"figures/{name}.{kind}" for name in FIGURES for kind in ("png", "pdf"))


def figure_files(findings: Estimated, record: dict) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    words = Wording.of(findings.dataset, record)
    own = OF_MAXIMUM if isinstance(findings, MaximumFindings) else OF_SAMPLER
    with styled():
        for name, draw in (SHARED | own).items():
            if figure := draw(findings, words):
                files |= for_print(figure, f"figures/{name}")
    return files
