"""Whole config and design files."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from jsdmcheck.config.schema.base import Name, Names, Section, Seed, Share, Table
from jsdmcheck.config.schema.checklists import (
    ChecklistData,
    ChecklistDesign,
    Clustering,
    Exported,
    OccupancyModel,
)
from jsdmcheck.config.schema.design import Design, Size
from jsdmcheck.config.schema.model import Model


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


def _folder_name(name: str) -> str:
    if not name.strip(". ") or set(name) & set("/\\:\0") or len(name) > 100:
        raise ValueError("must be usable as the name of a folder")
    return name


class Run(Section):
    name: Annotated[Name, AfterValidator(_folder_name)] = "unnamed"
    """Names the run and its default folder. By default, the name of the file."""
    description: str = ""
    """A sentence for the top of the report."""
    seed: Seed = 1
    """The master seed, from which every other follows."""


class Config(Run):
    model: Model = Model()
    sampler: Sampler = Sampler()


class Gated(Run):
    gate: Gate = Gate()
    nsim: Annotated[int, Field(ge=1, le=100_000)] = 100
    """Replicates in each pass."""


class Study(Gated, Config):
    """A recovery study at the design of a saved fit."""

    design: Size = Size()
    rows_per_class: Annotated[int, Field(ge=1)] = 200
    """A larger class is monitored and gated on this many rows, chosen from the seed."""
    rows_seed: Seed | None = None
    """Chooses those rows, in place of the master seed. With --baseline, it is the baseline's."""
    classes: Annotated[Names, Field(min_length=1)] | None = None
    """Judge only these classes, as for an engine that estimates no others."""
    expect: Literal["DONE", "OPEN"] | None = None
    """The verdict that passes. A negative control expects OPEN, and then DONE is the failure."""
    must_fail: Names = []
    """With `expect: OPEN`: the classes that have to fail."""

    @model_validator(mode="after")
    def _is_a_control(self) -> Self:
        if self.must_fail and self.expect != "OPEN":
            raise ValueError("must_fail needs `expect: OPEN`")
        return self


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


class SitesConfig(Run):
    """A config file for sites."""

    data: ChecklistData
    model: OccupancyModel = OccupancyModel()
    sites: Exported = Exported()


class ChecklistStudy(Gated):
    """A design file that plants checklists."""

    design: ChecklistDesign
    sites: Clustering = Clustering()


FILES: dict[str, type[Run]] = {
    "config": Analysis,
    "design": DesignStudy,
    "sites": SitesConfig,
    "checklists": ChecklistStudy,
}


def json_schema(kind: str) -> dict:
    """For editors."""
    return FILES[kind].model_json_schema()
