"""A community, with the raw variables and the coding that its model matrices came from."""

from dataclasses import dataclass

import numpy as np

from jsdmcheck.config.schema import Model
from jsdmcheck.data.coding import Coding, offset_values, require_full_rank
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.formula import parse_formula, parse_offset
from jsdmcheck.model.community import Community
from jsdmcheck.model.families import FAMILIES
from jsdmcheck.numerics.arrays import Floats


@dataclass(frozen=True)
class Survey:
    """The user's tables, joined and typed."""

    y: Floats
    sites: list[str]
    species: list[str]
    covariates: Variables
    traits: Variables
    notes: list[str]  # what was assumed, combined or left out in reading
    groups: np.ndarray | None = None  # each site's group, for cross-validation


@dataclass(frozen=True)
class Dataset:
    survey: Survey
    model: Model
    community: Community
    coding: Coding
    trait_coding: Coding

    @classmethod
    def build(cls, survey: Survey, model: Model) -> "Dataset":
        formula = parse_formula(model.formula, list(survey.covariates))
        trait_formula = parse_formula(model.trait_formula, list(survey.traits))
        coding = Coding.learn(formula, survey.covariates, survey.sites)
        trait_coding = Coding.learn(trait_formula, survey.traits, survey.species)
        community = Community(
            y=survey.y,
            x=coding.matrix(survey.covariates, survey.sites),
            t=trait_coding.matrix(survey.traits, survey.species),
            offset=offset_values(parse_offset(model.offset), survey.covariates, survey.sites),
            families=(FAMILIES[model.family],) * len(survey.species),
            species=tuple(survey.species),
            terms=coding.names,
            trait_terms=trait_coding.names,
        )
        require_full_rank(community.x[community.surveyed], coding.names, "In model.formula")
        require_full_rank(community.t, trait_coding.names, "In model.trait_formula")
        return cls(survey, model, community, coding, trait_coding)

    def at(self, covariates: Variables, sites: list[str]) -> tuple[Floats, Floats]:
        """The model matrix and the offset of other sites."""
        offset = offset_values(parse_offset(self.model.offset), covariates, sites)
        return self.coding.matrix(covariates, sites), offset
