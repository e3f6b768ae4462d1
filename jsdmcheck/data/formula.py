"""R's formula notation, expanded to a list of terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from jsdmcheck.data.expression import Expression, Token, parse_expression, tokenise
from jsdmcheck.errors import InputError

MAX_TERMS = 200
SYMBOLS = {"+", "-", "*", ":", "/", "^", "**", "(", ")", "%in%"}

type Term = tuple[Expression, ...]


@dataclass(frozen=True)
class Formula:
    """The terms beside the intercept: main effects first, as in R."""

    terms: tuple[Term, ...] = ()

    @property
    def expressions(self) -> list[Expression]:
        return list({piece.label: piece for term in self.terms for piece in term}.values())

    @property
    def variables(self) -> list[str]:
        return list(dict.fromkeys(name for piece in self.expressions for name in piece.variables))

    @property
    def categories(self) -> set[str]:
        """Variables that are declared to be categories, whatever they look like."""
        return {piece.variables[0] for piece in self.expressions if piece.is_category}


def parse_formula(text: str | None, everything: Sequence[str] = ()) -> Formula:
    """`everything` is the columns that a dot stands for."""
    tokens = tokenise((text or "").strip().removeprefix("~"))
    if not tokens:
        return Formula()
    dot = tokenise("(" + " + ".join(map(quote, everything)) + ")") if everything else []
    tokens = [part for token in tokens for part in (dot or [token] if token[1] == "." else [token])]
    pieces: dict[str, Expression] = {}
    words = []
    for item in _group_calls(tokens):
        if isinstance(item, Expression):
            known = pieces.setdefault(item.label, item)
            if (known.is_category, known.reference) != (item.is_category, item.reference):
                raise InputError(f"In {text!r}: write {item.label!r} the same way each time.")
            words.append(f"e{list(pieces).index(item.label)}")
        else:
            words.append(item)
    _check_words(words, str(text))
    ordered = list(pieces.values())
    return Formula(tuple(tuple(ordered[i] for i in term) for term in _expand(words, str(text))))


def parse_offset(text: str | None) -> Expression | None:
    """One expression, in which + adds: an offset, or a number of trials."""
    return parse_expression(tokenise(text.strip().removeprefix("~"))) if text else None


def site_expressions(*texts: str | None) -> Formula:
    """Offsets and numbers of trials, as a formula from which to learn their variables."""
    return Formula(tuple((piece,) for piece in map(parse_offset, texts) if piece))


def quote(name: str) -> str:
    """A column's name, as a formula must spell it."""
    return name if name.isidentifier() else f"`{name}`"


def _group_calls(tokens: list[Token]) -> Iterator[Expression | str]:
    """Gather each name, or call with its arguments, into an expression. The rest is notation."""
    call: list[Token] = []
    depth = 0
    for kind, word in tokens:
        if call or kind == "call":
            call.append((kind, word))
            depth += (word == "(") - (word == ")")
            if word == ")" and not depth:
                yield parse_expression(call)
                call = []
        else:
            yield parse_expression([(kind, word)]) if kind == "name" else word
    if call:
        yield parse_expression(call)


def _check_words(words: list[str], text: str) -> None:
    def is_piece(word: str) -> bool:
        return word[0] == "e" and word[1:].isdigit()

    hints = {
        "|": "list a random effect such as (1|plot) under model.levels",
        "~": "leave out the response: a formula starts with ~",
    }
    for word in words:
        if not (is_piece(word) or word in SYMBOLS or word.isdigit()):
            hint = hints.get(word, f"put a name that contains {word!r} in `backticks`")
            raise InputError(f"In {text!r}: {hint}.")
    for word, following in pairwise(words):
        if is_piece(word) and is_piece(following):
            raise InputError(f"In {text!r}: add a +, or put a name with spaces in `backticks`.")
        if is_piece(word) and following in ("^", "**"):
            raise InputError(f"In {text!r}: x^2 means plain x in a formula. Write I(x^2).")
    # Crossing is exponential, so a model too large to fit must be refused before it is expanded.
    powers = [int(b) for a, b in pairwise(words) if a in ("^", "**") and b.isdigit()]
    if sum(powers) > 4 or any(part.count("*") > 7 for part in "".join(words).split("+")):
        raise InputError(f"In {text!r}: there are too many interactions to fit.")


def _expand(words: list[str], text: str) -> list[list[int]]:
    import formulaic

    try:
        terms = formulaic.SimpleFormula.from_spec(" ".join(words))
    except formulaic.errors.FormulaicError, RecursionError:
        raise InputError(f"Cannot read the formula {text!r}: check its operators.") from None
    factors = [[factor.expr for factor in term.factors] for term in terms]
    if ["1"] not in factors:
        raise InputError(f"In {text!r}: the model needs its intercept. Remove the 0 or -1.")
    factors.remove(["1"])
    if any(name.isdigit() for term in factors for name in term):
        raise InputError(f"In {text!r}: put arithmetic inside I(), as in I(2 * x).")
    if len(factors) > MAX_TERMS:
        raise InputError(f"{text!r} has {len(factors):,} terms, and the limit is {MAX_TERMS}.")
    return [[int(name[1:]) for name in term] for term in factors]
