"""Other people's engines: programs, plug-ins and R packages."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import psutil
import pytest
from conftest import ROOT
from helpers import (
    OUTSIDE,
    REGRESSION,
    TINY,
    cli,
    options,
    program,
    random_community,
    results,
    structured_community,
)
from hypothesis import given
from hypothesis import strategies as st

import jsdmcheck
from jsdmcheck import InputError
from jsdmcheck.config.schema import Level, Model, Sampler
from jsdmcheck.engines.external.inputs import run_length, write_inputs
from jsdmcheck.engines.external.outputs import read_fit
from jsdmcheck.engines.interface import REPLICATE_RULE, Task
from jsdmcheck.errors import EngineError
from jsdmcheck.model.rows import Rows


def recover(engine, out="out", nsim=3, **arguments):
    arguments = {"settings": REGRESSION, "jobs": 1} | arguments
    return jsdmcheck.recover(engine=engine, out=out, nsim=nsim, **arguments)


def test_a_correct_program_is_done():
    done = cli(
        "recover", "--engine", program("table"), *options(REGRESSION), "--nsim", 24, "--jobs", 1
    )
    assert (done.exit_code, done.stdout[:14]) == (0, "DONE: 15 of 15")
    page = Path("runs/default/recover/VALIDATION.md").read_text("utf-8")
    assert "Only beta was asked for" in page
    assert "unless the engine says otherwise" in page


def test_tables_and_draws_from_programs_and_plugins_agree(plugins):
    engines = "exact", program("table"), "sampled", program("draws")
    exact, table, *sampled = (
        jsdmcheck.replay("1:1", engine=engine, settings=REGRESSION) for engine in engines
    )
    pd.testing.assert_frame_equal(exact, table)
    for own in sampled:
        assert own.converged.all()
        assert max(gaps(exact, own, column).max() for column in ("estimate", "lower")) < 0.06


def test_a_program_is_given_the_priors_and_the_run_length():
    settings = REGRESSION | {"model.priors.a1": 7, "sampler": {"chains": 3, "draws": 40, "thin": 5}}
    jsdmcheck.replay("1:1", engine=program("draws"), settings=settings, keep="kept")
    told = pd.read_csv("kept/settings.csv").iloc[0]
    assert told[["a1", "chains", "draws", "thin", "warmup"]].tolist() == [7, 3, 40, 5, 100]
    assert not [path for path in Path("kept").iterdir() if "truth" in path.read_text()]
    with pytest.raises(InputError, match="new or empty"):
        jsdmcheck.replay("1:1", engine=program("draws"), settings=settings, keep="kept")


@given(st.integers(8, 10**6), st.integers(1, 50))
def test_a_program_is_never_asked_for_more_than_max_sweeps(most, usual):
    length = run_length(Sampler(max_sweeps=most), usual)
    assert min(most, 1000 * usual) / 2 <= length["draws"] * length["thin"] <= most


@pytest.mark.parametrize(
    ("manner", "cause", "stderr"),
    [
        ("crash", "exited with status 1", "<b>singular</b>"),
        ("garble", "no column 'estimand'", "nearly done"),
    ],
)
def test_a_failure_is_a_failed_replicate_that_keeps_its_stderr(manner, cause, stderr):
    result = recover(program(manner))
    assert (result.verdict, result.passed, cause in result.summary) == ("OPEN", False, True)
    assert json.loads(Path("out/verdict.json").read_text())["errors"] == 3
    assert Path("out/errors.log").read_text().count(stderr) == 3
    replayed = cli("recover", "--engine", program(manner), *options(REGRESSION), "--replay", "1:1")
    assert (replayed.exit_code, stderr in replayed.stderr) == (1, True)


def test_stderr_and_names_stay_text_and_are_the_same_every_time():
    settings = REGRESSION | {"name": "a<b>&\x01"}
    for out in ("one", "two"):
        recover(program("crash"), out, nsim=1, settings=settings)
    found = results("one")
    assert found == results("two")
    assert not any(b"\x1b" in content for content in found.values())
    assert b"&lt;b&gt;singular&lt;/b&gt; |" in found["VALIDATION.html"]
    assert b"<a " not in found["VALIDATION.html"]
    assert ElementTree.fromstring(found["junit.xml"])[0].get("name") == "jsdmcheck.a<b>& "


def test_a_time_out_stops_the_program_and_what_it_started():
    assert "time-out of 3 s" in recover(program("hang"), nsim=1, timeout=3).summary
    pid = int(re.search(r"child (\d+)", Path("out/errors.log").read_text())[1])
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_an_edited_script_is_another_run():
    script = Path(shutil.copy(OUTSIDE, "my engine.py"))
    assert recover(program("table", script), nsim=1).rows.equals(
        recover(program("table", script), nsim=1).rows
    )
    script.write_text(script.read_text() + "# edited\n")
    with pytest.raises(InputError, match="holds another"):
        recover(program("table", script), nsim=1)


def test_an_edited_plugin_needs_a_restart_and_is_then_another_run(plugins, monkeypatch):
    recover("exact", nsim=1)
    plugins.write_text(plugins.read_text() + "# edited\n")
    with pytest.raises(InputError, match="Restart Python"):
        recover("exact", nsim=1)
    monkeypatch.setattr("jsdmcheck.engines.external.plugins._loaded", {})
    with pytest.raises(InputError, match="holds another"):
        recover("exact", nsim=1)


@pytest.mark.parametrize("engine", ["hmsc", "exact", "program:touch ran"])
def test_a_config_alone_runs_nothing(engine, plugins):
    design = "design: {n_sites: 9, n_species: 3}\n"
    for text in (f"model: {{engine: '{engine}'}}", f"engine: '{engine}'"):
        Path("design.yaml").write_text(design + text)
        assert cli("recover", "design.yaml").exit_code == 2
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("engine", "message"), [("silent", "returned NoneType"), ("quitter", "no licence")]
)
def test_a_plugin_that_misbehaves_fails_its_replicates(engine, message, plugins):
    assert message in recover(engine).summary


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--engine", "exactt"], "Did you mean 'exact'"),
        (["--engine", "absent"], "cannot be loaded: AttributeError"),
        (["--engine", "Rscript fit.R"], "program:Rscript"),
        (["--engine", "program:"], "Give a command"),
        (["--engine", "program:no-such-program"], "not a program that can be run"),
        (["--engine", "program:sh 'open"], "not a command"),
        (["--timeout", "5"], "--timeout is for"),
        (["--engine", "hmsc", "--timeout", "0"], "above 0"),
        (["--keep", "here"], "needs --replay"),
        (["--set", "classes=[popav]"], "Did you mean 'popavg'"),
        (["--set", "classes=[rescor]"], "none could fail"),
        (["poisson", "--engine", "hmsc"], "no offset"),
        (["phylogeny", "--engine", "glmmtmb"], "no phylogeny"),
        (["concurrent", "--engine", "glmmtmb"], "model.ordination"),
    ],
)
def test_bad_requests(arguments, message, plugins):
    done = cli("recover", *arguments)
    assert (done.exit_code, message in done.stderr) == (2, True), done.output


@pytest.mark.parametrize("engine", ["hmsc", "glmmtmb"])
def test_a_missing_r_gets_the_command_that_installs_it(engine, monkeypatch):
    monkeypatch.setenv("PATH", "")
    done = cli("recover", "--engine", engine)
    assert (done.exit_code, f"conda-forge r-{engine}" in done.stderr) == (2, True)


SMALL = random_community(np.random.default_rng(0), m=2, p=2, q=1)
TABLE = "estimand,estimate,lower,upper\npopavg_x1_sp0,0.5,0.1,0.9\npopavg_x1_sp1,-1,-2,1e-3\n"


def read(factors=1, **files):
    for name, text in files.items():
        Path(f"{name}.csv").write_text(text, encoding="utf-8")
    rows = Rows.of(SMALL)
    task = Task(rows.where(rows.flags(lambda own: own.name == "popavg")), REPLICATE_RULE, Sampler())
    return read_fit(Path(), SMALL, Model(factors=factors), task)


def test_a_table_may_have_any_order_and_further_rows_and_columns():
    fit = read(
        estimates='\ufeff"","Upper","estimand",lower,estimate,converged\r\n'
        '1,1e-3,"popavg_x1_sp1",-2,-1,TRUE\r\n2,NA,lp,NA,NA,FALSE\r\n\r\n3,.9,popavg_x1_sp0,.1,.5,1'
    )
    assert fit.converged
    assert np.array(fit.summary)[[0, 2, 3]].tolist() == [[0.5, -1], [0.1, -2], [0.9, 0.001]]


@pytest.mark.parametrize("delimiter", ";\t")
def test_other_delimiters_are_read_but_a_decimal_comma_is_not_guessed_at(delimiter):
    text = TABLE.replace(",", delimiter)
    assert read(estimates=text).summary.estimate.tolist() == [0.5, -1]
    with pytest.raises(EngineError, match="'0,5' is not a finite number"):
        read(estimates=text.replace(".", ","))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (TABLE, "", "not a table"),
        ("0.5", "0,5", "not a table"),
        ("0.5", "NA", "row 1 under the header, column 'estimate': 'NA'"),
        (",1e-3", "", "row 2 under the header, column 'upper'"),
        ("0.9", "Inf", "finite"),
        ("0.1,0.9", "0.9,0.1", "lower is above upper"),
        ("sp1", "sp0", "more than one row"),
        ("sp1", "sp2", "no row for 'popavg_x1_sp1'"),
        ("upper", "upper,converged", "not TRUE or FALSE"),
        ("upper", "upper,lower", "more than one column"),
    ],
)
def test_a_malformed_table_is_refused(old, new, message):
    with pytest.raises(EngineError, match=message):
        read(estimates=TABLE.replace(old, new))


def small_draws(rng, shift=0.0):
    columns = ["beta.1.1", "beta.2.1", "beta.1.2", "beta.2.2", "loadings.1.1.1", "loadings.1.2.1"]
    table = pd.DataFrame(rng.normal([0, 1, 2, 3, 0.5, 2], 0.1, (400, 6)), columns=columns)
    table["chain"] = [2, 1] * 200
    table["beta.1.2"] += shift * table.chain
    return table


def test_draws_are_summarised_as_the_estimand_is_defined_and_judged_by_rhat():
    table = small_draws(np.random.default_rng(1))
    fit = read(draws="# a comment, as Stan writes\n" + table.to_csv())
    popavg = table["beta.2.2"] / np.hypot(1, table["loadings.1.2.1"])
    expected = [popavg.mean(), popavg.quantile(0.025)]
    assert [fit.summary.estimate[1], fit.summary.lower[1]] == pytest.approx(expected)
    assert fit.converged
    assert not read(draws=small_draws(np.random.default_rng(1), shift=1).to_csv()).converged


def test_a_maximum_gives_the_estimate_and_its_draws_the_interval():
    table = small_draws(np.random.default_rng(1))
    point = pd.DataFrame([[0, 0, 5, 0, 0.75, 0, 0]], columns=table.columns)
    assert not read(maximum=point.assign(converged=False).to_csv()).converged
    fit = read(maximum=point.assign(converged=True).to_csv(), draws=table.to_csv())
    assert (fit.converged, fit.summary.estimate[0]) == (True, pytest.approx(4))
    assert 1.5 < fit.summary.lower[0] < fit.summary.upper[0] < 2.1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda table: table[:-1], "199 to 200 draws"),
        (lambda table: table[:6], "at least 8"),
        (lambda table: table[:0], "at least 8"),
        (lambda table: table.filter(regex="beta|chain"), r"no column 'loadings\[1,1,1\]'"),
        (lambda table: table.drop(columns="chain"), "no column 'chain'"),
        (lambda table: table.mask(table > 3.2), "not a finite number"),
    ],
)
def test_malformed_draws_are_refused(damage, message):
    with pytest.raises(EngineError, match=message):
        read(draws=damage(small_draws(np.random.default_rng(1))).to_csv())


def test_no_answer_or_two_are_refused():
    with pytest.raises(EngineError, match="wrote neither"):
        read()
    with pytest.raises(EngineError, match=r"wrote draws\.csv and estimates\.csv"):
        read(estimates=TABLE, draws=TABLE)


def test_the_inputs_hold_every_part_of_a_community():
    community = structured_community(np.random.default_rng(0))
    model = Model(levels={"plot": Level(factors=2), "space": Level(factors=1)})
    write_inputs(Path(), community, model, Task(Rows.of(community), REPLICATE_RULE, Sampler()), {})
    expected = {
        "y": community.y,
        "relatedness": community.relatedness,
        "visits-y": community.visits.y,
        "coordinates-3": community.levels[1].space.points,
    }
    for name, values in expected.items():
        found = pd.read_csv(f"{name}.csv")
        np.testing.assert_allclose(found, values, rtol=1e-12)
    assert pd.read_csv("levels.csv").factors.tolist() == [5, 2, 1]
    assert pd.read_csv("units.csv").iloc[-1].tolist() == [20, 5, 8]


def by_r(engine, *design, **settings):
    try:
        return jsdmcheck.replay("1:1", *design, engine=engine, settings=settings)
    except InputError as error:
        if "Rscript" not in str(error):
            raise
        pytest.skip(str(error))


def gaps(ours, theirs, column):
    """In widths of our interval."""
    assert ours.truth.equals(theirs.truth)
    return (ours[column] - theirs[column]).abs() / (ours.upper - ours.lower)


NO_SITE_FACTORS = {"design.loading_sd": [], "model.factors": 0}
SPACE = NO_SITE_FACTORS | {
    "design.levels": {"space": {"range": 0.3, "loading_sd": [1.0]}},
    "model.levels.space": {"coordinates": ["x", "y"], "factors": 1},
}


@pytest.mark.parametrize(
    ("design", "changes"),
    [
        ("default", {"model.priors.gamma_sd": 0.3, "model.priors.a1": 20}),
        ("gaussian", {"design.rho": 0.5} | SPACE),
    ],
)
def test_hmsc_has_the_same_posterior(design, changes):
    settings = TINY | changes | {"sampler": {"chains": 2, "draws": 1000, "thin": 2}}
    theirs = by_r("hmsc", design, **settings)
    ours = jsdmcheck.replay("1:1", design, settings=settings)
    varies = ours.upper - ours.lower > 1e-9  # With one factor, rescor is 1 or -1 in every draw.
    assert gaps(ours, theirs, "estimate")[varies].max() < 0.1


# Our Laplace's method takes one kind of random effect at a time.
PLOTS = {
    "design.levels": {"plot": {"units": 30, "loading_sd": [0.7, 0.5]}},
    "model.levels.plot.factors": 2,
}


@pytest.mark.parametrize(
    ("design", "changes"),
    [
        ("poisson", {"model.slopes": "traits", "design.species_sd": 0.0}),
        ("negative-binomial", {"model.slopes": "free"}),
        ("binomial", {"model.slopes": "free"}),
        ("gaussian", NO_SITE_FACTORS),
        ("poisson", NO_SITE_FACTORS | PLOTS | {"model.slopes": "free"}),
    ],
)
def test_glmmtmb_finds_the_maximum_that_we_do(design, changes):
    settings = {"design.n_species": 6, "design.loading_sd": [0.8], "model.factors": 1} | changes
    theirs = by_r("glmmtmb", design, **settings)
    settings["model.method"] = "laplace" if "model.slopes" in changes else None
    ours = jsdmcheck.replay("1:1", design, engine="likelihood", settings=settings)
    assert theirs.converged.all()
    assert gaps(ours, theirs, "estimate").max() < 0.05
    linear = ours["class"].isin(["beta", "comm_mean", "trait"])
    assert gaps(ours, theirs, "upper")[linear].max() < 0.12


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_the_example_in_r_is_near_the_truth():
    script = ROOT / "examples" / "single_species.R"
    found = by_r(f"program:Rscript '{script}'", classes=["popavg"], **{"design.n_sites": 3000})
    assert (found.estimate - found.truth).abs().max() < 0.15
