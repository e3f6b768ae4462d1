"""Regenerate results/: every bundled design's verdict, the power study, and the calibration."""

import shutil
import sys
from pathlib import Path

import jsdmcheck
from jsdmcheck.config.load import bundled_designs
from jsdmcheck.storage.formats import csv_bytes

RESULTS, RUNS = Path("results"), Path("runs", "validate")
SMALL_FILES = ("VALIDATION.md", "verdict.json", "recovery.csv", "POWER.md")
MASTER_SEEDS = range(1, 21)


def record(command, name, *arguments, **options):
    result = command(*arguments, out=RUNS / name, overwrite=True, **options)
    (RESULTS / name).mkdir(parents=True, exist_ok=True)
    for path in (result.folder / file for file in SMALL_FILES):
        if path.exists():
            shutil.copy(path, RESULTS / name)
    print(f"{name}: {result.summary}", flush=True)


def record_seeds():
    """How often chance alone makes a sound sampler OPEN."""
    lines = ["seed,verdict,passed_first_time,passed"]
    for seed in MASTER_SEEDS:
        result = jsdmcheck.recover(seed=seed, out=RUNS / f"seed-{seed}", overwrite=True, quiet=True)
        rows = result.rows[result.rows.interpreted]
        at_once = (rows.result == "passed").sum()
        lines.append(f"{seed},{result.verdict},{at_once},{rows.passed.sum()}")
        print(lines[-1], flush=True)
    (RESULTS / "default-seeds.csv").write_text("\n".join(lines) + "\n")


def main():
    for design in bundled_designs():
        record(jsdmcheck.recover, design, design)
    record(jsdmcheck.recover, "default-15-sites", settings={"design.n_sites": 15})
    record(jsdmcheck.recover, "default-hmsc-priors", settings={"model.priors": "hmsc"})
    record(jsdmcheck.power, "default-power", vary={"n_sites": None}, estimand="latcor")
    record_seeds()
    checks = jsdmcheck.selftest(draws=1000, each_part=True)
    (RESULTS / "calibration.csv").write_bytes(csv_bytes(checks))
    print(checks.to_string())
    return not checks.passed.all()


if __name__ == "__main__":
    sys.exit(main())
