"""The settings of what is fitted."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from jsdmcheck.config.schema.base import (
    MAX_FACTORS,
    MAX_LEVELS,
    Count,
    Distance,
    FamilyName,
    Method,
    Name,
    Names,
    Positive,
    Section,
    Shared,
)


class Priors(Section):
    gamma_sd: Positive = 1.0
    """SD of the normal prior on each community mean and trait effect."""
    v_scale: Positive = 1.0
    """V is inverse Wishart, with this times the identity as its scale."""
    v_extra_df: Annotated[float, Field(ge=0, le=1e6)] = 1.0
    """V's degrees of freedom are the number of terms plus this."""
    nu: Positive = 3.0
    """Degrees of freedom of each loading's Student t prior."""
    a1: Positive = 2.0
    """Shape of the first factor's gamma prior on precision."""
    b1: Positive = 1.0
    """Rate of the first factor's gamma prior on precision."""
    a2: Positive = 3.0
    """Shape of the gamma multiplier that shrinks each later factor."""
    b2: Positive = 1.0
    """Rate of the gamma multiplier that shrinks each later factor."""
    dispersion_shape: Positive = 1.0
    """Shape of the inverse gamma prior on a residual variance or negative binomial dispersion."""
    dispersion_scale: Positive = 0.1
    """Scale of that inverse gamma prior."""
    detection_sd: Positive = 1.6
    """SD of the normal prior on each community mean of detection, on the logit scale."""
    concentration_shape: Positive = 2.0
    """Shape of the gamma prior on the concentration of the Dirichlet process."""
    concentration_rate: Positive = 2.0
    """Rate of that gamma prior."""

    def delta(self, factors: int) -> tuple[list[float], list[float]]:
        """The shape and the rate of each factor's multiplier."""
        shapes, rates = [self.a1] + [self.a2] * factors, [self.b1] + [self.b2] * factors
        return shapes[:factors], rates[:factors]


def _named_priors(value: object) -> object:
    presets = {"default": {}, "hmsc": {"a1": 50.0, "a2": 50.0}}
    if isinstance(value, str) and value not in presets:
        raise ValueError("use 'default', 'hmsc', or a mapping of single priors")
    return presets[value] if isinstance(value, str) else value


class Grouping(Section):
    """What a level's units are: the values of the column that it is named after, or places."""

    within: str | None = None
    """An earlier level. Units then need distinct names only within each of its units."""
    coordinates: Annotated[Names, Field(max_length=3)] = []
    """Columns that place the units in space or time: [x, y], [longitude, latitude] or [year]."""
    lonlat: bool | None = None
    """Whether they are degrees, longitude first. By default, their names decide."""
    short_range: Distance | None = None
    """For the two-process model: the range of each species' own surface, in place of noise."""


class Level(Grouping):
    """A random level, with factors and associations of its own."""

    factors: Annotated[int, Field(ge=1, le=MAX_FACTORS)] = 5
    """Latent factors at this level. Spare ones are shrunk away."""
    neighbours: Annotated[int, Field(ge=1, le=100)] | None = None
    """Of the nearest-neighbour process. By default 10, and exact for up to 50 units."""
    distances: Annotated[list[Distance], Field(max_length=10)] = []
    """At which to report correlations. By default about 3% and 10% of the extent."""


def _named_levels(value: object) -> object:
    """Also as people write it: [region, plot], or a name with nothing after its colon."""
    value = [value] if isinstance(value, str) else value
    if isinstance(value, list) and all(isinstance(name, str) for name in value):
        value = dict.fromkeys(value)
    return (
        {k: {} if v is None else v for k, v in value.items()} if isinstance(value, dict) else value
    )


def _ordered_levels(levels: dict) -> dict:
    if "site" in levels:
        raise ValueError("the site level is always there. Give a spatial one another name: space")
    for position, (name, level) in enumerate(levels.items()):
        if level.within not in (None, *list(levels)[:position]):
            raise ValueError(f"{name} is within {level.within!r}, which must be listed before it")
    return levels


LEVELS_RULES = Field(max_length=MAX_LEVELS), AfterValidator(_ordered_levels)


class Ordination(Section):
    """Axes that are made of covariates."""

    formula: str
    """Their covariates, none of which may be in model.formula."""
    constrained: Count = 0
    """Axes that are exactly linear in the covariates."""
    concurrent: Count = 0
    """Axes that also have a residual at each site."""
    random: Literal["axis", "covariate", "correlated"] | None = None
    """Shrink their coefficients, with a variance by axis or by covariate, or with correlations."""

    @model_validator(mode="after")
    def _has_axes(self) -> Self:
        if not self.constrained + self.concurrent:
            raise ValueError("give a number of constrained or of concurrent axes")
        return self


def with_area(offset: str | None, area: str | None) -> str | None:
    """Individuals accumulate in proportion to area, so its log is one more offset."""
    parts = [f"({offset.strip().removeprefix('~')})"] if offset else []
    return " + ".join([*parts, f"log({area})"]) if area else offset


LIKELIHOOD_ONLY = (
    "method", "ordination", "quadratic", "site_effect", "scores", "slopes", "constraints",
    "starts", "nodes",
)  # fmt: skip


