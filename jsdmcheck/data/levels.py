"""From the columns of a sites table to random levels, and from new sites to their units."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from jsdmcheck.config.schema import Grouping
from jsdmcheck.data.coding import as_text
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.table import Table, loosely
from jsdmcheck.errors import InputError
from jsdmcheck.model import earth
from jsdmcheck.model.levels import Level, Placement
from jsdmcheck.model.space import Space
from jsdmcheck.numerics.arrays import Floats, Integers

LONGITUDES = ("longitude", "lon", "long", "lng", "decimallongitude", "decimal longitude")
LATITUDES = ("latitude", "lat", "decimallatitude", "decimal latitude")
SAME_PLACE = 1e-5  # of the extent
DISTANCES = (0.03, 0.1)  # of the extent
DATE = re.compile(r"\d{4}-\d\d-\d\d")
COORDINATE_FORMS = "decimal numbers, or dates written as 2024-05-31"

type Groupings = Mapping[str, Grouping]


def level_columns(groupings: Groupings) -> list[str]:
    """The columns that must be there. A spatial level may go without one of its name."""
    columns = (grouping.coordinates or [name] for name, grouping in groupings.items())
    return list(dict.fromkeys(name for own in columns for name in own))


def read_level_variables(table: Table, rows: Sequence[str], groupings: Groupings) -> Variables:
    coordinates = [name for grouping in groupings.values() for name in grouping.coordinates]
    named = [n for n, own in groupings.items() if not own.coordinates or table.find(n) is not None]
    variables = {name: table.variable(name, rows, is_category=True) for name in named}
    for name in coordinates:
        column = table.require(name)
        dated = all(map(DATE.match, table.cells[:, column]))
        if not dated:
            table.numbers(column, f"A coordinate holds {COORDINATE_FORMS}.")
        variables[name] = table.variable(name, rows, is_category=dated)
    return variables


def build_levels(groupings: Groupings, variables: Variables) -> tuple[Level, ...]:
    return tuple(_level(name, groupings, variables) for name in groupings)


def _level(name: str, groupings: Groupings, variables: Variables) -> Level:
    grouping, labels = groupings[name], _labels(name, groupings, variables)
    if grouping.short_range and not grouping.coordinates:
        raise InputError(f"The level {name!r} has a short_range, so it needs coordinates.")
    if not grouping.coordinates:
        return Level(name, np.unique(np.asarray(labels), return_inverse=True)[1])
    points = coordinates(grouping, variables)
    if labels is not None:  # A named unit lies at the centre of its sites.
        unit = np.unique(labels, return_inverse=True)[1]
        points = np.column_stack([np.bincount(unit, axis) / np.bincount(unit) for axis in points.T])
        points = points[unit]
    extent = float(np.linalg.norm(np.ptp(flattened(grouping, points), axis=0)))
    if not extent > 1e-12 * np.abs(points).max():
        raise InputError(f"The level {name!r} is at one place only. Check its coordinates.")
    places, unit_of = _merge(points, SAME_PLACE * extent)
    distances = getattr(grouping, "distances", None) or [f"{d * extent:.1g}" for d in DISTANCES]
    neighbours = getattr(grouping, "neighbours", None)
    return Level(
        name,
        unit_of,
        Space(
            places,
            extent,
            tuple(sorted({*map(float, distances)})),
            neighbours,
            grouping.short_range,
        ),
    )


def _labels(name: str, groupings: Groupings, variables: Variables) -> np.ndarray | None:
    """Each site's unit by name, after that of the unit that it is within."""
    grouping = groupings[name]
    if name not in variables or name in grouping.coordinates:
        return None
    own = as_text(variables[name])
    outer = _labels(grouping.within, groupings, variables) if grouping.within else None
    return own if outer is None else np.char.add(np.char.add(outer, "\n"), own)


def _merge(points: Floats, tolerance: float) -> tuple[Floats, Integers]:
    """One unit for each place, where points within the tolerance are one place."""
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    distinct, inverse = np.unique(points, axis=0, return_inverse=True)
    tree = KDTree(distinct)
    near = tree.sparse_distance_matrix(tree, tolerance, output_type="coo_matrix")
    place = connected_components(near, directed=False)[1].astype(np.int64)
    return distinct[np.unique(place, return_index=True)[1]], place[inverse]


