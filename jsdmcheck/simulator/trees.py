"""Random phylogenies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from jsdmcheck.numerics.arrays import Floats


@dataclass(frozen=True)
class Phylogeny:
    relatedness: Floats
    newick: str = ""


def pure_birth(names: Sequence[str], rng: np.random.Generator) -> Phylogeny:
    """A Yule tree of depth 1. Backwards in time, two of k lineages join after a wait of rate k."""
    m = len(names)
    ages = np.cumsum(rng.standard_exponential(m - 1) / np.arange(m, 1, -1))
    clades, relatedness = [([j], name, 0.0) for j, name in enumerate(names)], np.eye(m)
    for age in ages / ages[-1:]:
        pair = [clades.pop(rng.integers(len(clades))) for _ in range(2)]
        (left, _, _), (right, _, _) = pair
        relatedness[np.ix_(left, right)] = relatedness[np.ix_(right, left)] = 1 - age
        branches = ",".join(f"{text}:{age - born:.10g}" for _, text, born in pair)
        clades.append((left + right, f"({branches})", age))
    return Phylogeny(relatedness, f"{clades[0][1]};\n")
