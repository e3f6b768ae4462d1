"""Estimates with their standard errors, or with the reason why they have none."""

import numpy as np
from scipy.special import expit, logit

from jsdmcheck.engines.interface import BOUNDARY, DIVERGING
from jsdmcheck.engines.likelihood.axes import AxisSet
from jsdmcheck.engines.likelihood.uncertainty import NOISE, Uncertainty
from jsdmcheck.engines.likelihood.values import Values
from jsdmcheck.model.estimands import Estimand
from jsdmcheck.model.ordination import Ordination
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows
from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.numerics.diagnostics import Z_95, Summary

STRAIGHT = 1e-3  # a quadratic coefficient, on axes of unit variance
ALMOST_ONE = 1 - 1e-6  # single precision cannot follow a probability beyond this
VANISHED = 0.02  # a species' whole latent SD
NO_VARIANCE = 1e-3  # as an SD, in those of the measurements
SETTLED = 0.02  # on a log or logit scale: what changes by less as a dispersion vanishes has a limit
TINY = 1e-4  # standard errors, for a slope
NO_SD = 1e-4  # of a correlation, whose loadings are then all zero


def ordination(
    values: Values, own: AxisSet, uncertainty: Uncertainty, reliable: Flags
) -> Ordination:
    """`values` are on the stencil. A score's uncertainty includes that of the parameters."""
    axes = values.axes(own, reliable)
    moves = uncertainty.deviations(np.moveaxis(axes.scores, 0, -1))

    def with_sd(stencil: Floats, exists: Flags | bool = True) -> Floats:
        sd, runaway = uncertainty.sd(np.moveaxis(stencil, 0, -1))
        return np.where(exists & ~runaway, [stencil[0], sd], np.nan)

    curvature = np.maximum(axes.curvature, STRAIGHT)
    curved = curvature[0] > STRAIGHT
    return Ordination(
        kind=own.kind,
        scores=axes.scores[0],
        score_covariance=moves @ moves.mT,
        loadings=with_sd(axes.loadings),
        coefficients=with_sd(axes.coefficients),
        optima=with_sd(axes.loadings[..., : curved.shape[1]] / (2 * curvature), curved),
        tolerances=with_sd((2 * curvature) ** -0.5, curved),
        residual_sd=np.linalg.norm(axes.spread[0], axis=1),
    )


def fitted_exactly(post: Posterior, units: Floats) -> Flags:
    """Measurements with no variance left, whose density has then risen without limit."""
    measured = np.array([not family.occurs for family in post.columns.families])
    return measured & (post.total_sd[:, 0] < NO_VARIANCE * units)


def runaway_species(
    stencil: Parameters, uncertainty: Uncertainty, units: Floats
) -> tuple[Flags, Flags]:
    """Those with a coefficient that does not exist, and those with such a loading."""
    own = np.dstack([stencil.beta[0], np.sqrt(stencil.latent_variance[0])]) / units[:, None]
    flags = uncertainty.sd(np.moveaxis(own, 0, -1))[1]
    return flags[:, :-1].sum(axis=1) > 0, flags[:, -1]


@np.errstate(all="ignore")
def summarise(
    post: Posterior, rows: Rows, uncertainty: Uncertainty, units: Floats
) -> tuple[Summary, np.ndarray]:
    """`post` is on the stencil. Each interval is Wald's, on a scale that has no ends."""
    parts = [_summarise_block(*item, uncertainty) for item in rows.blocks(post)]
    *columns, flags = map(np.concatenate, zip(*parts, strict=True))
    figures = np.array(columns)  # the estimate, its SD, and its interval
    # A species with no latent variation at all has correlations of 0 / 0.
    still = rows.of_species(post.total_sd[:, 0] < VANISHED * units)
    still &= rows.flags(lambda own: own.ends == (-1, 1))
    flags[still], figures[0, still], figures[1:, still] = BOUNDARY, 0, np.nan
    exact = rows.of_species(fitted_exactly(post, units))
    flags[exact], figures[:, exact] = DIVERGING, np.nan
    return Summary(*figures, *np.full((3, flags.size), np.nan)), flags


def _summarise_block(estimand: Estimand, values: Floats, uncertainty: Uncertainty) -> tuple:
    (low, high), estimate = estimand.ends, values[:, 0]
    free = _unbounded(values, low, high)
    sd, runaway = uncertainty.sd(free, NOISE if np.isinf(low) else SETTLED)
    lower, upper, below, above = _bounded(
        free[:, 0] + np.outer((-Z_95, Z_95, -TINY, TINY), sd), low, high
    )
    # A spread or a chance can truly be zero, and a correlation one. Those are limits that exist.
    at_limit = estimand.can_vanish & (estimate < 0.5) | (low == -1) & (np.abs(estimate) > 0.99)
    still = sd < (NO_SD if np.isfinite(high) else 1e-12)
    flags = np.where(runaway & ~at_limit, DIVERGING, np.where(runaway | still, BOUNDARY, ""))
    spread = np.where(flags == "", [(above - below) / (2 * TINY), lower, upper], np.nan)
    return np.where(flags == DIVERGING, np.nan, estimate), *spread, flags


def _unbounded(values: Floats, low: float, high: float) -> Floats:
    if np.isfinite(high):
        return logit(np.minimum((values - low) / (high - low), ALMOST_ONE))
    return np.log(values) if np.isfinite(low) else values


def _bounded(values: Floats, low: float, high: float) -> Floats:
    if np.isfinite(high):
        return low + (high - low) * expit(values)
    return np.exp(values) if np.isfinite(low) else values
