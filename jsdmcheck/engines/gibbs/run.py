"""Run chains until they meet the caller's rule."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from jsdmcheck.config.schema import Level, Model, Sampler
from jsdmcheck.engines.gibbs.chains import Walker
from jsdmcheck.engines.gibbs.layout import Layout
from jsdmcheck.engines.gibbs.scope import problems
from jsdmcheck.engines.interface import REPLICATE_RULE, Fit, Task, judge, summarise_rows
from jsdmcheck.errors import InputError
from jsdmcheck.model.community import Community
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.rows import Rows
from jsdmcheck.threads import in_threads

MAX_DRAWS = 1000  # per chain; a longer run is thinned
WATCHED_PER_CLASS = 200
SCORED_DRAWS = 500  # over all chains


def prepare(community: Community, model: Model) -> None:
    """Fit a corner of the data, so that its compiled code is on disk before workers look for it."""
    for problem in problems(community, model):
        raise InputError(problem)
    corner = community.at(slice(3))
    rows = Rows.of(corner)
    few = rows.where(rows.sample(1, np.random.default_rng(0)))
    task = Task(few, REPLICATE_RULE, Sampler(chains=2, warmup=1, draws=8))
    with suppress(FloatingPointError):  # A real fit will meet it again, and count it.
        plain = Model(levels={name: Level() for name in model.levels}, clusters=model.clusters)
        fit(corner, plain, task, np.random.default_rng(0))


def fit(community: Community, model: Model, task: Task, rng: np.random.Generator) -> Fit:
    """Watch a sample of the rows after each round, and check them all once those pass."""
    judged = task.rule.judged(task.rows, has_factors=model.all_factors > 0)
    watched = task.rows.sample(WATCHED_PER_CLASS, rng)
    cap = task.sampler.max_sweeps or task.rule.cap(community)
    layout, chains = Layout.of(community, model), task.sampler.chains
    scored = SCORED_DRAWS // chains if task.with_scores and community.levels else 0
    walkers = [Walker(layout, child, scored) for child in rng.spawn(chains)]
    try:
        for draws, sweeps, last in _rounds(walkers, task, cap):
            if not np.isfinite(draws.beta).all():
                raise FloatingPointError("a chain reached NaN, so the fit failed")
            post = Posterior(draws, community, task.threads)
            if last or watched.all() or _passes(post, task.rows.where(watched & judged), task):
                result = judge(draws, summarise_rows(post, task.rows), task, sweeps)
                if result.converged or last:
                    break
                watched |= judged & ~task.rule.met(result.summary)
            task.report(f"Not yet converged after {sweeps:,} sweeps a chain; going on.")
    finally:
        for walker in walkers:
            walker.stopped = True  # After Ctrl-C, the threads must not run on.
    return replace(
        result,
        capped=not result.converged and task.sampler.draws is None,
        scored=_stack([w.scored for w in walkers if w.scored]) if scored else None,
    )


def _passes(post: Posterior, rows: Rows, task: Task) -> bool:
    return bool(task.rule.met(summarise_rows(post, rows)).all())


def _rounds(walkers: list[Walker], task: Task, cap: int) -> Iterator[tuple[Parameters, int, bool]]:
    """Draws that span twice as long each time, the sweeps so far, and whether that is all."""
    sampler, rule = task.sampler, task.rule
    warmup = rule.warmup if sampler.warmup is None else sampler.warmup
    thin = sampler.thin
    count = sampler.draws or max(8, min(rule.draws, cap // thin))
    in_threads(lambda walker: walker.warm_up(warmup), walkers, task.threads)
    draws, sweeps = _sample(walkers, count, thin, task.threads), count * thin
    while True:
        # The oldest third goes, in case a chain was still settling or sat in a minor mode.
        stride = 2 if 2 * count > MAX_DRAWS else 1
        size, thin = 2 * count // stride, stride * thin
        more = min(size - 2 * count // 3 // stride, (cap - sweeps) // thin)
        kept = _newest(draws, min(size - more, count // stride), stride)
        last = sampler.draws is not None or more < size // 8
        yield draws, warmup + sweeps, last
        new = _sample(walkers, more, thin, task.threads)
        draws = kept.map(lambda before, after: np.concatenate([before, after], axis=1), new)
        sweeps, count = sweeps + more * thin, draws.shape[1]


def _newest(draws: Parameters, count: int, stride: int) -> Parameters:
    return draws.map(lambda array: array[:, -1 - stride * (count - 1) :: stride])


def _sample(walkers: list[Walker], count: int, thin: int, threads: int) -> Parameters:
    return _stack(in_threads(lambda walker: walker.sample(count, thin), walkers, threads))


def _stack(chains: list[Parameters]) -> Parameters:
    return chains[0].map(lambda *arrays: np.stack(arrays), *chains[1:])
