"""Real caps on memory and disk, and processes that die."""

import itertools
import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import cli

from jsdmcheck import InputError, limits
from jsdmcheck.data.table import read_table
from jsdmcheck.harness.parallel import as_finished
from jsdmcheck.storage.folder import claim

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")


def capped(limit, size, *arguments):
    return subprocess.run(
        [sys.executable, "-m", "jsdmcheck", *arguments],
        preexec_fn=lambda: resource.setrlimit(limit, (size, size)),
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )


def test_a_job_above_a_ulimit_is_refused_at_once():
    size = ["--set", "design.n_sites=200000", "--set", "design.n_species=400"]
    done = capped(resource.RLIMIT_AS, 3 * 10**9, "simulate", *size)
    assert (done.returncode, "the limit here is 3.0 GB" in done.stderr) == (2, True), done.stderr


def test_the_limit_of_a_container_or_job_counts(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "CGROUP", tmp_path)
    Path("memory.max").write_text("max\n")
    assert limits.memory_limit() > 10**9
    Path("memory.max").write_text("500000000\n")
    with pytest.raises(InputError, match=r"needs about 0.6 GB, and the limit here is 0.5 GB"):
        limits.require_memory(6e8, "It")


def test_running_out_of_memory_is_no_verdict(monkeypatch):
    def greedy(*arguments):
        return bytearray(2**60)

    monkeypatch.setattr("jsdmcheck.engines.occupancy.fit", greedy)
    done = cli("recover", "occupancy", "--nsim", 2, "--jobs", 1, "--out", "out")
    assert (done.exit_code, "the memory ran out" in done.stderr) == (2, True)
    assert not Path("out/verdict.json").exists()


def test_a_report_that_does_not_fit_on_the_disk_loses_no_replicate():
    command = ["recover", "occupancy", "--nsim", "4", "--jobs", "1", "--out", "out"]
    done = capped(resource.RLIMIT_FSIZE, 20_000, *command)
    assert (done.returncode, "Cannot write out/VALIDATION.html" in done.stderr) == (2, True)
    assert [path.name for path in Path("out").glob("*") if path.name[0] != "."] == ["replicates"]
    assert "4 of 4 are already stored" in cli(*command).stderr


def test_a_killed_worker_is_explained():
    with pytest.raises(InputError, match="A worker was killed"):
        list(as_finished(lambda _: os.kill(os.getpid(), signal.SIGKILL), [1, 2], 2, "Work"))


def test_a_table_too_large_to_hold_is_refused_before_it_is_parsed(monkeypatch):
    monkeypatch.setattr(limits, "memory_limit", lambda: 10**6)
    Path("wide.csv").write_text(("0," * 999 + "0\n") * 100 + '"unclosed')
    with pytest.raises(InputError, match=r"Reading wide\.csv needs about"):
        read_table("wide.csv", "community")


def publish(folder, key, overwrite):
    files = dict.fromkeys(("table.csv", "figures/plot.png", "last.json"), key.encode())
    with claim(folder, "fit", key, files, overwrite) as held:
        held.publish(files)
    return [folder / name for name in files]


def dies_at(step, function):
    """Whether a forked process got as far as its n-th operation on files, and was killed there."""
    if not (child := os.fork()):
        steps = itertools.count()

        def watch(event, _):
            if event in ("open", "os.rename", "os.remove", "os.mkdir") and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(watch)
            function()
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def test_a_kill_at_any_step_of_replacing_a_run_leaves_no_mixture_that_looks_finished():
    for step in itertools.count():
        *others, last = publish(folder := Path(f"run-{step}"), "a", overwrite=False)
        killed = dies_at(step, lambda folder=folder: publish(folder, "b", overwrite=True))
        assert not last.exists() or {own.read_bytes() for own in others} == {last.read_bytes()}
        assert {own.read_bytes() for own in publish(folder, "b", overwrite=True)} == {b"b"}
        if not killed:
            break
    assert step > 20
