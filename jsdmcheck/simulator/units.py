"""Simulated units of random levels, as the columns that a sites table would have."""

from collections.abc import Mapping

import numpy as np

from jsdmcheck.config.schema import PlantedLevel
from jsdmcheck.data.expression import Variables
from jsdmcheck.errors import InputError
from jsdmcheck.numerics.arrays import Integers


def draw_units(
    levels: Mapping[str, PlantedLevel], sites: int, rng: np.random.Generator
) -> Variables:
    """Levels are crossed at random, unless one is within another."""
    columns: dict[str, np.ndarray] = {}
    members: dict[str | None, Integers] = {None: np.zeros(sites, int)}
    for name, level in levels.items():
        outer, count = members[level.within], level.units or sites
        if not outer.max() < count <= sites:
            raise InputError(
                f"design.levels.{name}: units must be from {outer.max() + 1} to {sites:,}, "
                f"not {count:,}."
            )
        members[name] = unit = _divide(outer, count, level.unbalanced, rng)
        if level.units:
            columns[name] = np.char.add("u", (unit + 1).astype(str))
        columns |= {axis: rng.random(count)[unit] for axis in level.coordinates}
    return columns


def _divide(outer: Integers, count: int, unbalanced: bool, rng: np.random.Generator) -> Integers:
    """Line the sites up by their outer unit, and cut the line into `count` pieces."""
    sizes = np.bincount(outer)
    firsts = sizes.cumsum() - sizes
    starts = np.isin(np.arange(outer.size), firsts)
    if unbalanced:
        starts[rng.choice(np.flatnonzero(~starts), count - sizes.size, replace=False)] = True
    else:
        # Each further cut goes to the outer unit whose pieces are then the largest.
        line = np.sort(outer)
        piece = sizes[line] / (np.arange(outer.size) - firsts[line] + 1e-9)
        pieces = np.bincount(line[np.argsort(-piece, kind="stable")[:count]])
        for first, size, own in zip(firsts, sizes, pieces, strict=True):
            starts[first + np.arange(own) * size // own] = True
    unit = np.empty(outer.size, int)
    unit[np.lexsort((rng.random(outer.size), outer))] = starts.cumsum() - 1
    return unit
