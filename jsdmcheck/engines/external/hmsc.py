"""The R package Hmsc, with the config's model and priors. hmsc.R does the fitting."""

from collections.abc import Iterator

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.external.r import RPackage
from jsdmcheck.errors import listing
from jsdmcheck.model.community import Community

FAMILIES = ("probit", "gaussian", "lognormal_poisson")


def problems(community: Community, model: Model) -> Iterator[str]:
    families = {family.name for family in community.columns.families}
    if community.offset.any() or community.visits or not families <= set(FAMILIES):
        yield f"takes no offset, no detection, and only {listing(FAMILIES)} responses."
    if model.clusters or community.surface:
        yield "has no clusters, and no short_range."
    if model.engine == "likelihood":
        yield "fits the sampler's models. Take out `engine: likelihood`."


HMSC = RPackage(name="hmsc", package="Hmsc", problems=problems, usual_thin=25)
