"""The settings of `sites`, and of designs that plant checklists."""

import re
from datetime import date
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from jsdmcheck.config.schema.base import (
    MAX_SITES,
    MAX_SPECIES,
    Distance,
    Effect,
    Name,
    Names,
    Section,
    Species,
    Spread,
    Table,
)
from jsdmcheck.errors import listing, suggest

MAX_CHECKLISTS = 1_000_000
SiteMethod = Literal[
    "SVS", "1/UL", "lat-long", "2to10", "2to10-sameObs", "rounded-4", "1-kmSq",
    "best-clustGeo", "BayesOptClustGeo", "DBSC",
]  # fmt: skip
Fraction = Annotated[float, Field(ge=0, le=1)]


class Season(NamedTuple):
    first: date
    last: date

    @classmethod
    def of(cls, text: str) -> Season:
        year = re.fullmatch(r"\d{4}", text)
        ends = (f"{text}-01-01", f"{text}-12-31") if year else text.partition(" to ")[::2]
        try:
            season = cls(*(date.fromisoformat(end.strip()) for end in ends))
        except ValueError:
            raise ValueError("a season is a year, or reads 2017-05-15 to 2017-07-09") from None
        if not 0 <= (season.last - season.first).days < 366:
            raise ValueError("a season runs forwards, for at most a year. List longer ones by year")
        return season


def _as_list(value: object) -> object:
    return value if isinstance(value, list) or value is None else [value]


def _method(name: object) -> object:
    known = {own.casefold(): own for own in get_args(SiteMethod)}
    if str(name).casefold() not in known:
        raise ValueError(
            f"choose from {listing(known.values(), 10)}.{suggest(name, known.values())}"[:-1]
        )
    return known[str(name).casefold()]


def _valid_season(text: str) -> str:
    Season.of(text)
    return text


def _one_or_more(kind: Any) -> BeforeValidator:
    return BeforeValidator(_as_list, json_schema_input_type=kind | list[kind])


Method = Annotated[SiteMethod, BeforeValidator(_method)]
Seasons = Annotated[list[Annotated[Name, AfterValidator(_valid_season)]], _one_or_more(str | int)]


class Region(Section):
    """Degrees, from south to north and from west to east."""

    latitude: Annotated[
        list[Annotated[float, Field(ge=-90, le=90)]], Field(min_length=2, max_length=2)
    ]
    longitude: Annotated[
        list[Annotated[float, Field(ge=-180, le=180)]], Field(min_length=2, max_length=2)
    ]


