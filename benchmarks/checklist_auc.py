"""Rank the ways from checklists to sites by held-out AUC, on the bundled design."""

import shutil
import tempfile
from pathlib import Path

import jsdmcheck


def record():
    with tempfile.TemporaryDirectory() as name:
        config = jsdmcheck.simulate("checklists", out=name).folder / "config.yaml"
        found = jsdmcheck.sites(config, out=Path(name, "sites"))
        shutil.copy(found.folder / "methods.csv", "results/checklists-auc.csv")
    print(found.summary)
