"""The findings of a fit by maximum likelihood."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from jsdmcheck.analysis.checks import Ranks
from jsdmcheck.analysis.estimates import Estimated, estimates_table
from jsdmcheck.analysis.variance import partition_variance
from jsdmcheck.config.schema import Sampler
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.engines import engine_named
from jsdmcheck.engines.interface import FIT_RULE, IMPRECISE, SINGLE_VISITS, Fit, Maximum, Task
from jsdmcheck.model.community import Community
from jsdmcheck.model.parameters import SITE_LEVEL
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.diagnostics import Summary
from jsdmcheck.seeds import CHAINS, CHECKS, generator

SIMULATED_CELLS, SIMULATIONS = 1e7, (200, 2000)


@dataclass(frozen=True)
class MaximumFindings(Estimated):
    maximum: Maximum

    @property
    def caveats(self) -> dict[str, list[str]]:
        """Of an occupancy model: the species that have each."""
        rows = self.estimates[self.estimates.flag.isin([SINGLE_VISITS, IMPRECISE])]
        return {str(flag): list(own.unique()) for flag, own in rows.groupby("flag").species}


def analyse_maximum(
    dataset: Dataset, maximum: Maximum, summary: Summary, converged: bool, seed: int
) -> MaximumFindings:
    assert maximum.predictor is not None
    variance = pd.DataFrame()
    if dataset.model.describes_new_sites and not maximum.diverging.all():
        shares = partition_variance(
            dataset, Posterior(maximum.point, dataset.community), ~maximum.diverging
        )
        variance = shares.drop(columns=["lower", "upper"])
    return MaximumFindings(
        dataset=dataset,
        estimates=estimates_table(dataset, summary, converged=converged, flag=maximum.flags),
        variance=variance,
        ordinations=maximum.ordinations,
        residuals=_residuals(dataset.community, maximum, generator(seed, CHECKS)),
        predictor=maximum.predictor,
        maximum=maximum,
    )


def _residuals(community: Community, maximum: Maximum, rng: np.random.Generator) -> Floats:
    """Given the fitted scores, so each record's rank among draws from its own distribution."""
    assert maximum.predictor is not None
    columns, ranks, extra = community.columns, Ranks(community.y), maximum.point.extra[0, 0]
    trials, missed = columns.trials(community.trials), None
    if community.visits and maximum.point.detection:
        missed = np.exp(community.visits.log_missed(maximum.point.detection.beta[0, 0]))
    for _ in range(int(np.clip(SIMULATED_CELLS / community.y.size, *SIMULATIONS))):
        drawn = columns.draw(maximum.predictor, extra[:, :0], extra, trials, rng)
        ranks.add(drawn if missed is None else drawn * (rng.random(drawn.shape) > missed))
    return ranks.normal_scores(rng)


def maximum_alone(dataset: Dataset, seed: int, threads: int = 1) -> Fit:
    """A fit for its likelihood, with the fewest rows."""
    rows = Rows({"beta": np.zeros((1, 2), int)}, ())
    task = Task(rows, FIT_RULE, Sampler(), threads)
    fit = engine_named(dataset.model.engine).fit(
        dataset.community, dataset.model, task, generator(seed, CHAINS)
    )
    return in_recorded_units(dataset, fit)


def in_recorded_units(dataset: Dataset, fit: Fit) -> Fit:
    """The density of the measurements as recorded, and not of their logs or standard scores."""
    if (own := fit.maximum) is None:
        return fit
    community, survey = dataset.community, dataset.survey
    logs = (community.y * survey.spread + survey.centre)[:, community.columns.n_species :]
    shift = -np.nansum(logs) - community.observed.sum(axis=0) @ np.log(survey.spread)
    moved = {name: getattr(own, name) + shift for name in ("loglik", "starts", "integrated")}
    return replace(fit, maximum=replace(own, **moved))


def criteria(dataset: Dataset, maximum: Maximum) -> dict[str, float]:
    """As in gllvm, the sample size is the number of records."""
    community, df = dataset.community, maximum.df
    size, deviance = community.observed[:, : community.columns.n_species].sum(), -2 * maximum.loglik
    small_sample = 2 * df * (df + 1) / (size - df - 1) if size > df + 1 else np.nan
    return {
        "loglik": maximum.loglik,
        "df": df,
        "aic": deviance + 2 * df,
        "aicc": deviance + 2 * df + small_sample,
        "bic": deviance + df * np.log(size),
    }


def explained_covariation(dataset: Dataset, maximum: Maximum, seed: int, threads: int) -> float:
    """1 - trace(Omega) / trace(Omega without the covariates), over the unconstrained axes."""
    model, community = dataset.model, dataset.community
    plain = model.describes_new_sites and not model.ordination and model.slope_model == "free"
    if not (plain and model.factors and len(community.terms) > 1):
        return np.nan
    bare = replace(community, x=community.x[:, :1], terms=community.terms[:1])
    other = maximum_alone(replace(dataset, community=bare), seed, threads)
    assert other.maximum is not None
    if not other.converged or (maximum.runaway_loadings | other.maximum.runaway_loadings).any():
        return np.nan
    with_, without = (
        (own.point.levels[SITE_LEVEL][..., : model.factors] ** 2).sum()
        for own in (maximum, other.maximum)
    )
    return float(1 - with_ / without) if without > 1e-6 else np.nan
