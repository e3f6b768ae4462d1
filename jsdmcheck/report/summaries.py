"""Rows of estimates, counted and chosen for a page."""

import pandas as pd

from jsdmcheck.report.pages import MOST_ROWS


def counts(rows: pd.DataFrame) -> dict:
    """Of the rows that have an interval."""
    rows = rows[rows.lower.notna()]
    positive, negative = int((rows.lower > 0).sum()), int((rows.upper < 0).sum())
    unclear = len(rows) - positive - negative
    return {"total": len(rows), "positive": positive, "negative": negative, "unclear": unclear}


def most_telling(rows: pd.DataFrame, most: int = MOST_ROWS) -> list[dict]:
    """The rows whose intervals lie furthest from zero, from the highest estimate down."""
    distance = pd.concat([rows.lower, -rows.upper], axis=1).max(axis=1).dropna()
    chosen = rows.loc[distance.nlargest(most).index]
    return chosen.sort_values("estimate", ascending=False).to_dict("records")


def first(rows: pd.DataFrame) -> dict | None:
    return next(iter(rows.to_dict("records")), None)


def pairs_by(pairs: pd.DataFrame, keys: list[str]) -> list[dict]:
    groups = pairs.groupby(keys, sort=False)
    return [dict(zip(keys, key, strict=True)) | counts(rows) for key, rows in groups]
