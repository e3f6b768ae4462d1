"""Regression gating, negative controls, and what a CI system is given."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from helpers import REGRESSION, TINY, cli, options, results
from hypothesis import given, settings
from hypothesis import strategies as st

import jsdmcheck
from jsdmcheck import InputError
from jsdmcheck.commands.study import Origin
from jsdmcheck.config.schema import Gate
from jsdmcheck.harness import statistics
from jsdmcheck.harness.baseline import compare, require_comparable
from jsdmcheck.harness.communities import CommunityExperiment
from jsdmcheck.harness.gate import assess
from jsdmcheck.harness.replicate import Address, Replicate
from jsdmcheck.storage.verdicts import Record, StoredVerdict, load_verdict

ROWS = 30
LABELS = pd.DataFrame(
    {
        "estimand": [f"row{i}" for i in range(ROWS)],
        "class": ["effect"] * 20 + ["null"] * 9 + ["single"],
        "interpreted": True,
        "signed": True,
        "effect": True,
    }
)


def made_up(rng, n=100, noise=1.0, width=1.0, bias=0.0, slope=1.0, converged=1.0):
    """A pass in which the errors of one replicate have a correlation of 0.6."""
    truth = rng.normal(0, 5, (n, ROWS)) * (LABELS["class"] != "null").to_numpy()
    error = 0.6**0.5 * rng.standard_normal((n, 1)) + 0.4**0.5 * rng.standard_normal((n, ROWS))
    estimate, half = slope * truth + bias + noise * error, 1.96 * noise * width
    values = np.stack([truth, estimate, estimate - half, estimate + half], axis=1)
    replicates = [Replicate(Address(1, i), v, i < converged * n) for i, v in enumerate(values)]
    return assess(replicates, LABELS, Gate())


def worse(before, now):
    classes = {
        name: {"rows": len(own), "slope": statistics.slope(before.estimates.of(own.index))[0]}
        for name, own in LABELS.groupby("class")
    }
    counts = {"nsim": len(before.replicates), "converged": before.converged}
    record = Record(verdict="DONE", seed=1, classes=classes, **counts)
    rows = pd.concat([LABELS, before.rows], axis=1).set_index("estimand")
    table = compare(StoredVerdict(Path(), record, {}, rows), now, LABELS)
    return set(table.measure[table.worse])


@pytest.mark.parametrize(("before", "now"), [(100, 100), (20, 100), (100, 20)])
def test_false_alarms_are_rare_though_rows_move_together_and_the_baseline_is_noisy(before, now):
    rng = np.random.default_rng(before + 2 * now)
    alarms = sum(bool(worse(made_up(rng, before), made_up(rng, now))) for _ in range(150))
    assert alarms <= 5  # At 1%, more would come once in 200 seeds.


FAULTS = [
    ({"width": 0.5}, {"coverage", "false positives"}),
    ({"noise": 2}, {"RMSE"}),
    ({"bias": 0.8}, {"bias"}),
    ({"bias": 1.2 * (np.arange(ROWS) == 3)}, {"bias of one row"}),
    ({"slope": 0.9}, {"bias in slope on truth"}),
    ({"converged": 0.8}, {"convergence"}),
    ({"converged": 0}, {"convergence"}),
]


@pytest.mark.parametrize(("fault", "measures"), FAULTS)
def test_each_fault_is_named_and_its_cure_is_no_failure(fault, measures):
    rng = np.random.default_rng(1)
    sound, faulty = made_up(rng), made_up(rng, **fault)
    assert worse(sound, faulty) >= measures
    assert not faulty.converged or not worse(faulty, sound)


def test_intervals_that_were_too_wide_may_shrink_to_nominal_coverage():
    rng = np.random.default_rng(1)
    assert "coverage" not in worse(made_up(rng, 1000, width=2), made_up(rng, 1000))


@settings(max_examples=15)
@given(st.integers(0, 99), st.floats(0, 3), st.floats(0.1, 3), st.floats(-2, 2), st.floats(0, 2))
def test_no_run_is_worse_than_itself(seed, noise, width, bias, slope):
    run = made_up(np.random.default_rng(seed), 20, noise, width, bias, slope)
    assert not worse(run, run)


def test_the_error_of_a_slope_is_its_spread_between_runs():
    rng = np.random.default_rng(1)
    slopes, errors = np.array([statistics.slope(made_up(rng, 40).estimates) for _ in range(150)]).T
    assert errors.mean() == pytest.approx(slopes.std(), rel=0.15)


def run(*arguments, engine="exact", out="out", **changes):
    given = options(REGRESSION | {"gate.confirm": False} | changes)
    return cli("recover", "--engine", engine, "--out", out, "--jobs", 1, *given, *arguments)


@pytest.fixture
def committed(plugins):
    """A baseline as it is kept under version control."""
    run(out="whole")
    Path("base").mkdir()
    for name in ("verdict.json", "recovery.csv"):
        Path("base", name).write_bytes(Path("whole", name).read_bytes().replace(b"\n", b"\r\n"))
    return Path("base")


def failures(folder="out"):
    suite = ElementTree.parse(Path(folder, "junit.xml")).find("testsuite")
    found = [case.get("name") for case in suite if case.find("failure") is not None]
    assert (len(suite), len(found)) == (int(suite.get("tests")), int(suite.get("failures")))
    return found


def test_only_a_worse_engine_fails_and_every_output_names_the_fault(committed):
    before = results(committed)
    for engine, fault in {
        "sampled": None,
        "narrow": "beta coverage",
        "inflated": "beta bias in slope on truth",
        "noisy": "beta RMSE",
        "silent": "convergence",
    }.items():
        done = run("--baseline", committed, "--seed", 2, engine=engine, out=engine)
        assert done.exit_code == bool(fault) == bool(failures(engine)), done.output
        if fault:
            assert fault in failures(engine)
            for text in (done.stdout, Path(engine, "SUMMARY.md").read_text()):
                assert f"WORSE than the baseline: {fault}, from" in text
    assert results(committed) == before


def test_an_open_verdict_that_is_no_worse_passes_unless_done_is_expected(plugins):
    assert run(engine="narrow", out="base").exit_code == 1
    assert failures("base") == ["beta"]
    assert run("--baseline", "base", "--seed", 2, engine="narrow").exit_code == 0
    assert run("--baseline", "base", "--seed", 2, engine="narrow", expect="DONE").exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "design.n_sites=81"], "n_sites is 80 there, and 81 here"),
        (["--set", "design.gamma.forest.mean=0"], "gamma.forest.mean is 0.3 there"),
        (["--nsim", 19], "needs 20 replicates"),
        (["--set", "classes=[latent_sd]"], "none of this model's"),
        (["--out", "base", "--overwrite"], "never written to"),
        (["--out", "whole/../base/inner"], "never written to"),
        (["--baseline", "nowhere"], "no verdict.json"),
        (["--set", "must_fail=[beta]"], "needs `expect: OPEN`"),
        (["--set", "expect=OPEN", "--set", "must_fail=[bta]"], "Did you mean 'beta'"),
    ],
)
def test_what_cannot_be_compared_is_refused_before_any_fit(arguments, message, committed):
    done = run("--baseline", committed, *arguments)
    assert (done.exit_code, message in done.stderr) == (2, True), done.output
    assert (len(list(committed.iterdir())), Path("out").exists()) == (2, False)


def test_a_damaged_baseline_is_refused(committed):
    for name, damage, message in (
        ("recovery.csv", lambda text: text[: len(text) // 2], "damaged"),
        ("recovery.csv", lambda text: text.replace(",", ";"), "damaged"),
        ("verdict.json", lambda text: text[:-9], "damaged"),
        (
            "verdict.json",
            lambda text: json.dumps(json.loads(text) | {"format_version": 99}),
            "newer",
        ),
        ("verdict.json", lambda text: text.replace('"design"', '"other"'), "before version 0.3"),
    ):
        copy = Path(shutil.copytree(committed, "copy", dirs_exist_ok=True))
        (copy / name).write_text(damage((copy / name).read_text()))
        with pytest.raises(InputError, match=message):
            load_verdict(copy)


def test_a_design_is_known_by_what_it_plants():
    def planted(**changes):
        design = {"n_species": 3, "gamma": {"depth": {"mean": 1}}} | changes.pop("design", {})
        return Origin({"design": design}, None, changes).plan().design

    sites = pd.DataFrame({"site": list("abcde"), "depth": [1, 2, 4, 8, 9], "ph": [5, 3, 4, 9, 1]})
    sites.to_csv("sites.csv", index=False)
    one = planted(design={"sites": sites})
    assert one == planted(design={"sites": "sites.csv"}, seed=2, model={"formula": "~ ph"})
    assert one != planted(design={"sites": sites.assign(depth=sites.ph)})
    fixed = {"n_sites": 9, "community": "fixed"}
    assert planted(design=fixed) != planted(design=fixed, seed=2)


def test_a_sampled_class_is_compared_on_the_same_rows_whatever_the_seed():
    settings = TINY | {"design.n_species": 8, "rows_per_class": 5, "gate.confirm": False}
    first = jsdmcheck.recover(out="1", nsim=21, settings=settings, jobs=1)
    for seed in (2, 3):
        later = jsdmcheck.recover(
            out=str(seed), seed=seed, baseline=str(seed - 1), nsim=21, settings=settings, jobs=1
        )
        assert later.rows.estimand.equals(first.rows.estimand)


def test_a_verdict_from_version_0_2_is_a_baseline():
    old = ROOT / "tests" / "stored" / "verdict-0.2"
    result = jsdmcheck.recover(baseline=old, nsim=24, settings=TINY, jobs=1)
    assert result.passed
    assert result.changes.current.tolist() == pytest.approx(result.changes.baseline, abs=0.1)


@pytest.mark.parametrize("name", ["default", "null", "omitted"])
def test_the_recorded_verdicts_are_baselines_of_the_bundled_designs(name):
    plan, stored = Origin(name, None, {}).plan(), load_verdict(ROOT / "results" / name)
    require_comparable(stored, plan.design, plan.labels, 100)
    assert stored.rows.index.tolist() == plan.labels.estimand[plan.labels.interpreted].tolist()


def test_a_negative_control_passes_only_by_failing(plugins):
    control = {"expect": "OPEN", "must_fail": ["beta"]}
    assert run(engine="narrow", out="open", **control).exit_code == 0
    done = run("--set", "gate.confirm=true", out="done", **control)
    assert (done.exit_code, failures("done")) == (1, ["verdict", "beta"])
    assert "The negative control FAILED" in done.stdout
    crashed = run(engine="silent", out="crashed", expect="OPEN")
    assert (crashed.exit_code, failures("crashed")) == (1, ["convergence"])


def test_a_control_must_fail_on_its_own_class():
    changes = TINY | {"expect": "OPEN", "must_fail": ["latcor", "prev"], "model.factors": 0}
    assert not jsdmcheck.recover(out="out", nsim=22, settings=changes, jobs=1).passed
    assert failures() == ["prev"]


def test_a_control_whose_confirmation_does_not_converge_is_no_pass(plugins, monkeypatch):
    fit = CommunityExperiment.run
    monkeypatch.setattr(
        CommunityExperiment, "run", lambda self, at: replace(fit(self, at), converged=at.round == 1)
    )
    run("--set", "gate.confirm=true", engine="narrow", expect="OPEN")
    assert failures() == ["convergence"]