class Model(Section):
    """What is fitted."""

    family: FamilyName = "probit"
    """The kind of response. Under probit, logit and cloglog, counts become presences."""
    families: dict[str, FamilyName] = {}
    """Species whose family differs from the rest: {Bufo bufo: poisson}."""
    trials: Name | None = None
    """For the binomial families: a number, or a column of the sites table."""
    formula: str | None = None
    """Covariates, as in R: ~ temperature + I(temperature^2) + habitat."""
    trait_formula: str | None = None
    """Traits that may explain the species' responses: ~ log(mass) + diet."""
    offset: str | None = None
    """A known part of the linear predictor, from the sites table: log(effort)."""
    area: Name | None = None
    """Each plot's area, from the sites table. For the cloglog and count families."""
    factors: Count = 5
    """Latent factors at the site level. By likelihood the default is 2, or 0 with `ordination`."""
    levels: Annotated[
        dict[str, Level],
        *LEVELS_RULES,
        BeforeValidator(_named_levels, json_schema_input_type=dict[str, Level | None] | list[str]),
    ] = {}
    """Further random levels: {plot: {}, space: {coordinates: [x, y]}}."""
    phylogeny: bool = True
    """Use the tree or taxonomy, if there is one."""
    detection: str | None = None
    """Model missed detections, with these covariates of a visit: ~ 1, or ~ day + wind."""
    clusters: Shared | None = None
    """Let clusters of species share their loadings, or their responses to the covariates."""
    estimands: list[Literal["logodds", "cooccur", "richness_sd", "site_richness"]] = []
    """Further classes to estimate and to gate."""
    priors: Annotated[
        Priors,
        BeforeValidator(_named_priors, json_schema_input_type=Priors | Literal["default", "hmsc"]),
    ] = Priors()
    """Single priors, or hmsc for the defaults of that package."""
    engine: Literal["gibbs", "likelihood", "occupancy"] = "gibbs"
    """The sampler, maximum likelihood, or an occupancy model of each species alone.

    The settings from here on are for the second.
    """
    method: Method | None = None
    """How the factors are integrated out. By default, tight_variational."""
    ordination: Ordination | None = None
    """Constrained or concurrent axes."""
    quadratic: Literal["species", "common"] | None = None
    """Unimodal responses to the axes, with each species' own tolerances or with common ones."""
    site_effect: Literal["fixed", "random"] | None = None
    """An intercept for each site, so that the rest describes composition."""
    scores: Literal["random", "fixed"] = "random"
    """fixed makes each site's scores on the factors free parameters."""
    slopes: Literal["free", "random", "traits"] | None = None
    """Each species' own, scattered about what traits predict (the default with them), or that."""
    constraints: Literal["minimal", "gllvm"] = "minimal"
    """gllvm adds that package's restrictions, which depend on the order of the species."""
    starts: Annotated[int, Field(ge=1, le=1000)] | None = None
    """Starting points, of which the best is kept. By default 8, and down to 2 for a large table."""
    nodes: Annotated[int, Field(ge=3, le=41)] | None = None
    """For quadrature: nodes along each axis."""
    tweedie_power: Annotated[float, Field(ge=1.05, le=1.95)] = 1.5
    """The Tweedie variance is the dispersion times the mean to this power."""

    @model_validator(mode="before")
    @classmethod
    def _few_axes(cls, given: Any) -> Any:
        """Nothing shrinks a spare axis under maximum likelihood."""
        if isinstance(given, dict) and given.get("engine") == "likelihood":
            levels = _named_levels(given.get("levels", {}))
            if isinstance(levels, dict) and all(isinstance(own, dict) for own in levels.values()):
                given = given | {"levels": {k: {"factors": 2} | own for k, own in levels.items()}}
            return {"factors": 0 if given.get("ordination") else 2} | given
        if isinstance(given, dict) and given.get("engine") == "occupancy":
            return {"family": "logit", "factors": 0, "detection": "~ 1"} | given
        return given

    @model_validator(mode="after")
    def _suits_its_engine(self) -> Self:
        for key in LIKELIHOOD_ONLY if self.engine != "likelihood" else ():
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key} needs `engine: likelihood`")
        return self

    @property
    def by_likelihood(self) -> bool:
        return self.engine != "gibbs"

    @property
    def all_factors(self) -> int:
        """Everything random that the species have loadings on."""
        concurrent = self.ordination.concurrent if self.ordination else 0
        own = self.factors * (self.scores == "random") + concurrent + (self.site_effect == "random")
        return own + sum(level.factors for level in self.levels.values())

    @property
    def covariates(self) -> str | None:
        """The formula, with the covariates of the axes after its own."""
        if self.ordination is None:
            return self.formula
        parts = (self.formula or "", self.ordination.formula)
        return "~ " + " + ".join(f"({part.strip().removeprefix('~') or 1})" for part in parts)

    @property
    def known_part(self) -> str | None:
        return with_area(self.offset, self.area)

    @property
    def slope_model(self) -> str:
        has_traits = bool((self.trait_formula or "").strip("~1 "))
        return self.slopes or ("random" if has_traits else "free")

    @property
    def describes_new_sites(self) -> bool:
        """Whether the coefficients and the loadings say all that there is to expect of a site."""
        return not self.quadratic and "fixed" not in (self.site_effect, self.scores)
