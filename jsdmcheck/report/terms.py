"""Covariates and traits in a reader's words, with their units."""

from dataclasses import dataclass

from jsdmcheck.data.coding import Column
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.model.families import Columns
from jsdmcheck.report.pages import significant


@dataclass(frozen=True)
class Wording:
    units: dict[str, str]
    columns: Columns
    detection: bool = False  # then the model describes presence, not records

    @classmethod
    def of(cls, dataset: Dataset, record: dict) -> Wording:
        return cls(record["units"], dataset.community.columns, dataset.community.visits is not None)

    @property
    def recorded(self) -> str:
        return "present" if self.detection else "recorded"

    @property
    def scale(self) -> str:
        """The scale of the linear predictor: "probit scale", or "link scale" if species differ."""
        scales = {family.scale for family in self.columns.families}
        return f"{scales.pop() if len(scales) == 1 else 'link'} scale"

    @property
    def record(self) -> str:
        if self.detection:
            return "presence"
        return "a record in one trial" if self.columns.having("repeated").size else "a record"

    def all(self, quality: str) -> bool:
        return self.columns.having(quality).size == len(self.columns.families)

    def amount(self, name: str, value: float | str) -> str:
        """A value of a variable: 14.2 °C, or forest."""
        if isinstance(value, str):
            return value
        unit = self.units.get(name, "")
        return f"{significant(value)}{'' if unit == '%' else ' '}{unit}".strip()

    def axis(self, name: str) -> str:
        return f"{name} ({self.units[name]})" if name in self.units else name

    def step(self, column: Column) -> str:
        """What one unit of a model column is."""
        if column.contrast:
            return f"{column.term} {column.contrast[0]} against {column.contrast[1]}"
        if column.indicator:
            return f"{column.name} 1 against 0"
        return f"one SD of {column.name} ({self.amount(column.name, column.sd)})"

    def higher(self, column: Column) -> str:
        """Completes "where ..."."""
        if column.contrast:
            return f"{column.term} is {column.contrast[0]} rather than {column.contrast[1]}"
        return f"{column.name} is {'1 rather than 0' if column.indicator else 'higher'}"
