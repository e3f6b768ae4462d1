"""What every engine is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from jsdmcheck.config.schema import Model, Sampler
from jsdmcheck.model.community import Community
from jsdmcheck.model.estimands import Estimand
from jsdmcheck.model.ordination import Ordination
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows
from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.numerics.diagnostics import Summary, summarise
from jsdmcheck.threads import in_threads

DIVERGING, BOUNDARY = "diverging", "boundary"  # why a likelihood estimate has no interval
SINGLE_VISITS, IMPRECISE = "single visits", "imprecise"  # why one of occupancy is doubtful
CELL_SWEEPS = 1.5e9  # a chain's cap on sweeps times cells: a minute or so


@dataclass(frozen=True)
class Rule:
    """When chains have converged, and the run lengths per chain that suit that demand."""

    rhat: float
    ess: float
    applies: Callable[[Estimand], bool]
    warmup: int
    draws: int
    max_sweeps: tuple[int, int]  # for a very large table, and for a small one

    def cap(self, community: Community) -> int:
        """A small table's sweeps are cheap, so its chains may run for longer."""
        return int(np.clip(round(CELL_SWEEPS / community.y.size, -3), *self.max_sweeps))

    def judged(self, rows: Rows, has_factors: bool) -> Flags:
        """Without factors, associations are zero by construction and have no R-hat."""
        constant = () if has_factors else ("latcor", "logodds")
        return rows.flags(
            lambda own: self.applies(own) and not own.discrete and own.name not in constant
        )

    def met(self, summary: Summary) -> Flags:
        """An undefined R-hat fails."""
        enough = np.minimum(summary.ess_bulk, summary.ess_tail) >= self.ess
        return (summary.rhat < self.rhat) & enough


REPLICATE_RULE = Rule(1.05, 0, lambda e: e.name != "rescor", 100, 250, (16_000, 16_000))
FIT_RULE = Rule(1.01, 400, lambda e: e.interpreted, 500, 1000, (64_000, 1_000_000))


@dataclass(frozen=True)
class Task:
    rows: Rows
    rule: Rule
    sampler: Sampler
    threads: int = 1
    report: Callable[[str], None] = lambda message: None
    with_scores: bool = False  # predictions for a level's known units need them


@dataclass(frozen=True)
class Maximum:
    """What a fit by maximum likelihood has besides. Its draws are a normal approximation."""

    method: str
    objective: str  # whether loglik is exact, a bound, or an approximation
    loglik: float
    df: int
    gradient: float  # the largest in any direction, per standard error
    least_information: float  # the smallest eigenvalue
    starts: Floats  # the loglik that each reached; NaN if it found no maximum
    flags: np.ndarray  # by row: diverging, boundary, or nothing
    runaway_coefficients: Flags  # by species: it has one that does not exist
    runaway_loadings: Flags
    point: Parameters  # the estimates, as a single draw
    # These need the task's `with_scores`.
    ordinations: tuple[Ordination, ...] = ()
    predictor: Floats | None = None  # by site and species, with the fitted scores
    integrated: float = np.nan  # the true log-likelihood at the estimates, by quadrature

    @property
    def diverging(self) -> Flags:
        return self.runaway_coefficients | self.runaway_loadings


@dataclass(frozen=True)
class Fit:
    summary: Summary  # of the task's rows
    converged: bool
    max_rhat: float  # over the rows that the rule judges
    min_ess: float
    draws: Parameters | None = None  # an engine may have estimates alone
    sweeps: int = 0  # per chain, with warm-up; or Newton steps
    capped: bool = False  # it gave up unconverged: at max_sweeps, or by its own word
    scored: Parameters | None = None  # some of the draws, with their scores
    maximum: Maximum | None = None
    version: str = ""  # of an outside engine, if it says


class Engine(Protocol):
    def prepare(self, community: Community, model: Model) -> None:
        """Compile for such data, or refuse them, once before any worker starts."""

    def fit(self, community: Community, model: Model, task: Task, rng: np.random.Generator) -> Fit:
        """The result must depend on the arguments alone, and not on `task.threads`."""


def summarise_rows(post: Posterior, rows: Rows) -> Summary:
    def of_block(item: tuple[Estimand, Floats]) -> Summary:
        estimand, block = item
        return summarise(block.reshape(-1, *post.parameters.shape), median=estimand.skewed)

    parts = in_threads(of_block, rows.blocks(post), post.threads)
    return Summary(*map(np.concatenate, zip(*parts, strict=True)))


def judge(draws: Parameters, summary: Summary, task: Task, sweeps: int) -> Fit:
    """Apply the task's rule to the summary of its rows."""
    judged = task.rule.judged(task.rows, has_factors=draws.loadings.size > 0)
    return Fit(
        summary=summary,
        converged=bool(task.rule.met(summary)[judged].all()),
        max_rhat=float(summary.rhat[judged].max()),
        min_ess=float(np.minimum(summary.ess_bulk, summary.ess_tail)[judged].min()),
        draws=draws,
        sweeps=sweeps,
    )
