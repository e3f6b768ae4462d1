"""A community, with the raw variables and the coding that its model matrices came from."""

from dataclasses import dataclass, field, replace

import numpy as np

from jsdmcheck.config.schema import Model, with_area
from jsdmcheck.data.coding import (
    Coding,
    axis_columns,
    offset_values,
    require_full_rank,
    trial_counts,
)
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.formula import parse_formula, parse_offset
from jsdmcheck.data.levels import build_levels, describe_level, place, require_informative
from jsdmcheck.data.responses import families_of
from jsdmcheck.errors import InputError
from jsdmcheck.model.community import Community
from jsdmcheck.model.families import Columns
from jsdmcheck.model.levels import Placement
from jsdmcheck.model.visits import Visits
from jsdmcheck.numerics.arrays import Floats, Integers


@dataclass(frozen=True)
class VisitRecords:
    y: Floats  # (visits, species)
    names: list[str]
    site: Integers
    covariates: Variables


@dataclass(frozen=True)
class Survey:
    """The user's tables, joined and typed."""

    y: Floats  # as it is fitted: see `Encoded`, which also describes classes, centre and spread
    sites: list[str]
    species: list[str]
    covariates: Variables
    traits: Variables
    notes: list[str]  # what was assumed, combined or left out in reading
    groups: np.ndarray | None = None  # each site's group, for cross-validation
    classes: list[str] = field(default_factory=list)
    centre: list[float] = field(default_factory=list)
    spread: list[float] = field(default_factory=list)
    relatedness: Floats | None = None
    visits: VisitRecords | None = None


@dataclass(frozen=True)
class Dataset:
    survey: Survey
    model: Model
    community: Community
    coding: Coding
    trait_coding: Coding
    visit_coding: Coding | None

    @classmethod
    def build(cls, survey: Survey, model: Model) -> Dataset:
        formula = parse_formula(model.covariates, list(survey.covariates))
        trait_formula = parse_formula(model.trait_formula, list(survey.traits))
        coding = Coding.learn(formula, survey.covariates, survey.sites)
        trait_coding = Coding.learn(trait_formula, survey.traits, survey.species)
        columns = Columns.of(
            families_of(survey.species, model), len(survey.classes), model.tweedie_power
        )
        if model.area:
            columns.require_intensity("model.area")
        t = trait_coding.matrix(survey.traits, survey.species)
        require_full_rank(t, trait_coding.names, "In model.trait_formula")
        t, trait_terms = columns.traits(t, trait_coding.names)
        visits, visit_coding = _visits(survey, model, columns)
        community = Community(
            y=survey.y,
            x=coding.matrix(survey.covariates, survey.sites),
            t=t,
            offset=offset_values(parse_offset(model.known_part), survey.covariates, survey.sites),
            trials=trial_counts(parse_offset(model.trials), survey.covariates, survey.sites),
            columns=columns,
            species=columns.names(survey.species),
            terms=coding.names,
            trait_terms=trait_terms,
            levels=build_levels(model.levels, survey.covariates),
            relatedness=columns.relatedness(survey.relatedness),
            visits=visits,
            in_axes=axis_columns(model, coding.columns, list(survey.covariates)),
        )
        require_informative(community.levels)
        require_full_rank(community.x[community.surveyed], coding.names, "In model.formula")
        _check_trials(community, survey.sites, model)
        return cls(survey, model, community, coding, trait_coding, visit_coding)

    @property
    def notes(self) -> list[str]:
        levels, groupings = self.community.levels, self.model.levels
        return self.survey.notes + [describe_level(v, levels, groupings[v.name]) for v in levels]

    def log_areas(self, covariates: Variables, sites: list[str]) -> Floats:
        return offset_values(parse_offset(with_area(None, self.model.area)), covariates, sites)

    @property
    def typical_area(self) -> float:
        """The geometric mean, which is the area of the mean site."""
        return float(np.exp(self.log_areas(self.survey.covariates, self.survey.sites).mean()))

    def for_area(self, area: float) -> Dataset:
        """For predictions in plots of one size."""
        if not self.model.area:
            raise InputError("--area needs a fit with model.area. This one says nothing of areas.")
        if not 0 < area < np.inf:
            raise InputError(f"An area must be a positive number, not {area}.")
        return replace(
            self,
            model=self.model.model_copy(
                update={"area": np.format_float_positional(area, trim="-")}
            ),
        )

    def require_predictions(self) -> None:
        if not self.model.describes_new_sites:
            raise InputError(
                "A model with quadratic responses, fixed scores or fixed site effects describes "
                "only its own sites. It cannot predict others, be cross-validated, or be copied."
            )

    def place(self, covariates: Variables, count: int) -> list[Placement]:
        """Where other sites stand in each level."""
        groupings, fitted = self.model.levels, self.survey.covariates
        return [place(v, groupings, fitted, covariates, count) for v in self.community.levels]

    def at(self, covariates: Variables, sites: list[str]) -> tuple[Floats, Floats]:
        """The model matrix and the offset of other sites."""
        offset = offset_values(parse_offset(self.model.known_part), covariates, sites)
        return self.coding.matrix(covariates, sites), offset


def _visits(survey: Survey, model: Model, columns: Columns) -> tuple[Visits | None, Coding | None]:
    if (records := survey.visits) is None:
        return None, None
    if not columns.is_presence:
        raise InputError("model.detection applies only to the probit, logit and cloglog families.")
    coding = Coding.learn(parse_formula(model.detection), records.covariates, records.names)
    x = coding.matrix(records.covariates, records.names)
    require_full_rank(x, coding.names, "In model.detection")
    return Visits(records.y, x, coding.names, records.site, len(survey.sites)), coding


def _check_trials(community: Community, sites: list[str], model: Model) -> None:
    binomial = community.columns.having("repeated")
    if bool(binomial.size) != bool(model.trials):
        raise InputError(
            "model.trials and the binomial families go together: give both, or neither."
        )
    for row, column in np.argwhere(community.y[:, binomial] > community.trials[:, None])[:1]:
        j = binomial[column]
        raise InputError(
            f"{community.species[j]!r} has {community.y[row, j]:g} records at {sites[row]!r}, but "
            f"model.trials is {community.trials[row]:g} there."
        )
