"""Repeat visits. Each records a species that is present with a probability on the logit scale."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_expit

from jsdmcheck.model.levels import Selection
from jsdmcheck.numerics.arrays import Floats, Integers


@dataclass(frozen=True)
class Visits:
    """In the methods, `alpha` is one draw of the detection coefficients, by species and term."""

    y: Floats  # (visits, species): 1 recorded, 0 not, NaN not looked for
    x: Floats  # (visits, terms), starting with the intercept
    terms: tuple[str, ...]
    site: Integers  # (visits,)
    n_sites: int

    @property
    def records(self) -> Floats:
        """By site and species: whether any visit recorded it."""
        looked = self._by_site(~np.isnan(self.y))
        return np.where(looked > 0, np.sign(self._by_site(self.y)), np.nan)

    def log_missed(self, alpha: Floats) -> Floats:
        """By site and species: the log chance that every visit misses it, if it is present."""
        return self._by_site(log_expit(-self.x @ alpha.T) + 0 * self.y)

    def log_history(self, alpha: Floats) -> Floats:
        """Likewise, the log chance of exactly these records."""
        return self._by_site(log_expit((2 * self.y - 1) * (self.x @ alpha.T)))

    def simulate(self, present: Floats, alpha: Floats, rng: np.random.Generator) -> Visits:
        seen = rng.random(self.y.shape) < expit(self.x @ alpha.T)
        return replace(self, y=present[self.site] * seen + 0 * self.y)

    def at(self, sites: Selection) -> Visits:
        """A site that is chosen twice has its visits twice."""
        chosen = np.arange(self.n_sites)[sites]
        rows, site = visits_of(self.site, self.n_sites, chosen)
        return Visits(self.y[rows], self.x[rows], self.terms, site, chosen.size)

    def _by_site(self, values: np.ndarray) -> Floats:
        from scipy.sparse import coo_array

        ones, count = np.ones(self.site.size), self.site.size
        total = coo_array((ones, (self.site, np.arange(count))), (self.n_sites, count))
        return (total @ np.nan_to_num(values)).reshape(self.n_sites, values.shape[1])


def visits_of(site: Integers, n_sites: int, chosen: Integers) -> tuple[Integers, Integers]:
    """The visits to each chosen site in turn, and the position in `chosen` of each one's site."""
    counts = np.bincount(site, minlength=n_sites)
    position = np.repeat(np.arange(chosen.size), counts[chosen])
    ends = counts.cumsum()[chosen] - counts[chosen].cumsum()
    return np.argsort(site, kind="stable")[ends[position] + np.arange(position.size)], position
