"""Habitat under any point, from a table of grid cells or from GeoTIFF files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy.spatial import Delaunay, KDTree

from jsdmcheck.config.schema import ChecklistData
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.formula import Formula
from jsdmcheck.data.levels import LATITUDES, LONGITUDES
from jsdmcheck.data.table import Table, loosely, read_table
from jsdmcheck.errors import InputError, listing
from jsdmcheck.model.earth import wrapped
from jsdmcheck.numerics.arrays import Flags, Floats
from jsdmcheck.text import check_readable

DEGREES = ("longitude", "latitude")
AXES = ((LONGITUDES, LATITUDES), (("easting",), ("northing",)), (("x",), ("y",)))
GEOTIFF = (".tif", ".tiff")
NO_DATA = (-9999, -32767, -32768, -99999)
TILE = 1024  # cells along a side of what is read at once
PATCH = 500  # cells from which their size is measured
MARGIN = 0.05  # of a map that is cut from a larger raster


class Habitat(Protocol):
    @property
    def axes(self) -> tuple[str, str]:
        """The names of its coordinates, which may be DEGREES."""

    @property
    def names(self) -> list[str]:
        """Those of the model's variables that it has."""

    def at(self, points: Floats) -> Variables:
        """NaN, or empty text, where it has no value."""

    def bounds(self, visited: Floats) -> Floats:
        """The lowest and the highest corner of a map. `visited` is in degrees."""


def lacking(found: Variables) -> Flags:
    """The points that are without any one of these variables."""
    blank = [~np.isfinite(own) if own.dtype.kind == "f" else own == "" for own in found.values()]
    return np.any(blank, axis=0)


def open_habitat(data: ChecklistData, formula: Formula) -> Habitat | None:
    paths = [Path(own) for own in data.habitat if isinstance(own, str | Path)]
    if sum(path.suffix.lower() in GEOTIFF for path in paths) == len(data.habitat):
        return Rasters.of(paths, formula) if paths else None
    if len(data.habitat) > 1:
        raise InputError("data.habitat is one table of grid cells, or else only GeoTIFF files.")
    expected = [*formula.variables, *(name for pair in AXES for own in pair for name in own)]
    sheet = data.sheets.get("habitat")
    return Grid.of(read_table(data.habitat[0], "habitat", expected, data.decimal, sheet), formula)


@dataclass(frozen=True)
class Grid:
    """Centres of cells, in any order and of any outline."""

    axes: tuple[str, str]
    centres: Floats
    variables: Variables

    @classmethod
    def of(cls, table: Table, formula: Formula) -> Grid:
        columns = _coordinate_columns(table)
        names = [name for name in formula.variables if table.find(name) is not None]
        table = table.take(~table.blank([*columns, *map(table.require, names)]))
        if len(table) < 5:
            raise InputError(f"{table.source} has too few cells with values to be a grid.")
        cells, centres = ["this cell"] * len(table), np.column_stack([*map(table.numbers, columns)])
        variables = {
            name: table.variable(name, cells, name in formula.categories) for name in names
        }
        variables = {k: _known(v) if v.dtype.kind == "f" else v for k, v in variables.items()}
        for row in np.flatnonzero(pd.DataFrame(centres).duplicated())[:1]:
            problem = "an earlier row is at the same point. Give each cell one row."
            raise table.refuse(int(row), columns[0], problem)
        if not np.ptp(centres, axis=0).all():
            raise InputError(f"The cells of {table.source} are all in one row or column.")
        first, second = (table.header[column] for column in columns)
        if loosely(first) not in LONGITUDES:
            return cls((first, second), centres, variables)
        return cls(DEGREES, _unbroken(centres, centres[0, 0]), variables)

    @property
    def names(self) -> list[str]:
        return list(self.variables)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.centres)

    @cached_property
    def _reach(self) -> float:
        """A cell's diagonal, so a point just off the edge takes the nearest cell."""
        patch = self.centres[self._tree.query(self.centres[0], min(PATCH, len(self.centres)))[1]]
        corners = patch[Delaunay(patch - patch[0], qhull_options="QJ").simplices]
        sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)
        return float(np.median(sides.max(axis=1)))

    def at(self, points: Floats) -> Variables:
        points = _unbroken(points, self.centres[0, 0]) if self.axes == DEGREES else points
        cell = self._tree.query(points, distance_upper_bound=self._reach)[1]
        return {
            name: np.append(values, np.nan if values.dtype.kind == "f" else "")[cell]
            for name, values in self.variables.items()
        }

    def bounds(self, visited: Floats) -> Floats:
        return np.array([self.centres.min(axis=0), self.centres.max(axis=0)])


