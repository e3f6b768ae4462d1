"""A fit's report.md, report.html and figures."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from jsdmcheck.analysis.findings import Findings
from jsdmcheck.analysis.scores import INFLUENTIAL
from jsdmcheck.analysis.spatial import distance_unit
from jsdmcheck.data.coding import Column
from jsdmcheck.engines.interface import FIT_RULE
from jsdmcheck.model.community import INTERCEPT
from jsdmcheck.report import check_figures, effect_figures, gradient_figures, spatial_figures
from jsdmcheck.report.pages import MOST_ROWS, number, render
from jsdmcheck.report.style import for_print, styled
from jsdmcheck.report.terms import Wording

FIGURES = {
    "responses": effect_figures.responses,
    "traits": effect_figures.traits,
    "richness": gradient_figures.richness,
    "occurrence": gradient_figures.occurrence,
    "mean-response": gradient_figures.mean_response,
    "variance": effect_figures.variance,
    "associations": effect_figures.associations,
    "levels": effect_figures.level_associations,
    "correlogram": spatial_figures.correlogram,
    "map": spatial_figures.fitted_map,
    "detection": effect_figures.detection,
    "model-fit": check_figures.model_fit,
    "checks": check_figures.predictive_checks,
    "residuals": check_figures.residuals,
    "traces": check_figures.traces,
}
FIGURE_FILES = tuple(f"figures/{name}.{kind}" for name in FIGURES for kind in ("png", "pdf"))


def headline(record: dict) -> str:
    rhat, ess = number(record["max_rhat"], 4), number(record["min_ess"], 0)
    state = f"largest R-hat {rhat}, smallest ESS {ess}"
    if record["converged"]:
        return f"Converged after {record['sweeps']:,} sweeps a chain: {state}."
    cap = "at the cap of" if record["capped"] else "after the fixed"
    return (
        f"NOT CONVERGED {cap} {record['sweeps']:,} sweeps a chain: {state}, against limits of "
        f"{FIT_RULE.rhat} and {FIT_RULE.ess}. Do not report these results. "
        + (
            "Raise sampler.max_sweeps."
            if record["capped"]
            else "Remove sampler.draws, or raise it."
        )
    )


def figure_files(findings: Findings, record: dict) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    words = Wording.of(findings.dataset, record)
    with styled():
        for name, draw in FIGURES.items():
            if figure := draw(findings, words):
                files |= for_print(figure, f"figures/{name}")
    return files


def report_pages(
    findings: Findings, record: dict, files: Mapping[str, bytes], validation: dict | None
) -> dict[str, bytes]:
    """`files` holds the PNG figures, among others."""
    dataset, pairs, scores = findings.dataset, findings.of("latcor"), findings.scores
    columns, checks = dataset.coding.columns, findings.checks
    return render(
        "fit.md",
        "report",
        {name: files[path] for name in FIGURES if (path := f"figures/{name}.png") in files},
        linked=True,
        record=record,
        config=record["config"],
        headline=headline(record),
        validation=validation,
        notes=dataset.notes,
        words=Wording.of(findings.dataset, record),
        effects=[_effect(findings, column) for column in columns if column.alone],
        entangled=[_support(findings, column) for column in columns[1:] if not column.alone],
        traits=_trait_effects(findings),
        contrasts=findings.contrasts.to_dict("records")[:MOST_ROWS],
        richness=_first(findings.of("richness")),
        total=_first(findings.of("total_abund")),
        spreads=_spreads(findings),
        correlation=scores.rank_correlation.describe(),
        variance=findings.variance[findings.variance.species == ""].to_dict("records"),
        pairs=_counts(pairs) | {"top": _most_telling(pairs[pairs.supported])},
        levels=_pairs_by(findings.of("levelcor"), ["level"]),
        lags=_lags(findings),
        rho=_first(findings.of("rho")),
        signal=findings.signal,
        detection=_detection(findings),
        auc=scores.auc.describe(),
        tjur=scores.tjur_r2.describe(),
        waic=findings.waic,
        influential=INFLUENTIAL,
        checks=checks,
        richness_sd=_first(checks.richness_sd),
        mixing=_mixing(findings.estimates),
        rule=FIT_RULE,
    )


def _counts(rows: pd.DataFrame) -> dict:
    positive, negative = int((rows.lower > 0).sum()), int((rows.upper < 0).sum())
    unclear = len(rows) - positive - negative
    return {"total": len(rows), "positive": positive, "negative": negative, "unclear": unclear}


def _most_telling(rows: pd.DataFrame, most: int = MOST_ROWS) -> list[dict]:
    """The rows whose intervals lie furthest from zero, from the highest estimate down."""
    distance = pd.concat([rows.lower, -rows.upper], axis=1).max(axis=1)
    chosen = rows.loc[distance.nlargest(most).index]
    return chosen.sort_values("estimate", ascending=False).to_dict("records")


def _support(findings: Findings, column: Column) -> dict:
    rows = findings.responses
    return {"column": column} | _counts(rows[rows.term == column.name])


def _first(rows: pd.DataFrame) -> dict | None:
    return next(iter(rows.to_dict("records")), None)


def _effect(findings: Findings, column: Column) -> dict:
    gamma = findings.of("comm_mean")
    tables = (
        findings.responses,
        findings.of("comm_popavg"),
        gamma[gamma.interpreted],
        findings.changes,
    )
    species, average, pool, change = (table[table.term == column.name] for table in tables)
    share = max(3, MOST_ROWS // sum(other.alone for other in findings.dataset.coding.columns))
    return _support(findings, column) | {
        "average": _first(average),
        "pool": _first(pool),
        "ratio": _first(np.exp(pool[["estimate", "lower", "upper"]])),
        "change": _first(change),
        "top": _most_telling(species, share),
    }


def _trait_effects(findings: Findings) -> list[dict]:
    """Each Gamma, beside the trend among the sampled species where their family has one."""
    terms = {column.name: column for column in findings.dataset.coding.columns}
    traits = {column.name: column for column in findings.dataset.trait_coding.columns}
    sampled = {
        (row["trait"], row["term"]): row for row in findings.of("popavg_trait").to_dict("records")
    }
    pool = findings.of("trait")
    if any(spread != 1 for spread in findings.dataset.survey.spread):
        pool = pool[pool.term != INTERCEPT]  # Standardising has removed what it would explain.
    return [
        {"pool": row, "sampled": sampled.get((row["trait"], row["term"]))}
        | {"trait": traits.get(row["trait"]), "term": terms[row["term"]]}
        for row in (pool.to_dict("records") if len(pool) <= MOST_ROWS else _most_telling(pool))
    ]


def _spreads(findings: Findings) -> dict:
    """Per-species rows other than responses, as a table of species by class."""
    rows = findings.estimates
    rows = rows[rows["class"].isin(["abund", "mean_class", "latent_sd", "dispersion"])]
    by_species: dict[str, dict] = {}
    for row in rows.to_dict("records"):
        by_species.setdefault(row["species"], {})[row["class"]] = row
    return {"classes": list(rows["class"].unique()), "species": by_species}


def _pairs_by(pairs: pd.DataFrame, keys: list[str]) -> list[dict]:
    groups = pairs.groupby(keys, sort=False)
    return [dict(zip(keys, key, strict=True)) | _counts(rows) for key, rows in groups]


def _lags(findings: Findings) -> list[dict]:
    """For each level and distance: the species' own correlations, and their pairs'."""
    pairs = _pairs_by(findings.of("spatialcor"), ["level", "distance"])
    own = findings.of("autocor").groupby(["level", "distance"], sort=False)
    return [
        {"level": level, "distance": distance, "mean": rows.estimate.mean()}
        | {
            "unit": distance_unit(findings.dataset, level),
            "top": _first(rows.nlargest(1, "estimate")),
        }
        | {"pairs": pairs[position] if pairs else None}
        for position, ((level, distance), rows) in enumerate(own)
    ]


def _detection(findings: Findings) -> dict | None:
    if (coding := findings.dataset.visit_coding) is None:
        return None
    chances, effects, means = map(findings.of, ("detection", "detection_effect", "detection_mean"))
    return {
        "species": chances.sort_values("estimate").to_dict("records"),
        "effects": [
            {"column": column, "mean": _first(means[means.term == column.name])}
            | _counts(effects[effects.term == column.name])
            for column in coding.columns[1:]
        ],
    }


def _mixing(estimates: pd.DataFrame) -> list[dict]:
    """An undefined R-hat is shown as such, not skipped."""
    return [
        {
            "class": name,
            "interpreted": rows.interpreted.all(),
            "rows": len(rows),
            "rhat": rows.rhat.max(skipna=False),
            "ess_bulk": rows.ess_bulk.min(skipna=False),
            "ess_tail": rows.ess_tail.min(skipna=False),
            "short": int((~rows.converged).sum()),
        }
        for name, rows in estimates.groupby("class", sort=False)
    ]
