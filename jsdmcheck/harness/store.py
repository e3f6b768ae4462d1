"""Finished replicates on disk, one small file each."""

import io
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from jsdmcheck.harness.replicate import Address, Replicate
from jsdmcheck.storage.formats import write_atomically

ARRAYS = ("values", "mcse")
SCALARS = ("converged", "capped", "max_rhat", "sweeps", "rand_index", "version", "seconds")


@dataclass(frozen=True)
class Store:
    folder: Path
    key: str  # the experiment's

    def load(self, address: Address) -> Replicate | None:
        """None if it is missing, misplaced or fails its checksum: it is then computed again."""
        try:
            with self._path(address).open("rb") as stream, np.load(stream) as file:
                if file["label"] != self._path(address).stem:
                    return None
                scalars = {name: file[name].item() for name in SCALARS}
                return Replicate(address, **{name: file[name] for name in ARRAYS}, **scalars)
        except OSError, ValueError, KeyError, EOFError, BadZipFile, RuntimeError:
            return None

    def save(self, replicate: Replicate) -> None:
        """An error is not kept, since its cause may be passing. Its seed is simply run again."""
        if not replicate.error:
            path, buffer = self._path(replicate.address), io.BytesIO()
            kept = {name: getattr(replicate, name) for name in ARRAYS + SCALARS}
            np.savez(buffer, label=path.stem, **kept)
            write_atomically(path, buffer.getvalue())

    def _path(self, address: Address) -> Path:
        return self.folder / f"{self.key}-{address.round}-{address.number:05}.npz"
