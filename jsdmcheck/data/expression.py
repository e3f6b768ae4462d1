"""The pieces of a formula that are evaluated, such as `canopy` or `log(effort + 1)`.

A config file must never run code, so nothing here calls eval. A piece is parsed to a tree, and
only numbers, columns, arithmetic and the functions listed below have any meaning.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from jsdmcheck.errors import InputError, listing, suggest

# A column of floats, or of text for a category, under each variable's name.
type Variables = Mapping[str, np.ndarray]

MAX_LENGTH = 5000
TOKEN = re.compile(
    r"""\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
    |(?P<call>[\w.]+)\s*(?=\()
    |(?P<keyword>\w+)\s*=(?!=)
    |(?P<name>`[^`]+`|[^\W\d][\w.]*)
    |(?P<text>"[^"]*"|'[^']*')
    |(?P<symbol>\*\*|%in%|[<>=!]=|\S))""",
    re.VERBOSE,
)
type Token = tuple[str, str]  # kind, text


def _log(x: np.ndarray, base: float = np.e) -> np.ndarray:
    return np.log(x) / np.log(base)


CATEGORY_FUNCTIONS = ("factor", "as.factor", "C", "relevel")
# Wrapped, because NumPy would write its result into a second argument.
MATHS: dict[str, Callable] = {
    "I": lambda x: x,
    "log": _log,
    "log2": lambda x: np.log2(x),
    "log10": lambda x: np.log10(x),
    "log1p": lambda x: np.log1p(x),
    "exp": lambda x: np.exp(x),
    "sqrt": lambda x: np.sqrt(x),
    "abs": lambda x: np.abs(x),
    "sin": lambda x: np.sin(x),
    "cos": lambda x: np.cos(x),
}
FUNCTIONS = (*MATHS, "poly", "scale", *CATEGORY_FUNCTIONS)
CONSTANTS = {"TRUE": 1.0, "FALSE": 0.0, "pi": np.pi}
OPERATORS: dict[type, Callable] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
}


def tokenise(text: str) -> list[Token]:
    if len(text) > MAX_LENGTH:
        raise InputError(f"A formula may have {MAX_LENGTH:,} characters; this has {len(text):,}.")
    tokens = [(str(m.lastgroup), m[str(m.lastgroup)]) for m in TOKEN.finditer(text)]
    for kind, word in tokens:
        if kind == "call" and word not in FUNCTIONS:
            hint = " Use model.offset." if word == "offset" else suggest(word, FUNCTIONS)
            known = listing(FUNCTIONS, most=len(FUNCTIONS))
            raise InputError(f"In {text!r}: a formula may call only {known}, not {word!r}.{hint}")
    return tokens


@dataclass(frozen=True)
class Expression:
    label: str  # as typed, but for spaces and backticks
    tree: ast.expr
    variables: tuple[str, ...]  # in the tree, the first is v0, and so on
    is_category: bool = False  # wrapped in factor() or C()
    reference: str | None = None

    def evaluate(self, variables: Variables, learnt: dict) -> np.ndarray:
        """`learnt` keeps what poly() and scale() found in the first data that they saw."""
        names = {f"v{i}": variables[name] for i, name in enumerate(self.variables)}
        if isinstance(self.tree, ast.Name):
            return names[self.tree.id]
        for name in self.variables:
            if variables[name].dtype.kind != "f":
                raise InputError(f"{self.label} needs numbers, but {name!r} is a category.")
        try:
            with np.errstate(all="ignore"):
                return np.asarray(_walk(self.tree, names, learnt), dtype=float)
        except (TypeError, KeyError, ValueError, RecursionError) as error:
            raise InputError(f"Cannot evaluate {self.label} in the formula: {error}.") from None


def parse_expression(tokens: Sequence[Token]) -> Expression:
    label = "".join(_spell(kind, word) for kind, word in tokens)
    words = [word for kind, word in tokens if kind == "name" and word not in CONSTANTS]
    variables = tuple(dict.fromkeys(word.strip("`") for word in words))
    source = " ".join(_as_python(kind, word, variables) for kind, word in tokens)
    try:
        tree = ast.parse(source, mode="eval").body
    except SyntaxError, RecursionError, MemoryError:
        raise InputError(f"Cannot read {label!r}: check its brackets and operators.") from None
    if not (isinstance(tree, ast.Call) and tokens[0][1] in CATEGORY_FUNCTIONS):
        return Expression(label, tree, variables)
    references = [word.strip("\"'") for kind, word in tokens if kind in ("text", "number")]
    plain = len(variables) == 1 and tree.args and isinstance(tree.args[0], ast.Name)
    if not plain or len(references) > 1 or any(key.arg != "ref" for key in tree.keywords):
        raise InputError(f"In {label}: write factor(column), or factor(column, ref = 'level').")
    return Expression(variables[0], tree.args[0], variables, True, next(iter(references), None))


def _spell(kind: str, word: str) -> str:
    if kind == "keyword":
        return f"{word} = "
    return word.strip("`") if kind == "name" else {",": ", "}.get(word, word)


def _as_python(kind: str, word: str, variables: tuple[str, ...]) -> str:
    if kind == "name":
        return (
            repr(CONSTANTS[word]) if word in CONSTANTS else f"v{variables.index(word.strip('`'))}"
        )
    if kind == "keyword":
        return f"{word}="
    return {"^": "**", "as.factor": "factor"}.get(word, word)


def _walk(node: ast.expr, names: Variables, learnt: dict) -> Any:
    def walk(child: ast.expr) -> Any:
        return _walk(child, names, learnt)

    match node:
        case ast.Constant(value=int() | float() as number):
            return np.float64(number)
        case ast.Name(id=name):
            return names[name]
        case ast.UnaryOp(op=op, operand=operand) if type(op) in OPERATORS:
            return OPERATORS[type(op)](walk(operand))
        case (
            ast.BinOp(left=left, op=op, right=right)
            | ast.Compare(left=left, ops=[op], comparators=[right])
        ) if type(op) in OPERATORS:
            return 1.0 * OPERATORS[type(op)](walk(left), walk(right))
        case ast.Call(func=ast.Name(id=name), args=args, keywords=keywords):
            options = {str(keyword.arg): walk(keyword.value) for keyword in keywords}
            state = learnt.setdefault(node.col_offset, {})
            return _function(name, state)(*map(walk, args), **options)
    raise TypeError("only arithmetic, < and > are understood")


def _function(name: str, state: dict) -> Callable:
    if name in MATHS:
        return MATHS[name]
    from formulaic import transforms

    def poly(x: np.ndarray, degree: float = 1.0, raw: float = 0.0) -> np.ndarray:
        if np.ndim(degree) or degree not in range(1, 11):
            raise ValueError("the degree must be a whole number from 1 to 10")
        return np.asarray(transforms.poly(x, int(degree), bool(raw), _state=state))

    def scale(x: np.ndarray) -> np.ndarray:
        return transforms.scale(x, _state=state)

    return {"poly": poly, "scale": scale}[name]
