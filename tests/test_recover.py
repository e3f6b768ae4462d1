import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from filelock import FileLock
from helpers import TINY, cli, options, results

import jsdmcheck
from jsdmcheck import InputError
from jsdmcheck.harness.communities import CommunityExperiment as Experiment


def recover(out="out", nsim=6, settings=None, **arguments):
    settings = TINY | (settings or {})
    return jsdmcheck.recover(out=out, nsim=nsim, settings=settings, **{"jobs": 1} | arguments)


def stored(out="out"):
    return sorted(Path(out).glob("replicates/*/*.npz"))


@pytest.fixture
def fitted(monkeypatch):
    """The addresses of the replicates that are computed in this process."""
    addresses, run = [], Experiment.run
    monkeypatch.setattr(
        Experiment, "run", lambda self, at: addresses.append(str(at)) or run(self, at)
    )
    return addresses


def test_the_default_design_is_done_and_matches_the_published_figures():
    done = cli("recover", "--quiet")
    assert (done.exit_code, done.stderr) == (0, "")
    assert done.stdout.startswith("DONE: 108 of 108")
    verdict = json.loads(Path("runs/default/recover/verdict.json").read_text())
    assert verdict.items() >= {"verdict": "DONE", "weak": [], "converged": 100, "errors": 0}.items()
    for name, coverage, slope in (("popavg", 0.945, 0.95), ("latcor", 0.958, 0.80)):
        assert verdict["classes"][name]["coverage"] == pytest.approx(coverage, abs=0.02)
        assert verdict["classes"][name]["slope"] == pytest.approx(slope, abs=0.06)
    assert verdict["classes"]["rescor"]["coverage"] == pytest.approx(0.732, abs=0.04)
    fixed = "estimand class interpreted truth estimate bias mcse coverage power passed"
    assert set(fixed.split()) <= set(pd.read_csv("runs/default/recover/recovery.csv"))


def test_the_omitted_driver_is_open_and_says_what_would_help():
    assert cli("recover", "omitted", "--nsim", 30, "--out", "out").exit_code == 1
    page = Path("out/VALIDATION.md").read_text()
    assert "Failed: " in page
    assert "Add forest to the model" in page


def test_fifteen_sites_are_weak():
    assert "latcor" in jsdmcheck.recover(nsim=40, settings={"design.n_sites": 15}).weak


def start(out):
    arguments = ["recover", "--out", out, "--jobs", "2", *options(TINY), "--nsim", "80"]
    command = [sys.executable, "-m", "jsdmcheck", *arguments]
    # A suite that runs in a shell's background ignores Ctrl-C, and so would its children.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    streams = {"stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, start_new_session=True, preexec_fn=heed, **streams)


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
def test_jobs_and_interruptions_change_no_byte():
    for stop, status in ((signal.SIGKILL, -9), (signal.SIGINT, 130)):
        enough, process = len(stored("two")) + 10, start("two")
        while len(stored("two")) < enough and process.poll() is None:
            time.sleep(0.01)
        os.killpg(process.pid, stop)
        process.communicate()
        assert process.returncode == status
        assert not Path("two/verdict.json").exists()
    assert "already stored" in start("two").communicate()[1]
    cli("recover", "--out", "one", "--jobs", 1, *options(TINY), "--nsim", 80)
    assert results("one") == results("two")


def test_more_replicates_extend_and_a_new_gate_needs_no_refit(fitted):
    recover(nsim=3)
    recover(nsim=5)
    recover(nsim=5, settings={"gate.relative_bias": 0.05})
    assert fitted == ["1:1", "1:2", "1:3", "1:4", "1:5"]
    assert "not the standard gate:** relative_bias = 0.05" in Path("out/VALIDATION.md").read_text()


def test_a_damaged_or_misplaced_replicate_is_computed_again(fitted):
    before = recover() and results("out")
    first, second, third, fourth, *_ = stored()
    first.write_bytes(first.read_bytes()[:200])
    content = second.read_bytes()
    second.write_bytes(content[:900] + bytes([content[900] ^ 1]) + content[901:])
    third.write_bytes(fourth.read_bytes())
    recover()
    assert fitted[6:] == ["1:1", "1:2", "1:3"]
    assert results("out") == before


