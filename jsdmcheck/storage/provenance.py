"""run.json: everything about a run that may differ when it is repeated."""

import platform
import time
from datetime import UTC, datetime
from importlib.metadata import version

from jsdmcheck import __version__
from jsdmcheck.config.schema import Run
from jsdmcheck.fingerprint import source_digest
from jsdmcheck.storage.formats import FORMAT_VERSION, json_bytes

NUMERICAL_SOURCES = (
    "numerics/*.py",
    "model/**/*.py",
    "simulator/*.py",
    "engines/**/*.py",
    "engines/**/*.R",
    "data/coding.py",
    "data/expression.py",
    "checklists/*.py",
    "harness/checklists.py",
    "harness/communities.py",
    "harness/replicate.py",
    "seeds.py",
)
NUMERICAL_LIBRARIES = ("numba", "numpy", "scipy")


def numerical_version() -> str:
    """A hash of all the code that a stored result depends on."""
    return source_digest(NUMERICAL_SOURCES, NUMERICAL_LIBRARIES)


def run_record(config: Run, started: float, **details: object) -> bytes:
    """`started` is from time.monotonic."""
    versions = {name: version(name) for name in NUMERICAL_LIBRARIES}
    return json_bytes(
        {
            "format_version": FORMAT_VERSION,
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "seconds": round(time.monotonic() - started, 2),
            **details,
            "versions": {"jsdmcheck": __version__, "python": platform.python_version(), **versions},
            "numerical_source": numerical_version(),
            "platform": platform.platform(),
            "config": config.model_dump(),
        }
    )
