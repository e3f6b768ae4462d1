"""A chain's first state: random, and scattered widely enough for R-hat to tell chains apart."""

import numpy as np

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.gibbs.cells import CELLS
from jsdmcheck.engines.gibbs.state import (
    Chain,
    Data,
    Level,
    Pool,
    Responses,
    Scratch,
    Sites,
    Tuning,
)  # fmt: skip
from jsdmcheck.model.community import Community
from jsdmcheck.model.families.base import Terms
from jsdmcheck.model.families.binary import Probit
from jsdmcheck.numerics.arrays import Floats, Singles
from jsdmcheck.numerics.linalg import aligned_zeros, padded

SITES_PER_BLOCK = 32
FIRST_STEP = 0.5


def is_all_probit(community: Community) -> bool:
    return set(community.columns.families) == {Probit()}


def start_chain(
    community: Community, traits: Floats, model: Model, rng: np.random.Generator
) -> Chain:
    (n, m), p, k, priors = community.y.shape, len(community.terms), model.factors, model.priors
    size, sign = padded(p + k), np.where(community.y.T > 0, 1, -1) * community.observed.T
    beta = rng.normal(0, 0.5 / np.sqrt(p), (m, p))
    rough = (_rough_predictor(community) - community.offset) * community.observed.T
    beta[:, 0] += rough.sum(axis=1) / np.maximum(community.observed.sum(axis=0), 1)
    shape, rate = priors.delta(k)
    tau = np.cumprod(np.divide(shape, rate), dtype=float)
    loadings = rng.standard_normal((m, k)) * np.minimum(tau**-0.5, 0.3)
    regressors = np.zeros((size, n))
    regressors[: p + k] = np.vstack([community.x.T, rng.standard_normal((k, n))])
    latent = community.offset + beta @ community.x.T + sign
    return Chain(
        data=Data(_by_site(sign), _by_site(community.offset), np.ascontiguousarray(traits)),
        beta=beta,
        extra=rng.uniform(0.3, 1.2, (m, community.columns.extras)),
        latent=_by_site(latent if is_all_probit(community) else 0 * latent),
        regressors=_by_site(regressors),
        factor_precision=np.eye(k),
        pool=Pool(
            gamma=np.zeros((p, traits.shape[1])),
            precision=np.eye(p),
            expected=np.tile(beta.mean(axis=0), (m, 1)),
            gamma_precision=priors.gamma_sd**-2,
            scale=priors.v_scale,
            df=p + priors.v_extra_df,
        ),
        level=Level(loadings, np.ones((m, k)), tau, priors.nu, np.array(shape), np.array(rate)),
        tuning=Tuning(np.full(m, FIRST_STEP), _by_site(0.6 * community.weight.T)),
        scratch=Scratch(
            *_by_site(np.zeros((2, n))), *np.zeros((2, size, size)), *np.zeros((6, size))
        ),
    )


def start_responses(community: Community, model: Model) -> Responses | None:
    if is_all_probit(community):
        return None
    families, k, width = (
        community.columns.families,
        model.factors,
        padded(len(community.y), SITES_PER_BLOCK),
    )
    step, stride, log_ratio = aligned_zeros(3, width)
    step += FIRST_STEP
    return Responses(
        code=np.array([CELLS.index(type(family).cells) for family in families]),
        y=_by_site(np.nan_to_num(community.y.T)),
        weight=_by_site(community.weight.T),
        extras=np.array([family.extras for family in families]),
        extra_prior=np.array([family.extra_prior(model.priors) for family in families]),
        anchor=_by_site(_rough_predictor(community)),
        terms=Terms(*aligned_zeros(3, width)),
        saved=aligned_zeros(2, width),
        sites=Sites(
            step, stride, log_ratio, aligned_zeros(k, k, width), *aligned_zeros(3, k, width)
        ),
    )


def _rough_predictor(community: Community) -> Floats:
    records = zip(community.columns.families, community.y.T, community.weight.T, strict=True)
    return np.array([family.link(np.nan_to_num(y), trials) for family, y, trials in records])


def _by_site(values: np.ndarray) -> Singles:
    """With the last axis padded by sites at which nothing was surveyed."""
    out = aligned_zeros(*values.shape[:-1], padded(values.shape[-1], SITES_PER_BLOCK))
    out[..., : values.shape[-1]] = values
    return out
