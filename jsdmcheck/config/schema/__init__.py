"""Every setting, with its default, its limits and the description that editors show."""

from jsdmcheck.config.schema.base import (
    MAX_CLASSES,
    MAX_COUNT,
    MAX_SITES,
    MAX_SPECIES,
    MAX_TRIALS,
    FamilyName,
    Method,
    SampledFamily,
)
from jsdmcheck.config.schema.design import Design, PlantedLevel, Variable
from jsdmcheck.config.schema.files import (
    Analysis,
    Config,
    Data,
    DesignStudy,
    Gate,
    Sampler,
    Study,
    json_schema,
)
from jsdmcheck.config.schema.model import Grouping, Level, Model, Ordination, Priors, with_area

__all__ = [
    "MAX_CLASSES",
    "MAX_COUNT",
    "MAX_SITES",
    "MAX_SPECIES",
    "MAX_TRIALS",
    "Analysis",
    "Config",
    "Data",
    "Design",
    "DesignStudy",
    "FamilyName",
    "Gate",
    "Grouping",
    "Level",
    "Method",
    "Model",
    "Ordination",
    "PlantedLevel",
    "Priors",
    "SampledFamily",
    "Sampler",
    "Study",
    "Variable",
    "json_schema",
    "with_area",
]
