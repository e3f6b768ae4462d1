"""Shards, and a real Dask cluster on the loopback address. Neither may change a byte."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import OUTSIDE, REGRESSION, TINY, cli, options, program, results
from hypothesis import given
from hypothesis import strategies as st

import jsdmcheck
from jsdmcheck import InputError
from jsdmcheck.harness.cluster import connected
from jsdmcheck.harness.communities import CommunityExperiment
from jsdmcheck.harness.replicate import Address
from jsdmcheck.harness.shards import Shard

# Without factors it misses the associations, so there is a confirmation pass.
STUDY = ["recover", *options(TINY | {"model.factors": 0}), "--nsim", 22, "--jobs", 1]
POWER = ["power", "--vary", "n_sites=20,30", *options(TINY), "--nsim", 3, "--jobs", 1]


@given(st.integers(1, 300), st.integers(1, 40), st.integers(1, 3))
def test_shards_hold_every_replicate_once_and_are_even(nsim, parts, passes):
    held = [Shard(i + 1, parts, passes).addresses(nsim) for i in range(parts)]
    every = [Address(r + 1, n + 1) for r in range(passes) for n in range(nsim)]
    assert sorted(address for own in held for address in own) == every
    assert max(map(len, held)) - min(map(len, held)) <= passes


def in_shards(command, parts, *extra):
    for number in range(1, parts + 1):
        done = cli(*command, "--shard", f"{number}/{parts}", "--out", "shards", *extra)
        assert done.exit_code == 0, done.output


@pytest.mark.parametrize(
    ("command", "parts", "extra", "fitted_in_merge"),
    [
        (STUDY, 3, [], 22),
        (STUDY, 2, ["--shard-passes", 2], 0),
        (POWER, 4, [], 0),
        (
            ["recover", "--engine", program("moody"), *options(REGRESSION), "--nsim=8", "--jobs=1"],
            2,
            [],
            0,
        ),
    ],
)
def test_merged_shards_are_the_local_run(command, parts, extra, fitted_in_merge, monkeypatch):
    local = cli(*command, "--out", "local")
    in_shards(command, parts, *extra)
    fitted, run = [], CommunityExperiment.run
    monkeypatch.setattr(
        CommunityExperiment, "run", lambda self, at: fitted.append(at) or run(self, at)
    )
    merged = cli(*command, "--merge", shutil.move("shards", "copied"), "--out", "merged")
    assert (merged.exit_code, len(fitted)) == (local.exit_code, fitted_in_merge)
    assert results("merged") == results("local") != {}


def test_a_merge_refuses_shards_that_are_not_the_whole_run():
    small = [*STUDY, "--nsim", 4]

    def refused(message, *extra):
        done = cli(*small, "--merge", "shards", "--out", "merged", *extra)
        assert (done.exit_code, message in done.stderr) == (2, True), done.output
        assert not Path("merged").exists()

    refused("no finished shard")
    in_shards(small, 3)
    refused("another run", "--seed", 2)
    refused("of 4 replicates, not of 5", "--nsim", 5)
    refused("not both", "--shard", "1/3")
    refused("1/3 is there twice", "--merge", shutil.copytree("shards/shard-1-of-3", "copy"))
    cli(*small, "--shard", "1/2", "--out", "halves")
    refused("of 2 parts, and some of 3", "--merge", "halves")
    next(Path("shards/shard-3-of-3").rglob("*.npz")).write_bytes(b"PK")
    refused("replicate 1:3 is missing or damaged")
    Path("shards/shard-2-of-3/shard.json").write_text("{")
    refused("is damaged")
    Path("shards/shard-2-of-3/shard.json").unlink()
    refused("missing or unfinished: 2.")


@pytest.mark.parametrize("text", ["0/4", "5/4", "3", "1/0", "a/b"])
def test_a_bad_shard_is_refused(text):
    done = cli("recover", "--shard", text)
    assert (done.exit_code, "from 1 to N" in done.stderr) == (2, True)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Dask:
    """The real commands, each in an empty folder of its own."""

    def __init__(self, folder):
        self.folder, self.processes = folder, []

    def start(self, *arguments):
        (home := self.folder / f"machine-{len(self.processes)}").mkdir()
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        command += ["--dashboard-address", "127.0.0.1:0"]
        environment = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(home)}
        self.processes.append(
            subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.DEVNULL)
        )
        return self.processes[-1]

    def start_scheduler(self):
        file = self.folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", str(file))
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start_worker(self, threads=1):
        return self.start("worker", self.address, "--nthreads", str(threads), "--no-nanny")


@pytest.fixture
def dask(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    own = Dask(tmp_path_factory.mktemp("dask"))
    try:
        own.start_scheduler()
        with distributed.Client(own.address, set_as_default=False) as own.client:
            yield own
    finally:
        for process in own.processes:
            process.kill()
            process.wait()


@pytest.fixture
def meanwhile():
    pool = ThreadPoolExecutor(1)
    yield pool.submit
    pool.shutdown(wait=False)


def stored(out):
    return len(list(Path(out).glob("replicates/*/*.npz")))


def recover(out, **arguments):
    arguments = {"nsim": 60, "settings": TINY | {"model.factors": 0}, "jobs": 1} | arguments
    return jsdmcheck.recover(out=out, quiet=True, **arguments)


def test_two_workers_give_the_local_results_even_if_one_is_killed(dask, meanwhile, monkeypatch):
    victim, _ = dask.start_worker(), dask.start_worker(threads=2)
    recover("local")
    monkeypatch.setattr(CommunityExperiment, "run", None)  # Nothing more can be fitted here.
    dask.client.wait_for_workers(2, timeout=120)
    recover("whole", scheduler=dask.address)
    fitted = dask.client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert min(fitted.values()) > 0

    running = meanwhile(recover, "killed", scheduler=dask.address)
    wait_for(lambda: stored("killed") >= 10)
    victim.kill()
    at_death = stored("killed")
    running.result(timeout=120)
    assert at_death < stored("killed")
    assert results("whole") == results("killed") == results("local") != {}


def test_a_late_lone_worker_runs_a_script_that_is_not_on_its_disk(dask, meanwhile, monkeypatch):
    engine = program("moody", shutil.copy(OUTSIDE, "mine.py"))
    arguments = {"nsim": 6, "settings": REGRESSION, "engine": engine}
    recover("local", **arguments)
    monkeypatch.setattr(CommunityExperiment, "run", None)
    running = meanwhile(recover, "remote", scheduler=dask.address, **arguments)
    wait_for(Path("remote").exists)
    dask.start_worker()
    running.result(timeout=120)
    assert results("remote") == results("local")
    assert "errors.log" in results("remote")

    monkeypatch.setattr("jsdmcheck.harness.cluster.numerical_version", lambda: "another")
    with pytest.raises(InputError, match="numerical code differs"):
        recover("refused", scheduler=dask.address, **arguments)


def test_a_replicate_that_kills_its_workers_or_a_lost_scheduler_ends_the_run(dask, meanwhile):
    class Deadly:
        key = "deadly"

        def prepare(self):
            pass

        def run(self, address):
            os._exit(1)

    def attempt():
        with connected(dask.address) as cluster:
            return list(cluster.attempts(Deadly(), [Address(1, 1)], ""))

    dask.client.run_on_scheduler(
        lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0)
    )
    dask.start_worker()
    with pytest.raises(InputError, match="when they died"):
        meanwhile(attempt).result(timeout=120)

    running = meanwhile(attempt)
    wait_for(
        lambda: dask.client.run_on_scheduler(
            lambda dask_scheduler: any(
                task.state in ("queued", "no-worker") for task in dask_scheduler.tasks.values()
            )
        )
    )
    dask.client.close()
    dask.scheduler.terminate()
    with pytest.raises(InputError, match="was lost"):
        running.result(timeout=120)


def test_an_address_that_is_no_scheduler_is_bad_input():
    pytest.importorskip("distributed")
    done = cli("recover", "--scheduler", "nonsense://127.0.0.1:1")
    assert (done.exit_code, "No Dask scheduler" in done.stderr) == (2, True)


def test_a_missing_dask_gets_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = cli("recover", "--scheduler", "tcp://127.0.0.1:1")
    assert (done.exit_code, "[cluster]" in done.stderr) == (2, True)
