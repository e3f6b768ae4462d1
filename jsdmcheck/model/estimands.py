"""The quantities that are estimated. One function of each serves the truth and every engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from zlib import crc32

import numpy as np
from scipy.special import expit

from jsdmcheck.model.community import Community
from jsdmcheck.model.families import Family, Ordinal
from jsdmcheck.model.pairs import log_cells, log_odds_ratio
from jsdmcheck.model.posterior import Posterior
from jsdmcheck.model.richness import draw_richness, richness_variance
from jsdmcheck.model.space import correlation
from jsdmcheck.numerics.arrays import Floats, Integers


def _popavg(post: Posterior, term: Integers, species: Integers) -> Floats:
    return post.popavg[species, term]


def _comm_popavg(post: Posterior, term: Integers) -> Floats:
    return post.popavg[post.columns.having("threshold")].mean(axis=0)[term]


def _popavg_trait(post: Posterior, trait: Integers, term: Integers) -> Floats:
    own = post.columns.having("threshold")
    return np.tensordot(np.linalg.pinv(post.community.t[own]), post.popavg[own], axes=1)[
        trait, term
    ]


def _of_level(
    post: Posterior, r: int, distance: float, first: Integers, second: Integers
) -> Floats:
    """A level's part of the latent correlation, between units that are so far apart."""
    name = post.community.level_names[r]
    weights = correlation(distance, post.levels[name][1]) if distance else 1.0
    return post.latent_correlation(first, second, name, weights)


def _levelcor(post: Posterior, level: Integers, first: Integers, second: Integers) -> Floats:
    groups = ((r, level == r) for r in np.unique(level))
    return np.concatenate([_of_level(post, r, 0, first[own], second[own]) for r, own in groups])


def _spatialcor(
    post: Posterior, level: Integers, lag: Integers, first: Integers, second: Integers
) -> Floats:
    groups = ((*post.community.lags[i], lag == i) for i in np.unique(lag))
    return np.concatenate([_of_level(post, r, d, first[own], second[own]) for r, d, own in groups])


def _autocor(post: Posterior, level: Integers, lag: Integers, species: Integers) -> Floats:
    return _spatialcor(post, level, lag, species, species)


def _rho(post: Posterior) -> Floats:
    return np.reshape(post.parameters.rho, (1, -1))  # type: ignore[arg-type]


def _detection(post: Posterior, species: Integers) -> Floats:
    assert post.community.visits is not None
    return expit(post.community.visits.x.mean(axis=0) @ post.detection.beta[species])


def _detection_effect(post: Posterior, term: Integers, species: Integers) -> Floats:
    return _beta(post.detection, term, species)


def _detection_mean(post: Posterior, term: Integers) -> Floats:
    return _comm_mean(post.detection, term)


def _rescor(post: Posterior, first: Integers, second: Integers) -> Floats:
    one, other = (post.total_sd[j] / np.sqrt(post.latent_variance[j]) for j in (first, second))
    return post.latent_correlation(first, second) * one * other


def _pair_cells(post: Posterior, first: Integers, second: Integers, term: int = 0) -> Floats:
    """At the mean site or, for a term beside the intercept, one unit further along it."""
    x, offset = post.community.mean_site
    x = x + (np.arange(x.shape[1]) == term) * bool(term)
    means = (post.standard_means(own, x, offset) for own in (first, second))
    return log_cells(*means, post.latent_correlation(first, second))  # type: ignore[call-arg]


def _logodds(post: Posterior, term: Integers, first: Integers, second: Integers) -> Floats:
    groups = ((a, term == a) for a in np.unique(term))
    return np.concatenate(
        [log_odds_ratio(_pair_cells(post, first[own], second[own], a)) for a, own in groups]
    )


def _cooccur(post: Posterior, first: Integers, second: Integers) -> Floats:
    return np.exp(_pair_cells(post, first, second)[0])


def _richness_sd(post: Posterior) -> Floats:
    return np.sqrt(richness_variance(post, *post.community.mean_site))[None]


def _site_richness(post: Posterior) -> Floats:
    """A draw for each draw, seeded by them. It is spread about its whole number, so none ties."""
    rng = np.random.default_rng(crc32(post.beta.tobytes()))
    return draw_richness(post, *post.community.mean_site, None, rng)[0] + rng.uniform(
        -0.5, 0.5, post.n_draws
    )


def _cocluster(post: Posterior, first: Integers, second: Integers) -> Floats:
    return 1.0 * (post.clusters[first] == post.clusters[second])


def _n_clusters(post: Posterior) -> Floats:
    return 1.0 + np.count_nonzero(
        np.diff(np.sort(post.clusters, axis=0), axis=0), axis=0, keepdims=True
    )


def _prev(post: Posterior, species: Integers) -> Floats:
    x, offset = post.community.x, post.community.offset
    total = np.zeros((species.size, post.n_draws))
    for row, j in enumerate(species):
        for sites in post.blocks(len(x)):
            total[row] += post.occurrence(j, x[sites], offset[sites]).sum(axis=0)
    return total / len(x)


