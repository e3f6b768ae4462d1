"""The cache of compiled code, tried on the smallest function in fresh processes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jsdmcheck.fingerprint import PACKAGE

SCRIPT = """
import numpy as np
from jsdmcheck.model.families import Probit
from jsdmcheck.progress import verbose
with verbose():
    print(Probit().occurrence(np.ones((1, 1), np.float32), np.zeros(1), None)[0, 0])
"""
PHI_1 = pytest.approx(0.841345, abs=1e-5)


def run():
    """The result, and whether it was compiled afresh."""
    environment = os.environ | {"JSDMCHECK_CACHE": "cache"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return float(done.stdout), "Compiling" in done.stderr


def test_it_compiles_once_and_again_after_damage():
    assert [run(), run()] == [(PHI_1, True), (PHI_1, False)]
    for pattern in ("*.nbi", "*.nbc"):
        [path] = Path("cache").rglob(pattern)
        path.write_bytes(path.read_bytes()[:100])
        assert run() == (PHI_1, True)


def test_an_unwritable_cache_does_not_stop_a_run():
    Path("cache").write_text("a file in the folder's place")
    assert run() == (PHI_1, True)


def test_an_edit_in_another_file_is_not_hidden_by_the_cache():
    shutil.copytree(PACKAGE, "jsdmcheck")  # The working folder comes first on the path.
    assert run() == (PHI_1, True)
    callee = Path("jsdmcheck/numerics/normal.py")
    callee.write_text(callee.read_text().replace("else ONE - tail", "else tail"))
    assert run() == (pytest.approx(0.158655, abs=1e-5), True)
