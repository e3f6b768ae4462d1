"""The experiment of planting a community, and fitting it back with an engine."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jsdmcheck.config.schema import Sampler, Study
from jsdmcheck.engines.interface import REPLICATE_RULE, Fit, Task
from jsdmcheck.engines.selection import Selected
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.fingerprint import content_digest
from jsdmcheck.harness.replicate import Address, Replicate
from jsdmcheck.limits import fit_bytes
from jsdmcheck.model.community import Community
from jsdmcheck.model.partitions import PARTITIONS, adjusted_rand_index, representative
from jsdmcheck.model.rows import Rows
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.seeds import ROWS, TEMPLATE, generator
from jsdmcheck.simulator.plant import Planted, plant
from jsdmcheck.simulator.scenario import Scenario
from jsdmcheck.storage.provenance import numerical_version

MEDIAN_ERROR = (np.pi / 2) ** 0.5  # as a multiple of a mean's


@dataclass(frozen=True)
class CommunityExperiment:
    scenario: Scenario
    rows: Rows
    sampler: Sampler
    engine: Selected
    seed: int

    @classmethod
    def of(cls, scenario: Scenario, study: Study, engine: Selected) -> CommunityExperiment:
        rows = identified_rows(scenario, template(scenario, study.seed))
        rng = generator(study.seed if study.rows_seed is None else study.rows_seed, ROWS)
        chosen = rows.where(rows.sample(study.rows_per_class, rng))
        return cls(scenario, _of_classes(chosen, study.classes), study.sampler, engine, study.seed)

    @cached_property
    def key(self) -> str:
        """The gate and nsim are not in it, so changing them needs no refit."""
        fitted = self.rows, self.sampler, self.engine.name, self.engine.source
        return content_digest(numerical_version(), self.scenario, self.seed, *fitted)

    @property
    def memory(self) -> float:
        own = self.scenario
        return fit_bytes(own.sites.size, own.species.size, len(own.gamma), own.model, self.sampler)

    def prepare(self) -> None:
        self.engine.prepare(template(self.scenario, self.seed), self.scenario.model)

    def data(self, address: Address) -> Planted:
        return plant(self.scenario, generator(self.seed, (*address, 0)))

    def run(self, address: Address) -> Replicate:
        planted = self.data(address)
        truth = self.rows.values(planted.truth)[:, 0]  # first, since a plug-in may alter its data
        task = Task(self.rows, REPLICATE_RULE, self.sampler)
        rng = generator(self.seed, (*address, 1))
        fit = self.engine.fit(planted.community, self.scenario.model, task, rng)
        values = np.array([truth, fit.summary.estimate, fit.summary.lower, fit.summary.upper])
        found = Replicate(address, values, fit.converged, fit.capped, fit.max_rhat, fit.sweeps)
        found = replace(found, mcse=self._mcse(fit), version=fit.version)
        if fit.maximum:  # Without an estimate there is nothing to judge.
            exists = np.isfinite(values[1, self.rows.flags(lambda own: own.interpreted)]).all()
            return replace(
                found, converged=fit.converged and bool(exists), capped=not fit.converged
            )
        if (fit.converged or fit.draws) and not np.isfinite(values).all():
            raise FloatingPointError("the fit gave an estimate that is not a finite number")
        if fit.draws is None or (labels := fit.draws.pooled(PARTITIONS).clusters) is None:
            return found
        index = adjusted_rand_index(representative(labels), planted.truth.clusters[:, 0])
        return replace(found, rand_index=index)

    def _mcse(self, fit: Fit) -> Floats:
        of_mean = fit.summary.sd / np.sqrt(fit.summary.ess_bulk)
        return of_mean * np.where(self.rows.flags(lambda own: own.skewed), MEDIAN_ERROR, 1)


def template(scenario: Scenario, seed: int) -> Community:
    """A community with the names and sizes that every replicate has."""
    return plant(scenario, generator(seed, TEMPLATE)).community


def identified_rows(scenario: Scenario, community: Community) -> Rows:
    """rescor has no true value when no factors were planted."""
    without = () if scenario.has_factors else ("rescor",)
    return Rows.fitted(community, scenario.model, without)


def _of_classes(rows: Rows, names: list[str] | None) -> Rows:
    if names is None:
        return rows
    for name in (name for name in names if name not in rows.classes):
        raise InputError(
            f"classes: this model has no {name!r}.{suggest(name, rows.classes)} "
            f"Choose from {listing(rows.classes, 99)}."
        )
    if not set(names) & set(rows.interpreted):
        raise InputError(f"classes: none of {listing(names)} is interpreted, so none could fail.")
    return rows.where(rows.flags(lambda own: own.name in names))
