"""The ten ways from checklists to sites that Ahmed et al. (2025) compare."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jsdmcheck.checklists import clustgeo
from jsdmcheck.checklists.dbsc import dbsc
from jsdmcheck.checklists.locations import Locations
from jsdmcheck.checklists.partition import Partition
from jsdmcheck.config.schema import Clustering
from jsdmcheck.model import earth
from jsdmcheck.model.checklists import Checklists
from jsdmcheck.numerics.arrays import Integers

FEWEST_VISITS, MOST_VISITS = 2, 10
DECIMALS, SQUARE_KM = 4, 1.0


@dataclass(frozen=True)
class Sorter:
    """Sorts one set of checklists into sites. No method sees the species."""

    checklists: Checklists
    settings: Clustering

    def candidates(self, method: str, rng: np.random.Generator) -> list[Partition]:
        """One partition or, for the oracle, all that it chooses among."""
        return METHODS[method](self, rng)

    @cached_property
    def locations(self) -> Locations:
        return Locations.of(self.checklists, self.settings.distances == "degrees")

    def by(self, *keys: np.ndarray, **tuning: float) -> Partition:
        return Partition.by(self.checklists.season, *keys, **tuning)

    def by_location(self, labels: Integers, **tuning: float) -> Partition:
        return self.by(labels[self.locations.of_checklist], **tuning)


def _single_visits(own: Sorter, rng: np.random.Generator) -> list[Partition]:
    return [own.by(np.arange(len(own.checklists)))]


def _first_visits(own: Sorter, rng: np.random.Generator) -> list[Partition]:
    sites = own.by(own.checklists.locality)
    return [sites.only(sites.turns(np.arange(len(own.checklists))) == 0)]


def _localities(own: Sorter, rng: np.random.Generator) -> list[Partition]:
    return [own.by(own.checklists.locality)]


def _repeats(own: Sorter, rng: np.random.Generator) -> list[Partition]:
    return [_thinned(own.by(own.checklists.locality), rng)]


def _repeats_by_one_observer(own: Sorter, rng: np.random.Generator) -> list[Partition]:
    assert own.checklists.observer is not None
    return [_thinned(own.by(own.checklists.locality, own.checklists.observer), rng)]


def _thinned(sites: Partition, rng: np.random.Generator) -> Partition:
    drawn = sites.turns(rng.permutation(sites.site.size)) < MOST_VISITS
    return sites.only(drawn & (sites.sizes[sites.site] >= FEWEST_VISITS))


def _rounded(own: Sorter, rng: np.random.Generator) -> list[Partition]:
    return [own.by(*np.round([own.checklists.longitude, own.checklists.latitude], DECIMALS))]


def _squares(own: Sorter, rng: np.random.Generator) -> list[Partition]:
    return [own.by(*earth.squares(own.checklists.longitude, own.checklists.latitude, SQUARE_KM).T)]


def _grid_of_clustgeo(own: Sorter, rng: np.random.Generator) -> list[Partition]:
    """In the order that settles the oracle's ties."""
    trees = {a: clustgeo.clustgeo(own.locations, a) for a in sorted(own.settings.alphas)}
    return [
        own.by_location(clustgeo.cut(tree, percent), alpha=alpha, percent=percent)
        for percent in sorted(own.settings.percents)
        for alpha, tree in trees.items()
    ]


def _tuned_clustgeo(own: Sorter, rng: np.random.Generator) -> list[Partition]:
    alpha, percent = clustgeo.tuned(own.locations, rng)
    labels = clustgeo.cut(clustgeo.clustgeo(own.locations, alpha), percent)
    return [own.by_location(labels, alpha=alpha, percent=percent)]


def _dbsc(own: Sorter, rng: np.random.Generator) -> list[Partition]:
    return [own.by_location(dbsc(own.locations))]


BASELINE, ORACLE, SAME_OBSERVER = "lat-long", "best-clustGeo", "2to10-sameObs"
METHODS: dict[str, Callable[[Sorter, np.random.Generator], list[Partition]]] = {
    "SVS": _single_visits,
    "1/UL": _first_visits,
    BASELINE: _localities,
    "2to10": _repeats,
    SAME_OBSERVER: _repeats_by_one_observer,
    "rounded-4": _rounded,
    "1-kmSq": _squares,
    ORACLE: _grid_of_clustgeo,
    "BayesOptClustGeo": _tuned_clustgeo,
    "DBSC": _dbsc,
}
