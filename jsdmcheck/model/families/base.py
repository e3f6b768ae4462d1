"""What a family is. Each is written once, for the simulator, the sampler and every statistic."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from jsdmcheck.config.schema import Priors
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.jit import from_python
from jsdmcheck.numerics.taylor import Series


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
    # trials, or 1; it is 0 where there is no record. It is `log_density` made fast enough for the
    # sampler, in single precision. A family without it has only the likelihood engine.
    cells: ClassVar[Any] = None
    threshold: ClassVar[bool] = False  # a latent value is cut, so its scale is barely identified
    latent_normal: ClassVar[bool] = False  # presence is a normal latent value above zero
    presence_only: ClassVar[bool] = False
    repeated: ClassVar[bool] = False  # y is out of a number of trials
    counts: ClassVar[bool] = False
    dispersed: ClassVar[bool] = False  # its first extra is a dispersion
    inflated: ClassVar[bool] = False  # it has extra zeros
    exact_bound: ClassVar[bool] = False  # `bound` is that mean itself
    loose_bound: ClassVar[bool] = False  # or is well below it
    occurs: ClassVar[bool] = True  # zero means absent

    @property
    def extras(self) -> int:
        """The number of positive parameters of its own, such as a dispersion."""
        return 0

    @property
    def has_residual(self) -> bool:
        return bool(self.residual_variance(np.ones(2)))

    def extra_prior(self, priors: Priors) -> tuple[float, float, float]:
        """(a, b, c) in the log density a u - b e^u - c e^-u of each u = log extra."""
        return -priors.dispersion_shape, 0.0, priors.dispersion_scale

    def draw(
        self, predictor: Floats, extra: Floats, trials: Floats, rng: np.random.Generator
    ) -> Floats:
        raise NotImplementedError

    def log_density(self, y: Floats, trials: Floats, at: Series, extra: list[Series]) -> Series:
        """With `normaliser`, the log density at a predictor. Here `extra` holds logs."""
        raise NotImplementedError

    def bound(self, y: Floats, mean: Series, half: Series, extra: list[Series]) -> Series | None:
        """A closed form that is at most the mean of `log_density` over a normal predictor.

        `half` is half of its variance. These are the bounds of Hui et al. (2017).
        """
        return None

    def normaliser(self, y: Floats, trials: Floats, extra: Floats) -> Floats:
        """The rest of the log density, and its two derivatives in the log of the first extra."""
        return np.array([self.log_constant(y, trials), 0 * y, 0 * y])

    def link(self, y: Floats, trials: Floats) -> Floats:
        """A rough predictor for each record, from which a fit starts."""
        return np.where(y > trials / 2, 0.5, -0.5)

    def log_constant(self, y: Floats, trials: Floats) -> Floats:
        """The part of the log density that `cells` leaves out, since no parameter is in it."""
        return np.zeros_like(y)

    def residual_variance(self, extra: Floats) -> Floats | float:
        """On the link scale, of what varies from record to record besides the predictor."""
        raise NotImplementedError

    def sampling_variance(self, mean: Floats, extra: Floats) -> Floats:
        """On the log scale, for a family that has no other (Nakagawa et al. 2017)."""
        return np.log1p(1 / mean)

    def dispersion(self, extra: Floats) -> Floats:
        """For counts: phi, where the variance given the factors is mean + phi mean^2."""
        return np.zeros(extra.shape[1:])

    def kept(self, extra: Floats) -> Floats:
        """The chance that a record is not an extra zero."""
        return np.ones(extra.shape[1:])

    def occurrence(self, fixed: Singles, variance: Floats, extra: Floats) -> Singles:
        """Pr(y > 0) in one trial, by site and draw, averaged over the factors."""
        raise NotImplementedError

    def mean(self, fixed: Singles, variance: Floats, extra: Floats) -> Floats:
        """The mean response to one trial, averaged over the factors."""
        return self.occurrence(fixed, variance, extra)

    def terms(self, y: Singles, weight: Singles, predictor: Singles, extra: Floats) -> Terms:
        """`cells`, called from Python on one species' records."""
        if self.cells is None:
            return self._exact_terms(y.astype(float), weight, predictor.astype(float), extra)
        out = Terms(*np.empty((3, predictor.size), np.float32))
        from_python(type(self).cells)(y, weight, predictor, extra, out)
        return out

    def _exact_terms(self, y: Floats, weight: Singles, predictor: Floats, extra: Floats) -> Terms:
        logs = [Series.variable(None, value, 2) for value in np.log(extra)]
        series = self.log_density(y, weight, Series.variable(0, predictor, 2), logs).terms
        rest = self.normaliser(y[:, None], weight[:, None], extra[:, None])[0, :, 0]
        parts = series[()] + rest, series[0,], np.maximum(-2 * series[0, 0], 0)
        return Terms(*((weight * part).astype(np.float32) for part in parts))
