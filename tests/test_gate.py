"""The gate on made-up summaries, where every answer is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from jsdmcheck.config.schema import Gate
from jsdmcheck.harness import statistics
from jsdmcheck.harness.gate import decide
from jsdmcheck.harness.replicate import Address, Replicate


def judge(rows=20, nsim=100, seed=0, gate=None, truth=None, faults=None, interpreted=True, sd=0.1):
    """`faults(pass)` gives the first row's bias and interval width, and the number unconverged."""
    rng = np.random.default_rng(seed)

    def run(round):
        fault = {"bias": 0, "width": 1, "unconverged": 0} | (faults(round) if faults else {})
        true = rng.standard_normal((nsim, rows)) if truth is None else np.full((nsim, rows), truth)
        estimate, half = true + rng.normal(0, sd, true.shape), np.full(rows, 1.96 * sd)
        estimate[:, 0] += fault["bias"]
        half[0] *= fault["width"]
        values = np.stack([true, estimate, estimate - half, estimate + half], axis=1)
        return [
            Replicate(Address(round, i + 1), v, i >= fault["unconverged"])
            for i, v in enumerate(values)
        ]

    first = [interpreted] + [True] * (rows - 1)
    labels = pd.DataFrame(
        {"class": ["a"] + ["b"] * (rows - 1), "interpreted": first, "signed": True, "effect": True}
    )
    return decide(run, labels, gate or Gate())


def test_limits_are_the_documented_ones():
    assert statistics.coverage_limit(100, Gate()) == pytest.approx(0.885, abs=0.0005)
    assert statistics.coverage_limit(10, Gate()) == 0.8


def test_confirmation_removes_chance_failures():
    once = [judge(108, seed=seed, gate=Gate(confirm=False)).done for seed in range(40)]
    twice = [judge(108, seed=seed).done for seed in range(40)]
    assert 0.25 < np.mean(once) < 0.7
    assert sum(twice) >= 39


@pytest.mark.parametrize(
    ("fault", "truth", "reason"),
    [
        ({"bias": 0.07, "width": 2}, None, "bias"),
        ({"width": 0.6}, None, "coverage"),
        ({"width": 0.6}, 0.0, "false positives"),
    ],
)
def test_each_check_fails_on_its_fault(fault, truth, reason):
    verdict = judge(truth=truth, faults=lambda round: fault)
    assert (verdict.word, len(verdict.passes)) == ("OPEN", 2)
    assert verdict.rows.failed_on[0] == reason
    assert verdict.classes.status.tolist() == ["failed", "certified"]


def test_bias_within_a_tenth_of_the_truth_passes():
    row = judge(truth=1.0, faults=lambda round: {"bias": 0.07, "width": 2}).rows.iloc[0]
    assert (row.passed, row.allowance_from, row.allowance) == (True, "truth", pytest.approx(0.1))


def test_a_row_that_fails_once_is_not_confirmed():
    verdict = judge(faults=lambda round: {"bias": 1} if round == 1 else {})
    assert (verdict.word, verdict.rows.result[0]) == ("DONE", "not confirmed")


def test_a_pass_that_did_not_converge_clears_nothing():
    assert not judge(faults=lambda round: {"bias": 1} if round == 1 else {"unconverged": 30}).done


def test_a_third_pass_only_above_300_rows():
    for rows, passes in ((300, 2), (301, 3)):
        assert len(judge(rows, faults=lambda round: {"bias": 1}).passes) == passes


def test_rows_that_are_not_interpreted_do_not_decide():
    verdict = judge(faults=lambda round: {"bias": 1}, interpreted=False)
    assert verdict.done
    assert not verdict.rows.passed[0]


@pytest.mark.parametrize(
    ("nsim", "unconverged", "done"),
    [(100, 10, True), (100, 11, False), (20, 0, True), (19, 0, False)],
)
def test_enough_replicates_must_converge(nsim, unconverged, done):
    assert judge(2, nsim, faults=lambda round: {"unconverged": unconverged}).done == done


def test_with_no_converged_replicate_power_is_unknown_and_not_zero():
    verdict = judge(faults=lambda round: {"unconverged": 100})
    assert not verdict.done
    assert verdict.rows.power.isna().all()
    assert set(verdict.classes.status) == {"not judged"}


def test_wide_honest_intervals_are_done_but_weak():
    verdict = judge(sd=2)
    assert (verdict.word, verdict.weak) == ("DONE", ["a", "b"])


def test_power_counts_the_right_sign_among_large_effects():
    truth = np.array([[1, 0.1], [-1, 0.1], [0.1, 0.1], [1, 0.1]])
    lower = np.array([[0.5, 0.05], [0.5, -1], [0.05, -1], [-1, -1]])
    found = statistics.Estimates(truth, lower + 1, lower, lower + 2)
    rows = statistics.by_row(found, np.array([True, True]), Gate())
    assert rows.power.tolist() == [1 / 3, 1 / 4]
    expected = stats.binomtest(1, 3).proportion_ci(method="wilson")
    assert (rows.power_lower[0], rows.power_upper[0]) == pytest.approx(tuple(expected))


def test_shrinkage_shows_in_the_slope():
    truth = np.random.default_rng(0).standard_normal((50, 3))
    found = statistics.Estimates(truth, 0.4 * truth + 1, truth - 1, truth + 1)
    assert statistics.of_class(found, True, Gate())["slope"] == pytest.approx(0.4)


def test_a_pooled_rate_knows_that_rows_of_a_replicate_go_together():
    hit = np.repeat(np.arange(100)[:, None] < 30, 50, axis=1)
    assert statistics.rate(hit, np.ones_like(hit)).mcse == pytest.approx(np.sqrt(0.3 * 0.7 / 99))


@pytest.mark.parametrize(("spread", "status"), [(0.5, "certified"), (4, "weak")])
def test_counts_so_skewed_that_no_bias_could_fail_are_not_certified(spread, status):
    rng = np.random.default_rng(5)
    truth = rng.lognormal(0, spread, (100, 8))
    estimate = truth * rng.lognormal(0, spread / 4, truth.shape)
    values = np.stack([truth, estimate, estimate / np.exp(spread), estimate * np.exp(spread)], 1)
    replicates = [Replicate(Address(1, i + 1), own, True) for i, own in enumerate(values)]
    labels = pd.DataFrame({"class": ["abund"] * 8, "interpreted": True, "signed": False})
    verdict = decide(lambda round: replicates, labels.assign(effect=False), Gate())
    assert verdict.done and verdict.classes.slope[0] > 0.5
    assert verdict.classes.status[0] == status
