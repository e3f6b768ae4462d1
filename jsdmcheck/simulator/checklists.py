"""Checklists that people make at true sites, which no method is told about."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from jsdmcheck.config.schema import ChecklistDesign
from jsdmcheck.model import earth
from jsdmcheck.model.checklists import Checklists
from jsdmcheck.model.community import INTERCEPT
from jsdmcheck.numerics.arrays import Floats, Integers

WAVES = 100
CROWD_KM = 2.0  # the SD of a site about the hotspot that it is near
POPULARITY_SD, ACTIVITY_SD = 1.0, 1.5  # of sites and of observers, on the log scale
PIN_DECIMALS = 7  # as eBird keeps them


def slopes(effects: dict[str, float]) -> list[str]:
    return [name for name in effects if name != INTERCEPT]


@dataclass(frozen=True)
class Landscape:
    """Places are in km east and north of its centre."""

    design: ChecklistDesign
    frequencies: Floats  # (surfaces, 2, waves)
    phases: Floats

    @classmethod
    def draw(cls, design: ChecklistDesign, rng: np.random.Generator) -> Landscape:
        """Waves whose frequencies are Cauchy add up to an exponential correlation."""
        count = len(slopes(design.occupancy))
        frequencies = rng.standard_normal((count, 2, WAVES)) / design.habitat_range
        frequencies /= np.abs(rng.standard_normal((count, 1, WAVES)))
        return cls(design, frequencies, rng.uniform(0, 2 * np.pi, (count, WAVES)))

    def x(self, places: Floats) -> Floats:
        """The intercept, then each standard normal surface."""
        x = np.ones((len(places), 1 + len(self.phases)))
        for a, (frequencies, phases) in enumerate(zip(self.frequencies, self.phases, strict=True)):
            angles = (places @ frequencies + phases).astype(np.float32)
            x[:, 1 + a] = np.cos(angles).sum(axis=1) * (2 / WAVES) ** 0.5
        return x

    def degrees(self, places: Floats) -> tuple[Floats, Floats]:
        centre = earth.on_sphere(*np.array([[self.design.longitude], [self.design.latitude]]))
        return earth.in_degrees(centre + places @ earth.frame(centre[0])[:2])

    def grid(self, side: int) -> Floats:
        axis = np.linspace(-0.5, 0.5, side) * self.design.extent
        return np.stack(np.meshgrid(axis, axis), axis=2).reshape(-1, 2)


class PlantedChecklists(NamedTuple):
    checklists: Checklists  # of seasons 0 and 1
    site: Integers  # each one's true site
    beta: Floats  # (species, terms)
    alpha: Floats
    landscape: Landscape


def plant_checklists(
    design: ChecklistDesign, n_species: int, rng: np.random.Generator
) -> PlantedChecklists:
    landscape, count = Landscape.draw(design, rng), 2 * design.n_checklists
    hotspots = min(round(design.hotspots * design.n_sites), design.n_sites - 1)
    places, season = _places(design, hotspots, rng), np.arange(count) // design.n_checklists
    site, observer = _outings(design, hotspots, count, rng)
    locality, pins = _pins(design, places, site, observer, site < hotspots, rng)
    beta, alpha = (
        _coefficients(effects, design.species_sd, n_species, rng)
        for effects in (design.occupancy, design.detection)
    )
    occupied = rng.random((2, len(places), n_species)) < expit(landscape.x(places) @ beta.T)
    w = np.column_stack([np.ones(count), rng.standard_normal((count, alpha.shape[1] - 1))])
    y = 1.0 * occupied[season, site] * (rng.random((count, n_species)) < expit(w @ alpha.T))
    x, (east, north) = landscape.x(pins)[locality], np.round(landscape.degrees(pins), PIN_DECIMALS)
    where = east[locality], north[locality]
    checklists = Checklists(*where, locality, observer, season, x[:, 1:], x, w, y)
    return PlantedChecklists(checklists, site, beta, alpha, landscape)


def _places(design: ChecklistDesign, hotspots: int, rng: np.random.Generator) -> Floats:
    """The hotspots come first."""
    places = design.extent * rng.uniform(-0.5, 0.5, (design.n_sites, 2))
    if hotspots:
        near = hotspots + np.flatnonzero(rng.random(len(places) - hotspots) < design.crowding)
        places[near] = rng.normal(places[rng.integers(hotspots, size=near.size)], CROWD_KM)
    return places


def _outings(
    design: ChecklistDesign, hotspots: int, count: int, rng: np.random.Generator
) -> tuple[Integers, Integers]:
    """Each checklist's site and observer."""
    popularity = rng.lognormal(0, POPULARITY_SD, design.n_sites)
    shares = design.hotspot_visits, 1 - design.hotspot_visits
    for part, share in zip(np.split(popularity, [hotspots]), shares, strict=True):
        part *= share / (part.sum() or 1)
    activity = rng.lognormal(0, ACTIVITY_SD, design.n_observers)
    regular, anybody = (
        rng.choice(activity.size, size, p=activity / activity.sum())
        for size in (design.n_sites, count)
    )
    site = rng.choice(design.n_sites, count, p=popularity / popularity.sum())
    loyal = (rng.random(count) < design.loyalty) & (site >= hotspots)
    return site, np.where(loyal, regular[site], anybody)


def _pins(
    design: ChecklistDesign,
    places: Floats,
    site: Integers,
    observer: Integers,
    at_hotspot: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Integers, Floats]:
    """Each checklist's locality, and where each locality is."""
    new = rng.random(site.size) < design.new_pins
    owner = np.where(at_hotspot, 0, np.where(new, -1 - np.arange(site.size), observer))
    _, first, locality = np.unique(site + 1j * owner, return_index=True, return_inverse=True)
    return locality, rng.normal(places[site[first]], design.jitter * ~at_hotspot[first, None])


def _coefficients(
    effects: dict[str, float], sd: float, n_species: int, rng: np.random.Generator
) -> Floats:
    means = [effects.get(INTERCEPT, 0), *(effects[name] for name in slopes(effects))]
    return rng.normal(means, sd, (n_species, len(means)))
