"""The limits and the kinds of value that settings share."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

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


def _distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError("a name is repeated")
    return names


Names = Annotated[list[Name], AfterValidator(_distinct)]
Distance = Annotated[float, Field(gt=0, le=1e12)]
