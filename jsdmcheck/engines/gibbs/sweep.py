"""The sweep, and the compiled loop around it."""

from jsdmcheck.engines.gibbs.evidence import gather_evidence
from jsdmcheck.engines.gibbs.factors import (
    balance_factors,
    draw_factors,
    shear_factors,
    stretch_factors,
)
from jsdmcheck.engines.gibbs.pool import update_gamma, update_scatter
from jsdmcheck.engines.gibbs.shrinkage import rotate_factors, swap_factors, update_tau
from jsdmcheck.engines.gibbs.sites import update_sites
from jsdmcheck.engines.gibbs.species import update_species, update_species_given_factors
from jsdmcheck.engines.gibbs.state import Chain, Generator, Responses, Trace
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.jit import entry, kernel


@entry("the sampler (about half a minute)")
def advance(
    chain: Chain,
    responses: Responses | None,
    adapt: Floats,
    thin: int,
    trace: Trace,
    rng: Generator,
) -> None:
    """Fill the trace with every thin-th sweep. `adapt` is each draw's learning rate, or 0."""
    eta = chain.regressors[chain.beta.shape[1] :]
    for draw in range(adapt.size):
        for _ in range(thin):
            if responses is None:
                gather_evidence(chain)
                update_species(chain, adapt[draw], rng)
                stretch_factors(chain, rng)
                draw_factors(chain, rng)
            else:
                update_species_given_factors(chain, responses, adapt[draw], rng)
                update_sites(chain, responses, adapt[draw], rng)
                balance_factors(chain, rng)
            update_tau(chain.level, rng)
            shear_factors(chain, rng)
            rotate_factors(chain.level, eta, rng)
            swap_factors(chain.level, eta, rng)
            update_gamma(chain, rng)
            update_scatter(chain, rng)
        _record(chain.beta, trace.beta[draw])
        _record(chain.pool.gamma, trace.gamma[draw])
        _record(chain.pool.precision, trace.precision[draw])
        _record(chain.level.loadings, trace.loadings[draw])
        _record(chain.extra, trace.extra[draw])


@kernel
def _record(matrix: Floats, target: Floats) -> None:
    for row in range(matrix.shape[0]):
        for column in range(matrix.shape[1]):
            target[row, column] = matrix[row, column]
