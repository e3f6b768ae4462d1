"""What the findings of every engine have in common."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from jsdmcheck.analysis.ordination import ordination_tables
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.model.community import INTERCEPT
from jsdmcheck.model.ordination import Ordination
from jsdmcheck.model.rows import Rows
from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.numerics.diagnostics import Summary


@dataclass(frozen=True)
class Estimated:
    dataset: Dataset
    estimates: pd.DataFrame
    variance: pd.DataFrame
    ordinations: tuple[Ordination, ...]
    residuals: Floats  # Dunn and Smyth's, by site and column
    predictor: Floats  # the one that they are about

    def of(self, name: str) -> pd.DataFrame:
        return self.estimates[self.estimates["class"] == name]

    @property
    def responses(self) -> pd.DataFrame:
        """Each column's interpreted slopes, popavg or beta as its family has them, in order."""
        rows = self.estimates[self.estimates["class"].isin(["popavg", "beta"])]
        position = {name: j for j, name in enumerate(self.dataset.community.species)}
        slopes = rows[rows.interpreted & (rows.term != INTERCEPT)]
        return slopes.sort_values("species", key=lambda names: names.map(position), kind="stable")

    @property
    def association_order(self) -> Integers:
        """Species by their angle in the two leading eigenvectors of latcor (Friendly 2002)."""
        pairs, size = self.of("latcor").estimate, len(self.dataset.community.species)
        vectors = np.linalg.eigh(pair_matrix(pairs.fillna(0), size)).eigenvectors
        angles = np.arctan2(vectors[:, -2], vectors[:, -1])
        order = np.argsort(angles)
        # The circle is cut at its widest gap, so that no cluster is split.
        return np.roll(order, -np.diff(angles[order], prepend=angles.max() - 2 * np.pi).argmax())

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that are written as CSV, under their file names."""
        tables = {"estimates": self.estimates, "variance": self.variance} | self._own_tables()
        tables |= ordination_tables(self.dataset, self.ordinations)
        return {f"{name}.csv": table for name, table in tables.items() if len(table)}

    def _own_tables(self) -> dict[str, pd.DataFrame]:
        return {}


def fitted_rows(dataset: Dataset) -> Rows:
    model = dataset.model
    return Rows.fitted(dataset.community, model, () if model.all_factors else ("latcor",))


def estimates_table(dataset: Dataset, summary: Summary, **marks: object) -> pd.DataFrame:
    rows = fitted_rows(dataset)
    labels = rows.labels(dataset.community)
    names = {key: labels.pop(key) for key in ("estimand", "class")}
    supported = rows.flags(lambda own: own.signed) & ((summary.lower > 0) | (summary.upper < 0))
    return pd.DataFrame(names | summary._asdict() | {"supported": supported} | marks | labels)


def pair_matrix(pairs: pd.Series, size: int) -> Floats:
    """A class of pairs as a symmetric matrix, with zeros on its diagonal."""
    matrix = np.zeros((size, size))
    matrix[np.triu_indices(size, 1)] = pairs
    return matrix + matrix.T
