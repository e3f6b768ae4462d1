"""What a family is. Each is written once, for the simulator, the sampler and every statistic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from jsdmcheck.config.schema import Priors
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.jit import from_python

# Integration over a latent normal, by the trapezoid rule: its reach in SDs, and its widest steps
# in SDs and on the link scale.
REACH, STEP_IN_SDS, STEP_ON_LINK, MOST_NODES = 5.5, 0.8, 1.0, 201


class Terms(NamedTuple):
    """For each record: its log density, and the slope and curvature of that in the predictor."""

    density: Singles
    score: Singles
    curvature: Singles  # with its sign changed, so that it is not negative


@dataclass(frozen=True)
class Family:
    """In the methods, `fixed` is the predictor without the factors, and `variance` is theirs.

    `extra` has the family's own parameters on its first axis, and broadcasts against the rest.
    """

    name: ClassVar[str]
    scale: ClassVar[str]  # of the predictor, for reports
    # A compiled function of (y, weight, predictor, extra, out: Terms). The weight is the number of
    # trials, or 1; it is 0 where there is no record.
    cells: ClassVar[Any]
    threshold: ClassVar[bool] = False  # a latent value is cut, so its scale is barely identified
    presence_only: ClassVar[bool] = False
    repeated: ClassVar[bool] = False  # y is out of a number of trials
    counts: ClassVar[bool] = False
    occurs: ClassVar[bool] = True  # zero means absent

    @property
    def extras(self) -> int:
        """The number of positive parameters of its own, such as a dispersion."""
        return 0

    def extra_prior(self, priors: Priors) -> tuple[float, float, float]:
        """(a, b, c) in the log density a u - b e^u - c e^-u of each u = log extra."""
        return -priors.dispersion_shape, 0.0, priors.dispersion_scale

    def draw(
        self, predictor: Floats, extra: Floats, trials: Floats, rng: np.random.Generator
    ) -> Floats:
        raise NotImplementedError

    def link(self, y: Floats, trials: Floats) -> Floats:
        """A rough predictor for each record, from which chains start."""
        return np.where(y > trials / 2, 0.5, -0.5)

    def log_constant(self, y: Floats, trials: Floats) -> Floats:
        """The part of the log density that `cells` leaves out, since no parameter is in it."""
        return np.zeros_like(y)

    def residual_variance(self, extra: Floats) -> Floats | float:
        """On the link scale, of what varies from record to record besides the predictor."""
        raise NotImplementedError

    def dispersion(self, extra: Floats) -> Floats:
        """For counts: phi, where the variance given the factors is mean + phi mean^2."""
        return np.zeros(extra.shape[1:])

    def occurrence(self, fixed: Singles, variance: Floats, extra: Floats) -> Singles:
        """Pr(y > 0) in one trial, by site and draw, averaged over the factors."""
        raise NotImplementedError

    def mean(self, fixed: Singles, variance: Floats, extra: Floats) -> Floats:
        """The mean response to one trial, averaged over the factors."""
        return self.occurrence(fixed, variance, extra)

    def terms(self, y: Singles, weight: Singles, predictor: Singles, extra: Floats) -> Terms:
        """`cells`, called from Python on one species' records."""
        out = Terms(*np.empty((3, predictor.size), np.float32))
        from_python(type(self).cells)(y, weight, predictor, extra, out)
        return out


def average(function: Callable[[Singles], Singles], fixed: Singles, variance: Floats) -> Singles:
    """The mean of function(fixed + e), with e ~ N(0, variance).

    Gauss-Hermite nodes would step over a link's whole rise when the variance is large.
    """
    sd = np.sqrt(variance).astype(np.float32)
    step = min(STEP_IN_SDS, STEP_ON_LINK / max(np.nan_to_num(sd).max(), 1e-9))
    nodes = np.linspace(-REACH, REACH, min(int(2 * REACH / step) + 2, MOST_NODES), dtype=np.float32)
    weights = np.exp(-(nodes**2) / 2)
    total = np.zeros_like(fixed)
    with np.errstate(over="ignore"):
        for node, weight in zip(nodes, weights / weights.sum(), strict=True):
            total += weight * function(fixed + node * sd)
    return total
