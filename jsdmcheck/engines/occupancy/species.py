"""One species' occupancy and detection (MacKenzie et al. 2002), both on the logit scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, log_expit

from jsdmcheck.engines.interface import IMPRECISE, SINGLE_VISITS
from jsdmcheck.engines.likelihood.newton import Ascent, maximise
from jsdmcheck.engines.likelihood.objective import Evaluation
from jsdmcheck.engines.likelihood.uncertainty import Uncertainty
from jsdmcheck.numerics.arrays import Flags, Floats, Integers
from jsdmcheck.numerics.diagnostics import Z_95

TOLERANCE = 1e-11  # in the log-likelihood
NO_LOCALS = np.empty((0, 0))
WIDEST = 0.6  # the interval of occupancy at the average site, beyond which a fit is imprecise


@dataclass(frozen=True)
class Histories:
    """A row for each visit that was made, site by site, so no history is padded."""

    x: Floats  # (sites, terms)
    offset: Floats
    w: Floats  # (visits, terms)
    y: Floats
    site: Integers
    starts: Integers  # each site's first visit

    @classmethod
    def of(
        cls, x: Floats, w: Floats, y: Floats, site: Integers, offset: Floats | None = None
    ) -> Histories:
        made = np.flatnonzero(~np.isnan(y))
        made = made[np.argsort(site[made], kind="stable")]
        visited, starts, site = np.unique(site[made], return_index=True, return_inverse=True)
        offset = np.zeros(visited.size) if offset is None else offset[visited]
        x, w = np.asfortranarray(x[visited]), np.asfortranarray(w[made])  # for sums down columns
        return cls(x, offset, w, y[made].astype(float), site, starts)

    @cached_property
    def detected(self) -> Flags:
        return np.add.reduceat(self.y, self.starts) > 0

    @property
    def has_repeats(self) -> bool:
        """Only a further visit to a site that is known to be occupied shows what a miss is."""
        return bool((np.bincount(self.site)[self.detected] > 1).any())

    def evaluate(self, parameters: Floats, local: Floats = NO_LOCALS) -> Evaluation:
        """The Hessian is Louis's: that with presence known, plus the variance of its gradient."""
        terms = self.x.shape[1]
        eta, zeta = self.x @ parameters[:terms] + self.offset, self.w @ parameters[terms:]
        psi, p = expit(eta), expit(zeta)
        history = np.add.reduceat(log_expit((2 * self.y - 1) * zeta), self.starts)
        odds = eta + history  # of presence, at a site without a detection
        present = np.where(self.detected, 1, expit(odds))
        value = (log_expit(-eta) + np.where(self.detected, odds, -log_expit(-odds))).sum()
        scores = np.vstack([self.x.T, np.add.reduceat((self.y - p) * self.w.T, self.starts, 1)])
        gradient = scores @ present
        gradient[:terms] -= psi @ self.x
        hessian = scores * (present * (1 - present)) @ scores.T
        hessian[:terms, :terms] -= self.x.T * (psi * (1 - psi)) @ self.x
        hessian[terms:, terms:] -= self.w.T * (present[self.site] * p * (1 - p)) @ self.w
        return Evaluation(parameters, float(value), gradient, hessian, NO_LOCALS, NO_LOCALS)


@dataclass(frozen=True)
class Occupancy:
    """The parameters are the coefficients of occupancy, then those of detection."""

    histories: Histories
    ascent: Ascent
    uncertainty: Uncertainty

    @classmethod
    def fit(cls, histories: Histories) -> Occupancy:
        size = histories.x.shape[1] + histories.w.shape[1]
        limits = np.outer([-np.inf, np.inf], np.ones(size))
        start = histories.evaluate(np.zeros(size))
        ascent = maximise(histories.evaluate, start, lambda _: limits, TOLERANCE)
        return cls(histories, ascent, Uncertainty.of(ascent.end, limits))

    def split(self, parameters: Floats) -> list[Floats]:
        return np.split(parameters, [self.histories.x.shape[1]], axis=-1)

    @property
    def coefficients(self) -> list[Floats]:
        return self.split(self.ascent.end.parameters)

    @cached_property
    def stencil(self) -> Floats:
        return self.uncertainty.stencil()[0]

    @cached_property
    def errors(self) -> tuple[Floats, Flags]:
        """Each parameter's standard error, and whether it runs off, as under separation.

        If some ran off so slowly that the search gave up, the others have not settled either.
        """
        sd, runaway = self.uncertainty.sd(self.stencil.T)
        return sd, runaway | (runaway.any() and not self.ascent.converged)

    def occupancy(self, x: Floats) -> Floats:
        """The estimate at each row, and its 95% interval: 0 to 1 where the estimate runs off."""
        moves = self.uncertainty.deviations(self.split(self.stencil)[0].T)
        eta, half = x @ self.coefficients[0], Z_95 * np.linalg.norm(x @ moves, axis=1)
        return expit([eta, eta - half, eta + half])

    @cached_property
    def width(self) -> float:
        """Of that interval, on average over the sites."""
        _, lower, upper = self.occupancy(self.histories.x)
        return float(np.mean(upper - lower))

    @property
    def caveat(self) -> str:
        """Why estimates that exist should not be taken at face value, if there is a reason."""
        if not self.histories.has_repeats:
            return SINGLE_VISITS
        return IMPRECISE if self.width > WIDEST else ""
