"""The occupancy model on the sites that a method made."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from jsdmcheck.checklists.holdout import Holdout, mean_auc
from jsdmcheck.checklists.partition import Partition
from jsdmcheck.engines.interface import DIVERGING
from jsdmcheck.engines.occupancy.species import Histories, Occupancy
from jsdmcheck.model.checklists import Checklists
from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.numerics.groups import group_means

NO_DETECTIONS, NO_MAXIMUM = "no detections", "no maximum"


@dataclass(frozen=True)
class Sites:
    checklists: Checklists
    partition: Partition

    @cached_property
    def x(self) -> Floats:
        """The mean over a site's checklists, so a point that is often visited weighs more."""
        kept = self.partition.kept
        return group_means(self.checklists.x[kept], self.partition.site[kept])

    def fit(self, j: int) -> Occupancy | None:
        """None if these sites have no detection of the species."""
        y = np.where(self.partition.kept, self.checklists.y[:, j], np.nan)
        if not (y == 1).any():
            return None
        return Occupancy.fit(Histories.of(self.x, self.checklists.w, y, self.partition.site))


def best_fit(
    candidates: list[Sites], j: int, holdout: Holdout | None, draws: Integers | None
) -> tuple[int, Occupancy | None]:
    """Which candidate, and its fit. Among several, the oracle peeks at the held-out AUC."""
    fits = [own.fit(j) for own in candidates]
    if holdout is None or draws is None or len(fits) == 1:
        return 0, fits[0]
    scores = [mean_auc(holdout.chances(fit), draws) if fit else 0 for fit in fits]
    chosen = int(np.round(np.nan_to_num(scores), 4).argmax())
    return chosen, fits[chosen]


def flag(fit: Occupancy | None) -> str:
    """The worst thing that is wrong with a fit, or nothing."""
    if fit is None:
        return NO_DETECTIONS
    if fit.errors[1].any():
        return DIVERGING
    if not fit.ascent.converged:
        return NO_MAXIMUM
    return fit.caveat
