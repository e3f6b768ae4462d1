"""The files that an outside program leaves. Whatever is in doubt is refused, never guessed."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from jsdmcheck.config.schema import Model
from jsdmcheck.engines.external import answers
from jsdmcheck.engines.external.answers import Answer
from jsdmcheck.engines.external.inputs import factors_by_level
from jsdmcheck.engines.interface import Fit, Task
from jsdmcheck.errors import EngineError, InputError
from jsdmcheck.model.community import Community
from jsdmcheck.model.parameters import Parameters
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.text import read_text

DRAWS, ESTIMATES, MAXIMUM = "draws.csv", "estimates.csv", "maximum.csv"
MAX_BYTES = 10**9
LEAST_DRAWS = 8


def read_fit(folder: Path, community: Community, model: Model, task: Task) -> Fit:
    found = {name for name in (DRAWS, ESTIMATES, MAXIMUM) if (folder / name).exists()}
    if found == {ESTIMATES}:
        return answers.from_estimates(read_answer(folder / ESTIMATES), community, task)
    if not found or ESTIMATES in found:
        wrote = " and ".join(sorted(found)) or "neither"
        raise EngineError(f"It must write either {DRAWS} or {ESTIMATES}, and wrote {wrote}.")

    def parameters(answer: Answer) -> Parameters:
        return _Columns(answer).parameters(community, model, task)

    if MAXIMUM not in found:
        draws = read_answer(folder / DRAWS)
        chains = _chains(draws)
        return answers.from_draws(parameters(draws).map(lambda own: own[chains]), community, task)
    maximum = read_answer(folder / MAXIMUM)
    if len(maximum.table) != 1:
        raise EngineError(f"{MAXIMUM} must have one row, and has {len(maximum.table):,}.")
    around = None
    if maximum.flags("converged").all():
        around = parameters(draws := read_answer(folder / DRAWS))
        _require_length(len(draws.table))
    return answers.from_maximum(parameters(maximum), around, community, task)


def read_answer(path: Path) -> Answer:
    try:
        # Stan's comments are whole lines. Further along a line, # may be part of a name.
        text = re.sub(r"(?m)^#.*", "", read_text(path, MAX_BYTES))
        header = text.lstrip().partition("\n")[0]
        delimiter = next((own for own in "\t;" if own in header), ",")
        # The header is read as a row, or pandas would make an index of a row's surplus cells.
        cells = pd.read_csv(
            io.StringIO(text),
            sep=delimiter,
            header=None,
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
        )
    except (InputError, pd.errors.ParserError, pd.errors.EmptyDataError) as error:
        raise EngineError(f"{path.name} is not a table: {error}".strip()) from None
    return Answer.of(path.name, cells[1:].set_axis(map(_spelling, cells.iloc[0]), axis=1))


def _spelling(column: str) -> str:
    """beta[1,2], however it is written: Stan has beta.1.2, and R's data.frame beta.1.2."""
    found = re.fullmatch(r"(\w+)[\[.]([\d,. ]+)\]?", column.strip())
    return _name(found[1], re.findall(r"\d+", found[2])) if found else column


def _name(stem: str, index: Sequence[object]) -> str:
    return f"{stem}[{','.join(map(str, index))}]" if index else stem


def _chains(draws: Answer) -> np.ndarray:
    """The row of each draw of each chain."""
    _, chain, lengths = np.unique(draws.numbers(["chain"]), return_inverse=True, return_counts=True)
    if len(set(lengths)) > 1:
        raise EngineError(f"The chains of {DRAWS} have {min(lengths)} to {max(lengths)} draws.")
    _require_length(min(lengths, default=0))
    return np.argsort(chain.ravel(), kind="stable").reshape(lengths.size, -1)


def _require_length(draws: int) -> None:
    if draws < LEAST_DRAWS:
        raise EngineError(f"{DRAWS} needs at least {LEAST_DRAWS} draws a chain, and has {draws}.")


@dataclass(frozen=True)
class _Columns:
    """A table with a row for each draw, and a column for each element of each parameter."""

    answer: Answer

    def parameters(self, community: Community, model: Model, task: Task) -> Parameters:
        (m, q), p, wanted = community.t.shape, len(community.terms), task.rows.classes
        levels = zip(community.level_names, factors_by_level(community, model), strict=True)
        loadings = {name: self.loadings(r, m, asked) for r, (name, asked) in enumerate(levels, 1)}
        detection = None
        if community.visits:
            terms = len(community.visits.terms)
            detection = self.species("detection_", m, terms, 1, "detection_mean" in wanted)
        pool = self.species("", m, p, q, "comm_mean" in wanted or "trait" in wanted)
        return Parameters(
            *(pool.beta, pool.gamma, pool.v, loadings, self.extra(community)),
            ranges={
                level.name: self.array("range", loadings[level.name].shape[2:], r)
                for r, level in enumerate(community.levels, 2)
                if level.space
            },
            rho=self.array("rho", ()) if "rho" in wanted else None,
            detection=detection,
            clusters=self.array("cluster", (m,)).astype(int) if model.clusters else None,
        )

    def species(self, prefix: str, m: int, p: int, q: int, pooled: bool) -> Parameters:
        """No estimand depends on V, so it is never asked for."""
        beta = self.array(f"{prefix}beta", (m, p))
        gamma = self.array(f"{prefix}gamma", (p, q)) if pooled else self.blank(p, q)
        return Parameters(beta, gamma, self.blank(p, p), {}, self.blank(m, 0))

    def loadings(self, r: int, m: int, asked: int) -> Floats:
        """A program may choose its number of factors, but not quietly leave them all out."""
        given = sum(name.startswith(f"loadings[{r},1,") for name in self.answer.table)
        return self.array("loadings", (m, max(given, min(asked, 1))), r)

    def extra(self, community: Community) -> Floats:
        """A species has columns only for those that its family has."""
        counts = [family.extras for family in community.columns.families]
        extra = np.ones_like(self.blank(len(counts), max(counts)))
        for j, count in enumerate(counts):
            extra[:, j, :count] = self.array("extra", (count,), j + 1)
        if (extra <= 0).any():
            raise EngineError(f"{self.answer.source}: every extra must be above 0.")
        return extra

    def array(self, stem: str, shape: tuple[int, ...], *leading: int) -> Floats:
        names = [_name(stem, [*leading, *(i + 1 for i in at)]) for at in np.ndindex(shape)]
        return self.answer.numbers(names).reshape(len(self.answer.table), *shape)

    def blank(self, *shape: int) -> Floats:
        return np.full((len(self.answer.table), *shape), np.nan)
