"""What the report says of a fit by the sampler."""

import numpy as np
import pandas as pd

from jsdmcheck.analysis.findings import Findings
from jsdmcheck.analysis.scores import INFLUENTIAL
from jsdmcheck.analysis.spatial import distance_unit
from jsdmcheck.data.coding import Column
from jsdmcheck.engines.interface import FIT_RULE
from jsdmcheck.model.community import INTERCEPT
from jsdmcheck.model.estimands import ESTIMANDS
from jsdmcheck.report.pages import MOST_ROWS, number
from jsdmcheck.report.summaries import counts, first, most_telling, pairs_by

MOST_ODDS = 15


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


def context(findings: Findings) -> dict:
    columns, checks, scores = findings.dataset.coding.columns, findings.checks, findings.scores
    return {
        "effects": [_effect(findings, column) for column in columns if column.alone],
        "entangled": [_support(findings, column) for column in columns[1:] if not column.alone],
        "traits": _trait_effects(findings),
        "contrasts": findings.contrasts.to_dict("records")[:MOST_ROWS],
        "richness": first(findings.of("richness")),
        "total": first(findings.of("total_abund")),
        "spreads": _spreads(findings),
        "correlation": scores.rank_correlation.describe(),
        "lags": _lags(findings),
        "odds": _clearest_odds(findings.pairs),
        "site_richness": first(findings.site_richness),
        "clustering": _clusters(findings),
        "rho": first(findings.of("rho")),
        "signal": findings.signal,
        "detection": _detection(findings),
        "auc": scores.auc.describe(),
        "tjur": scores.tjur_r2.describe(),
        "waic": findings.waic,
        "influential": INFLUENTIAL,
        "checks": checks,
        "richness_sd": first(checks.richness_sd),
        "mixing": _mixing(findings.estimates),
        "rule": FIT_RULE,
    }


def _support(findings: Findings, column: Column) -> dict:
    rows = findings.responses
    return {"column": column} | counts(rows[rows.term == column.name])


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
        "average": first(average),
        "pool": first(pool),
        "ratio": first(np.exp(pool[["estimate", "lower", "upper"]])),
        "change": first(change),
        "top": most_telling(species, share),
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
        for row in (pool.to_dict("records") if len(pool) <= MOST_ROWS else most_telling(pool))
    ]


def _spreads(findings: Findings) -> dict:
    """Per-species rows other than responses, as a table of species by class."""
    rows = findings.estimates
    rows = rows[rows["class"].isin(["abund", "mean_class", "latent_sd", "dispersion"])]
    by_species: dict[str, dict] = {}
    for row in rows.to_dict("records"):
        by_species.setdefault(row["species"], {})[row["class"]] = row
    return {"classes": list(rows["class"].unique()), "species": by_species}


def _clearest_odds(pairs: pd.DataFrame) -> list[dict]:
    if pairs.empty:
        return []
    ratios = pairs.rename(columns=lambda name: name.removeprefix("logodds_"))
    return most_telling(ratios[(ratios.lower > 0) | (ratios.upper < 0)], MOST_ODDS)


def _clusters(findings: Findings) -> dict | None:
    if findings.clustering is None:
        return None
    groups = findings.clustering.members.groupby("cluster")
    return {
        "count": first(findings.of("n_clusters")),
        "groups": [
            {"species": list(own.species), "cohesion": own.cohesion.mean()} for _, own in groups
        ],
    }


def _lags(findings: Findings) -> list[dict]:
    """For each level and distance: the species' own correlations, and their pairs'."""
    pairs = pairs_by(findings.of("spatialcor"), ["level", "distance"])
    own = findings.of("autocor").groupby(["level", "distance"], sort=False)
    return [
        {"level": level, "distance": distance, "mean": rows.estimate.mean()}
        | {
            "unit": distance_unit(findings.dataset, level),
            "top": first(rows.nlargest(1, "estimate")),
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
            {"column": column, "mean": first(means[means.term == column.name])}
            | counts(effects[effects.term == column.name])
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
        if not ESTIMANDS[str(name)].discrete
    ]
