"""Everything that belongs to one species, drawn as a block given the other species."""

import numpy as np
from numpy import float32 as f32

from jsdmcheck.engines.gibbs.cells import LOGNORMAL_POISSON, TWO_PROCESS, update_extra
from jsdmcheck.engines.gibbs.evidence import add_evidence
from jsdmcheck.engines.gibbs.hamiltonian import (
    enter_coordinates,
    move_to_position,
    update_coefficients,
)
from jsdmcheck.engines.gibbs.latent import draw_latent, mirror_ranks
from jsdmcheck.engines.gibbs.lognormal import update_noise
from jsdmcheck.engines.gibbs.state import Chain, Detection, Factors, Generator, Responses, Tree
from jsdmcheck.engines.gibbs.stretch import Stretch, draw_stretch
from jsdmcheck.engines.gibbs.surface import draw_surface, surface_cells
from jsdmcheck.engines.gibbs.tree import leave_out, put_back
from jsdmcheck.numerics import linalg, normal
from jsdmcheck.numerics.elementary import ONE, ZERO
from jsdmcheck.numerics.jit import inline, kernel


@kernel
def update_species(
    chain: Chain, tree: Tree | None, detection: Detection | None, adapt: float, rng: Generator
) -> None:
    """What `update_coefficients` integrates out is drawn again before anything conditions on it."""
    for j in range(len(chain.beta)):
        add_evidence(chain, j, -1.0)
        if tree is not None:
            leave_out(chain, tree, j)
        sign, predictor, latent = chain.data.sign[j], chain.scratch.predictor, chain.latent[j]
        enter_coordinates(chain, None, j)
        mirror_ranks(sign, predictor, move_to_position(chain, None, j), latent, rng)
        scale = update_coefficients(chain, None, j, adapt, rng)
        if detection is not None:
            draw_presence(chain, detection, j, rng)
            sign = detection.sign
        draw_latent(sign, predictor, scale, latent, rng)
        draw_psi(chain.factors, j, rng)
        _multiply(chain, j, draw_stretch(species_stretch(chain, j, scale), rng))
        if tree is not None:
            put_back(chain, tree, j)
        add_evidence(chain, j, 1.0)


@kernel
def update_species_given_factors(
    chain: Chain,
    responses: Responses,
    tree: Tree | None,
    detection: Detection | None,
    adapt: float,
    rng: Generator,
) -> None:
    for j in range(len(chain.beta)):
        if tree is not None:
            leave_out(chain, tree, j)
        enter_coordinates(chain, responses, j)
        update_coefficients(chain, responses, j, adapt, rng)
        if detection is not None:
            draw_presence(chain, detection, j, rng)
        for a in range(responses.extras[j]):
            update_extra(chain, responses, j, a, rng)
        if responses.code[j] == LOGNORMAL_POISSON:
            update_noise(chain, responses, j, adapt, rng)
        draw_psi(chain.factors, j, rng)
        if responses.code[j] == TWO_PROCESS:
            _update_surface(chain, responses, j, rng)
        if tree is not None:
            put_back(chain, tree, j)


@kernel
def _update_surface(chain: Chain, responses: Responses, j: int, rng: Generator) -> None:
    """Its latent values, then the same stretch of the whole species as for plain probit."""
    work, surface = chain.scratch, responses.surface
    draw_surface(surface, chain.data.sign[j], work.predictor, chain.latent[j], rng)
    surface_cells(surface, chain.latent[j], work.predictor, work.terms)
    residuals = -2 * linalg.total(work.terms.density), 0.0, 0.0
    _multiply(chain, j, draw_stretch(_with_prior(chain, j, surface.sites, 0.0, residuals), rng))


@kernel
def draw_presence(chain: Chain, detection: Detection, j: int, rng: Generator) -> None:
    """Whether species j is present where it has no record. Only then do the visits there count."""
    recorded, sign, key = chain.data.sign[j], detection.sign, normal.stream_key(rng)
    for i in range(sign.size):
        sign[i] = recorded[i] if normal.uniform(key, i) < chain.scratch.absent[i] else ONE
    weight, looked = detection.responses.weight[j], detection.looked[j]
    for v in range(detection.site.size):
        weight[v] = looked[v] * (sign[detection.site[v]] > ZERO)


@inline
def draw_psi(factors: Factors, j: int, rng: Generator) -> None:
    """psi_jh ~ Gamma((nu + 1) / 2, rate (nu + tau_h l_jh^2) / 2)."""
    for h in range(factors.tau.size):
        rate = (factors.nu + factors.tau[h] * factors.loadings[j, h] ** 2) / 2
        factors.psi[j, h] = rng.standard_gamma((factors.nu + 1) / 2) / rate


@inline
def species_stretch(chain: Chain, j: int, scale: float) -> Stretch:
    """The density of g in (z_j, beta_j, l_j) -> g (z_j, beta_j, l_j), which keeps z's signs.

    Binary data barely fix a species' scale. The leapfrog steps are too coarse where the loadings
    are very large, and that is where this move is freest.
    """
    work, offset, latent = chain.scratch, chain.data.offset, chain.latent[j]
    squares = cross = offsets = ZERO
    for i in range(latent.size):
        stretched = latent[i] - f32(scale) * work.predictor[i] + offset[i]
        squares += stretched * stretched
        cross += stretched * offset[i]
        offsets += offset[i] * offset[i]
    residuals = np.float64(squares), np.float64(-2 * cross), np.float64(offsets)
    return _with_prior(chain, j, latent.size, scale * scale - 1, residuals)


@inline
def _with_prior(
    chain: Chain, j: int, sites: int, variance: float, residuals: tuple[float, float, float]
) -> Stretch:
    work, factors, beta = chain.scratch, chain.factors, chain.beta[j]
    linalg.multiply(chain.pool.own_precision, beta, work.vector)
    square = linalg.dot(work.vector, beta, beta.size)
    for h in range(factors.tau.size):
        square += factors.psi[j, h] * factors.tau[h] * factors.loadings[j, h] ** 2
    return Stretch(
        sites=sites,
        variance=variance,
        residuals=residuals,
        power=float(sites + beta.size + factors.tau.size),
        square=square / 2,
        linear=linalg.dot(work.vector, chain.pool.centre[j], beta.size),
        inverse=0.0,
    )


@inline
def _multiply(chain: Chain, j: int, g: float) -> None:
    linalg.rescale(chain.latent[j], g)
    for a in range(chain.beta.shape[1]):
        chain.beta[j, a] *= g
    for h in range(chain.factors.tau.size):
        chain.factors.loadings[j, h] *= g
