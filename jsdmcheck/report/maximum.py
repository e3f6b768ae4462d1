"""What the report says of a fit by maximum likelihood."""

import numpy as np

from jsdmcheck.analysis.maximum import MaximumFindings
from jsdmcheck.analysis.ordination import ordination_tables
from jsdmcheck.analysis.selection import SAME
from jsdmcheck.engines.interface import BOUNDARY
from jsdmcheck.errors import listing
from jsdmcheck.report.pages import MOST_ROWS, number
from jsdmcheck.report.summaries import counts, most_telling

DOUBTFUL = 1.0  # log-likelihood units between an approximation and the integral


def headline(record: dict) -> str:
    value = f"log-likelihood {number(record['loglik'], 3)} ({record['objective']})"
    diverging = record["diverging_species"]
    if not record["converged"]:
        cause = (
            f"Estimates run off for {listing(diverging)}: leave those out, or"
            if diverging
            else "You could"
        )
        return (
            f"NOT CONVERGED: no maximum was found, and the last {value} is not one. Do not report "
            f"these results. {cause} fit fewer axes or terms, or try another model.method."
        )
    parts = [f"Converged: {value} on {record['df']:,} df, AICc {number(record['aicc'], 1)}."]
    agree = np.array(record["starts"], float) > record["loglik"] - SAME
    if not agree.all():
        parts.append(f"The starts disagree: {agree.sum()} of {agree.size} reached this maximum.")
        parts += ["A higher one may exist: raise model.starts."] * int(agree.sum() == 1)
    if diverging:
        parts.append(
            f"Some estimates do not exist for {len(diverging):,} species, and are flagged."
        )
    for flag, species in record.get("caveats", {}).items():
        parts.append(f"Flagged as {flag}: {len(species):,} species.")
    if _is_doubtful(record):
        integrated = number(record["integrated_loglik"], 1)
        parts.append(f"The approximation is poor here: finer quadrature gives {integrated}.")
    return " ".join(parts)


def _is_doubtful(record: dict) -> bool:
    """A bound is meant to be low. Any other objective should be close."""
    integrated = record["integrated_loglik"]
    return (
        "bound" not in record["objective"]
        and abs((integrated or np.nan) - record["loglik"]) > DOUBTFUL
    )


def context(findings: MaximumFindings) -> dict:
    dataset, estimates, responses = findings.dataset, findings.estimates, findings.responses
    tables = ordination_tables(dataset, findings.ordinations)
    columns = [own for own in dataset.coding.columns if own.name in set(responses.term)]
    share = max(3, MOST_ROWS // max(len(columns), 1))
    by_term = [(own, responses[responses.term == own.name]) for own in columns]
    spread = "dispersion" if len(findings.of("dispersion")) else "residual_sd"
    at_boundary = estimates[
        (estimates.flag == BOUNDARY) & estimates["class"].isin([spread, "extra_zeros"])
    ]
    pool = estimates[estimates["class"].isin(["comm_mean", "trait"])]
    return {
        "model": dataset.model,
        "has_traits": dataset.community.t.shape[1] > 1,
        "effects": [
            {"column": own, "top": most_telling(rows, share)} | counts(rows)
            for own, rows in by_term
        ],
        "prevalence": findings.of("prev").to_dict("records"),
        "detection": findings.of("detection").to_dict("records"),
        "detection_effects": most_telling(findings.of("detection_effect")),
        "pool": pool.to_dict("records") if len(pool) <= MOST_ROWS else most_telling(pool),
        "boundaries": {
            name: list(rows.species) for name, rows in at_boundary.groupby("class", sort=False)
        },
    } | {
        name: tables[name].to_dict("records") if tables else []
        for name in ("axes", "axis_coefficients", "loadings")
    }
