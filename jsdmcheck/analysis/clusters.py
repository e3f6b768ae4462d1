"""The clusters of a fit, as a partition and as probabilities."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from jsdmcheck.model.partitions import PARTITIONS, co_clustering, representative
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Floats


class Clustering(NamedTuple):
    members: (
        pd.DataFrame
    )  # by species: its cluster, and its mean probability of being with the rest of it
    together: Floats  # (species, species)
    counts: pd.Series  # the probability of each number of clusters


def clustering(post: Posterior) -> Clustering | None:
    if (some := post.parameters.pooled(PARTITIONS).clusters) is None:
        return None
    labels, together = representative(some), co_clustering(post.clusters.T)
    mates = (labels[:, None] == labels) & ~np.eye(labels.size, dtype=bool)
    members = pd.DataFrame({"species": post.community.species, "cluster": labels + 1})
    members["cohesion"] = pd.DataFrame(together).where(mates).mean()
    counts = pd.DataFrame(post.clusters).nunique().value_counts(normalize=True).sort_index()
    return Clustering(members, together, counts)
