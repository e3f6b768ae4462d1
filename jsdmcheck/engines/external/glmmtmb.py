"""The R package glmmTMB, with reduced-rank random effects. glmmtmb.R does the fitting."""

from collections.abc import Iterator

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.external.r import RPackage
from jsdmcheck.errors import listing
from jsdmcheck.model.community import Community

FAMILIES = (
    "probit", "logit", "cloglog", "binomial", "binomial_cloglog",
    "poisson", "negative_binomial", "gaussian",
)  # fmt: skip
NOT_TAKEN = ("clusters", "ordination", "quadratic", "site_effect", "scores", "constraints", "nodes")


def problems(community: Community, model: Model) -> Iterator[str]:
    families = {family.name for family in community.columns.families}
    if len(families) > 1 or not families <= set(FAMILIES):
        yield f"takes one family for all species, from {listing(FAMILIES)}."
    if community.relatedness is not None:
        yield "has no phylogeny. Set model.phylogeny to false."
    if community.visits or any(level.space for level in community.levels):
        yield "has no spatial levels and no detection."
    for key in NOT_TAKEN:
        if getattr(model, key) != Model.model_fields[key].default:
            yield f"does not take model.{key}."
    if model.method not in (None, "laplace") or model.starts not in (None, 1):
        yield "uses Laplace's method from one start. Take out model.method and model.starts."
    if "site_richness" in model.estimands:
        yield "cannot estimate site_richness."
    if model.slope_model != "free" and len(community.terms) < 2:
        yield "needs a covariate for traits or random slopes, or else `slopes: free`."
    most = max([model.factors, *(level.factors for level in model.levels.values())])
    if most >= len(community.species):
        yield "needs fewer factors than species. Lower model.factors."


GLMMTMB = RPackage(name="glmmtmb", package="glmmTMB", problems=problems)
