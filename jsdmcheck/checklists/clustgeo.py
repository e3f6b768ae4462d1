"""Ward's clustering of habitat and position together (Chavent et al. 2018).

`alpha` is the weight of position, and `percent` the number of sites per hundred locations.
"""

import numpy as np

from jsdmcheck.checklists.bayesopt import maximise
from jsdmcheck.checklists.locations import Locations
from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.numerics.distances import mean_silhouette
from jsdmcheck.numerics.ward import Tree, ward

SEARCHED = np.array([[0.01, 10], [0.99, 90]])  # the lowest alpha and percent, and the highest


def clustgeo(locations: Locations, alpha: float) -> Tree:
    """Its costs are ClustGeo's merge heights."""
    widest, farthest = locations.diameters
    habitat, position = locations.habitat / widest, locations.position / farthest
    mixed = np.hstack([(1 - alpha) ** 0.5 * habitat, alpha**0.5 * position])
    return ward(mixed / len(locations) ** 0.5)


def cut(tree: Tree, percent: float) -> Integers:
    return tree.cut(max(round((len(tree.pairs) + 1) * percent / 100), 1))


def tuned(locations: Locations, rng: np.random.Generator) -> tuple[float, float]:
    """The alpha and percent with the best silhouette.

    It is over locations. Over checklists, repeats at one point would score a perfect 1.
    """

    def settings(unit: Floats) -> tuple[float, float]:
        alpha, percent = SEARCHED[0] + unit * (SEARCHED[1] - SEARCHED[0])
        return float(alpha), float(percent)

    def silhouette(unit: Floats) -> float:
        alpha, percent = settings(unit)
        return mean_silhouette(locations.on_one_scale, cut(clustgeo(locations, alpha), percent))

    return settings(maximise(silhouette, rng))