@pytest.mark.parametrize(
    "change",
    [{"seed": 2}, {"design.species_sd": 0.4}, {"model.priors.nu": 4}, {"sampler.chains": 3}],
)
def test_another_run_is_refused_and_never_mixed_in(change, fitted):
    recover(nsim=2)
    with pytest.raises(InputError, match="holds another recover run"):
        recover(nsim=2, settings=change)
    recover(nsim=2, settings=change, overwrite=True)
    assert (len(fitted), len(stored())) == (4, 2)


def test_changed_code_is_another_run(monkeypatch):
    recover(nsim=1)
    monkeypatch.setattr("jsdmcheck.harness.communities.numerical_version", lambda: "edited")
    with pytest.raises(InputError, match="holds another"):
        recover(nsim=1)


def test_files_that_are_not_ours_survive_even_overwrite():
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    Path("out/recovery.csv").write_text("mine too")
    with pytest.raises(InputError, match=r"recovery\.csv was not written by jsdmcheck"):
        recover(overwrite=True)
    Path("out/recovery.csv").unlink()
    recover(nsim=1)
    recover(nsim=1, seed=2, overwrite=True)
    assert Path("out/notes.txt").read_text() == "mine"


def test_an_edited_result_is_not_silently_replaced():
    jsdmcheck.simulate(out="out")
    Path("out/config.yaml").write_text("my edits")
    with pytest.raises(InputError, match="has changed since"):
        jsdmcheck.simulate(out="out")


def test_two_runs_cannot_share_a_folder():
    Path("out").mkdir()
    with FileLock("out/.jsdmcheck.lock"), pytest.raises(InputError, match="Another run"):
        recover()


def test_a_replicate_that_raises_is_counted_shown_and_can_be_replayed(monkeypatch):
    run = Experiment.run
    monkeypatch.setattr(
        Experiment, "run", lambda self, at: 1 / 0 if at.number == 2 else run(self, at)
    )
    recover()
    assert json.loads(Path("out/verdict.json").read_text())["errors"] == 1
    assert "| 1:2 | ZeroDivisionError" in Path("out/VALIDATION.md").read_text()
    replayed = cli("recover", "--replay", "1:2", *options(TINY))
    assert (replayed.exit_code, "ZeroDivisionError" in replayed.stderr) == (3, True)


def test_a_replay_is_the_stored_replicate_and_simulate_writes_its_data():
    alone = jsdmcheck.replay("1:1", settings=TINY)
    assert alone.estimate.tolist() == recover(nsim=1).rows.estimate.tolist()
    assert alone.truth.tolist() == jsdmcheck.simulate(settings=TINY).truth.truth.tolist()


def test_chains_of_nan_are_never_done(monkeypatch):
    monkeypatch.setattr("jsdmcheck.engines.gibbs.chains.advance", lambda *arguments: None)
    result = recover(nsim=25, settings={"sampler.max_sweeps": 100})
    assert result.summary.startswith("OPEN: too little to judge")
    assert result.rows.power.isna().all()


def test_hitting_the_cap_is_reported():
    recover(nsim=3, settings={"sampler.max_sweeps": 12})
    assert json.loads(Path("out/verdict.json").read_text())["capped"] == 3
    assert "raise sampler.max_sweeps" in Path("out/VALIDATION.md").read_text()


def test_a_large_class_is_sampled_and_the_report_says_so():
    result = recover(nsim=2, settings={"design.n_species": 8, "rows_per_class": 10})
    assert (result.rows["class"] == "latcor").sum() == 10
    assert "Of 28 rows in latcor, 10 were chosen" in Path("out/VALIDATION.md").read_text()


def test_a_fit_without_factors_converges_and_misses_the_associations():
    result = recover(nsim=25, settings={"model.factors": 0})
    assert result.classes.set_index("class").status["latcor"] == "failed"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["defualt"], "Did you mean 'default'"),
        (["--set", "design.n_site=3"], "Did you mean 'n_sites'"),
        (["--set", "nsim"], "section.key=value"),
        (["--nsim", "0"], "nsim"),
        (["--jobs", "0"], "jobs"),
        (["--engine", "stan"], "no engine"),
        (["--like", "."], "no finished fit"),
        (["--set", "design.n_sites=1000000", "--set", "design.n_species=5000"], "GB"),
    ],
)
def test_bad_input_exits_2_without_a_traceback(arguments, message):
    done = cli("recover", *arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_overwriting_another_commands_folder_keeps_its_files():
    jsdmcheck.simulate(out="out")
    recover(nsim=1, overwrite=True)
    assert Path("out/community.csv").exists()
