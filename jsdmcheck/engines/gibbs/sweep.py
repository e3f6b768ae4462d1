"""The sweep, and the compiled loop around it."""

from jsdmcheck.engines.gibbs.clusters import share_psi, update_clusters
from jsdmcheck.engines.gibbs.detection import update_detection
from jsdmcheck.engines.gibbs.evidence import gather_evidence
from jsdmcheck.engines.gibbs.factors import balance_factors, draw_factors, stretch_factors
from jsdmcheck.engines.gibbs.levels import update_levels
from jsdmcheck.engines.gibbs.pool import update_gamma, update_scatter
from jsdmcheck.engines.gibbs.shear import shear_factors
from jsdmcheck.engines.gibbs.shrinkage import reorder_factors, update_tau
from jsdmcheck.engines.gibbs.sites import update_sites
from jsdmcheck.engines.gibbs.species import update_species, update_species_given_factors
from jsdmcheck.engines.gibbs.state import Chain, Detection, Generator, Responses, Trace, Tree, Units
from jsdmcheck.engines.gibbs.tree import find_residuals, update_rho
from jsdmcheck.numerics import linalg
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.jit import entry, kernel


@entry("the sampler for this kind of model (a minute or two)")
def advance(
    chain: Chain,
    responses: Responses | None,
    tree: Tree | None,
    units: Units | None,
    detection: Detection | None,
    adapt: Floats,
    thin: int,
    traces: tuple[Trace, Trace],
    rng: Generator,
) -> None:
    """Fill the traces, of the chain and of detection, with every thin-th sweep.

    `adapt` is each draw's learning rate, or 0.
    """
    eta = chain.regressors[chain.beta.shape[1] :]
    for draw in range(adapt.size):
        for _ in range(thin):
            if responses is None:
                gather_evidence(chain)
                update_species(chain, tree, detection, adapt[draw], rng)
            else:
                if chain.clusters.atom.size:
                    update_clusters(chain, responses, adapt[draw], rng)
                update_species_given_factors(chain, responses, tree, detection, adapt[draw], rng)
                if chain.clusters.atom.size:
                    share_psi(chain)
            if detection is not None:
                update_detection(chain, detection, adapt[draw], rng)
            if units is not None:
                update_levels(chain, responses, units, adapt[draw], rng)
            if responses is None:
                if units is not None:
                    gather_evidence(chain)
                stretch_factors(chain, rng)
                draw_factors(chain, rng)
            else:
                update_sites(chain, responses, adapt[draw], rng)
                balance_factors(chain, rng)
            update_tau(chain.factors, rng)
            find_residuals(chain, tree)
            shear_factors(chain, tree, units, rng)
            reorder_factors(chain.factors, eta, rng)
            update_gamma(chain, rng)
            update_scatter(chain, rng)
            if tree is not None:
                update_rho(chain, tree, rng)
        _record(chain, traces[0], draw)
        if detection is not None:
            _record(detection.chain, traces[1], draw)


@kernel
def _record(chain: Chain, trace: Trace, draw: int) -> None:
    _copy(chain.beta, trace.beta[draw])
    _copy(chain.pool.gamma, trace.gamma[draw])
    _copy(chain.pool.precision, trace.precision[draw])
    _copy(chain.factors.loadings, trace.loadings[draw])
    _copy(chain.extra, trace.extra[draw])
    for h in range(chain.factors.range.size):
        trace.range[draw, h] = chain.factors.range[h]
    for j in range(len(chain.beta)):
        trace.label[draw, j] = chain.clusters.label[j]
    trace.rho[draw, 0] = chain.pool.rho[0]


@kernel
def _copy(matrix: Floats, target: Floats) -> None:
    for row in range(len(matrix)):
        linalg.copy(matrix[row], target[row], matrix.shape[1])
