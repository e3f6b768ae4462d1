"""Where a study's replicates are fitted: on this machine, on a cluster, or in shards."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from jsdmcheck.errors import InputError
from jsdmcheck.harness import shards
from jsdmcheck.harness.passes import Processes, Runner, Workers
from jsdmcheck.harness.replicate import Experiment
from jsdmcheck.harness.shards import Failure, Shard
from jsdmcheck.report.pages import plural
from jsdmcheck.storage.folder import Folder, claim
from jsdmcheck.storage.formats import FORMAT_VERSION, json_bytes

type Places = str | Path | Sequence[str | Path] | None


@dataclass(frozen=True)
class Sharded:
    """What a command returns when it is asked for one shard."""

    summary: str
    errors: int
    folder: Path


@dataclass(frozen=True)
class Work:
    """What one command has to fit, and the folder that it fills."""

    command: str
    key: str
    experiments: Mapping[str, Experiment]  # by the title of their progress bar
    nsim: int
    path: Path
    overwrite: bool

    @property
    def keys(self) -> list[str]:
        return [experiment.key for experiment in self.experiments.values()]


@dataclass(frozen=True)
class Execution:
    jobs: int
    scheduler: str | None = None
    shard: Shard | None = None
    merge: tuple[Path, ...] = ()

    @classmethod
    def of(
        cls, jobs: int, scheduler: str | None, shard: str | None, merge: Places, passes: int = 1
    ) -> Execution:
        places = [merge] if isinstance(merge, str | Path) else merge or ()
        if shard is not None and places:
            raise InputError("Give --shard or --merge, not both.")
        if shard is None and passes != 1:
            raise InputError("--shard-passes needs --shard.")
        part = None if shard is None else Shard.parse(shard, passes)
        return cls(jobs, scheduler, part, tuple(map(Path, places)))

    @property
    def record(self) -> dict[str, object]:
        """For run.json."""
        return {"jobs": self.jobs, "scheduler": self.scheduler, "merged": self.merge}

    @contextmanager
    def running(self, work: Work, files: Collection[str]) -> Iterator[tuple[Folder, Runner]]:
        """The folder is touched only once the shards are checked and the scheduler has answered."""
        merged = shards.merge(self.merge, work.keys, work.nsim) if self.merge else {}
        with (
            self._workers() as workers,
            claim(work.path, work.command, work.key, files, work.overwrite) as folder,
        ):
            yield folder, Runner(folder.store, workers, work.nsim, merged)

    def _workers(self) -> AbstractContextManager[Workers]:
        if self.scheduler is None:
            return nullcontext(Processes(self.jobs))
        from jsdmcheck.harness.cluster import connected  # Dask is slow to import.

        return connected(self.scheduler)

    def run_shard(self, work: Work) -> Sharded:
        """Each has a folder of its own, so that all can be given the same --out at once."""
        shard = self.shard
        assert shard is not None
        path, addresses = (
            work.path / f"shard-{shard.number}-of-{shard.of}",
            shard.addresses(work.nsim),
        )
        with self.running(replace(work, path=path), [shards.RECORD]) as (folder, runner):
            failures = [
                Failure(experiment=own.key, address=at.address, error=at.error, stderr=at.stderr)
                for title, own in work.experiments.items()
                for at in runner.replicates(own, addresses, title)
                if at.error
            ]
            record = shards.Record(
                format_version=FORMAT_VERSION,
                key=work.key,
                experiments=work.keys,
                nsim=work.nsim,
                shard=shard,
                failures=failures,
            )
            folder.publish({shards.RECORD: json_bytes(record.model_dump())})
        held = plural(len(addresses) * len(work.experiments), "replicate")
        errors = (
            f" Of these, {len(failures)} raised an error. The first: {failures[0].error}"
            if failures
            else ""
        )
        return Sharded(f"Shard {shard} holds {held}.{errors}", len(failures), path)