def degrees(grouping: Grouping) -> list[str] | None:
    """The longitude's column and the latitude's, if that is what the coordinates are."""
    names = grouping.coordinates
    found = [n for kind in (LONGITUDES, LATITUDES) for n in names if loosely(n) in kind]
    if grouping.lonlat is False or not (grouping.lonlat or len(found) == 2):
        return None
    if len(names) != 2:
        raise InputError(f"Longitude and latitude must be the only coordinates, not {names}.")
    return found if len(found) == 2 else names


def coordinates(grouping: Grouping, variables: Variables) -> Floats:
    """By site and axis. Degrees become points on a sphere, in km, and dates become days."""
    if (names := degrees(grouping)) is None:
        return np.column_stack([_numbers(name, variables[name]) for name in grouping.coordinates])
    east, north = (_numbers(name, variables[name]) for name in names)
    for name, values, limit in zip(names, (east, north), (360, 90), strict=True):
        if (worst := values[np.abs(values).argmax()]) > limit or worst < -limit:
            raise InputError(
                f"{name!r} has the value {worst:g}, which is not in degrees. Are longitude and "
                "latitude swapped? If the coordinates are projected, set lonlat to false."
            )
    return earth.on_sphere(east, north)


def flattened(grouping: Grouping, points: Floats) -> Floats:
    """Points on the sphere, turned so that their axes are east, north and up at their centre."""
    return points if degrees(grouping) is None else earth.upright(points)


def _numbers(name: str, values: np.ndarray) -> Floats:
    if values.dtype.kind == "f":
        return values
    try:
        return values.astype("datetime64[s]").astype(float) / 86_400
    except ValueError:
        raise InputError(f"The coordinate {name!r} must hold {COORDINATE_FORMS}.") from None


def place(
    level: Level, groupings: Groupings, fitted: Variables, new: Variables, count: int
) -> Placement:
    """New sites in a fitted level: by their unit's name, or else by their coordinates."""
    grouping, unit = groupings[level.name], np.full(count, -1)
    known, labels = (_labels(level.name, groupings, variables) for variables in (fitted, new))
    if known is not None and labels is not None:
        unit_named = dict(zip(known, level.unit_of, strict=True))
        unit = np.array([unit_named.get(label, -1) for label in labels])
    if level.space is None or not set(grouping.coordinates) <= set(new):
        return Placement(unit)
    from scipy.spatial import KDTree

    points = coordinates(grouping, new)
    distance, nearest = KDTree(level.space.points).query(points)
    same = (unit < 0) & (distance <= SAME_PLACE * level.space.extent)
    return Placement(np.where(same, nearest, unit), points)


def require_informative(levels: Sequence[Level]) -> None:
    for position, level in enumerate(levels):
        if level.sizes.size < 2:
            raise InputError(f"The level {level.name!r} has only one unit. Take it out.")
        if level.space is None and level.is_site_sized:
            raise InputError(
                f"The level {level.name!r} has one site in each unit, so it repeats the site "
                "level. Take it out, or give it coordinates."
            )
        for other in levels[:position]:
            same = level.is_constant(other.unit_of) and other.is_constant(level.unit_of)
            if same and not (level.space or other.space):
                raise InputError(
                    f"The levels {other.name!r} and {level.name!r} group the sites alike. Keep one."
                )


def describe_level(level: Level, levels: Sequence[Level], grouping: Grouping) -> str:
    """Enough to notice plots numbered afresh in each region, or degrees taken for metres."""
    sizes, space = level.sizes, level.space
    span = f"{sizes.min():,}" + (f" to {sizes.max():,}" if sizes.max() > sizes.min() else "")
    parts = [f"The level {level.name} has {sizes.size:,} units of {span} site{'s' * (span != '1')}"]
    for other in levels[: [each.name for each in levels].index(level.name)]:
        if not (level.is_site_sized or other.is_site_sized):
            nested, holds = level.is_constant(other.unit_of), other.is_constant(level.unit_of)
            relation = "nested in" if nested else "holding" if holds else "crossed with"
            parts.append(f"{relation} {other.name}")
    if space:
        unit = "km" if degrees(grouping) else "in the coordinates' own units"
        process = "an exact process" if space.is_exact else f"{space.neighbours} nearest neighbours"
        parts.append(f"over an extent of {space.extent:,.5g} {unit}, with {process}")
    return ", ".join(parts) + "."
