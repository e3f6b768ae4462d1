"""Get the replicates of a pass: from the store if they are there, and otherwise from workers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol

from jsdmcheck.harness.parallel import as_finished
from jsdmcheck.harness.replicate import Address, Experiment, Replicate, attempt
from jsdmcheck.harness.store import Store
from jsdmcheck.limits import require_memory
from jsdmcheck.progress import note

type Known = Mapping[tuple[str, Address], Replicate]  # by the experiment's key, and the address


class Workers(Protocol):
    def attempts(
        self, experiment: Experiment, addresses: Sequence[Address], title: str
    ) -> Iterator[Replicate]:
        """In the order in which they finish."""


@dataclass(frozen=True)
class Processes:
    """Those of this machine."""

    jobs: int

    def attempts(
        self, experiment: Experiment, addresses: Sequence[Address], title: str
    ) -> Iterator[Replicate]:
        require_memory(min(self.jobs, len(addresses)) * experiment.memory, "This study")
        experiment.prepare()
        return as_finished(partial(attempt, experiment), addresses, self.jobs, title)


@dataclass(frozen=True)
class Runner:
    folder: Path  # of the store
    workers: Workers
    nsim: int
    merged: Known = field(default_factory=dict)

    def whole_pass(self, experiment: Experiment, round: int, title: str = "") -> list[Replicate]:
        addresses = [Address(round, number + 1) for number in range(self.nsim)]
        title = title or ("Replicates" if round == 1 else f"Confirmation, pass {round}")
        return self.replicates(experiment, addresses, title)

    def replicates(
        self, experiment: Experiment, addresses: Sequence[Address], title: str
    ) -> list[Replicate]:
        store = Store(self.folder, experiment.key)
        done = {address: found for address in addresses if (found := store.load(address))}
        if done:
            note(f"{title}: {len(done)} of {len(addresses)} are already stored.")
        missing = [address for address in addresses if address not in done]
        for replicate in self._obtain(experiment, missing, title):
            store.save(replicate)
            done[replicate.address] = replicate
        return [done[address] for address in addresses]

    def _obtain(
        self, experiment: Experiment, addresses: Sequence[Address], title: str
    ) -> Iterator[Replicate]:
        merged = {address: self.merged.get((experiment.key, address)) for address in addresses}
        yield from filter(None, merged.values())
        if rest := [address for address, found in merged.items() if not found]:
            if self.merged:
                note(f"{title}: the shards do not hold this pass, so it is fitted now.")
            yield from self.workers.attempts(experiment, rest, title)
