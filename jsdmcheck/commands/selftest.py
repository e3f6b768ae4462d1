"""Prove that this installation is right."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from jsdmcheck.commands.recover import Recovery, recover
from jsdmcheck.errors import InputError
from jsdmcheck.harness.calibration.cases import CASES, PART_CASES, Case
from jsdmcheck.harness.calibration.ranks import FALSE_ALARM, calibrate
from jsdmcheck.harness.gate import FAILED
from jsdmcheck.limits import cores
from jsdmcheck.progress import verbose

MIN_DRAWS = 50
NSIM = 40

type Check = tuple[str, bool, str]


def selftest(
    *,
    draws: int = 250,
    each_part: bool = False,
    seed: int | None = None,
    jobs: int | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Calibrate the sampler on `draws` draws from the prior, and try the harness on known cases.

    The families and parts of the model are calibrated together and, with `each_part`, one by one.
    Returns one row per check, with the columns check, passed and detail.
    """
    seed = 1 if seed is None else seed
    if draws < MIN_DRAWS or seed < 0:
        raise InputError(f"Calibration needs at least {MIN_DRAWS} draws, and a seed of 0 or more.")
    with verbose(not quiet), tempfile.TemporaryDirectory() as folder:
        checks = [
            *_calibration(CASES + PART_CASES * each_part, draws, seed, cores(jobs)),
            *_recovery(Path(folder), seed, jobs, quiet),
        ]
    return pd.DataFrame(checks, columns=["check", "passed", "detail"])


def _calibration(cases: Sequence[Case], draws: int, seed: int, jobs: int) -> Iterator[Check]:
    for case in cases:
        found = calibrate(case, draws, seed, jobs)
        detail = (
            f"{found.draws} draws, {found.quantities} quantities; the least uniform is "
            f"{found.worst}, adjusted p = {found.p_value:.3f} (fails below {FALSE_ALARM})"
        )
        yield f"calibration: {case.name}", found.passed, detail


def _recovery(folder: Path, seed: int, jobs: int | None, quiet: bool) -> Iterator[Check]:
    right, wrong = (
        recover(name, out=folder / name, nsim=NSIM, seed=seed, jobs=jobs, quiet=quiet)
        for name in ("default", "omitted")
    )
    assert isinstance(right, Recovery) and isinstance(wrong, Recovery)
    yield "recovery of the default design", right.verdict == "DONE", right.summary.splitlines()[0]
    # A class is "failed" only in a run that converged, so the control fails for the right reason.
    status = wrong.classes.set_index("class").status["latcor"]
    yield (
        "negative control: an omitted driver",
        status == FAILED,
        f"latcor is {status}, and must fail",
    )
    page = (right.folder / "VALIDATION.html").read_text(encoding="utf-8")
    figures = page.count("data:image/png")
    yield "report", right.verdict in page and figures > 0, f"rendered with {figures} figures"
