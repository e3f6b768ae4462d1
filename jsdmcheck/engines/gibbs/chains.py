"""Warm a chain up, and collect its draws."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from jsdmcheck.engines.gibbs.layout import Layout
from jsdmcheck.engines.gibbs.shrinkage import sort_if_stuck
from jsdmcheck.engines.gibbs.start import start_chain, start_detection, start_responses, start_units
from jsdmcheck.engines.gibbs.state import Chain, Trace
from jsdmcheck.engines.gibbs.sweep import advance
from jsdmcheck.model.parameters import SITE_LEVEL, Parameters
from jsdmcheck.model.space import STEPS
from jsdmcheck.numerics.arrays import Floats, Integers

# Compiled code cannot be interrupted, so it returns to Python about twice a second.
CELLS_PER_CALL = 50_000_000


class Walker:
    """One chain and its generator, which can be continued at any time.

    Scores would outweigh all other parameters, so only `most_scored` draws of the latest sample
    keep them, in `scored`.
    """

    def __init__(self, layout: Layout, rng: np.random.Generator, most_scored: int = 0) -> None:
        self.layout, self.rng, self.most_scored = layout, rng, most_scored
        self.stopped = False
        self.scored: Parameters | None = None
        self.chain = start_chain(layout, rng)
        self.responses = start_responses(layout)
        self.units = start_units(layout, self.chain)
        self.detection = start_detection(layout, rng)

    def warm_up(self, sweeps: int) -> None:
        early, late = np.array_split(np.maximum(2 / (np.arange(sweeps) + 4), 0.01), 2)
        self._run(early, 1, np.empty(0, int))
        sort_if_stuck(self.chain.factors, self.chain.regressors[self.chain.beta.shape[1] :])
        self._run(late, 1, np.empty(0, int))

    def sample(self, draws: int, thin: int) -> Parameters:
        marks = np.linspace(draws - 1, 0, min(draws, self.most_scored), dtype=int)[::-1]
        (trace, of_visits), scores = self._run(np.zeros(draws), thin, marks)
        drawn = self._parameters(trace)
        if self.detection:
            drawn = replace(drawn, detection=_plain_parameters(of_visits))
        if scores:
            by_level = {name: np.array([each[name] for each in scores]) for name in scores[0]}
            self.scored = replace(drawn.map(lambda array: array[marks]), scores=by_level)
        return drawn

    def _parameters(self, trace: Trace) -> Parameters:
        layout, levels = self.layout, self.layout.community.levels
        gamma, ends = trace.gamma @ layout.rotation.T, np.cumsum(layout.factors[:-1], dtype=int)
        trace.beta[..., 0] -= layout.shift
        gamma[:, 0, 0] -= layout.shift
        *upper, own = np.split(trace.loadings, ends, axis=2)
        steps = zip(levels, np.split(trace.range, ends, axis=1), strict=False)
        return replace(
            _plain_parameters(trace),
            gamma=gamma,
            levels={SITE_LEVEL: own} | {v.name: a for v, a in zip(levels, upper, strict=True)},
            ranges={v.name: step * v.space.extent / STEPS for v, step in steps if v.space},
            rho=trace.rho[:, 0] / STEPS if layout.tree else None,
            clusters=trace.label if layout.model.clusters else None,
        )

    def _scores(self) -> dict[str, Floats]:
        rows, owner = self.chain.regressors[self.chain.beta.shape[1] :], self.chain.factors.level
        return {
            level.name: rows[np.flatnonzero(owner == r)].T[level.first_sites]
            for r, level in enumerate(self.layout.community.levels)
        }

    def _run(self, adapt: Floats, thin: int, marks: Integers) -> tuple[list[Trace], list[dict]]:
        """The traces, and the scores at the marked draws."""
        chain, scores = self.chain, []
        visits = self.detection.chain if self.detection else chain
        traces = [_blank(chain, adapt.size), _blank(visits, adapt.size * bool(self.detection))]
        cells = chain.latent.size + 20 * chain.factors.upper * chain.latent.shape[1]
        regular = np.arange(0, adapt.size, max(1, CELLS_PER_CALL // (cells * thin)))
        parts = (chain, self.responses, self.layout.tree, self.units, self.detection)
        for first, last in pairwise(np.unique([*regular, *marks + 1, adapt.size])):
            if self.stopped:
                return traces, []
            own, other = (Trace(*(array[first:last] for array in trace)) for trace in traces)
            advance(*parts, adapt[first:last], thin, (own, other), self.rng)
            if last - 1 in marks:
                scores.append(self._scores())
        return traces, scores


def _blank(chain: Chain, draws: int) -> Trace:
    pool, factors = chain.pool, chain.factors
    now = chain.beta, pool.gamma, pool.precision, factors.loadings, chain.extra
    return Trace(
        *(
            np.full((draws, *a.shape), np.nan)
            for a in (*now, factors.range, pool.rho, chain.clusters.label)
        )
    )


def _plain_parameters(trace: Trace) -> Parameters:
    levels = {SITE_LEVEL: trace.loadings}
    return Parameters(trace.beta, trace.gamma, np.linalg.inv(trace.precision), levels, trace.extra)
