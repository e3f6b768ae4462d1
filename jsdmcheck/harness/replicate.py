"""One replicate: plant a truth, fit it back, and keep the summaries."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from jsdmcheck.config.schema import Sampler, Study
from jsdmcheck.engines import engine_named
from jsdmcheck.engines.interface import REPLICATE_RULE, Task
from jsdmcheck.model.community import Community
from jsdmcheck.model.partitions import PARTITIONS, adjusted_rand_index, representative
from jsdmcheck.model.rows import Rows
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.seeds import ROWS, TEMPLATE, generator
from jsdmcheck.simulator.plant import Planted, plant
from jsdmcheck.simulator.scenario import Scenario


class Address(NamedTuple):
    """With the master seed, this is a replicate's seed. Both numbers count from 1."""

    round: int
    number: int

    def __str__(self) -> str:
        return f"{self.round}:{self.number}"


@dataclass(frozen=True)
class Replicate:
    address: Address
    # Truth, estimate, lower and upper, by row.
    values: Floats = field(default_factory=lambda: np.empty((4, 0)))
    converged: bool = False
    capped: bool = False
    max_rhat: float = np.nan
    sweeps: int = 0
    error: str = ""
    rand_index: float = np.nan  # of the representative partition against the planted one


@dataclass(frozen=True)
class Experiment:
    """All that determines a replicate, but for its address. The gate and nsim are not here."""

    scenario: Scenario
    rows: Rows
    sampler: Sampler
    engine: str
    seed: int

    @classmethod
    def of(cls, scenario: Scenario, study: Study, engine: str | None) -> "Experiment":
        rows = identified_rows(scenario, template(scenario, study.seed))
        chosen = rows.where(rows.sample(study.rows_per_class, generator(study.seed, ROWS)))
        return cls(scenario, chosen, study.sampler, engine or scenario.model.engine, study.seed)

    def data(self, address: Address) -> Planted:
        return plant(self.scenario, generator(self.seed, (*address, 0)))

    def run(self, address: Address) -> Replicate:
        planted = self.data(address)
        task = Task(self.rows, REPLICATE_RULE, self.sampler)
        rng = generator(self.seed, (*address, 1))
        fit = engine_named(self.engine).fit(planted.community, self.scenario.model, task, rng)
        truth = self.rows.values(planted.truth)[:, 0]
        values = np.array([truth, fit.summary.estimate, fit.summary.lower, fit.summary.upper])
        if fit.maximum:  # Without an estimate there is nothing to judge.
            exists = np.isfinite(values[1, self.rows.flags(lambda own: own.interpreted)]).all()
            converged = fit.converged and bool(exists)
            return Replicate(address, values, converged, not fit.converged, sweeps=fit.sweeps)
        if not np.isfinite(values).all():
            raise FloatingPointError("the fit gave an estimate that is not a finite number")
        found = Replicate(address, values, fit.converged, fit.capped, fit.max_rhat, fit.sweeps)
        if fit.draws is None or (labels := fit.draws.pooled(PARTITIONS).clusters) is None:
            return found
        return replace(
            found,
            rand_index=adjusted_rand_index(representative(labels), planted.truth.clusters[:, 0]),
        )

    def attempt(self, address: Address) -> Replicate:
        """A replicate that raises is a result too: it is counted and shown, never drawn again."""
        try:
            return self.run(address)
        except Exception as error:
            return Replicate(address, error=f"{type(error).__name__}: {error}")


def template(scenario: Scenario, seed: int) -> Community:
    """A community with the names and sizes that every replicate has."""
    return plant(scenario, generator(seed, TEMPLATE)).community


def identified_rows(scenario: Scenario, community: Community) -> Rows:
    """rescor has no true value when no factors were planted."""
    without = () if scenario.has_factors else ("rescor",)
    return Rows.fitted(community, scenario.model, without)
