"""Longitudes and latitudes as points on a sphere, in km, and cells of equal size on it."""

import numpy as np

from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.numerics.groups import group_means

EARTH_RADIUS = 6371.0088  # km
KM_PER_DEGREE = EARTH_RADIUS * np.pi / 180


def on_sphere(longitude: Floats, latitude: Floats) -> Floats:
    east, north = np.radians([longitude, latitude])
    unit = [np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)]
    return EARTH_RADIUS * np.column_stack(unit)


def in_degrees(points: Floats) -> tuple[Floats, Floats]:
    """The longitude and latitude of each point's direction."""
    x, y, z = points.T
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def frame(centre: Floats) -> Floats:
    """The directions east, north and up at a point, as rows."""
    a, b = np.radians(in_degrees(centre))
    east, up = [-np.sin(a), np.cos(a), 0], [np.cos(b) * np.cos(a), np.cos(b) * np.sin(a), np.sin(b)]
    return np.array([east, np.cross(up, east), up])


def upright(points: Floats) -> Floats:
    """Turned so that their axes are east, north and up at their centre."""
    return points @ frame(points.mean(axis=0)).T


def stereographic(points: Floats) -> Floats:
    """A plane on which circles stay circles, so that neighbours are those of the sphere."""
    turned = upright(points)
    return turned[:, :2] * _stretch(turned)


def equal_area(points: Floats) -> Floats:
    """Lambert's azimuthal projection about their centre."""
    turned = upright(points)
    return turned[:, :2] * np.sqrt(_stretch(turned))


def _stretch(turned: Floats) -> Floats:
    return 2 / np.maximum(1 + turned[:, 2:] / EARTH_RADIUS, 1e-12)


def wrapped(longitude: Floats, middle: float = 0.0) -> Floats:
    """Within half a turn of `middle`. Those that are there already keep every digit."""
    return longitude - 360 * np.floor((longitude - middle + 180) / 360)


def centres(longitude: Floats, latitude: Floats, labels: Integers) -> Floats:
    """That of each point's group."""
    return group_means(on_sphere(longitude, latitude), labels)[labels]


def radii(longitude: Floats, latitude: Floats, labels: Integers) -> Floats:
    """From each point to the centre of its group."""
    gaps = on_sphere(longitude, latitude) - centres(longitude, latitude, labels)
    return np.linalg.norm(gaps, axis=1)


def squares(longitude: Floats, latitude: Floats, side: float) -> Integers:
    """Each point's row and column, where every row has as many cells as fit round the Earth."""
    row = np.floor(latitude * KM_PER_DEGREE / side)
    girth = 360 * KM_PER_DEGREE * np.cos(np.radians((row + 0.5) * side / KM_PER_DEGREE))
    column = np.floor(longitude % 360 / 360 * np.maximum(np.round(girth / side), 1))
    return np.column_stack([row, column]).astype(int)


def hexagons(plane: Floats, spacing: float) -> Integers:
    """Each point's nearest centre. The centres are two rectangular lattices, one shifted."""
    period = spacing * np.array([1, 3**0.5])
    lattices = np.array([np.round(plane / period), np.floor(plane / period) + 0.5])
    nearer = np.linalg.norm(lattices * period - plane, axis=2).argmin(axis=0)
    return np.round(2 * lattices[nearer, np.arange(len(plane))]).astype(int)
