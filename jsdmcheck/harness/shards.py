"""A run cut into parts that need no contact with one another, and put together again."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from jsdmcheck.errors import InputError
from jsdmcheck.harness.passes import Known
from jsdmcheck.harness.replicate import Address, Replicate
from jsdmcheck.harness.store import Store
from jsdmcheck.storage.folder import store_of

RECORD = "shard.json"
MOST_PASSES = 3


@dataclass(frozen=True)
class Shard:
    number: int
    of: int
    passes: int = 1

    @classmethod
    def parse(cls, text: str, passes: int) -> Shard:
        found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise InputError(f"Name a shard as I/N, with I from 1 to N, such as 3/8, not {text!r}.")
        if not 1 <= passes <= MOST_PASSES:
            raise InputError(f"A shard holds from 1 to {MOST_PASSES} passes, not {passes}.")
        return cls(int(found[1]), int(found[2]), passes)

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    def addresses(self, nsim: int) -> list[Address]:
        numbers = range(self.number, nsim + 1, self.of)
        return [Address(round + 1, number) for round in range(self.passes) for number in numbers]


class Failure(BaseModel):
    experiment: str
    address: Address
    error: str
    stderr: str


class Record(BaseModel):
    """It is written last, so a shard that has one is finished. The store has all but failures."""

    format_version: int
    key: Annotated[str, Field(pattern=r"^[0-9a-f]+$")]  # of the run's folder
    experiments: list[str]
    nsim: int
    shard: Shard
    failures: list[Failure]


def merge(places: Sequence[Path], experiments: Sequence[str], nsim: int) -> Known:
    """The replicates of all the shards under `places`, if those are the whole of this very run."""
    records = {path.parent: _read(path) for path in _find(places)}
    for folder, record in records.items():
        if record.experiments != list(experiments):
            raise InputError(
                f"{folder} is a shard of another run: its command, settings, engine, data, seed or "
                "version differ. Merge with the shards' own command, with --merge for --shard."
            )
        if record.nsim != nsim:
            raise InputError(f"{folder} is a shard of {record.nsim} replicates, not of {nsim}.")
    _require_each_once([record.shard for record in records.values()])
    return dict(item for folder, record in records.items() for item in _contents(folder, record))


def _find(places: Sequence[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for place in places:
        if not (records := sorted(place.rglob(RECORD))):
            raise InputError(f"There is no finished shard in {place}.")
        found |= {path.resolve(): path for path in records}
    return list(found.values())


def _read(path: Path) -> Record:
    try:
        return Record.model_validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(f"{path} is damaged. Run that shard again, with --overwrite.") from None


def _require_each_once(shards: Sequence[Shard]) -> None:
    if len(totals := sorted({shard.of for shard in shards})) > 1:
        raise InputError(f"Some of these shards are of {totals[0]} parts, and some of {totals[1]}.")
    counts = Counter(shard.number for shard in shards)
    if repeated := [number for number, count in counts.items() if count > 1]:
        raise InputError(f"Shard {repeated[0]}/{totals[0]} is there twice. Give only one copy.")
    if missing := [str(n) for n in range(1, totals[0] + 1) if n not in counts]:
        raise InputError(
            f"Of {totals[0]} shards, these are missing or unfinished: {','.join(missing)}."
        )


def _contents(folder: Path, record: Record) -> Iterator[tuple[tuple[str, Address], Replicate]]:
    failed = {
        (own.experiment, own.address): Replicate(own.address, error=own.error, stderr=own.stderr)
        for own in record.failures
    }
    for key in record.experiments:
        store = Store(store_of(folder, record.key), key)
        for address in record.shard.addresses(record.nsim):
            if not (found := store.load(address) or failed.get((key, address))):
                raise InputError(
                    f"In {folder}, replicate {address} is missing or damaged. "
                    f"Run shard {record.shard} again."
                )
            yield (key, address), found
