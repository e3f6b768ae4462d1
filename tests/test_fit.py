import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from helpers import cli

import jsdmcheck
from jsdmcheck import InputError
from jsdmcheck.engines.interface import FIT_RULE
from jsdmcheck.report.figures import FIGURE_FILES

OF_OTHER_MODELS = (
    "fourth-corner",
    "clusters",
    "mean-response",
    "levels",
    "correlogram",
    "map",
    "detection",
)
FIGURES = [name for name in FIGURE_FILES if Path(name).stem not in OF_OTHER_MODELS]
SHORT = {"sampler.draws": 30, "sampler.warmup": 30}


def frames(y, **covariates):
    sites = [f"s{i}" for i in range(len(y))]
    table = pd.DataFrame(y, index=sites)
    return {"community": table} | ({"sites": pd.DataFrame(covariates, sites)} if covariates else {})


def test_the_example_converges_and_recovers_its_truth(birds):
    record = json.loads((birds.folder / "fit.json").read_text())
    expected = {"converged": True, "n_sites": 120, "n_species": 15, "format_version": 3}
    assert record.items() >= expected.items()
    table = pd.read_csv(birds.folder / "estimates.csv")
    assert " ".join(table).startswith(
        "estimand class estimate sd lower upper rhat ess_bulk ess_tail"
    )
    table = table.merge(pd.read_csv(birds.folder.parent / "truth.csv")[["estimand", "truth"]])
    assert len(table) == 156
    assert table.rhat.max() < 1.01
    assert table[["ess_bulk", "ess_tail"]].min().min() >= 400
    assert table.truth.between(table.lower, table.upper).mean() > 0.88
    assert all((birds.folder / name).stat().st_size > 5000 for name in FIGURES)


def test_the_posterior_file_has_the_layout_of_arviz(birds):
    with xr.open_datatree(birds.folder / "posterior.nc") as tree:
        draws = tree["posterior/beta"].sel(species="sp003", term="canopy")
        assert draws.dims == ("chain", "draw")
        row = birds.estimates.set_index("estimand").loc["beta_canopy_sp003"]
        assert row.estimate == pytest.approx(float(draws.mean()))
        assert row.rhat == pytest.approx(float(array_stats.rhat(draws.to_numpy())))


def test_jobs_and_shuffled_tables_change_no_byte(birds):
    shutil.copytree(birds.folder.parent, "copy", ignore=shutil.ignore_patterns("fit"))
    for name in ("copy/stations.csv", "copy/traits.csv", "copy/detections.csv"):
        pd.read_csv(name, dtype=str).sample(frac=1, random_state=0).to_csv(name, index=False)
    done = cli("fit", "copy/config.yaml", "--jobs", 1, "--out", "again")
    assert done.exit_code == 0
    assert done.stderr.startswith("Read 120 sites and 15 species")
    for path in birds.folder.rglob("[!.]*.*"):
        if path.name != "run.json":
            assert (
                path.read_bytes() == Path("again", path.relative_to(birds.folder)).read_bytes()
            ), path


def test_simulate_writes_what_fit_reads_and_an_unconverged_fit_says_so(no_figures):
    assert cli("simulate", "raw-units", "--out", "data").exit_code == 0
    done = cli("fit", "data/config.yaml", "--set", "sampler.max_sweeps=20", "--out", "fit")
    assert (done.exit_code, done.stdout[:24]) == (1, "NOT CONVERGED at the cap")
    assert Path("fit/report.md").read_text().startswith("# NOT CONVERGED")
    assert json.loads(Path("fit/fit.json").read_text())["converged"] is False
    assert cli("predict", "fit", "--gradient", "burn").exit_code == 1


def test_a_run_extends_itself_until_it_converges(no_figures, monkeypatch):
    monkeypatch.setattr("jsdmcheck.commands.fit.FIT_RULE", replace(FIT_RULE, draws=20, ess=1500))
    result = jsdmcheck.fit(jsdmcheck.simulate().folder / "config.yaml")
    record = jsdmcheck.load_fit(result.folder).record
    assert result.converged
    assert record["min_ess"] >= 1500
    assert record["draws"] <= 1000 < record["sweeps"] - 500


def test_species_found_nowhere_or_everywhere_spoil_no_average():
    rng = np.random.default_rng(0)
    x = rng.standard_normal(40)
    y = np.column_stack([np.zeros(40), np.ones(40), x + rng.standard_normal(40) > 0])
    result = jsdmcheck.fit({"data": frames(y, x=x), "model": {"formula": "~ x"}})
    scores = result.tables["scores.csv"]
    assert result.converged
    assert scores.auc.isna().tolist() == [True, True, False]
    page = (result.folder / "report.md").read_text()
    assert f"mean AUC is {scores.auc[2]:.2f}" in page
    assert "undefined for 2 species" in page


@pytest.mark.parametrize(
    ("sites", "species", "factors"), [(30, 1, 5), (30, 1, 0), (6, 20, 2)], ids=str
)
def test_one_species_no_covariates_and_more_species_than_sites(sites, species, factors):
    y = 1 * (np.random.default_rng(0).random((sites, species)) < 0.4)
    result = jsdmcheck.fit({"data": frames(y), "model": {"factors": factors}})
    assert result.converged
    prevalence = result.estimates[result.estimates["class"] == "prev"].estimate.mean()
    assert prevalence == pytest.approx(y.mean(), abs=0.05)
    assert jsdmcheck.load_fit(result.folder).draws.loadings.shape[-1] == factors


