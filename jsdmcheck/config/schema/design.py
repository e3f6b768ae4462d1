"""The settings of what is planted."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from jsdmcheck.config.schema.base import (
    MAX_CLASSES,
    MAX_FACTORS,
    MAX_SITES,
    MAX_SPECIES,
    MAX_TRIALS,
    Effect,
    FamilyName,
    Name,
    Names,
    Positive,
    Section,
    Share,
    Shared,
    Sites,
    Species,
    Spread,
    Table,
)
from jsdmcheck.config.schema.model import LEVELS_RULES, Grouping
from jsdmcheck.errors import suggest


class Variable(Section):
    """A simulated covariate or trait: normal (the default), uniform or binary."""

    mean: float = 0.0
    """Mean of a normal variable, in raw units."""
    sd: Annotated[float, Field(gt=0)] = 1.0
    """SD of a normal variable, in raw units."""
    range: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    """The two ends of a uniform variable."""
    probability: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The chance that a binary variable is 1."""
    level: str | None = None
    """For a covariate: it is constant within this level's units, and has their spatial range."""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        normal = (self.mean, self.sd) != (0, 1)
        if normal + (self.range is not None) + (self.probability is not None) > 1:
            raise ValueError("give only one of: mean and sd, range, probability")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("the range must run from low to high")
        return self


Correlation = Annotated[float, Field(gt=-1, lt=1)]


class PlantedLevel(Grouping):
    """Without a table of sites, its units are simulated; with a range, in the unit square."""

    loading_sd: Annotated[list[Spread], Field(max_length=MAX_FACTORS)] = []
    """SD of the loadings on each of its true factors."""
    units: Annotated[int, Field(ge=2, le=MAX_SITES)] | None = None
    """By default one for each site, which suits only a spatial level."""
    unbalanced: bool = False
    """Give the units unequal numbers of sites."""
    range: Annotated[float, Field(ge=0, le=1e12)] | None = None
    """The distance at which a factor's correlation has fallen to 1/e."""


class PlantedOrdination(Section):
    """Each replicate has new axes, in random orthogonal directions among the covariates."""

    covariates: Annotated[Names, Field(min_length=1)]
    """Numeric covariates, which have no row in gamma."""
    constrained: Annotated[list[Spread], Field(max_length=MAX_FACTORS)] = []
    """SD of the loadings on each constrained axis."""
    concurrent: Annotated[list[Spread], Field(max_length=MAX_FACTORS)] = []
    """SD of the loadings on each concurrent axis."""
    residual_sd: Spread = 0.5
    """Of a concurrent axis, beside about 1 for the part that the covariates make."""

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if not 0 < len(self.constrained) + len(self.concurrent) <= len(self.covariates):
            raise ValueError("give at least one axis, and no more axes than covariates")
        return self


class PlantedClusters(Section):
    """Equal groups of species. Each group has one draw of what its members share."""

    count: Annotated[int, Field(ge=1, le=MAX_SPECIES)]
    of: Shared = "loadings"
    """The loadings at every level, or the slopes."""
    separation: Spread = 0.0
    """The least distance between what two clusters share."""


class Size(Section):
    """The part of a design that can also be changed when it is copied from a fit."""

    n_sites: Sites | None = None
    """Sites per replicate. With a sites table, its length by default."""
    n_species: Species | None = None
    """Species per replicate."""
    community: Literal["random", "fixed"] = "random"
    """New species in every replicate, or the same ones throughout."""


