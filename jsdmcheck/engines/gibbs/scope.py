"""The models that the sampler refuses."""

from collections.abc import Iterator

from jsdmcheck.config.schema import Model
from jsdmcheck.model.community import Community
from jsdmcheck.model.families import Probit


def problems(community: Community, model: Model) -> Iterator[str]:
    for family in (own for own in community.columns.families if own.cells is None):
        yield f"The {family.name} family needs `engine: likelihood` under model."
    if model.clusters == "loadings" and not model.all_factors:
        yield "`clusters: loadings` needs factors."
    if model.clusters == "responses" and len(community.terms) < 2:
        yield "`clusters: responses` needs covariates."
    if model.clusters == "responses" and (
        community.t.shape[1] > 1 or community.relatedness is not None
    ):
        yield (
            "`clusters: responses` takes the place of traits and of a tree, and has no hurdle. "
            "Set model.trait_formula to ~ 1, and model.phylogeny to false."
        )
    if (level := community.surface) is None:
        return
    if sum(bool(own.space and own.space.short_range) for own in community.levels) > 1:
        yield "Only one level can have a short_range."
    if not level.is_site_sized:
        yield f"With a short_range, no two sites may be at one place, but some are in {level.name}."
    if (
        set(community.columns.families) != {Probit()}
        or community.visits
        or community.offset.any()
        or model.clusters
    ):
        yield "A short_range needs the probit family, and no offset, detection or clusters."
    if model.factors:
        yield "With a short_range nothing is independent between sites, so set model.factors to 0."
