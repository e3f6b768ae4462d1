"""Start a chain, warm it up, and collect its draws."""

import numpy as np

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.gibbs.state import Chain, Data, Level, Pool, Scratch, Trace, Tuning
from jsdmcheck.engines.gibbs.sweep import advance
from jsdmcheck.model.community import Community
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.linalg import aligned_zeros, padded

SITES_PER_BLOCK = 32
# Compiled code cannot be interrupted, so it returns to Python about twice a second.
CELLS_PER_CALL = 50_000_000


class Walker:
    """One chain and its generator, which can be continued at any time."""

    def __init__(self, community: Community, model: Model, rng: np.random.Generator) -> None:
        self.rng = rng
        self.stopped = False
        self.rotation = np.linalg.eigh(community.t.T @ community.t).eigenvectors
        self.chain = start_chain(community, community.t @ self.rotation, model, rng)

    def warm_up(self, sweeps: int) -> None:
        self._run(np.maximum(2 / (np.arange(sweeps) + 4), 0.01), thin=1)

    def sample(self, draws: int, thin: int) -> Parameters:
        trace = self._run(np.zeros(draws), thin)
        return Parameters(
            beta=trace.beta,
            gamma=trace.gamma @ self.rotation.T,
            v=np.linalg.inv(trace.precision),
            levels={SITE_LEVEL: trace.loadings},
        )

    def _run(self, adapt: Floats, thin: int) -> Trace:
        chain = self.chain
        recorded = (chain.beta, chain.pool.gamma, chain.pool.precision, chain.level.loadings)
        trace = Trace(*(np.full((adapt.size, *array.shape), np.nan) for array in recorded))
        stride = max(1, CELLS_PER_CALL // (chain.latent.size * thin))
        for first in range(0, adapt.size, stride):
            if not self.stopped:
                part = slice(first, first + stride)
                advance(chain, adapt[part], thin, Trace(*(a[part] for a in trace)), self.rng)
        return trace


def start_chain(
    community: Community, traits: Floats, model: Model, rng: np.random.Generator
) -> Chain:
    """A random start, scattered widely enough for R-hat to tell when chains have not met."""
    m, (n, p), k, priors = len(community.species), community.x.shape, model.factors, model.priors
    width, size = padded(n, SITES_PER_BLOCK), padded(p + k)
    sign = _by_site(np.nan_to_num(2 * community.y.T - 1), m, width)
    beta = rng.normal(0, 0.5 / np.sqrt(p), (m, p))
    beta[:, 0] -= community.offset.mean()
    shape, rate = priors.delta(k)
    tau = np.cumprod(np.divide(shape, rate), dtype=float)
    loadings = rng.standard_normal((m, k)) * np.minimum(tau**-0.5, 0.3)
    latent = community.offset + beta @ community.x.T + sign[:, :n]
    return Chain(
        data=Data(
            sign, _by_site(community.offset[None], 1, width)[0], np.ascontiguousarray(traits)
        ),
        beta=beta,
        latent=_by_site(latent, m, width),
        regressors=_by_site(community.x.T, size, width),
        factor_precision=np.eye(k),
        pool=Pool(
            gamma=np.zeros((p, traits.shape[1])),
            precision=np.eye(p),
            expected=np.zeros((m, p)),
            gamma_precision=priors.gamma_sd**-2,
            scale=priors.v_scale,
            df=p + priors.v_extra_df,
        ),
        level=Level(loadings, np.ones((m, k)), tau, priors.nu, np.array(shape), np.array(rate)),
        tuning=Tuning(np.full(m, 0.5), _by_site(0.6 * np.abs(sign), m, width)),
        scratch=Scratch(*aligned_zeros(2, width), *np.zeros((2, size, size)), *np.zeros((6, size))),
    )


def _by_site(values: np.ndarray, rows: int, width: int) -> Singles:
    out = aligned_zeros(rows, width)
    out[: values.shape[0], : values.shape[1]] = values
    return out
