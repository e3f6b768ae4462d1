"""Summaries of all pairwise distances, without taking them all."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.numerics.groups import group_means
from jsdmcheck.numerics.jit import entry

AT_ONCE = 128


def diameter(points: Floats) -> float:
    """The largest distance. Two points are no farther apart than their radii added together."""
    radii = np.linalg.norm(points - (points.min(axis=0) + points.max(axis=0)) / 2, axis=1)
    order, longest = np.argsort(-radii), 0.0
    points, radii = points[order], radii[order]
    for first in range(0, len(points), AT_ONCE):
        last = np.searchsorted(-radii, radii[first] - longest)
        if last <= first:
            break
        longest = max(longest, cdist(points[first : first + AT_ONCE], points[first:last]).max())
    return float(longest)


def mean_silhouette(points: Floats, labels: Integers) -> float:
    """Rousseeuw's (1987), with 0 for a point that is alone in its cluster.

    The mean distance to a cluster is at least that to its centre, so only near ones are measured.
    """
    sizes = np.bincount(labels)
    own = np.flatnonzero(sizes[labels] > 1)
    if sizes.size < 2 or not own.size:
        return 0.0
    members = points[np.argsort(labels, kind="stable")], np.append(0, sizes.cumsum())
    points, labels, tree = points[own], labels[own], KDTree(group_means(points, labels))
    inner = _mean_distances(points, labels[:, None].copy(), *members)[:, 0]
    inner *= sizes[labels] / (sizes[labels] - 1)
    outer, unsure, count = np.empty(own.size), np.arange(own.size), 1
    while unsure.size and count < sizes.size:
        count = min(4 * count, sizes.size)
        reach, near = tree.query(points[unsure], count)
        means = _mean_distances(points[unsure], near, *members)
        outer[unsure] = means.min(axis=1, where=near != labels[unsure, None], initial=np.inf)
        unsure = unsure[outer[unsure] > reach[:, -1]]
    widths = (outer - inner) / np.maximum(np.maximum(inner, outer), 1e-300)
    return float(widths.sum() / sizes.sum())


@entry("the silhouette")
def _mean_distances(points: Floats, clusters: Integers, members: Floats, ends: Integers) -> Floats:
    """From each point to the members of each cluster in its row."""
    means = np.zeros(clusters.shape)
    for i, k in np.ndindex(clusters.shape):
        first, last = ends[clusters[i, k]], ends[clusters[i, k] + 1]
        for member in range(first, last):
            square = 0.0
            for axis in range(points.shape[1]):
                square += (points[i, axis] - members[member, axis]) ** 2
            means[i, k] += np.sqrt(square) / (last - first)
    return means
