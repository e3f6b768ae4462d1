"""A chain's first state: random, and scattered widely enough for R-hat to tell chains apart."""

import numpy as np
from scipy import sparse

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.gibbs import state
from jsdmcheck.engines.gibbs.cells import CELLS, TWO_PROCESS
from jsdmcheck.engines.gibbs.layout import Layout
from jsdmcheck.model.community import INTERCEPT, Community
from jsdmcheck.model.families import Columns
from jsdmcheck.model.families.base import Terms
from jsdmcheck.model.families.binary import Logit
from jsdmcheck.model.space import STEPS
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.linalg import aligned_zeros, padded

SITES_PER_BLOCK = 32
FIRST_STEP = 0.5


def start_chain(layout: Layout, rng: np.random.Generator) -> state.Chain:
    community, factors = layout.community, _start_factors(layout, rng)
    (n, m), p, k = community.y.shape, len(community.terms), factors.tau.size
    size, sign = padded(p + k), np.where(community.y.T > 0, 1, -1) * community.observed.T
    beta = rng.normal(0, 0.5 / np.sqrt(p), (m, p))
    rough = (_rough_predictor(community) - community.offset) * community.observed.T
    beta[:, 0] += rough.sum(axis=1) / np.maximum(community.observed.sum(axis=0), 1)
    upper = [
        level.draw(level.space.ranges[steps] if level.space else steps, rng).T
        for r, level in enumerate(community.levels)
        for steps in [factors.range[factors.level == r]]
    ]
    regressors = np.zeros((size, n))
    regressors[: p + k] = np.vstack(
        [community.x.T, *upper, rng.standard_normal((k - factors.upper, n))]
    )
    latent = community.offset + beta @ community.x.T + sign
    missed = 0.5 * (sign < 0) if community.visits else sign[:0]
    predictor, site_vector, absent, *terms = _by_site(np.zeros((6, n)))
    return state.Chain(
        data=state.Data(
            _by_site(sign), _by_site(community.offset), layout.traits, _by_site(missed)
        ),
        beta=beta,
        extra=rng.uniform(0.3, 1.2, (m, community.columns.extras)),
        latent=_by_site(
            latent if layout.integrates_factors else sign * (layout.surface is not None)
        ),
        regressors=_by_site(regressors),
        factor_precision=np.eye(k),
        pool=_start_pool(layout, beta),
        factors=factors,
        clusters=_start_clusters(layout, p, k),
        tuning=state.Tuning(np.full(m, FIRST_STEP), _by_site(0.6 * community.weight.T)),
        scratch=state.Scratch(
            *(predictor, site_vector, absent, Terms(*terms), np.zeros(m)),
            *np.zeros((2, size, size)),
            *np.zeros((6, size)),
        ),
    )


def _start_clusters(layout: Layout, p: int, k: int) -> state.Clusters:
    """Each species starts alone, since clusters merge far more easily than they split."""
    first, size = {"loadings": (p, k), "responses": (1, p - 1), None: (0, 0)}[layout.model.clusters]
    m, priors = len(layout.traits), layout.model.priors
    prior = priors.concentration_shape, priors.concentration_rate
    work = np.zeros((size, size)), *np.zeros((4, size))
    return state.Clusters(first, np.arange(m), np.ones(m, int), np.ones(1), *prior, *work)


def _start_surface(layout: Layout) -> state.Surface:
    n = len(layout.community.y)
    precision = sparse.csr_array((n, n)) if layout.surface is None else layout.surface
    diagonal, others = (
        _by_site(precision.diagonal()),
        precision - sparse.diags_array(precision.diagonal()),
    )
    starts = np.pad(others.indptr, (0, diagonal.size - n), "edge")
    entries = starts.astype("u4"), others.indices.astype("u4"), others.data.astype("f4")
    return state.Surface(n * (layout.surface is not None), diagonal, *entries)


def _start_pool(layout: Layout, beta: Floats) -> state.Pool:
    (m, p), priors, traits, tree = beta.shape, layout.model.priors, layout.traits, layout.tree
    gamma = np.outer(beta.mean(axis=0), layout.rotation[0])
    pooled = 1 if layout.model.clusters == "responses" else p
    gamma[pooled:] = 0
    precision = np.diag([1.0] * pooled + [priors.gamma_sd**-2] * (p - pooled))
    expected = traits @ gamma.T
    basis = (lambda rows: tree.basis.T @ rows) if tree else np.copy
    return state.Pool(
        gamma=gamma,
        precision=precision,
        expected=expected,
        gamma_precision=priors.gamma_sd**-2,
        scale=priors.v_scale,
        df=pooled + priors.v_extra_df,
        terms=pooled,
        rho=np.zeros(1, int),
        weight=np.ones(m),
        traits=basis(traits).T.copy(),
        residuals=basis(beta - expected).T.copy(),
        centre=expected.copy() if tree else expected,
        own_precision=precision.copy() if tree else precision,
    )