def _richness(post: Posterior) -> Floats:
    return post.richness(*post.community.mean_site)


def _mean(post: Posterior, species: Integers) -> Floats:
    return np.concatenate([post.mean(j, *post.community.mean_site) for j in species])


def _total_abund(post: Posterior) -> Floats:
    return _mean(post, post.columns.having("counts")).sum(axis=0, keepdims=True)


def _latent_sd(post: Posterior, species: Integers) -> Floats:
    return np.sqrt(post.latent_variance[species] + post.residual_variance[species])


def _residual_sd(post: Posterior, species: Integers) -> Floats:
    return np.sqrt(post.residual_variance[species])


def _dispersion(post: Posterior, species: Integers) -> Floats:
    return np.array([post.columns.families[j].dispersion(post.extra[j]) for j in species])


def _extra_zeros(post: Posterior, species: Integers) -> Floats:
    return np.array([1 - post.columns.families[j].kept(post.extra[j]) for j in species])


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
    suits: Callable[[Family], bool] = lambda family: True
    needs: str = "x"  # a part of the community, without which the class has no rows
    interpreted: bool = True
    slopes_only: bool = False
    signed: bool = True  # zero means no effect, so support and power apply
    skewed: bool = False  # the mean is driven by the tail, so the estimate is the median
    ends: tuple[float, float] = (-np.inf, np.inf)
    can_vanish: bool = False  # zero is a possible value, and not only a limit
    optional: bool = False  # it has rows only where the model asks for them
    discrete: bool = False  # its draws may all be equal, so it has no R-hat to judge

    def is_interpreted(self, community: Community) -> bool:
        """Fixed by the families alone, never by a result. A cut latent value inflates beta."""
        cut = community.columns.having("threshold").size
        if self.name == "beta":
            return cut < len(community.species)  # Its rows are then only the other species.
        return not cut if self.name in ("comm_mean", "trait") else self.interpreted

    def index(self, community: Community) -> Integers:
        """Every row of the class, as (rows, axes)."""
        if getattr(community, self.needs) is None:
            return np.empty((0, len(self.axes)), int)
        species = np.flatnonzero([self.suits(family) for family in community.columns.families])
        if self.name == "beta" and not species.size:
            species = np.arange(len(community.species))
        if "species_2" in self.axes or "level" in self.axes:
            pairs = species[np.column_stack(np.triu_indices(species.size, 1))]
            left, right = (
                self._levels(community),
                pairs if "species_2" in self.axes else species[:, None],
            )
            return np.hstack([left.repeat(len(right), axis=0), np.tile(right, (len(left), 1))])
        if not (self.axes and species.size):
            return np.empty((min(species.size, 1), len(self.axes)), int)
        ranges = {
            "term": np.arange(int(self.slopes_only), len(community.terms)),
            "trait": self._traits(community, species),
            "species": species,
            "visit_term": np.arange(int(self.slopes_only), len(names_of(community, "visit_term"))),
        }
        grid = np.meshgrid(*(ranges[axis] for axis in self.axes), indexing="ij")
        return np.column_stack([axis.ravel() for axis in grid])

    def _levels(self, community: Community) -> Integers:
        """The leading axes of the rows of a class that is by term, level, or level and distance."""
        if "term" in self.axes:
            return np.arange(len(community.terms))[:, None]
        if "distance" in self.axes:
            return np.array([(r, i) for i, (r, _) in enumerate(community.lags)], int).reshape(-1, 2)
        if "level" not in self.axes:
            return np.empty((1, 0), int)
        grouping = [not level.is_site_sized for level in community.levels]
        return np.argwhere([any(grouping) and all(grouping), *grouping])

    def _traits(self, community: Community, species: Integers) -> Integers:
        """Of a subset of the species, only the trait terms that it can tell apart."""
        t = community.t[species]
        if species.size == len(community.species):
            return np.arange(1, t.shape[1])
        used = np.flatnonzero(t.any(axis=0))
        return used[1:] if np.linalg.matrix_rank(t) == used.size else used[:0]


def names_of(community: Community, axis: str) -> Sequence[str]:
    """What the indices on an axis stand for."""
    return {
        "term": community.terms,
        "visit_term": community.visits.terms if community.visits else (),
        "trait": community.trait_terms,
        "level": community.level_names,
        "distance": [f"{distance:.10g}" for _, distance in community.lags],
    }.get(axis, community.species)


def _cut(family: Family) -> bool:
    return family.threshold


def _normal(family: Family) -> bool:
    return family.latent_normal


def _uncut(family: Family) -> bool:
    return not family.threshold


