"""From vectors of unknowns to the records that the rest of the package reads."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from jsdmcheck.engines.interface import BOUNDARY, DIVERGING
from jsdmcheck.engines.likelihood.structure import AxisSet, Structure
from jsdmcheck.engines.likelihood.uncertainty import Uncertainty
from jsdmcheck.model.estimands import Estimand
from jsdmcheck.model.ordination import CONSTRAINED, FIXED, AxisDraws, Ordination
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows
from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.numerics.diagnostics import Z_95, Summary

STRAIGHT = 1e-3  # a quadratic coefficient, on axes of unit variance
ALMOST_ONE = 1 - 1e-6  # single precision cannot follow a probability beyond this
VANISHED = 0.02
NO_SD = 1e-4  # of a correlation, whose loadings are then all zero


@dataclass(frozen=True)
class Values:
    """A model's symbols at several values of its unknowns. Each array has those on its first axis."""

    structure: Structure
    parameters: Floats
    means: Floats

    def of(self, symbols: Any, count: int) -> Floats:
        return self.structure.unknowns.values(symbols, self.parameters, self.means, count)

    def by_site(self, symbols: Any) -> Floats:
        return self.of(symbols, len(self.structure.community.y))

    def by_species(self, symbols: Any) -> Floats:
        return self.of(symbols, len(self.structure.community.species))

    def shared(self, symbols: np.ndarray) -> Floats:
        return self.of(symbols, 1).reshape(len(self.parameters), *symbols.shape)

    def record(self) -> Parameters:
        """As one chain. Where slopes are free, Gamma and V merely describe them."""
        structure, t = self.structure, self.structure.community.t
        beta = self.by_species(structure.beta)
        shift = self._fixed_slopes()
        gamma = (np.linalg.pinv(t) @ (beta + shift)).mT
        scatter = beta + shift - t @ gamma.mT
        v = scatter.mT @ scatter / max(len(t) - t.shape[1], 1)
        if structure.gamma.size:
            pooled, root = structure.free[1:], self.shared(structure.pool_root)
            gamma[:, pooled] += (
                self.shared(structure.gamma) - (np.linalg.pinv(t) @ beta).mT[:, pooled]
            )
            v[:, pooled], v[:, :, pooled] = 0, 0
            v[:, pooled[:, None], pooled] = root @ root.mT if root.size else 0
        levels = {name: self.by_species(own) for name, own in structure.levels.items()}
        extra = np.exp(self.by_species(structure.log_extra))
        return Parameters(beta + shift, gamma, v, levels, extra).map(lambda array: array[None])

    def _fixed_slopes(self) -> Floats | float:
        """Whatever of the fixed site effects and scores the covariates explain is given to them."""
        structure = self.structure
        shift: Floats | float = 0.0
        pairs = [(axes.scores, axes.loadings) for axes in structure.axes if axes.kind == FIXED]
        for rows, columns in pairs * (not structure.squares) + [
            ([structure.site_effect], [1])
        ] * bool(structure.reference):
            on_x = np.linalg.pinv(structure.community.x) @ self.by_site(rows)
            shift = shift + self.by_species(columns) @ on_x.mT
        return shift

    def level_scores(self) -> dict[str, Floats]:
        levels = {level.name: level for level in self.structure.community.levels}
        return {
            name: self.by_site(scores)[None, :, levels[name].first_sites]
            for name, scores in self.structure.level_scores.items()
        }

    def predictor(self) -> Floats:
        """At the first value, with every latent variable at its mean."""
        first, structure = (
            replace(self, parameters=self.parameters[:1], means=self.means[:1]),
            self.structure,
        )
        rows, columns = zip(*structure.products, *structure.squares, strict=True)
        left, right, linear = (
            first.by_site(rows)[0],
            first.by_species(columns)[0],
            len(structure.products),
        )
        return (
            left[:, :linear] @ right[:, :linear].T
            - left[:, linear:] ** 2 @ right[:, linear:].T ** 2
        )

    def axes(self, own: AxisSet, reliable: Flags) -> AxisDraws:
        community = self.structure.community
        scores, loadings = self.by_site(own.scores), self.by_species(own.loadings)
        coefficients, spread = self.shared(own.coefficients), self.shared(own.spread)
        curvature = self.by_species(own.bends) ** 2
        if own.kind in (FIXED, CONSTRAINED) and self.structure.reference:
            loadings -= loadings[:, reliable].mean(axis=1, keepdims=True)
        if own.kind == FIXED and not curvature.size:
            scores -= community.x @ (np.linalg.pinv(community.x) @ scores)
        inside = list(community.in_axes)[: len(own.coefficients)]
        known = scores if own.kind == FIXED else community.x[:, inside] @ coefficients
        known = known - known.mean(axis=1, keepdims=True)
        covariance = known.mT @ known / (known.shape[1] - 1) + spread @ spread.mT
        return AxisDraws(scores, loadings, coefficients, spread, curvature).aligned(
            covariance, reliable
        )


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
    estimate, sd, lower, upper, flags = map(np.concatenate, zip(*parts, strict=True))
    # A species with no latent variation at all has correlations of 0 / 0.
    still = rows.pairs_with(post.total_sd[:, 0] < VANISHED * units)
    estimate[still], flags[still], sd[still], lower[still], upper[still] = (
        0,
        BOUNDARY,
        *[np.nan] * 3,
    )
    return Summary(estimate, sd, lower, upper, *np.full((3, sd.size), np.nan)), flags


def _summarise_block(estimand: Estimand, values: Floats, uncertainty: Uncertainty) -> tuple:
    (low, high), estimate = estimand.ends, values[:, 0]
    if np.isfinite(high):
        share = np.minimum((values - low) / (high - low), ALMOST_ONE)
        sd, runaway = uncertainty.sd(logit(share))
        ends = low + (high - low) * expit(logit(share[:, 0]) + np.outer((-Z_95, Z_95), sd))
        at_end = (
            (sd < NO_SD)
            | (share[:, 0] == ALMOST_ONE)
            | runaway & (low < 0) & (np.abs(estimate) > 0.99)
        )
        sd = sd * (high - low) * share[:, 0] * (1 - share[:, 0])
    elif np.isfinite(low):
        sd, runaway = uncertainty.sd(np.log(values))
        ends, at_end, sd = estimate * np.exp(np.outer((-Z_95, Z_95), sd)), sd == 0, sd * estimate
    else:
        sd, runaway = uncertainty.sd(values)
        ends, at_end = estimate + np.outer((-Z_95, Z_95), sd), sd == 0
    # A spread, a chance or a mean can truly be zero. That is a limit, and not a lack of one.
    vanished = runaway & (low == 0) & (estimate < VANISHED) & estimand.can_vanish
    flags = np.where(at_end | vanished, BOUNDARY, np.where(runaway, DIVERGING, ""))
    estimate = np.where(flags == DIVERGING, np.nan, np.where(vanished, 0, estimate))
    return estimate, *np.where(flags == "", [sd, *ends], np.nan), flags
