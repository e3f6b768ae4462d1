"""The models that are calibrated, which between them use every update."""

from dataclasses import dataclass, replace
from typing import get_args

from jsdmcheck.config.schema import Level, Model, PlantedLevel, Priors, SampledFamily


@dataclass(frozen=True)
class Case:
    """Small, because errors in a prior's terms show where the data are weak."""

    name: str
    model: Model
    sites: int = 25
    species: int = 4
    terms: int = 2
    trait_terms: int = 2
    offset_sd: float = 0.0
    missing: float = 0.0
    families: tuple[str, ...] = ("probit",)  # taken in turn by the species
    tree: bool = False
    visits: int = 0  # the most to a site


_OTHER_PRIORS = Priors(gamma_sd=0.6, v_scale=2, v_extra_df=4, nu=5, a1=3, b1=4, a2=2.5, b2=1.5)
CASES: tuple[Case, ...] = (
    Case("probit, traits, three factors", Model(factors=3)),
    Case(
        "offset, missing cells, other priors",
        Model(factors=2, priors=_OTHER_PRIORS),
        sites=40,
        terms=3,
        offset_sd=1.0,
        missing=0.3,
    ),
    Case("no factors, no traits", Model(factors=0), trait_terms=1),
    Case("five factors, more species than sites", Model(), sites=8, species=10),
)
# The default priors have tails in which counts are astronomical.
_MODEST = Model(
    factors=2,
    priors=Priors(
        v_scale=2, v_extra_df=6, nu=6, a1=4, b1=2, dispersion_shape=3, dispersion_scale=1
    ),
)
FAMILY_NAMES: tuple[str, ...] = get_args(SampledFamily)
CASES += (
    Case(
        "all families together, offset, missing cells",
        _MODEST,
        20,
        len(FAMILY_NAMES),
        offset_sd=0.5,
        missing=0.1,
        families=FAMILY_NAMES,
    ),
)
# Places are nested in regions, and years are crossed with both.
UNITS = {
    "region": PlantedLevel(units=3, unbalanced=True),
    "place": PlantedLevel(units=18, unbalanced=True, within="region", coordinates=["x", "y"]),
    "year": PlantedLevel(units=4, coordinates=["time"]),
    "point": PlantedLevel(coordinates=["east", "north"]),
}
_LEVELS = {
    "region": Level(factors=1),
    "place": Level(factors=2, coordinates=["x", "y"], neighbours=8, distances=[0.1]),
    "year": Level(factors=2, coordinates=["time"], distances=[0.1]),
}
_SURFACE = {
    "point": Level(factors=2, coordinates=["east", "north"], distances=[0.1], short_range=0.15)
}


def _with_levels(*names: str) -> Model:
    return _MODEST.model_copy(update={"levels": {name: _LEVELS[name] for name in names}})


_EVERYTHING = Case(
    "probit with a tree, nested, spatial and temporal levels, and detection",
    _with_levels(*_LEVELS),
    offset_sd=0.5,
    missing=0.1,
    tree=True,
    visits=4,
)
_CLUSTERED = Case(
    "clusters of loadings",
    _MODEST.model_copy(update={"clusters": "loadings"}),
    sites=40,
    species=6,
    missing=0.1,
    # Large Poisson counts would pin a species to its cluster for longer than these short chains.
    families=("probit", "negative_binomial"),
)
CASES += (
    _EVERYTHING,
    _CLUSTERED,
    replace(
        _CLUSTERED,
        name="clusters of responses",
        model=_MODEST.model_copy(update={"clusters": "responses"}),
        terms=3,
        trait_terms=1,
    ),
    replace(
        _CLUSTERED,
        name="clusters of loadings on spatial factors",
        model=_with_levels("place").model_copy(update={"clusters": "loadings", "factors": 1}),
    ),
    Case(
        "two processes",
        _MODEST.model_copy(update={"levels": _SURFACE, "factors": 0}),
        sites=30,
        missing=0.1,
    ),
)
# Each of these has a sampler of its own to compile, or is a part of a case above.
PART_CASES = (
    *(
        Case(name, _MODEST, offset_sd=0.5, missing=0.1, families=(name,))
        for name in FAMILY_NAMES[1:]
    ),
    Case("a tree", _MODEST, species=10, terms=3, tree=True),
    Case("a nested level", _with_levels("region")),
    Case("a nearest-neighbour level", _with_levels("place"), sites=40),
    Case("an exact temporal level", _with_levels("year")),
    Case("detection", _MODEST, sites=40, visits=4),
    replace(
        _EVERYTHING,
        name="the three links with a tree, levels and detection",
        families=("probit", "logit", "cloglog"),
    ),
    replace(
        _EVERYTHING,
        name="all families with a tree and levels",
        species=len(FAMILY_NAMES),
        families=FAMILY_NAMES,
        visits=0,
    ),
)
