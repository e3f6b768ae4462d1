"""The experiment of planting checklists, and fitting occupancy on the sites that a method makes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from jsdmcheck.checklists.fits import NO_MAXIMUM, Sites, best_fit, flag
from jsdmcheck.checklists.holdout import Holdout
from jsdmcheck.checklists.methods import METHODS, ORACLE, Sorter
from jsdmcheck.checklists.partition import Partition
from jsdmcheck.config.schema import ChecklistDesign, ChecklistStudy, Clustering
from jsdmcheck.engines.occupancy.species import Occupancy
from jsdmcheck.fingerprint import content_digest
from jsdmcheck.harness.replicate import Address, Replicate
from jsdmcheck.model.community import INTERCEPT
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.diagnostics import Z_95
from jsdmcheck.seeds import generator
from jsdmcheck.simulator.checklists import PlantedChecklists, plant_checklists, slopes
from jsdmcheck.storage.provenance import numerical_version

TRUE_SITES = "true sites"  # the control: what would be recovered if the sites were known
MAP_SIDE = 40
PERCENTILES = range(5, 100, 10)  # of true occupancy, at which the map is judged
BYTES_PER_CHECKLIST = 8000


@dataclass(frozen=True)
class ChecklistExperiment:
    """All methods meet the same checklists in a replicate."""

    design: ChecklistDesign
    settings: Clustering
    method: str
    seed: int

    @cached_property
    def key(self) -> str:
        design = self.design.model_dump(exclude={"n_species"})
        settings = self.settings.model_dump(exclude={"methods"})
        return content_digest(numerical_version(), design, settings, self.method, self.seed)

    @property
    def memory(self) -> float:
        return BYTES_PER_CHECKLIST * (self.design.n_checklists + self.design.n_sites)

    def prepare(self) -> None:
        """The little that is compiled is shared through the cache's lock."""

    @property
    def labels(self) -> pd.DataFrame:
        parts = {"occupancy": self.design.occupancy, "detection": self.design.detection}
        rows = [
            (f"{part}_{term}", part, term)
            for part, effects in parts.items()
            for term in (INTERCEPT, *slopes(effects))
        ]
        rows += [(f"map_percentile_{at}", "map", "") for at in PERCENTILES]
        table = pd.DataFrame(rows, columns=["estimand", "class", "term"])
        table.insert(2, "interpreted", True)
        signed = table["class"] != "map"
        return table.assign(signed=signed, effect=signed)

    def data(self, address: Address, n_species: int = 1) -> PlantedChecklists:
        return plant_checklists(self.design, n_species, generator(self.seed, (*address, 0)))

    def run(self, address: Address) -> Replicate:
        planted = self.data(address)
        fit, cells = self._fit(planted, generator(self.seed, (*address, 1))), _map_cells(planted)
        truth = np.concatenate([planted.beta[0], planted.alpha[0], expit(cells @ planted.beta[0])])
        if fit is None or flag(fit) != fit.caveat:
            nothing = np.full((3, truth.size), np.nan)
            return Replicate(address, np.vstack([truth, nothing]), capped=flag(fit) == NO_MAXIMUM)
        wald = fit.ascent.end.parameters + np.outer((0, -Z_95, Z_95), fit.errors[0])
        values = np.vstack([truth, np.hstack([wald, fit.occupancy(cells)])])
        return Replicate(address, values, converged=True, sweeps=fit.ascent.steps)

    def _fit(self, planted: PlantedChecklists, rng: np.random.Generator) -> Occupancy | None:
        first = planted.checklists.season == 0
        train, test = planted.checklists.at(first), planted.checklists.at(~first)
        if self.method == TRUE_SITES:
            return Sites(train, Partition.by(planted.site[first])).fit(0)
        candidates = Sorter(train, self.settings).candidates(self.method, rng)
        holdout = Holdout.of(train, test, self.settings) if self.method == ORACLE else None
        draws = holdout.draw(0, rng) if holdout else None
        return best_fit([Sites(train, own) for own in candidates], 0, holdout, draws)[1]


def experiments(study: ChecklistStudy) -> list[ChecklistExperiment]:
    methods = [TRUE_SITES, *(own for own in METHODS if own in (study.sites.methods or METHODS))]
    return [ChecklistExperiment(study.design, study.sites, own, study.seed) for own in methods]


def _map_cells(planted: PlantedChecklists) -> Floats:
    """The habitat of one cell from each tenth of the map, so that together they stand for it."""
    x = planted.landscape.x(planted.landscape.grid(MAP_SIDE))
    return x[np.argsort(x @ planted.beta[0])[[at * len(x) // 100 for at in PERCENTILES]]]