def test_missing_cells_are_left_out_and_offsets_are_used(no_figures):
    """Without factors, one species with an offset is a plain probit regression."""
    rng = np.random.default_rng(0)
    effort = rng.uniform(1, 9, 3000)
    y = 1.0 * (np.log(effort) - 1.5 + rng.standard_normal(3000) > 0)
    y[::2] = np.nan
    model = {"offset": "log(effort)", "factors": 0}
    estimates = jsdmcheck.fit({"data": frames(y, effort=effort), "model": model}).estimates
    row = estimates[estimates["class"] == "beta"].iloc[0]
    assert row.estimate == pytest.approx(-1.5, abs=0.1)
    assert row.sd == pytest.approx(0.035, rel=0.15)


def test_names_stay_text_everywhere():
    names = ["=1+1", "<b>x</b>", "a|b_*c*", "$\\bad{$", "[x](y)\x1b[2J", "NA"]
    y = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (30, 6)), columns=names).assign(NA=1)
    y.index = sites = [f"s{i}" for i in range(30)]
    covariates = pd.DataFrame({"<i>": np.arange(30), "soil": ["@a", "-b"] * 15}, sites)
    config = {"data": {"community": y, "sites": covariates}, "model": {"formula": "~ `<i>` + soil"}}
    folder = jsdmcheck.fit(config, settings=SHORT).folder
    page = (folder / "report.html").read_text()
    for text in ("&lt;b&gt;x&lt;/b&gt;", "a|b_*c*", "[x](y)", "=1+1", "$\\bad{$"):
        assert f"<td>{text}" in page
    assert not re.search("<b>|<i>|<a |\x1b", page)
    for path in folder.glob("*.csv"):
        text = pd.read_csv(path, keep_default_na=False, dtype=str).stack()
        assert not text.str.match(r"[=@]|-[a-z]").any(), path
    assert jsdmcheck.load_fit(folder).dataset.community.species == tuple(names)


def test_a_failed_refit_leaves_the_old_fit_whole(birds, birds_copy, monkeypatch, no_figures):
    before = {path: path.read_bytes() for path in birds_copy.rglob("[!.]*.*")}
    write = Path.write_bytes

    def full_disk(path, content):
        if "posterior" in path.name:
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    with pytest.raises(OSError, match="No space"):
        jsdmcheck.fit(
            birds.folder.parent / "config.yaml",
            out=birds_copy,
            seed=2,
            settings=SHORT,
            overwrite=True,
        )
    assert {path: path.read_bytes() for path in birds_copy.rglob("[!.]*.*")} == before
    assert not list(birds_copy.rglob("*partial"))


def test_figures_and_report_can_be_redrawn_from_the_folder_alone(birds, birds_copy):
    shutil.rmtree(birds_copy / "figures")
    (birds_copy / "report.md").unlink()
    assert cli("redraw", birds_copy).exit_code == 0
    for name in (*FIGURES, "report.md", "estimates.csv"):
        assert (birds_copy / name).read_bytes() == (birds.folder / name).read_bytes()


def test_a_damaged_or_newer_fit_is_not_believed(birds_copy):
    record = (birds_copy / "fit.json").read_text()
    (birds_copy / "posterior.nc").write_bytes(b"cut short")
    for text, message in (
        (record, r"posterior\.nc is missing or damaged"),
        (record[:50], r"fit\.json is damaged"),
        (json.dumps(json.loads(record) | {"format_version": 99}), "from a newer jsdmcheck"),
    ):
        (birds_copy / "fit.json").write_text(text)
        with pytest.raises(InputError, match=message):
            jsdmcheck.load_fit(birds_copy)


@pytest.mark.parametrize("name", ["format-1", "format-1-levels", "format-2", "format-3"])
def test_a_stored_fit_still_opens(name, monkeypatch):
    """Each folder was written by the release that had its format, and must never be regenerated."""
    stored = Path(__file__).parent / "stored" / name
    found = jsdmcheck.predict(stored, stored / "sites.csv").predictions
    expected = pd.read_csv(stored / "predictions.csv", keep_default_na=False)
    assert found.species.tolist() == expected.species.tolist()
    np.testing.assert_allclose(
        found[["estimate", "lower"]], expected[["estimate", "lower"]], atol=1e-5
    )
    monkeypatch.setattr("jsdmcheck.commands.redraw.figure_files", lambda findings, record: {})
    report = (jsdmcheck.redraw(stored, out="again") / "report.md").read_text("utf-8")
    assert ("## Occupancy" if name == "format-3" else "## Ordination") in report


def test_a_fit_too_large_for_memory_is_refused_with_the_estimate(birds):
    with pytest.raises(InputError, match=r"needs about [\d,.]+ GB, and the limit here is"):
        settings = {"sampler.draws": 1_000_000, "sampler.chains": 64, "model.factors": 30}
        jsdmcheck.fit(birds.folder.parent / "config.yaml", settings=settings)


def test_a_chain_of_nan_is_a_failed_fit(birds, monkeypatch):
    monkeypatch.setattr("jsdmcheck.engines.gibbs.chains.advance", lambda *arguments: None)
    done = cli("fit", birds.folder.parent / "config.yaml", "--out", "fit")
    assert (done.exit_code, "a chain reached NaN" in done.stderr) == (1, True)
    assert not Path("fit/fit.json").exists()