def _start_factors(layout: Layout, rng: np.random.Generator) -> state.Factors:
    priors, counts, m = layout.model.priors, layout.factors, len(layout.traits)
    deltas = [np.array(priors.delta(count)) for count in counts]
    tau = np.concatenate([np.cumprod(shape / rate) for shape, rate in deltas])
    shape, rate = np.hstack(deltas)
    level = np.repeat(np.arange(len(counts)), counts)
    spatial = np.array([*(bool(level.space) for level in layout.community.levels), False])
    return state.Factors(
        loadings=rng.standard_normal((m, tau.size)) * np.minimum(tau**-0.5, 0.3),
        psi=np.ones((m, tau.size)),
        share=np.ones(m),
        tau=tau,
        nu=priors.nu,
        shape=shape,
        rate=rate,
        level=level,
        range=rng.integers(1, STEPS // 3, tau.size) * spatial[level],
        upper=sum(counts[:-1]),
        constant=layout.constant,
    )


def start_responses(layout: Layout) -> state.Responses | None:
    community, k = layout.community, layout.model.factors
    if layout.integrates_factors:
        return None
    families, width = community.columns.families, padded(len(community.y), SITES_PER_BLOCK)
    step, stride, log_ratio = aligned_zeros(3, width)
    step += FIRST_STEP
    return state.Responses(
        code=np.array(
            [TWO_PROCESS if community.surface else CELLS.index(type(own).cells) for own in families]
        ),
        y=_by_site(np.nan_to_num(community.y.T)),
        weight=_by_site(community.weight.T),
        extras=np.array([family.extras for family in families]),
        extra_prior=np.array([family.extra_prior(layout.model.priors) for family in families]),
        anchor=_by_site(_rough_predictor(community)),
        saved=aligned_zeros(2, width),
        sites=state.Sites(
            step, stride, log_ratio, aligned_zeros(k, k, width), *aligned_zeros(3, k, width)
        ),
        surface=_start_surface(layout),
    )


def start_units(layout: Layout, chain: state.Chain) -> state.Units | None:
    if not layout.community.levels:
        return None
    upper, sizes = chain.factors.upper, np.diff(layout.units["first_unit"])
    width = padded(int(sizes.max()), SITES_PER_BLOCK)
    by_unit = state.Units._fields[state.Units._fields.index("scores") :]
    work: dict = {name: aligned_zeros(upper, width) for name in by_unit}
    return state.Units(
        **layout.units,
        **work,
        step=(sizes * layout.factors[:-1]) ** -0.25,
        gram=np.zeros((upper, upper)),
        site_force=aligned_zeros(upper, chain.latent.shape[1]),
        whitened=aligned_zeros(len(chain.regressors), width),
    )


def start_detection(layout: Layout, rng: np.random.Generator) -> state.Detection | None:
    community, visits, priors = layout.community, layout.community.visits, layout.model.priors
    if visits is None:
        return None
    count, m = visits.y.shape
    records = Community(
        *(visits.y, visits.x, np.ones((m, 1)), np.zeros(count), np.ones(count)),
        *(Columns((Logit(),) * m), community.species, visits.terms, (INTERCEPT,)),
    )
    wider = priors.model_copy(update={"gamma_sd": priors.detection_sd})
    own = Layout.of(records, Model(factors=0, priors=wider))
    chain, responses = start_chain(own, rng), start_responses(own)
    assert responses is not None
    sign = _by_site(np.zeros(visits.n_sites))
    return state.Detection(
        chain, responses, visits.site.astype(np.uint32), responses.weight.copy(), sign
    )


def _rough_predictor(community: Community) -> Floats:
    records = zip(community.columns.families, community.y.T, community.weight.T, strict=True)
    return np.array([family.link(np.nan_to_num(y), trials) for family, y, trials in records])


def _by_site(values: np.ndarray) -> Singles:
    """With the last axis padded by sites at which nothing was surveyed."""
    out = aligned_zeros(*values.shape[:-1], padded(values.shape[-1], SITES_PER_BLOCK))
    out[..., : values.shape[-1]] = values
    return out
