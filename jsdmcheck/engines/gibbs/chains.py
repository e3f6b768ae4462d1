"""Warm a chain up, and collect its draws."""

from dataclasses import replace

import numpy as np

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.gibbs.start import start_chain, start_responses
from jsdmcheck.engines.gibbs.state import Trace
from jsdmcheck.engines.gibbs.sweep import advance
from jsdmcheck.model.community import Community
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.numerics.arrays import Floats

# Compiled code cannot be interrupted, so it returns to Python about twice a second.
CELLS_PER_CALL = 50_000_000


class Walker:
    """One chain and its generator, which can be continued at any time."""

    def __init__(self, community: Community, model: Model, rng: np.random.Generator) -> None:
        self.rng = rng
        self.stopped = False
        # The intercepts' prior is centred on the mean offset, so that its units do not matter.
        self.shift = community.offset.mean()
        community = replace(community, offset=community.offset - self.shift)
        self.rotation = np.linalg.eigh(community.t.T @ community.t).eigenvectors
        self.chain = start_chain(community, community.t @ self.rotation, model, rng)
        self.responses = start_responses(community, model)

    def warm_up(self, sweeps: int) -> None:
        self._run(np.maximum(2 / (np.arange(sweeps) + 4), 0.01), thin=1)

    def sample(self, draws: int, thin: int) -> Parameters:
        trace = self._run(np.zeros(draws), thin)
        gamma = trace.gamma @ self.rotation.T
        trace.beta[..., 0] -= self.shift
        gamma[:, 0, 0] -= self.shift
        return Parameters(
            beta=trace.beta,
            gamma=gamma,
            v=np.linalg.inv(trace.precision),
            levels={SITE_LEVEL: trace.loadings},
            extra=trace.extra,
        )

    def _run(self, adapt: Floats, thin: int) -> Trace:
        chain = self.chain
        recorded = (
            chain.beta,
            chain.pool.gamma,
            chain.pool.precision,
            chain.level.loadings,
            chain.extra,
        )
        trace = Trace(*(np.full((adapt.size, *array.shape), np.nan) for array in recorded))
        stride = max(1, CELLS_PER_CALL // (chain.latent.size * thin))
        for first in range(0, adapt.size, stride):
            if not self.stopped:
                part = slice(first, first + stride)
                advance(
                    chain,
                    self.responses,
                    adapt[part],
                    thin,
                    Trace(*(a[part] for a in trace)),
                    self.rng,
                )
        return trace
