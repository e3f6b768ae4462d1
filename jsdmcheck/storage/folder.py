"""An output folder. It knows which run it holds and which of its files that run wrote."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError

from jsdmcheck.errors import InputError
from jsdmcheck.fingerprint import digest
from jsdmcheck.storage.formats import stage, write_atomically

MANIFEST = ".jsdmcheck.json"
LOCK = ".jsdmcheck.lock"


class Manifest(BaseModel):
    command: str
    # The patterns keep a manifest from naming anything outside its folder.
    key: Annotated[str, Field(pattern=r"^[0-9a-f]+$")]
    files: dict[Annotated[str, Field(pattern=r"^(\w+/)?\w[\w.-]*$")], list[str]] = {}


@dataclass
class Folder:
    path: Path
    command: str
    key: str
    held: Manifest
    overwrite: bool

    @property
    def store(self) -> Path:
        return store_of(self.path, self.key)

    def require_free(self, names: Iterable[str]) -> None:
        for name in names:
            target = self.path / name
            if not target.exists():
                continue
            if name not in self.held.files or not target.is_file():
                raise InputError(
                    f"{target} was not written by jsdmcheck, so it will not be replaced. "
                    "Move it, or choose another --out."
                )
            if not self.overwrite and not self._unchanged(name):
                raise InputError(
                    f"{target} has changed since jsdmcheck wrote it. "
                    "Move it, or pass --overwrite to replace it."
                )

    def publish(self, files: Mapping[str, bytes], complete: bool = True) -> None:
        """Replace the results; with `complete`, remove our files that are not among the new ones.

        Nothing is touched until every file is on disk. The last one marks a finished run: it is
        the first to go and the last to come.
        """
        self.require_free(files)
        with ExitStack() as cleanup:
            staged = {}
            for name, content in files.items():
                staged[name] = stage(self.path / name, content)
                cleanup.callback(staged[name].unlink, missing_ok=True)
            self._move_in(staged, {name: [digest(files[name])] for name in files}, complete)

    def _move_in(self, staged: dict[str, Path], new: dict[str, list[str]], complete: bool) -> None:
        old = self.held.files
        # Another command's files may be this one's input, so they are never cleared away.
        clear = complete and self.held.command == self.command
        # If the run dies among the moves, the old files and the new must both count as ours.
        self._record(
            self.held.command,
            self.held.key,
            old | {name: new[name] + old.get(name, []) for name in new},
        )
        (self.path / list(new)[-1]).unlink(missing_ok=True)
        for name in old.keys() - new.keys() if clear else ():
            if self._unchanged(name):
                (self.path / name).unlink()
        for name, partial in staged.items():
            partial.replace(self.path / name)
        if self.held.key != self.key:
            shutil.rmtree(self.store.with_name(self.held.key), ignore_errors=True)
        self._record(self.command, self.key, new if complete else old | new)

    def _unchanged(self, name: str) -> bool:
        target = self.path / name
        return target.is_file() and digest(target.read_bytes()) in self.held.files[name]

    def _record(self, command: str, key: str, files: dict[str, list[str]]) -> None:
        self.held = Manifest(command=command, key=key, files=files)
        write_atomically(self.path / MANIFEST, self.held.model_dump_json().encode())


def store_of(folder: Path, key: str) -> Path:
    return folder / "replicates" / key


def default_folder(out: str | Path | None, name: str, command: str) -> Path:
    return Path("runs", name, command) if out is None else Path(out)


@contextmanager
def claim(
    path: Path, command: str, key: str, names: Iterable[str], overwrite: bool
) -> Iterator[Folder]:
    """Hold the folder for the run with this key, which will write `names`."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        held_lock = FileLock(path / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another run is writing to {path}. Wait, or use another --out.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror}. Use another --out.") from None
    with held_lock:
        fresh = Manifest(command=command, key=key)
        held = _read_manifest(path) or fresh
        has_work = held.files or any(store_of(path, held.key).glob("*.npz"))
        if has_work and (held.command, held.key) != (command, key) and not overwrite:
            raise InputError(
                f"{path} holds another {held.command} run: its settings, engine, data, seed or "
                "version differ. Choose another --out, or pass --overwrite to replace it."
            )
        folder = Folder(path, command, key, held if has_work else fresh, overwrite)
        folder.require_free(names)
        write_atomically(path / MANIFEST, folder.held.model_dump_json().encode())
        yield folder


def _read_manifest(path: Path) -> Manifest | None:
    try:
        return Manifest.model_validate_json((path / MANIFEST).read_bytes())
    except OSError, ValidationError:
        return None
