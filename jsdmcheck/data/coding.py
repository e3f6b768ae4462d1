"""From variables to a model matrix. What is learnt from the fitted data applies to new data too."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from jsdmcheck.config.schema import MAX_TRIALS, Model
from jsdmcheck.data.expression import Expression, Variables
from jsdmcheck.data.formula import MAX_TERMS, Formula, Term, parse_formula
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.model.community import INTERCEPT
from jsdmcheck.numerics.arrays import Floats


@dataclass(frozen=True)
class Column:
    """One column of a model matrix: (raw - mean) / sd. An indicator is left as it is."""

    name: str
    term: str
    variables: tuple[str, ...] = ()
    mean: float = 0.0
    sd: float = 1.0
    indicator: bool = True
    contrast: tuple[str, str] | None = None  # a category's level, and its reference
    alone: bool = False  # it can change with all other terms held, so it is an effect by itself


@dataclass
class Coding:
    formula: Formula
    levels: dict[str, list[str]] = field(default_factory=dict)
    learnt: dict[str, dict] = field(default_factory=dict)
    columns: list[Column] = field(default_factory=list)

    @classmethod
    def learn(cls, formula: Formula, variables: Variables, rows: Sequence[str]) -> Coding:
        """`rows` names the sites or species, for messages."""
        coding = cls(formula)
        for piece in formula.expressions:
            values = piece.evaluate(variables, {})
            if piece.is_category or values.dtype.kind != "f":
                coding.levels[piece.label] = _levels(piece, values)
        columns, raw = coding._raw(variables, rows)
        coding.columns = list(map(_with_scale, columns, raw.T, strict=True))
        if len(set(coding.names)) < len(columns):
            raise InputError(f"Two model columns share a name in {listing(coding.names)}.")
        return coding

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def matrix(self, variables: Variables, rows: Sequence[str]) -> Floats:
        _, raw = self._raw(variables, rows)
        return (raw - [c.mean for c in self.columns]) / [c.sd for c in self.columns]

    def _raw(self, variables: Variables, rows: Sequence[str]) -> tuple[list[Column], Floats]:
        columns, values = [Column(INTERCEPT, INTERCEPT)], [np.ones(len(rows))]
        for term in self.formula.terms:
            parts = [self._parts(piece, term, variables, rows) for piece in term]
            if len(columns) + np.prod([len(part) for part in parts], dtype=float) > MAX_TERMS:
                raise InputError(
                    f"With {_label(term)} the model has more than {MAX_TERMS} columns. "
                    "Is it a category with too many levels?"
                )
            for combination in product(*(part.items() for part in parts)):
                suffixes, factors = zip(*combination, strict=True)
                columns.append(self._column(term, suffixes))
                values.append(np.prod(factors, axis=0))
        return columns, np.column_stack(values)

    def _parts(
        self, piece: Expression, term: Term, variables: Variables, rows: Sequence[str]
    ) -> dict[str, Floats]:
        """The columns of one expression, under their level or degree."""
        values = piece.evaluate(variables, self.learnt.setdefault(piece.label, {}))
        if piece.label not in self.levels:
            numbers = finite_columns(piece, values, rows)
            many = len(numbers) > 1
            return {str(i + 1) if many else "": column for i, column in enumerate(numbers)}
        levels, labels = self.levels[piece.label], as_text(values)
        for row in np.flatnonzero(~np.isin(labels, levels))[:1]:
            raise InputError(
                f"{rows[row]!r} has {piece.label} {str(labels[row])!r}, a level that the fit never "
                f"saw. It knows {listing(levels)}.{suggest(labels[row], levels)}"
            )
        # As in R, the reference level is left out if the rest of the term is in the model.
        rest = {other.label for other in term} - {piece.label}
        present = not rest or rest in [{p.label for p in other} for other in self.formula.terms]
        return {level: 1.0 * (labels == level) for level in levels[present:]}

    def _column(self, term: Term, suffixes: Sequence[str]) -> Column:
        pairs = zip(term, suffixes, strict=True)
        name = ":".join(f"{piece.label}[{end}]" if end else piece.label for piece, end in pairs)
        variables = Formula((term,)).variables
        elsewhere = Formula(tuple(other for other in self.formula.terms if other is not term))
        levels = self.levels.get(term[0].label) if len(term) == 1 else None
        single = bool(levels) or list(suffixes) == [""]
        return Column(
            name=name,
            term=_label(term),
            variables=tuple(variables),
            contrast=(suffixes[0], levels[0]) if levels else None,
            alone=single and not set(variables) & set(elsewhere.variables),
        )


def axis_columns(model: Model, columns: Sequence[Column], variables: list[str]) -> tuple[int, ...]:
    """The positions of the columns that come from the ordination's formula."""
    if model.ordination is None:
        return ()
    inside, outside = (
        set(parse_formula(text, variables).variables)
        for text in (model.ordination.formula, model.formula)
    )
    if shared := sorted(inside & outside):
        raise InputError(
            f"model.formula and model.ordination.formula both have {listing(shared)}. A covariate "
            "either shapes the axes or has a free slope for each species, so take it out of one."
        )
    return tuple(a for a, column in enumerate(columns) if inside & set(column.variables))


