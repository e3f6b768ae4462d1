"""Every setting, with its default, its limits and the description that editors show."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from jsdmcheck.errors import suggest

MAX_SITES = 1_000_000
MAX_SPECIES = 5_000
MAX_FACTORS = 30
MAX_LEVELS = 10
MAX_CLASSES = 20
MAX_TRIALS = 10_000
MAX_COUNT = 100_000_000

Positive = Annotated[float, Field(gt=0, le=1e6)]
Spread = Annotated[float, Field(ge=0, le=100)]
Effect = Annotated[float, Field(ge=-100, le=100)]
Share = Annotated[float, Field(gt=0, le=1)]
Sites = Annotated[int, Field(ge=3, le=MAX_SITES)]
Species = Annotated[int, Field(ge=1, le=MAX_SPECIES)]
Seed = Annotated[int, Field(ge=0)]
Name = Annotated[
    str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)
]
SampledFamily = Literal[
    "probit", "logit", "cloglog", "binomial", "binomial_cloglog", "ordinal",
    "poisson", "lognormal_poisson", "negative_binomial", "gaussian", "hurdle",
]  # fmt: skip
FamilyName = Literal[
    SampledFamily, "zero_inflated_poisson", "zero_inflated_negative_binomial", "tweedie"
]
Method = Literal["quadrature", "laplace", "tight_variational", "variational", "extended"]
Shared = Literal["loadings", "responses"]
Count = Annotated[int, Field(ge=0, le=MAX_FACTORS)]
# From Python, a data frame may stand wherever a path does.
Table = Annotated[Any, Field(json_schema_extra={"type": "string"})]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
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


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError("a name is repeated")
    return names


Names = Annotated[list[Name], AfterValidator(_distinct)]
Distance = Annotated[float, Field(gt=0, le=1e12)]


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


_LEVELS = Field(max_length=MAX_LEVELS), AfterValidator(_ordered_levels)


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
        *_LEVELS,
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
    engine: Literal["gibbs", "likelihood"] = "gibbs"
    """The sampler, or maximum likelihood. The settings from here on are for the second."""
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
        return given

    @model_validator(mode="after")
    def _suits_its_engine(self) -> Self:
        for key in LIKELIHOOD_ONLY if self.engine != "likelihood" else ():
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key} needs `engine: likelihood`")
        return self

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


class Sampler(Section):
    """Run length. Without `draws`, chains go on until they converge."""

    chains: Annotated[int, Field(ge=2, le=64)] = 4
    """Independent chains, from scattered starts."""
    warmup: Annotated[int, Field(ge=0, le=100_000)] | None = None
    """Sweeps per chain that tune the sampler and are discarded."""
    draws: Annotated[int, Field(ge=8, le=1_000_000)] | None = None
    """Draws kept per chain. Setting it fixes the run length."""
    thin: Annotated[int, Field(ge=1, le=100_000)] = 1
    """Sweeps per kept draw."""
    max_sweeps: Annotated[int, Field(ge=8)] | None = None
    """Sweeps per chain, after warm-up, at which an unconverged run gives up."""


class Gate(Section):
    """The limits of the verdict. Changing them needs no refit."""

    relative_bias: Annotated[float, Field(ge=0, le=1)] = 0.1
    """Bias allowed, as a share of the mean truth, where that exceeds Monte Carlo error."""
    standard_errors: Annotated[float, Field(gt=0, le=10)] = 3.0
    """Monte Carlo standard errors allowed in bias and in coverage."""
    min_coverage: Annotated[float, Field(ge=0, le=0.95)] = 0.8
    """The coverage limit never falls below this, however few the replicates."""
    min_converged: Share = 0.9
    """The share of replicates that must converge."""
    effect_size: Annotated[float, Field(ge=0)] = 0.3
    """Power counts true effects larger than this, where the truth varies."""
    confirm: bool = True
    """Test failing rows again on fresh replicates."""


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
    levels: Annotated[dict[str, PlantedLevel], *_LEVELS] = {}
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


def _folder_name(name: str) -> str:
    if not name.strip(". ") or set(name) & set("/\\:\0") or len(name) > 100:
        raise ValueError("must be usable as the name of a folder")
    return name


class Config(Section):
    name: Annotated[Name, AfterValidator(_folder_name)] = "unnamed"
    """Names the run and its default folder. By default, the name of the file."""
    description: str = ""
    """A sentence for the top of the report."""
    model: Model = Model()
    sampler: Sampler = Sampler()
    seed: Seed = 1
    """The master seed, from which every other follows."""


class Study(Config):
    """A recovery study at the design of a saved fit."""

    design: Size = Size()
    gate: Gate = Gate()
    nsim: Annotated[int, Field(ge=1, le=100_000)] = 100
    """Replicates in each pass."""
    rows_per_class: Annotated[int, Field(ge=1)] = 200
    """A larger class is monitored and gated on this many rows, chosen from the seed."""


class DesignStudy(Study):
    """A design file, for recover, power and simulate."""

    design: Design


class Data(Section):
    """The user's tables: CSV, TSV or xlsx. Paths are relative to the config file."""

    community: Table
    """Records: wide (a column per species) or long (a row per record)."""
    sites: Table = None
    """A row per site, with its covariates."""
    traits: Table = None
    """A row per species, with its traits."""
    visits: Table = None
    """A row per visit to a site, with its covariates. Used with model.detection."""
    tree: Table = None
    """A phylogeny, in Newick or NEXUS."""
    taxonomy: Names = []
    """In place of a tree: columns of the traits table, widest first: [order, family, genus]."""
    layout: Literal["wide", "long"] | None = None
    """By default long when the table has a column of species names, and wide otherwise."""
    site_column: str | None = None
    """The column of site names, when it is not called site, station, plot or id."""
    species_column: str | None = None
    """The column of species names, when it is not called species or taxon."""
    visit_column: str | None = None
    """The column that tells a site's visits apart, when it is not called visit or date."""
    count_column: str | Literal[False] | None = None
    """A long table's column of counts, or false if each row is simply a detection."""
    species: Annotated[Names, Field(min_length=1)] | None = None
    """The species to fit. Names the species columns when one file holds everything."""
    join: Literal["name", "position"] = "name"
    """position matches the rows of tables that have no column of names."""
    absent_rows: Literal["absent", "not_surveyed"] = "absent"
    """What a site and species with no row in a long table means."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file in which 1,234 could be read either way."""
    sheets: dict[Literal["community", "sites", "traits", "visits"], str] = {}
    """The sheet of each table, when a workbook has several."""
    classes: Annotated[Names, Field(min_length=2)] | None = None
    """Ordinal classes from absent upwards: [0, r, +, 1, 2]. By default, the numbers that occur."""
    standardise: bool = True
    """Put each Gaussian response, and each hurdle's log abundance, on the scale of the priors."""
    units: dict[str, str] = {}
    """Units of covariates and traits, for the report: {temperature: °C}."""


class Analysis(Config):
    """A config file, for fit and compare."""

    data: Data


def json_schema(kind: str) -> dict:
    """For editors: the schema of a "config" file or of a "design" file."""
    return (DesignStudy if kind == "design" else Analysis).model_json_schema()
