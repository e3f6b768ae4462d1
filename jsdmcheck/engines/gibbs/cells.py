"""One species' likelihood given the site factors, and the parameters of its family."""

import math

from numpy import float32 as f32

from jsdmcheck.engines.gibbs.lognormal import noisy_cells
from jsdmcheck.engines.gibbs.state import Chain, Generator, Responses
from jsdmcheck.engines.gibbs.surface import surface_cells
from jsdmcheck.model.families.base import Terms
from jsdmcheck.model.families.binary import (
    allow_for_misses,
    cloglog_cells,
    logit_cells,
    probit_cells,
)
from jsdmcheck.model.families.counts import (
    lognormal_poisson_cells,
    negative_binomial_cells,
    poisson_cells,
)
from jsdmcheck.model.families.gaussian import gaussian_cells
from jsdmcheck.model.families.ordinal import ordinal_cells
from jsdmcheck.numerics import linalg
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.elementary import ONE
from jsdmcheck.numerics.jit import inline, kernel

# Compiled code that is handed a function cannot be cached, so a family is known by its place here.
CELLS = (
    lognormal_poisson_cells, poisson_cells, negative_binomial_cells, gaussian_cells,
    probit_cells, logit_cells, cloglog_cells, ordinal_cells,
)  # fmt: skip
LOGNORMAL_POISSON, POISSON, NEGATIVE_BINOMIAL, GAUSSIAN, PROBIT, LOGIT, CLOGLOG, ORDINAL = range(8)
TWO_PROCESS = len(CELLS)
SLICE_WIDTH = 7.0  # in the log of an extra parameter; a small dispersion has a long left tail


@inline
def evaluate(chain: Chain, responses: Responses, j: int) -> None:
    """Fill the scratch terms for species j, at the scratch predictor."""
    y, weight, predictor = responses.y[j], responses.weight[j], chain.scratch.predictor
    extra, out = chain.extra[j][: responses.extras[j]], chain.scratch.terms
    if responses.code[j] == LOGNORMAL_POISSON:
        noisy_cells(y, weight, predictor, extra[0], chain.latent[j], responses.anchor[j], out)
    elif responses.code[j] == TWO_PROCESS:
        surface_cells(responses.surface, chain.latent[j], predictor, out)
    else:
        _cells(responses.code[j], y, weight, predictor, extra, out)
    if chain.data.missed.size:
        allow_for_misses(chain.data.missed[j], out, chain.scratch.absent)


@kernel
def _cells(
    code: int, y: Singles, weight: Singles, predictor: Singles, extra: Floats, out: Terms
) -> None:
    if code == POISSON:
        poisson_cells(y, weight, predictor, extra, out)
    elif code == NEGATIVE_BINOMIAL:
        negative_binomial_cells(y, weight, predictor, extra, out)
    elif code == GAUSSIAN:
        gaussian_cells(y, weight, predictor, extra, out)
    elif code == PROBIT:
        probit_cells(y, weight, predictor, extra, out)
    elif code == LOGIT:
        logit_cells(y, weight, predictor, extra, out)
    elif code == CLOGLOG:
        cloglog_cells(y, weight, predictor, extra, out)
    else:
        ordinal_cells(y, weight, predictor, extra, out)


@inline
def update_extra(chain: Chain, responses: Responses, j: int, a: int, rng: Generator) -> None:
    """A slice step on the log of one extra parameter. The terms are current before and after."""
    start = chain.extra[j, a]
    height = _log_posterior(chain, responses, j, start) - rng.standard_exponential()
    low = -SLICE_WIDTH * rng.random()
    high = low + SLICE_WIDTH
    while True:
        u = low + (high - low) * rng.random() if high - low > 1e-9 else 0.0
        chain.extra[j, a] = start * math.exp(u)
        evaluate(chain, responses, j)
        if u == 0 or _log_posterior(chain, responses, j, chain.extra[j, a]) >= height:
            break
        low, high = (u, high) if u < 0 else (low, u)
    _follow_dispersion(chain, responses, j, start)


@inline
def _follow_dispersion(chain: Chain, responses: Responses, j: int, before: float) -> None:
    """Keep the mass matrices in step with a dispersion, which caps each record's information.

    Masses learnt at a large one would make every step too long once it had become small.
    """
    information, y, now = chain.tuning.information[j], responses.y[j], chain.extra[j, 0]
    if responses.code[j] == GAUSSIAN:
        linalg.rescale(information, before / now)
    elif responses.code[j] != ORDINAL:
        for i in range(y.size):
            information[i] *= (ONE + f32(before) * y[i]) / (ONE + f32(now) * y[i])


@inline
def _log_posterior(chain: Chain, responses: Responses, j: int, value: float) -> float:
    prior = responses.extra_prior[j]
    log_prior = prior[0] * math.log(value) - prior[1] * value - prior[2] / value
    return linalg.total(chain.scratch.terms.density) + log_prior