def _known(values: Floats) -> Floats:
    """Files often fail to declare the value that they use for a cell without data."""
    return np.where(np.isin(values, NO_DATA) | (np.abs(values) > 1e30), np.nan, values)


def _coordinate_columns(table: Table) -> list[int]:
    for pair in AXES:
        found = [i for own in pair for i, name in enumerate(table.header) if loosely(name) in own]
        if len(found) == 2:
            return found
    raise InputError(
        f"{table.source} needs the columns longitude and latitude, easting and northing, or x "
        f"and y. Its header reads {listing(table.header)}."
    )


def _unbroken(points: Floats, middle: float) -> Floats:
    """So that an area across the date line stays in one piece."""
    return np.column_stack([wrapped(points[:, 0], middle), points[:, 1]])


@dataclass(frozen=True)
class Rasters:
    """Only the tiles that hold a point are read, so a file may be of any size."""

    bands: dict[str, tuple[Path, int]]
    axes: tuple[str, str] = DEGREES

    @classmethod
    def of(cls, paths: Sequence[Path], formula: Formula) -> Rasters:
        bands: dict[str, tuple[Path, int]] = {}
        variables = formula.variables
        for path in paths:
            with _open(path) as raster:
                described = dict(zip(raster.indexes, raster.descriptions, strict=True))
                paletted = raster.colorinterp[0].name == "palette"
            own = {f"{path.stem}_{i}" if len(described) > 1 else path.stem: i for i in described}
            own |= {text: i for i, text in described.items() if text}
            used = {v: (path, own[n]) for v in variables for n in own if loosely(n) == loosely(v)}
            if not used:
                raise InputError(f"model.formula uses no band of {path}. It has {listing(own)}.")
            for name in used.keys() - formula.categories if paletted else ():
                raise InputError(f"{path} has a palette of classes. Write factor({name}).")
            if twice := used.keys() & bands.keys():
                raise InputError(f"Two files of data.habitat both have {listing(sorted(twice))}.")
            bands |= used
        return cls(bands)

    @property
    def names(self) -> list[str]:
        return list(self.bands)

    def at(self, points: Floats) -> Variables:
        return {name: _sample(*band, points) for name, band in self.bands.items()}

    def bounds(self, visited: Floats) -> Floats:
        points = _unbroken(visited, visited[0, 0])
        margin = MARGIN * np.maximum(np.ptp(points, axis=0), 0.01)
        corners = np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])
        return corners.clip([-np.inf, -90], [np.inf, 90])


def _open(path: Path) -> Any:
    try:
        import rasterio
    except ImportError:
        raise InputError(f"{path} needs the extra for maps: pip install rasterio") from None
    check_readable(path, np.inf)
    # Named, because GDAL's other drivers let a file point to further files and addresses.
    raster = rasterio.open(path, driver="GTiff")
    if not (raster.crs and (raster.crs.is_geographic or raster.crs.is_projected)):
        raster.close()
        raise InputError(f"{path} is not placed on the Earth. Assign it a projection.")
    return raster


def _sample(path: Path, band: int, points: Floats) -> Floats:
    from rasterio.transform import rowcol
    from rasterio.warp import transform, transform_bounds

    values = np.full(len(points), np.nan)
    with _open(path) as raster:
        # Far from the raster, its projection may be undefined.
        west, south, east, north = transform_bounds(raster.crs, "EPSG:4326", *raster.bounds)
        half = (east - west + 360 * (east < west)) / 2
        points = _unbroken(points, west + half)
        gaps = np.abs(points - [west + half, (south + north) / 2]) - [half, (north - south) / 2]
        if not (near := np.flatnonzero(gaps.max(axis=1) < 1)).size:
            return values
        x, y = np.array(transform("EPSG:4326", raster.crs, *points[near].T))
        cells = np.transpose(rowcol(raster.transform, x, y, op=np.floor))
        within = ((cells >= 0) & (cells < raster.shape)).all(axis=1)
        inside, cells = near[within], cells[within].astype(int)
        for own in pd.DataFrame(cells // TILE).groupby([0, 1]).indices.values():
            low, high = cells[own].min(axis=0), cells[own].max(axis=0) + 1
            tile = raster.read(band, window=tuple(zip(low, high, strict=True)), masked=True)
            values[inside[own]] = tile[*(cells[own] - low).T].astype(float).filled(np.nan)
        return _known(values) * raster.scales[band - 1] + raster.offsets[band - 1]