class ChecklistData(Section):
    """Paths are relative to the config file."""

    checklists: Table
    """A row per complete checklist, or eBird's file of sampling events."""
    observations: Table = None
    """A row per species on a checklist, or eBird's file of observations."""
    locations: Table = None
    """A row per locality, with what the checklists lack: coordinates, habitat."""
    habitat: Annotated[list[Table], _one_or_more(str)] = []
    """One table of grid cells, or any number of GeoTIFF files. Maps need it."""
    species: Annotated[Names, Field(min_length=1, max_length=MAX_SPECIES)] | None = None
    """The species' columns. Of observations, all species by default."""
    train: Seasons = []
    """Seasons to fit: 2017, or 2017-05-15 to 2017-07-09. By default each year not in `test`."""
    test: Seasons = []
    """Seasons to hold out. Without any there is no AUC."""
    region: Region | None = None
    """Keep the checklists inside this box."""
    only: dict[str, Annotated[Names, _one_or_more(str)]] = {}
    """Keep the checklists with one of these values: {protocol_name: [Traveling, Stationary]}."""
    at_most: dict[str, float] = {}
    """Keep those within these limits: {duration_minutes: 300}."""
    incomplete: Literal["refuse", "drop"] = "refuse"
    """What to do with a checklist that lacks a value of the model."""
    checklist_column: str | None = None
    """Name this and the next ones only if their headers are not the usual."""
    latitude_column: str | None = None
    longitude_column: str | None = None
    locality_column: str | Literal[False] | None = None
    """false makes each point a locality."""
    observer_column: str | None = None
    date_column: str | Literal[False] | None = None
    """It may hold years. false puts all checklists in one season."""
    species_column: str | None = None
    count_column: str | Literal[False] | None = None
    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a file in which 1,234 could be read either way."""
    sheets: dict[Literal["checklists", "observations", "locations", "habitat"], str] = {}
    """The sheet of each table, when a workbook has several."""

    @model_validator(mode="after")
    def _seasons_are_apart(self) -> Self:
        for earlier, later in pairwise(sorted(map(Season.of, self.train + self.test))):
            if later.first <= earlier.last:
                raise ValueError(f"two seasons of train and test both hold {later.first}")
        return self


class OccupancyModel(Section):
    formula: str | None = None
    """Habitat, which explains occupancy. Its variables are also those that are clustered."""
    detection: str | None = None
    """Effort and timing, which explain detection: ~ duration_minutes + day_of_year."""


class Clustering(Section):
    """How sites are made, and how the methods are scored."""

    methods: Annotated[list[Method], Field(min_length=1), BeforeValidator(_as_list)] | None = None
    """By default all ten, or those that the data allow."""
    distances: Literal["km", "degrees"] = "km"
    """degrees treats them as a plane, as the published methods do."""
    alphas: Annotated[list[Fraction], Field(min_length=1, max_length=20)] = [0.25, 0.5, 0.75]
    """The weights of position that best-clustGeo tries."""
    percents: Annotated[
        list[Annotated[float, Field(gt=0, le=100)]], Field(min_length=1, max_length=20)
    ] = [10, 30, 50, 60, 70, 80, 90]
    """And its numbers of sites, per hundred locations."""
    hexagon_km: Distance | None = None
    """The spacing of the cells that thin the test. By default 5, or less in a small area."""
    repeats: Annotated[int, Field(ge=1, le=1000)] = 25
    """Thinned draws of the test, over which AUC is averaged."""


class Exported(Clustering):
    use: Method | None = None
    """The method whose sites go into sites.csv and map.csv. By default lat-long."""


class ChecklistDesign(Section):
    """A square landscape of true sites, and the checklists that people make there."""

    n_checklists: Annotated[int, Field(ge=20, le=MAX_CHECKLISTS // 2)]
    """In each of two seasons. The second is held out."""
    n_sites: Annotated[int, Field(ge=10, le=MAX_SITES)] = 1000
    """True sites, each of which is occupied or not for a whole season. Some get no visit."""
    n_species: Species = 1
    """For simulate. Species are fitted alone, so each replicate of recover has one new one."""
    n_observers: Annotated[int, Field(ge=1, le=MAX_CHECKLISTS)] = 100
    """A few of them make most of the checklists."""
    extent: Annotated[float, Field(ge=0.1, le=2000)] = 80
    """The side of the square, in km."""
    latitude: Annotated[float, Field(ge=-80, le=80)] = 42.5
    """Of its centre."""
    longitude: Annotated[float, Field(ge=-180, le=180)] = -123
    habitat_range: Annotated[float, Field(ge=0.001, le=10_000)] = 8
    """The km over which a habitat's correlation falls to 1/e."""
    hotspots: Annotated[float, Field(ge=0, lt=1)] = 0.04
    """The share of sites that are hotspots, where everybody uses one pin."""
    hotspot_visits: Annotated[float, Field(ge=0, lt=1)] = 0.3
    """The share of checklists made there."""
    crowding: Fraction = 0.5
    """The share of the other sites that lie within a few km of a hotspot."""
    loyalty: Fraction = 0.6
    """The chance that a checklist is by the site's regular observer."""
    new_pins: Fraction = 0.4
    """Away from hotspots, the chance of a new pin in place of the observer's usual one."""
    jitter: Annotated[float, Field(ge=0, le=100)] = 0.1
    """The SD of a pin about its site, in km along each axis."""
    occupancy: Annotated[dict[str, Effect], Field(max_length=30)]
    """The mean intercept, and the mean effect of each standard normal habitat surface."""
    detection: Annotated[dict[str, Effect], Field(max_length=30)]
    """Likewise, for standard normal covariates of a checklist."""
    species_sd: Spread = 0.0
    """Scatter of species about each of those means."""

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        taken = {"checklist", "latitude", "longitude", "locality", "observer", "date", "true_site"}
        names = [name for name in (*self.occupancy, *self.detection) if name != "intercept"]
        for name in names:
            if names.count(name) > 1 or name.casefold() in taken:
                raise ValueError(f"the name {name!r} is taken. Give that covariate another")
        return self
