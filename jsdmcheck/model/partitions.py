"""Clusters of species, described without their labels, which switch from draw to draw."""

import numpy as np

from jsdmcheck.numerics.arrays import Floats, Integers

PARTITIONS = 500  # the draws among which a representative is sought


def co_clustering(labels: np.ndarray) -> Floats:
    """From labels by draw and species: the probability that each two species share a cluster."""
    return np.array([(labels == own[:, None]).mean(axis=0) for own in labels.T])


def representative(labels: np.ndarray) -> Integers:
    """The draw nearest to the co-clustering probabilities (Dahl 2006), largest cluster first."""
    loss = 1 - 2 * co_clustering(labels)
    best = min(labels, key=lambda own: loss[own[:, None] == own].sum())
    _, first, members, sizes = np.unique(
        best, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first, -sizes)))[members]


def adjusted_rand_index(first: np.ndarray, second: np.ndarray) -> float:
    """1 for the same partition, and about 0 for unrelated ones (Hubert and Arabie 1985)."""
    a, b = ((own[:, None] == own)[np.triu_indices(own.size, 1)] for own in (first, second))
    by_chance, most = a.mean() * b.mean(), (a.mean() + b.mean()) / 2
    return 1.0 if most == by_chance else float(((a & b).mean() - by_chance) / (most - by_chance))