_PAIR, _EACH = ("species", "species_2"), ("species",)
_CORRELATION, _CHANCE, _POSITIVE = (-1, 1), (0, 1), (0, np.inf)
# fmt: off
ESTIMANDS = {estimand.name: estimand for estimand in (
    Estimand("popavg", "popavg_{}_{}", ("term", "species"), _popavg,
             "each species' response to each covariate", _cut, slopes_only=True),
    Estimand("comm_popavg", "comm_popavg_{}", ("term",), _comm_popavg,
             "the average response of these species", _cut, slopes_only=True),
    Estimand("popavg_trait", "popavg_trait_{}_on_{}", ("trait", "term"), _popavg_trait,
             "how responses vary with traits among these species", _cut),
    Estimand("latcor", "latcor_{}__{}", _PAIR, Posterior.latent_correlation,
             "residual associations between species", ends=_CORRELATION),
    Estimand("logodds", "logodds_{}_{}__{}", ("term", *_PAIR), _logodds,
             "each pair's log odds ratio, at the mean site and along each term", _normal,
             skewed=True, optional=True),
    Estimand("cooccur", "cooccur_{}__{}", _PAIR, _cooccur,
             "each pair's chance of sharing the mean site", _normal,
             signed=False, ends=_CHANCE, optional=True),
    Estimand("cocluster", "cocluster_{}__{}", _PAIR, _cocluster,
             "which species share a cluster", signed=False, optional=True, discrete=True),
    Estimand("n_clusters", "n_clusters", (), _n_clusters,
             "the number of clusters", signed=False, skewed=True, optional=True, discrete=True),
    Estimand("levelcor", "levelcor_{}_{}__{}", ("level", *_PAIR), _levelcor,
             "each level's part of the associations", ends=_CORRELATION),
    Estimand("autocor", "autocor_{}_{}_{}", ("level", "distance", *_EACH), _autocor,
             "each species' correlation with itself at a distance", signed=False),
    Estimand("spatialcor", "spatialcor_{}_{}_{}__{}", ("level", "distance", *_PAIR), _spatialcor,
             "associations between species at a distance"),
    Estimand("rho", "rho", (), _rho,
             "the phylogenetic signal in responses", needs="relatedness"),
    Estimand("prev", "prev_{}", _EACH, _prev,
             "each species' prevalence", lambda f: f.occurs, signed=False, ends=_CHANCE),
    Estimand("richness", "richness_mean_env", (), _richness,
             "expected richness in the mean environment", lambda f: f.occurs,
             signed=False, ends=_POSITIVE),
    Estimand("richness_sd", "richness_sd_mean_env", (), _richness_sd,
             "how much richness varies among sites in the mean environment", _normal,
             signed=False, ends=_POSITIVE, optional=True),
    Estimand("site_richness", "site_richness_mean_env", (), _site_richness,
             "the richness of one new site in the mean environment", lambda f: f.occurs,
             signed=False, optional=True),
    Estimand("detection", "detection_{}", _EACH, _detection,
             "each species' chance of detection on the mean visit", needs="visits", signed=False,
             ends=_CHANCE),
    Estimand("detection_effect", "detection_effect_{}_{}", ("visit_term", *_EACH),
             _detection_effect, "how each species' detection varies", slopes_only=True),
    Estimand("detection_mean", "detection_mean_{}", ("visit_term",), _detection_mean,
             "how detection varies in the species pool", slopes_only=True),
    Estimand("mean_class", "mean_class_{}", _EACH, _mean,
             "each species' mean class in the mean environment",
             lambda f: isinstance(f, Ordinal), signed=False, ends=_POSITIVE),
    Estimand("abund", "abund_{}", _EACH, _mean,
             "each species' expected count in the mean environment",
             lambda f: f.counts, signed=False, skewed=True, ends=_POSITIVE),
    Estimand("total_abund", "total_abund_mean_env", (), _total_abund,
             "the expected total count in the mean environment",
             lambda f: f.counts, signed=False, skewed=True, ends=_POSITIVE),
    Estimand("latent_sd", "latent_sd_{}", _EACH, _latent_sd,
             "each species' variation beyond the covariates", _uncut, signed=False,
             ends=_POSITIVE, can_vanish=True),
    Estimand("beta", "beta_{}_{}", ("term", "species"), _beta,
             "each species' coefficients, given the site factors", _uncut),
    Estimand("comm_mean", "comm_mean_{}", ("term",), _comm_mean,
             "mean responses in the species pool (Gamma)"),
    Estimand("trait", "trait_{}_on_{}", ("trait", "term"), _trait,
             "trait effects in the species pool (Gamma)"),
    Estimand("residual_sd", "residual_sd_{}", _EACH, _residual_sd,
             "each species' variation beyond the covariates and factors",
             lambda f: _uncut(f) and f.has_residual, interpreted=False, signed=False,
             ends=_POSITIVE, can_vanish=True),
    Estimand("dispersion", "dispersion_{}", _EACH, _dispersion,
             "negative binomial or Tweedie dispersion", lambda f: f.dispersed,
             interpreted=False, signed=False, ends=_POSITIVE, can_vanish=True),
    Estimand("extra_zeros", "extra_zeros_{}", _EACH, _extra_zeros,
             "each species' chance of an extra zero", lambda f: f.inflated,
             interpreted=False, signed=False, ends=_CHANCE, can_vanish=True),
    Estimand("rescor", "rescor_{}__{}", _PAIR, _rescor,
             "correlations of the factor part alone", interpreted=False),
)}
# fmt: on
