"""The levels beside that of the sites: their scores, and each factor's size and range."""

import math

from jsdmcheck.engines.gibbs import stretch
from jsdmcheck.engines.gibbs.approximation import approximate, convert
from jsdmcheck.engines.gibbs.factors import balance, prior_stretch, stretch_loadings
from jsdmcheck.engines.gibbs.scores import update_scores
from jsdmcheck.engines.gibbs.shrinkage import is_last
from jsdmcheck.engines.gibbs.state import Chain, Generator, Responses, Units
from jsdmcheck.engines.gibbs.units import (
    factors_of,
    log_likelihood,
    process_of,
    scatter,
    size,
    take_evidence,
)
from jsdmcheck.model.space import STEPS
from jsdmcheck.numerics import kriging, linalg
from jsdmcheck.numerics.jit import inline, kernel

TRIES, LAST_TRIES = 2, 8


@kernel
def update_levels(
    chain: Chain, responses: Responses | None, units: Units, adapt: float, rng: Generator
) -> None:
    """For probit, P must be current. It stays so, but w is then stale."""
    for r in range(units.step.size):
        take_evidence(chain, responses, units, r)
        likelihood = update_scores(chain, responses, units, r, adapt, rng)
        for h in factors_of(units, r):
            likelihood = _move_with_scores(chain, responses, units, h, likelihood, rng)
            process = process_of(units, r, chain.factors.range[h])
            squares = kriging.whiten(process, units.scores[h], units.white[h])
            for _ in range(TRIES * units.spatial[r]):
                _move_along_ridge(chain, units, h, squares, rng)
            _rebalance(chain, units, h, balance(chain.factors, h, size(units, r), squares, rng))
        for h in range(units.first_factor[r], units.first_factor[r + 1] - 1):
            if chain.factors.range[h] and chain.factors.range[h + 1]:
                _blend(chain, units, h, rng)
        scatter(chain, units, r)


@inline
def _move_with_scores(
    chain: Chain, responses: Responses | None, units: Units, h: int, kept: float, rng: Generator
) -> float:
    """Change the range and the size with e held, almost as if the scores were integrated out.

    This is the move that frees a weak factor. It takes the log likelihood, and returns the new one.
    """
    r, scores, step, g = chain.factors.level[h], units.scores[h], chain.factors.range[h], 1.0
    linalg.set_scaled(scores, 1.0, units.start[h])
    scores.fill(0)  # The approximation must not depend on them.
    log_likelihood(chain, responses, units, r)
    linalg.set_scaled(units.force[h], 1.0, units.evidence[h])
    linalg.set_scaled(units.start[h], 1.0, scores)
    approximate(process_of(units, r, step), g, units, h)
    density = kept + convert(process_of(units, r, step), g, units, h, False)
    # The last factor is the weakest, and the one that can gain or lose its range altogether.
    tries = LAST_TRIES if is_last(chain.factors, h) else TRIES
    for _ in range(tries if responses is None and units.spatial[r] else 1):
        new_step = _propose_range(step, rng) if units.spatial[r] else step
        new_g = g * math.exp(rng.standard_normal() * 0.1 ** rng.random())
        approximate(process_of(units, r, new_step), new_g, units, h)
        prior = convert(process_of(units, r, new_step), new_g, units, h, True)
        likelihood = log_likelihood(chain, responses, units, r)
        proposed = likelihood + prior + _log_prior_ratio(chain, h, new_g)
        if proposed - density > -rng.standard_exponential() and math.isfinite(proposed):
            step, g, density, kept = new_step, new_g, proposed, likelihood
            linalg.set_scaled(scores, 1.0, units.start[h])
    linalg.set_scaled(units.start[h], 1.0, scores)
    chain.factors.range[h] = step
    _rebalance(chain, units, h, g)
    return kept


@inline
def _move_along_ridge(chain: Chain, units: Units, h: int, squares: float, rng: Generator) -> None:
    """Change the range, and the size so that the whitened scores keep their sum of squares.

    Data fix the ratio of a factor's variance to its range far better than either (Zhang 2004).
    No predictor moves.
    """
    r, old = chain.factors.level[h], chain.factors.range[h]
    new = _propose_range(old, rng)
    if new == old:
        return
    g = math.sqrt(
        kriging.whiten(process_of(units, r, new), units.scores[h], units.white[h]) / squares
    )
    log_ratio = units.log_root[r, new] - units.log_root[r, old] - size(units, r) * math.log(g)
    if log_ratio + _log_prior_ratio(chain, h, g) > -rng.standard_exponential():
        chain.factors.range[h] = new
        _rebalance(chain, units, h, g)


@inline
def _blend(chain: Chain, units: Units, h: int, rng: Generator) -> None:
    """Turn spatial factor h and the next, on scales that make them equally rough.

    No predictor moves, and only their broad patterns resist, however many units there are.
    """
    factors, r, log_ratio = chain.factors, chain.factors.level[h], 0.0
    roots = units.log_root[r]
    ratio = math.exp((roots[factors.range[h + 1]] - roots[factors.range[h]]) / size(units, r))
    angle = 2 * rng.standard_normal() / math.sqrt(len(factors.loadings))
    cos, sines = math.cos(angle), (math.sin(angle) * ratio, -math.sin(angle) / ratio)
    for side in range(2):
        own, other = h + side, h + 1 - side
        process, turned = process_of(units, r, factors.range[own]), units.start[own]
        linalg.set_scaled(units.scores[own], cos, turned)
        linalg.add_scaled(units.scores[other], sines[side], turned)
        log_ratio += kriging.whiten(process, units.scores[own], units.white[own]) / 2
        log_ratio -= kriging.whiten(process, turned, units.white[own]) / 2
        for j in range(len(factors.loadings)):
            old = factors.loadings[j, own]
            new = cos * old - sines[1 - side] * factors.loadings[j, other]
            precision = factors.share[j] * factors.psi[j, own] * factors.tau[own]
            log_ratio += precision * (old * old - new * new) / 2
    if log_ratio > -rng.standard_exponential():
        for own in (h, h + 1):
            linalg.set_scaled(units.start[own], 1.0, units.scores[own])
        for row in factors.loadings:
            first, second = row[h], row[h + 1]
            row[h], row[h + 1] = cos * first - sines[1] * second, cos * second - sines[0] * first


@inline
def _propose_range(step: int, rng: Generator) -> int:
    """From the prior, or a symmetric jump among the positive steps. Either keeps the prior."""
    if rng.random() < 0.4:
        return 0 if rng.random() < 0.5 else 1 + int(STEPS * rng.random())
    jump = int((STEPS / 2) ** rng.random()) * (1 if rng.random() < 0.5 else -1)
    return step + jump if step and 0 < step + jump <= STEPS else step


@inline
def _log_prior_ratio(chain: Chain, h: int, g: float) -> float:
    prior = prior_stretch(chain.factors, h)
    return stretch.log_density(prior, math.log(g)) - stretch.log_density(prior, 0.0)


@kernel
def _rebalance(chain: Chain, units: Units, h: int, g: float) -> None:
    """Multiply factor h's loadings by g and divide its scores, with the evidence kept in step."""
    stretch_loadings(chain.factors, h, g)
    linalg.rescale(units.scores[h], 1 / g)
    linalg.rescale(units.shift[h], g)
    for f in range(len(units.gram)):
        units.gram[h, f] *= g
        units.gram[f, h] *= g
