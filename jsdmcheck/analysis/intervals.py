"""A mean and a central 95% interval, under the column names that every table uses."""

import numpy as np

from jsdmcheck.numerics.diagnostics import INTERVAL, sorted_quantile


def interval(draws: np.ndarray, prefix: str = "", median: bool = False) -> dict[str, np.ndarray]:
    """The draws are on the last axis."""
    ordered = np.sort(draws, axis=-1)
    lower, upper = (sorted_quantile(ordered, p) for p in INTERVAL)
    estimate = sorted_quantile(ordered, 0.5) if median else draws.mean(axis=-1, dtype=float)
    named = {"estimate": estimate, "lower": lower, "upper": upper}
    return {prefix + name: np.asarray(values, float)[()] for name, values in named.items()}