def finite_columns(piece: Expression, values: np.ndarray, rows: Sequence[str]) -> Floats:
    """A numeric expression's values as (columns, rows)."""
    if values.dtype.kind != "f":
        raise InputError(f"{piece.label} must be a number, but it is a category.")
    columns = np.full((1, len(rows)), values) if values.ndim == 0 else np.atleast_2d(values.T)
    for row in np.flatnonzero(~(np.abs(columns) < 1e100).all(axis=0))[:1]:
        raise InputError(
            f"{piece.label} is not a usable number for {rows[row]!r}. "
            "Is it the log of zero, or the root of a negative number?"
        )
    return columns


def offset_values(piece: Expression | None, variables: Variables, rows: Sequence[str]) -> Floats:
    if piece is None:
        return np.zeros(len(rows))
    offset = finite_columns(piece, piece.evaluate(variables, {}), rows)[0]
    for row in np.flatnonzero(np.abs(offset) > 30)[:1]:
        raise InputError(
            f"The offset {piece.label} is {offset[row]:g} for {rows[row]!r}. It is added to the "
            "linear predictor, so it must lie within -30 and 30. Did you mean its log?"
        )
    return offset


def trial_counts(piece: Expression | None, variables: Variables, rows: Sequence[str]) -> Floats:
    if piece is None:
        return np.ones(len(rows))
    trials = finite_columns(piece, piece.evaluate(variables, {}), rows)[0]
    for row in np.flatnonzero((trials < 1) | (trials > MAX_TRIALS) | (trials % 1 > 0))[:1]:
        raise InputError(
            f"model.trials is {trials[row]:g} for {rows[row]!r}, but must be a whole number from 1 "
            f"to {MAX_TRIALS:,}."
        )
    return trials


def require_full_rank(matrix: Floats, names: Sequence[str], source: str) -> None:
    """Refuse the first column that earlier ones determine, and name those."""
    for a in range(1, matrix.shape[1]):
        earlier, column = matrix[:, :a], matrix[:, a]
        weights = np.linalg.lstsq(earlier, column)[0]
        if np.abs(column - earlier @ weights).max() < 1e-6:
            others = [names[b] for b in range(1, a) if abs(weights[b]) > 1e-6]
            cause = f"is exactly collinear with {listing(others)}" if others else "is constant"
            raise InputError(
                f"{source}: over the {len(matrix):,} rows used, {names[a]!r} {cause}, so its "
                "effect cannot be estimated. Take it out of the formula."
            )


def natural_order(text: str) -> tuple:
    """A sort key that ignores case and puts site 2 before site 10."""
    parts = re.split(r"([0-9]{1,30})", text.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], text


def _levels(piece: Expression, values: np.ndarray) -> list[str]:
    levels = sorted(map(str, set(as_text(values))), key=natural_order)
    if len(levels) == 1:
        raise InputError(f"{piece.label!r} is constant: always {levels[0]!r}. Take it out.")
    if piece.reference is None:
        return levels
    if piece.reference not in levels:
        raise InputError(f"{piece.label} has no level {piece.reference!r}, only {listing(levels)}.")
    return sorted(levels, key=lambda level: level != piece.reference)


def as_text(values: np.ndarray) -> np.ndarray:
    return np.char.mod("%.15g", values) if values.dtype.kind == "f" else values.astype(str)


def _with_scale(column: Column, raw: Floats) -> Column:
    if ((raw == 0) | (raw == 1)).all():
        return column
    constant = np.ptp(raw) <= 1e-12 * np.abs(raw).max()
    sd = 1.0 if constant else float(raw.std(ddof=1))
    return replace(column, mean=float(raw.mean()), sd=sd, indicator=False)


def _label(term: Term) -> str:
    return ":".join(piece.label for piece in term)