class Design(Size):
    """What is planted. Effects are per SD of each numeric model column."""

    family: FamilyName = "probit"
    """The kind of response."""
    families: dict[str, FamilyName] = {}
    """Species whose family differs from the rest: {sp001: poisson}."""
    residual_sd: Annotated[float, Field(ge=0.01, le=5)] = 0.5
    """For lognormal_poisson, gaussian and the abundance part of a hurdle."""
    dispersion: Annotated[float, Field(ge=1e-4, le=25)] = 0.5
    """For the negative binomials, where the variance is mean + dispersion * mean^2, and tweedie."""
    extra_zeros: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """For the zero-inflated families: the chance of one."""
    class_widths: Annotated[list[Positive], Field(max_length=MAX_CLASSES - 2)] = [0.7, 0.7]
    """For ordinal: the latent width of each class between the lowest and the highest."""
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 5
    """For the binomial families."""
    gamma: dict[str, dict[str, Effect]]
    """For each term, its community `mean` and the effect of each trait on it."""
    species_sd: Spread | dict[str, Spread] = 0.5
    """Scatter of species about what their traits predict: one SD, or one per term."""
    loading_sd: Annotated[list[Spread], Field(max_length=MAX_FACTORS)] = []
    """SD of the loadings on each true factor. Empty means no associations."""
    loading_mean: Annotated[list[Effect], Field(max_length=MAX_FACTORS)] = []
    """Mean of the loadings on the first true factors. Above 0, most associations are positive."""
    clusters: PlantedClusters | None = None
    """Species that share their loadings or their responses."""
    clipped: bool = False
    """For probit: no noise, so a species is present exactly where its predictor is positive."""
    area: Name | None = None
    """Each plot's area: a covariate, a column of the sites table, or a number."""
    ordination: PlantedOrdination | None = None
    """Constrained or concurrent axes."""
    site_sd: Spread = 0.0
    """SD of a random effect of each site that all species share."""
    covariates: dict[str, Variable] = {}
    """Distributions of covariates. Any that is left out is standard normal."""
    traits: dict[str, Variable] = {}
    """Distributions of traits. Any that is left out is standard normal."""
    correlations: dict[str, dict[str, Correlation]] = {}
    """Between two covariates or two traits, on the normal scale: {temperature: {forest: -0.3}}."""
    sites: Table = None
    """A table of planned sites, to use in place of simulated covariates."""
    offset: str | None = None
    """A known part of the linear predictor: log(effort)."""
    visits: Annotated[int, Field(ge=1, le=100)] = 1
    """Visits to each site. A species is recorded if any visit detects it."""
    detection: Share = 1.0
    """The chance that one visit detects a typical species that is present."""
    detection_effects: dict[str, Effect] = {}
    """Standard normal covariates of a visit, each with its mean effect on the logit scale."""
    detection_sd: Spread = 0.0
    """Scatter of species about the typical detection and each effect, on the logit scale."""
    levels: Annotated[dict[str, PlantedLevel], *LEVELS_RULES] = {}
    """Further random levels: {plot: {units: 30, loading_sd: [0.6]}}."""
    rho: Annotated[float, Field(ge=0, le=1)] | None = None
    """The phylogenetic signal. Each replicate then has a new pure-birth tree."""

    @property
    def has_fieldwork(self) -> bool:
        return self.visits > 1 or self.detection < 1

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.n_species is None:
            raise ValueError("n_species is required")
        if self.n_sites is None and self.sites is None:
            raise ValueError("give n_sites, or a table of sites")
        if self.sites is not None and self.covariates:
            raise ValueError("give either a table of sites or covariates to simulate, not both")
        for term in self.species_sd if isinstance(self.species_sd, dict) else ():
            if term not in (known := ["intercept", *self.gamma]):
                raise ValueError(f"species_sd: {term!r} is not in gamma.{suggest(term, known)}")
        for name, variable in (self.covariates | self.traits).items():
            if variable.level and (variable.level not in self.levels or name in self.traits):
                raise ValueError(f"{name}: only a covariate has a level, one of those under levels")
        for name in set(self.gamma) & set(self.ordination.covariates if self.ordination else ()):
            raise ValueError(f"{name} is in both gamma and ordination.covariates")
        if len(self.loading_mean) > len(self.loading_sd):
            raise ValueError("loading_mean has more values than loading_sd")
        if self.clipped and {self.family, *self.families.values()} != {"probit"}:
            raise ValueError("clipped applies only to the probit family")
        if self.clusters and self.clusters.count > self.n_species:
            raise ValueError("there are more clusters than species")
        if self.detection == 1 and (self.detection_effects or self.detection_sd):
            raise ValueError("detection_effects and detection_sd need a detection below 1")
        if self.rho is not None and self.n_species < 3:
            raise ValueError("rho needs at least three species")
        return self
