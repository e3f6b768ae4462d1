"""What one chain knows, in the form that compiled code reads.

Sizes: n sites, m species, p terms, q trait terms, k factors. Arrays over sites are species-major,
single precision, and padded with sites at which no species was surveyed.
"""

from typing import NamedTuple

import numpy as np

from jsdmcheck.model.families.base import Terms
from jsdmcheck.numerics.arrays import Flags, Floats, Integers, Singles
from jsdmcheck.numerics.kriging import Indices, Neighbours


class Data(NamedTuple):
    sign: Singles  # (m, n): 1 present, -1 absent, 0 not surveyed
    offset: Singles  # (n,)
    traits: Floats  # (m, q), rotated so that the columns are orthogonal
    # (m, n): where there is no record, the chance of that if present. Empty without detection.
    missed: Singles


class Pool(NamedTuple):
    """The species pool: beta_j ~ N(gamma t_j, V)."""

    gamma: Floats  # (p, q), on the rotated traits
    precision: Floats  # (p, p): V^-1
    expected: Floats  # (m, p): gamma t_j
    gamma_precision: float  # prior: gamma ~ N(0, 1 / gamma_precision)
    scale: float  # prior: V ~ inverse Wishart(scale I, df)
    df: float
    terms: int  # how many are pooled. Slopes that are clustered keep a fixed prior.
    # The rest allow for a tree: see tree.py. Without one, its basis is the identity.
    rho: Integers  # (1,): a step on its grid
    weight: Floats  # (m,)
    traits: Floats  # (q, m), in the tree's basis
    residuals: Floats  # (p, m): beta - expected, likewise
    centre: Floats  # (m, p): a species' prior mean given the others. Without a tree, `expected`
    own_precision: Floats  # (p, p): that of the species being updated. Likewise, `precision`


class Tree(NamedTuple):
    basis: Floats  # (m, m): the eigenvectors of the phylogenetic correlation
    weights: Floats  # (steps of rho, m)
    log_constant: Floats  # (steps of rho,): its log prior, and the log determinant's part


class Factors(NamedTuple):
    """Every level's factors side by side, with those of the site level last.

    l_jh ~ N(0, 1 / (psi_jh tau_h)), with tau_h = delta_1 ... delta_h within a level.
    """

    loadings: Floats  # (m, k)
    psi: Floats  # (m, k)
    share: Floats  # (m,): of its row's prior. Where a cluster has one row, that counts once.
    tau: Floats  # (k,)
    nu: float  # prior: psi ~ Gamma(nu / 2, nu / 2)
    shape: Floats  # (k,), prior: delta_h ~ Gamma(shape_h, rate_h)
    rate: Floats  # (k,)
    level: Integers  # (k,)
    range: Integers  # (k,): a step on its level's grid, where 0 means independent units
    upper: int  # how many belong to the further levels. The regressors always hold their values.
    constant: Flags  # (levels, p + k): whether a regressor is constant within the level's units


class Clusters(NamedTuple):
    """Species with one label share a stretch of (beta_j, l_j) as long as `atom`, or nothing."""

    first: int  # where it starts: at the slopes, or at the loadings
    label: Integers  # (m,)
    size: Integers  # (m,): of each label's cluster
    concentration: Floats  # (1,)
    shape: float  # of its gamma prior
    rate: float
    mass: Floats  # the rest is work space
    atom: Floats
    kept: Floats
    centre: Floats
    gradient: Floats


class Surface(NamedTuple):
    """The precision of a short-range process over the sites, in compressed rows."""

    sites: int  # 0 if there is none
    diagonal: Singles  # (n,)
    starts: Indices  # (n + 1,)
    sites_of: Indices  # of each entry beside the diagonal
    values: Singles


class Tuning(NamedTuple):
    """Learnt during warm-up, and fixed afterwards."""

    step: Floats  # (m,): leapfrog step size
    information: Singles  # (m, n): each record's mean curvature, for the mass matrix


class Scratch(NamedTuple):
    """Work space, since kernels cannot allocate. Nothing here outlives an update."""

    predictor: Singles  # (n,)
    site_vector: Singles  # (n,)
    absent: Singles  # (n,): the chance that a species without a record is truly absent
    terms: Terms  # (n,) each
    by_species: Floats  # (m,)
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
    Further levels act there like covariates, and their part of P is the identity.
    """

    data: Data
    beta: Floats  # (m, p)
    extra: Floats  # (m, most that a family has): dispersions, or gaps between cut-points
    latent: Singles  # (m, n): z
    regressors: (
        Singles  # (p + k padded, n): the rows of x, of the further levels' factors, and of w
    )
    factor_precision: Floats  # (k, k): P
    pool: Pool
    factors: Factors
    clusters: Clusters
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
    """The part of a chain that other families than probit need, as do clusters and surfaces.

    The site factors can then not be integrated out, so the chain's regressors hold eta in place of
    w, and P stays the identity.
    """

    code: Integers  # (m,): each species' family
    y: Singles  # (m, n)
    weight: Singles  # (m, n): trials, or 1; 0 where not surveyed
    extras: Integers  # (m,): how many extra parameters each species has
    extra_prior: Floats  # (m, 3): log density (a u - b e^u - c e^-u) of u = log extra
    anchor: Singles  # (m, n): see lognormal.py
    saved: Singles  # (2, n): work space
    sites: Sites
    surface: Surface


class Units(NamedTuple):
    """The further levels. Their N units stand end to end, and the largest level has U."""

    first_unit: Integers  # (levels + 1,)
    first_factor: Integers  # (levels + 1,)
    unit_of: Indices  # (levels, sites), counted within the level
    site: Indices  # (N,): one site of each unit
    sites: Singles  # (N,): how many it has
    spatial: Flags  # (levels,)
    # These three are a `Process` for each range. The neighbours number 0 at the first, and are the
    # same at all the others.
    neighbours: Neighbours
    weights: Singles
    precision: Singles
    log_root: Floats  # (levels, ranges): half the log determinant of the prior's precision
    step: Floats  # (levels,), learnt during warm-up. The rest is work space.
    gram: Floats  # (upper, upper)
    site_force: Singles  # (upper, n)
    whitened: Singles  # (p + k padded, U)
    scores: Singles  # (upper, U), like all that follow
    white: Singles
    shift: Singles
    information: Singles
    evidence: Singles
    centre: Singles
    keep: Singles
    spread: Singles
    start: Singles
    momentum: Singles
    force: Singles


class Detection(NamedTuple):
    """A second chain, whose sites are the visits. Its weights are 0 where a species is absent."""

    chain: Chain
    responses: Responses
    site: Indices  # (visits,)
    looked: Singles  # (m, visits padded): 1 where the visit looked for the species
    sign: Singles  # (n,): work space for one species' true presences


class Trace(NamedTuple):
    """Where one chain's draws are written, one per leading index."""

    beta: Floats
    gamma: Floats
    precision: Floats
    loadings: Floats
    extra: Floats
    range: Floats
    rho: Floats
    label: Floats


Generator = np.random.Generator
