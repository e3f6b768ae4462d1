"""The quantities that are estimated. One function of each serves the truth and every engine."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jsdmcheck.model.community import Community
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.numerics.arrays import Floats, Integers


def _popavg(post: Posterior, term: Integers, species: Integers) -> Floats:
    return post.popavg[species, term]


def _comm_popavg(post: Posterior, term: Integers) -> Floats:
    return post.popavg.mean(axis=0)[term]


def _popavg_trait(post: Posterior, trait: Integers, term: Integers) -> Floats:
    return np.tensordot(np.linalg.pinv(post.community.t), post.popavg, axes=1)[trait, term]


def _omega(post: Posterior, first: Integers, second: Integers) -> Floats:
    total = np.zeros((first.size, post.n_draws))
    for h in range(post.loadings.shape[1]):
        total += post.loadings[first, h] * post.loadings[second, h]
    return total


def _latcor(post: Posterior, first: Integers, second: Integers) -> Floats:
    return _omega(post, first, second) / (post.total_sd[first] * post.total_sd[second])


def _rescor(post: Posterior, first: Integers, second: Integers) -> Floats:
    variance = post.latent_variance
    return _omega(post, first, second) / np.sqrt(variance[first] * variance[second])


def _prev(post: Posterior, species: Integers) -> Floats:
    x, offset = post.community.x, post.community.offset
    total = np.zeros((species.size, post.n_draws))
    for row, j in enumerate(species):
        for sites in post.blocks(len(x)):
            total[row] += post.occurrence(j, x[sites], offset[sites]).sum(axis=0)
    return total / len(x)


def _richness(post: Posterior) -> Floats:
    x, offset = post.community.x, post.community.offset
    return post.richness(x.mean(axis=0, keepdims=True), offset.mean(keepdims=True))


def _beta(post: Posterior, term: Integers, species: Integers) -> Floats:
    return post.beta[species, term]


def _comm_mean(post: Posterior, term: Integers) -> Floats:
    return post.gamma[term, 0]


def _trait(post: Posterior, trait: Integers, term: Integers) -> Floats:
    return post.gamma[term, trait]


@dataclass(frozen=True)
class Estimand:
    """A class of estimands. `value` takes an index per axis, and returns rows by draws."""

    name: str
    label: str
    axes: tuple[str, ...]
    value: Callable[..., Floats]
    meaning: str
    interpreted: bool = True
    slopes_only: bool = False
    signed: bool = True  # zero means no effect, so support and power apply

    def index(self, community: Community) -> Integers:
        """Every row of the class, as (rows, axes)."""
        species = range(len(community.species))
        if "species_2" in self.axes:
            return np.column_stack(np.triu_indices(len(species), 1))
        ranges = {
            "term": range(self.slopes_only, len(community.terms)),
            "trait": range(1, len(community.trait_terms)),
            "species": species,
        }
        grid = np.meshgrid(*(np.array(ranges[axis], int) for axis in self.axes), indexing="ij")
        return np.column_stack([axis.ravel() for axis in grid]) if grid else np.empty((1, 0), int)


_PAIR = ("species", "species_2")
# fmt: off
ESTIMANDS = {estimand.name: estimand for estimand in (
    Estimand("popavg", "popavg_{}_{}", ("term", "species"), _popavg,
             "each species' response to each covariate", slopes_only=True),
    Estimand("comm_popavg", "comm_popavg_{}", ("term",), _comm_popavg,
             "the average response of these species", slopes_only=True),
    Estimand("popavg_trait", "popavg_trait_{}_on_{}", ("trait", "term"), _popavg_trait,
             "how responses vary with traits among these species"),
    Estimand("latcor", "latcor_{}__{}", _PAIR, _latcor,
             "residual associations between species"),
    Estimand("prev", "prev_{}", ("species",), _prev,
             "each species' prevalence", signed=False),
    Estimand("richness", "richness_mean_env", (), _richness,
             "expected richness in the mean environment", signed=False),
    Estimand("beta", "beta_{}_{}", ("term", "species"), _beta,
             "responses conditional on the site factors", interpreted=False),
    Estimand("comm_mean", "comm_mean_{}", ("term",), _comm_mean,
             "mean responses in the species pool (Gamma)", interpreted=False),
    Estimand("trait", "trait_{}_on_{}", ("trait", "term"), _trait,
             "trait effects in the species pool (Gamma)", interpreted=False),
    Estimand("rescor", "rescor_{}__{}", _PAIR, _rescor,
             "correlations of the factor part alone", interpreted=False),
)}
# fmt: on
