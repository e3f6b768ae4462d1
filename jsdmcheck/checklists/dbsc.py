"""Density-based spatial clustering on a pruned Delaunay graph.

It is after Liu et al. (2012), in the form that Ahmed et al. (2025) gave it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.spatial import Delaunay, QhullError

from jsdmcheck.checklists.locations import Locations
from jsdmcheck.numerics.arrays import Flags, Floats, Integers

LOCAL_SDS, OUTLIER_SDS = 2, 3
UNASSIGNED = -1


@dataclass(frozen=True)
class Graph:
    size: int
    edges: Integers  # (edges, 2)
    lengths: Floats

    def where(self, kept: Flags) -> Graph:
        return Graph(self.size, self.edges[kept], self.lengths[kept])

    def total(self, values: np.ndarray) -> Floats:
        """Over each vertex's edges."""
        return np.bincount(self.edges.ravel(), values.repeat(2), self.size).astype(float)

    @cached_property
    def degree(self) -> Floats:
        return self.total(np.ones(len(self.edges)))

    @cached_property
    def mean(self) -> Floats:
        return self.total(self.lengths) / np.maximum(self.degree, 1)

    @cached_property
    def sd(self) -> Floats:
        squares = ((self.lengths[:, None] - self.mean[self.edges]) ** 2).ravel()
        return np.sqrt(
            np.bincount(self.edges.ravel(), squares, self.size) / np.maximum(self.degree - 1, 1)
        )

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        once = sparse.coo_array((np.ones(len(self.edges)), self.edges.T), (self.size, self.size))
        return (once + once.T).tocsr()

    def neighbours(self) -> list[list[int]]:
        others, ends = self.adjacency.indices.tolist(), self.adjacency.indptr.tolist()
        return [others[first:last] for first, last in pairwise(ends)]


def dbsc(locations: Locations) -> Integers:
    """Each location's site."""
    graph, points = pruned_graph(locations)
    if not graph.lengths.size:
        return np.arange(graph.size)
    return _Growth(graph, points, threshold(graph, locations.in_degrees)).sites()


def pruned_graph(locations: Locations) -> tuple[Graph, Floats]:
    """The graph, and the points whose distances are its lengths.

    In km, position and habitat are each divided by their median change along an edge. Neither then
    outweighs the other, whatever the units and the extent.
    """
    edges, parts = _triangulate(locations.plane), [locations.position, locations.habitat]
    if not locations.in_degrees:
        changes = (_lengths(part, edges) for part in parts)
        scales = [np.median(own[own > 0]) if own.any() else 1.0 for own in changes]
        parts = [part / scale for part, scale in zip(parts, scales, strict=True)]
    points = np.hstack(parts)
    graph = Graph(len(points), edges, _lengths(points, edges))
    return _cut_locally(_cut_globally(graph)) if len(edges) > 1 else graph, points


def threshold(graph: Graph, as_published: bool) -> float:
    """The mean of each vertex's shortest edge, without the outliers.

    As published an outlier is 3 SDs above zero, rather than above the mean. Evenly spaced
    locations are then all outliers, and in that case none is dropped.
    """
    shortest = np.full(graph.size, np.inf)
    np.minimum.at(shortest, graph.edges.ravel(), graph.lengths.repeat(2))
    shortest = shortest[graph.degree > 0]
    limit = (0 if as_published else shortest.mean()) + OUTLIER_SDS * shortest.std(ddof=1)
    usual = shortest[shortest < limit]
    return float((usual if usual.size else shortest).mean())


def density_index(graph: Graph, short: float) -> Floats:
    count = graph.total(graph.lengths <= short)
    return count + count / np.maximum(graph.degree, 1)


def _lengths(points: Floats, edges: Integers) -> Floats:
    return np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)


def _triangulate(plane: Floats) -> Integers:
    try:
        mesh = Delaunay(plane)
    except QhullError:  # There are under three points, or they are in a line.
        order = np.argsort(plane[:, np.ptp(plane, axis=0).argmax()])
        return np.column_stack([order[:-1], order[1:]])
    ends, others = mesh.vertex_neighbor_vertices
    edges = np.column_stack([np.arange(len(plane)).repeat(np.diff(ends)), others])
    # Qhull leaves out a point that it cannot tell from another, and names that other.
    return np.vstack([edges[edges[:, 0] < edges[:, 1]], mesh.coplanar[:, [0, 2]]])


def _cut_globally(graph: Graph) -> Graph:
    mean, sd = graph.lengths.mean(), graph.lengths.std(ddof=1)
    return graph.where(graph.lengths <= mean + sd * mean / graph.mean[graph.edges].max(axis=1))


def _cut_locally(graph: Graph) -> Graph:
    """Drop an edge that is long for any two-hop neighbourhood that holds it."""
    one_hop = graph.adjacency + sparse.eye_array(graph.size, format="csr")
    near = (one_hop @ one_hop).astype(bool).astype(float)
    holds = near[graph.edges[:, 0]] * near[graph.edges[:, 1]]  # by edge and neighbourhood
    limits = graph.lengths @ holds / np.maximum(holds.sum(axis=0), 1)
    limits += LOCAL_SDS * (near @ graph.sd) / near.sum(axis=1)
    lowest = np.minimum.reduceat(limits[holds.indices], holds.indptr[:-1])
    return graph.where(graph.lengths <= lowest * (1 + 1e-12))  # Equal edges are not long.


class _Growth:
    """Sites grow one at a time from the densest core that is left, ring by ring."""

    def __init__(self, graph: Graph, points: Floats, short: float) -> None:
        density = density_index(graph, short)
        self.order = np.lexsort([graph.mean, -density])
        self.rank, self.is_core = np.argsort(self.order).tolist(), (density > 0).tolist()
        self.neighbours = graph.neighbours()
        self.close = graph.where(graph.lengths <= short).neighbours()
        self.points, self.short, self.site = points.tolist(), short, [UNASSIGNED] * graph.size

    def sites(self) -> Integers:
        for seed in self.order.tolist():
            if self.site[seed] == UNASSIGNED:
                self.site[seed], self.centre, self.members = seed, self.points[seed], 1
                if self.is_core[seed]:
                    self._grow(seed)
        return np.array(self.site)

    def _grow(self, seed: int) -> None:
        for hops, ring in enumerate(self._rings(seed), 1):
            candidates = sorted(ring, key=self.rank.__getitem__)
            anchor = seed if hops == 1 else next((v for v in candidates if self._take(v, seed)), -1)
            if anchor < 0:
                return
            for vertex in candidates:
                if vertex in self.close[anchor]:
                    self._take(vertex, seed)

    def _rings(self, seed: int) -> Iterator[set[int]]:
        seen, ring = {seed}, {seed}
        while ring := {other for vertex in ring for other in self.neighbours[vertex]} - seen:
            seen |= ring
            yield ring

    def _take(self, vertex: int, seed: int) -> bool:
        """Add it if it is a free core that touches the site and is near the site's centre."""
        point = self.points[vertex]
        admissible = (
            self.site[vertex] == UNASSIGNED
            and self.is_core[vertex]
            and math.dist(point, self.centre) <= self.short
            and any(self.site[other] == seed for other in self.neighbours[vertex])
        )
        if admissible:
            self.site[vertex], self.members = seed, self.members + 1
            pairs = zip(self.centre, point, strict=True)
            self.centre = [mean + (value - mean) / self.members for mean, value in pairs]
        return admissible
