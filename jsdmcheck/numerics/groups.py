"""Rows that share a label."""

import numpy as np

from jsdmcheck.numerics.arrays import Floats, Integers


def group_means(values: Floats, labels: Integers) -> Floats:
    """Rows averaged by their label. Every label from 0 up must occur."""
    counts = np.bincount(labels)
    sums = [np.bincount(labels, column) for column in values.T]
    return np.reshape(sums, (values.shape[1], counts.size)).T / counts[:, None]
