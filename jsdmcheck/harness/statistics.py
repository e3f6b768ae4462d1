"""How well estimates recover the truth, by row and by class. It knows no model."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from jsdmcheck.config.schema import Gate
from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.numerics.diagnostics import Z_95

NOMINAL = 0.95
NEGLIGIBLE = 0.05  # a true effect this small should seldom be supported
NEAR_BIAS_LIMIT = 0.8


@dataclass(frozen=True)
class Estimates:
    """Each array is converged replicates by rows."""

    truth: Floats
    estimate: Floats
    lower: Floats
    upper: Floats

    def of(self, rows: Flags) -> Estimates:
        return Estimates(*(array[:, rows] for array in vars(self).values()))

    @property
    def error(self) -> Floats:
        return self.estimate - self.truth

    @property
    def covered(self) -> Flags:
        return (self.lower <= self.truth) & (self.truth <= self.upper)

    @property
    def supported(self) -> Flags:
        return (self.lower > 0) | (self.upper < 0)

    @property
    def detected(self) -> Flags:
        """Supported, and with the right sign."""
        return np.where(self.truth > 0, self.lower > 0, (self.truth < 0) & (self.upper < 0))

    @property
    def null(self) -> Flags:
        """The rows whose truth is always zero."""
        return (self.truth == 0).all(axis=0)


class Rate(NamedTuple):
    value: float
    mcse: float
    lower: float
    upper: float
    trials: float  # the number of independent ones that would give that error


def coverage_limit(n: int, gate: Gate) -> float:
    return max(gate.min_coverage, NOMINAL - gate.standard_errors * _nominal_mcse(n))


def _nominal_mcse(n: int) -> float:
    return (NOMINAL * (1 - NOMINAL) / max(n, 1)) ** 0.5


@np.errstate(invalid="ignore", divide="ignore")
def by_row(found: Estimates, signed: Flags, gate: Gate) -> pd.DataFrame:
    """With no replicates every figure is NaN, never 0, and no row passes."""
    n = len(found.truth)
    truth, bias, coverage = (x.sum(axis=0) / n for x in (found.truth, found.error, found.covered))
    mcse = np.sqrt(((found.error - bias) ** 2).sum(axis=0) / (n * max(n - 1, 0)))
    relative, limit = gate.relative_bias * np.abs(truth), coverage_limit(n, gate)
    allowance = np.maximum(relative, gate.standard_errors * mcse)
    biased, short = ~(np.abs(bias) <= allowance), ~(coverage >= limit)
    # Where the truth is always zero, an interval misses it exactly when it is a false positive.
    miss = np.where(found.null & (n > 0), "false positives", "coverage")
    ratio = np.abs(bias) / allowance
    near_bias = (ratio > NEAR_BIAS_LIMIT) & (ratio < 1 / NEAR_BIAS_LIMIT)
    near_coverage = np.abs(coverage - limit) < _nominal_mcse(n)
    return pd.DataFrame(
        {
            "truth": truth,
            "estimate": found.estimate.sum(axis=0) / n,
            "bias": bias,
            "mcse": mcse,
            "coverage": coverage,
            **_power(found, signed, gate),
            "passed": ~biased & ~short,
            "failed_on": [
                " and ".join(["bias"] * int(a) + [str(name)] * int(b))
                for a, b, name in zip(biased, short, miss, strict=True)
            ],
            "borderline": (near_bias | near_coverage)
            & (near_bias | ~biased)
            & (near_coverage | ~short),
            "allowance": allowance,
            "allowance_from": np.where(relative >= allowance, "truth", "Monte Carlo error"),
            "coverage_mcse": np.sqrt(coverage * (1 - coverage) / n),
            "false_positives": np.where(found.null, 1 - coverage, np.nan),
            "rmse": np.sqrt((found.error**2).sum(axis=0) / n),
            "width": (found.upper - found.lower).sum(axis=0) / n,
        }
    )


def _power(found: Estimates, signed: Flags, gate: Gate) -> dict[str, Floats]:
    """A truth that never varies counts whatever its size. One that varies counts when large."""
    constant = np.isclose(found.truth, found.truth[:1], rtol=1e-9, atol=0).all(axis=0)
    constant &= len(found.truth) > 1
    eligible = signed & (np.abs(found.truth) > np.where(constant, 0, gate.effect_size))
    trials, effects = eligible.sum(axis=0), signed & (found.truth != 0)
    power = (found.detected & eligible).sum(axis=0) / trials
    lower, upper = wilson(power, trials)
    return {
        "power": power,
        "power_lower": lower,
        "power_upper": upper,
        "power_trials": trials,
        "overall_power": (found.detected & effects).sum(axis=0) / effects.sum(axis=0),
        "large_effects": trials / effects.sum(axis=0),
    }


def wilson(share: Floats | float, trials: np.ndarray) -> tuple[Floats, Floats]:
    """The 95% score interval of a proportion."""
    k = Z_95**2 / trials
    half = np.sqrt(k * share * (1 - share) + k**2 / 4)
    return np.maximum(share + k / 2 - half, 0) / (1 + k), (share + k / 2 + half) / (1 + k)


@np.errstate(invalid="ignore", divide="ignore")
def rate(hit: Flags, among: Flags) -> Rate:
    """A pooled share. Rows of one replicate are not independent, so its error is by replicate."""
    hits, trials = (hit & among).sum(axis=1), among.sum(axis=1)
    share, clusters = hits.sum() / trials.sum(), np.count_nonzero(trials)
    spread = ((hits - share * trials) ** 2).sum() * clusters / np.float64(clusters - 1)
    mcse = np.sqrt(spread) / trials.sum()
    effective = min(share * (1 - share) / mcse**2, trials.sum()) if mcse > 0 else clusters
    lower, upper = wilson(share, np.array(effective, float))
    return Rate(float(share), float(mcse), float(lower), float(upper), float(effective))


@np.errstate(invalid="ignore", divide="ignore")
def of_class(found: Estimates, signed: Flags, gate: Gate) -> dict[str, float]:
    """The rates of support are over the rows that are `signed`."""
    size, everything = np.abs(found.truth), np.ones(found.truth.shape, bool)
    rates = {
        "coverage": rate(found.covered, everything),
        "power": rate(found.detected, signed & (size > gate.effect_size)),
        "overall_power": rate(found.detected, signed & (size > 0)),
        "large_effects": rate(size > gate.effect_size, signed & (size > 0)),
        "sign_accuracy": rate(found.detected, signed & found.supported & (size > 0)),
        "supported_if_negligible": rate(found.supported, signed & (size < NEGLIGIBLE)),
        "false_positives": rate(found.supported, signed & everything & found.null),
    }
    columns = {
        f"{name}_{part}".removesuffix("_value"): number
        for name, found_rate in rates.items()
        for part, number in found_rate._asdict().items()
        if part != "trials"
    }
    count = np.float64(found.truth.size)
    return columns | {
        "min_coverage": (found.covered.sum(axis=0) / len(found.truth)).min(),
        "bias": found.error.sum() / count,
        "rmse": np.sqrt((found.error**2).sum() / count),
        "width": (found.upper - found.lower).sum() / count,
        "slope": slope(found)[0],
    }


def allowed_share(rows: pd.DataFrame) -> float:
    """The bias that a typical row of positive quantities could have and pass, over its truth.

    Where a few replicates have enormous counts, they widen the allowance until nothing can fail.
    """
    return float((rows.allowance / rows.truth)[rows.truth > 0].median())


def slope(found: Estimates) -> tuple[float, float]:
    """Of estimate on truth, with its error between replicates.

    With random communities, shrinkage shows here and not in mean bias.
    """
    if not found.truth.size or np.ptp(found.truth) < 1e-6:
        return np.nan, np.nan
    centred, n = found.truth - found.truth.mean(), len(found.truth)
    squares = (centred**2).sum()
    value = (centred * found.estimate).sum() / squares
    pulls = (centred * (found.estimate - found.estimate.mean() - value * centred)).sum(axis=1)
    return float(value), float(np.sqrt((pulls**2).sum() * n / max(n - 1, 1)) / squares)
