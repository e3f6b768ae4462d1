import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import jsdmcheck

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="session")
def reference_data():
    """Real data and peers' results. They carry other licences, so a clone does not have them."""
    folder = Path(os.environ.get("JSDMCHECK_DATA") or ROOT.parent / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the reference data are absent: set JSDMCHECK_DATA")
    return folder


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def birds(tmp_path_factory):
    """The worked example, fitted once. Tests must not change its folder."""
    folder = tmp_path_factory.mktemp("birds")
    return jsdmcheck.fit(jsdmcheck.init(folder), out=folder / "fit", quiet=True)


@pytest.fixture
def birds_copy(birds, tmp_path):
    return Path(shutil.copytree(birds.folder, tmp_path / "fit"))


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a small fit's time."""
    monkeypatch.setattr("jsdmcheck.commands.fit.figure_files", lambda findings, record: {})


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    """Install a package of Python engines, as pip would. Returns the path of its module."""
    site = tmp_path / "site"
    (info := site / "theirs-1.2.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: theirs\nVersion: 1.2\n")
    names = "exact narrow inflated noisy sampled shifted silent quitter absent"
    points = "".join(f"{name} = their_engines:{name}\n" for name in names.split())
    points += "example = single_species:fit\n"
    shutil.copy(ROOT / "examples" / "single_species.py", site)
    (info / "entry_points.txt").write_text(f"[jsdmcheck.engines]\n{points}")
    monkeypatch.syspath_prepend(site)
    yield Path(shutil.copy(ROOT / "tests" / "plugins.py", site / "their_engines.py"))
    sys.modules.pop("their_engines", None)
