"""The folder of compiled code.

numba notices an edit only in the file of the function that it cached, and trusts whatever it
finds on disk. So the folder is named after every compiled source, and each function's files are
checked against their checksum before they are loaded.
"""

import atexit
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from jsdmcheck.fingerprint import PACKAGE, digest, source_digest

COMPILED_SOURCES = (
    *(
        "numerics/*.py",
        "model/families/*.py",
        "model/pairs.py",
        "model/space.py",
        "engines/gibbs/*.py",
    ),
    *("engines/likelihood/tables.py", "engines/likelihood/assembly.py"),
)
LOCATION = "JSDMCHECK_CACHE"


@cache
def folder() -> Path:
    """A writable folder for this version of the sources; a temporary one as a last resort."""
    name = digest(source_digest(COMPILED_SOURCES, ("numba", "scipy")), sys.version, str(PACKAGE))
    try:
        return _writable(Path(os.environ.get(LOCATION) or user_cache_path("jsdmcheck")) / name)
    except OSError:
        # Workers inherit the variable, and so need not compile for themselves.
        os.environ[LOCATION] = temporary = tempfile.mkdtemp(prefix="jsdmcheck-")
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        return _writable(Path(temporary) / name)


def _writable(path: Path) -> Path:
    path.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=path).close()
    return path


@contextmanager
def checked(place: Path) -> Iterator[bool]:
    """Hold one function's folder, emptied if it is damaged. Yields whether it has code to load."""
    seal = place / "checksum"
    with ExitStack() as held:
        intact = False
        with suppress(OSError):
            held.enter_context(FileLock(place.with_suffix(".lock")))
            intact = seal.read_bytes() == _checksum(place)
        if not intact:
            shutil.rmtree(place, ignore_errors=True)
        yield intact
        with suppress(OSError):
            seal.write_bytes(_checksum(place))


def _checksum(place: Path) -> bytes:
    return digest(*(path.read_bytes() for path in sorted(place.rglob("*.nb?")))).encode()
