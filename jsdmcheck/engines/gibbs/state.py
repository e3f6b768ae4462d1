"""What one chain knows, in the form that compiled code reads.

Sizes: n sites, m species, p terms, q trait terms, k factors. Arrays over sites are species-major,
single precision, and padded with sites at which no species was surveyed.
"""

from typing import NamedTuple

import numpy as np

from jsdmcheck.model.families.base import Terms
from jsdmcheck.numerics.arrays import Floats, Integers, Singles


class Data(NamedTuple):
    sign: Singles  # (m, n): 1 present, -1 absent, 0 not surveyed
    offset: Singles  # (n,)
    traits: Floats  # (m, q), rotated so that the columns are orthogonal


class Pool(NamedTuple):
    """The species pool: beta_j ~ N(gamma t_j, V)."""

    gamma: Floats  # (p, q), on the rotated traits
    precision: Floats  # (p, p): V^-1
    expected: Floats  # (m, p): gamma t_j
    gamma_precision: float  # prior: gamma ~ N(0, 1 / gamma_precision)
    scale: float  # prior: V ~ inverse Wishart(scale I, df)
    df: float


class Level(NamedTuple):
    """A random level: l_jh ~ N(0, 1 / (psi_jh tau_h)), with tau_h = delta_1 ... delta_h."""

    loadings: Floats  # (m, k)
    psi: Floats  # (m, k)
    tau: Floats  # (k,)
    nu: float  # prior: psi ~ Gamma(nu / 2, nu / 2)
    shape: Floats  # (k,), prior: delta_h ~ Gamma(shape_h, rate_h)
    rate: Floats  # (k,)


class Tuning(NamedTuple):
    """Learnt during warm-up, and fixed afterwards."""

    step: Floats  # (m,): leapfrog step size
    information: Singles  # (m, n): each record's mean curvature, for the mass matrix


class Scratch(NamedTuple):
    """Work space, since kernels cannot allocate. Nothing here outlives an update."""

    predictor: Singles  # (n,)
    site_vector: Singles  # (n,)
    matrix: Floats  # the rest are sized for the padded p + k
    gram: Floats
    vector: Floats
    start: Floats
    position: Floats
    momentum: Floats
    gradient: Floats
    pull: Floats


class Chain(NamedTuple):
    """Given the latent values z, the site factors are eta_i ~ N(P^-1 w_i, P^-1).

    That holds when every species is probit. Otherwise see `Responses`.
    With r_ij = z_ij - offset_i - x_i'beta_j, P = I + sum_j l_j l_j' and w_i = sum_j l_j r_ij.
    """

    data: Data
    beta: Floats  # (m, p)
    extra: Floats  # (m, most that a family has): dispersions, or gaps between cut-points
    latent: Singles  # (m, n): z
    regressors: Singles  # (p + k padded, n): the rows of x, then those of w
    factor_precision: Floats  # (k, k): P
    pool: Pool
    level: Level
    tuning: Tuning
    scratch: Scratch


class Sites(NamedTuple):
    """Hamiltonian Monte Carlo for each site's factors, with all the sites side by side."""

    step: Singles  # (n,), learnt during warm-up
    stride: Singles  # (n,): this transition's step; like the rest, it is work space
    log_ratio: Singles  # (n,)
    mass: Singles  # (k, k, n)
    start: Singles  # (k, n)
    momentum: Singles
    force: Singles


class Responses(NamedTuple):
    """The part of a chain that other families than probit need.

    The site factors can then not be integrated out, so the chain's regressors hold eta in place of
    w, and P stays the identity.
    """

    code: Integers  # (m,): each species' family
    y: Singles  # (m, n)
    weight: Singles  # (m, n): trials, or 1; 0 where not surveyed
    extras: Integers  # (m,): how many extra parameters each species has
    extra_prior: Floats  # (m, 3): log density (a u - b e^u - c e^-u) of u = log extra
    anchor: Singles  # (m, n): see lognormal.py
    terms: Terms  # work space
    saved: Singles  # (2, n): work space
    sites: Sites


class Trace(NamedTuple):
    """Where one chain's draws are written, one per leading index."""

    beta: Floats
    gamma: Floats
    precision: Floats
    loadings: Floats
    extra: Floats


Generator = np.random.Generator
