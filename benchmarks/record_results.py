"""Regenerate results/, or the parts of it that are named: verdicts, power studies, calibration."""

import shutil
from functools import partial
from pathlib import Path

import checklist_auc
import click
import conditional_prediction
import likelihood_methods
import ratio_tests
import regressions
import verdict_table

import jsdmcheck
from jsdmcheck.config.load import bundled_designs
from jsdmcheck.storage.formats import csv_bytes

RESULTS, RUNS = Path("results"), Path("runs", "validate")
SMALL_FILES = (
    "VALIDATION.md",
    "verdict.json",
    "recovery.csv",
    "POWER.md",
    "CROSSCHECK.md",
    "crosscheck.csv",
)
MASTER_SEEDS = range(1, 21)


def record(command, name, **options):
    result = command(out=RUNS / name, overwrite=True, **options)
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


def record_calibration():
    checks = jsdmcheck.selftest(draws=1000, each_part=True)
    (RESULTS / "calibration.csv").write_bytes(csv_bytes(checks))
    print(checks.to_string())
    print(f"calibration: {checks.passed.sum()} of {len(checks)} checks pass", flush=True)


VERDICTS = {name: {"design": name} for name in bundled_designs()} | {
    "default-15-sites": {"settings": {"design.n_sites": 15}},
    "default-hmsc-priors": {"settings": {"model.priors": "hmsc"}},
    "areal-as-point-equal": {"design": "areal-as-point", "settings": {"design.area": "1.6"}},
}
POWERS = {
    "default-power": {"vary": {"n_sites": None}, "estimand": "latcor"},
    "phylogeny-power": {
        "design": "phylogeny",
        "vary": {"n_species": [10, 20, 40]},
        "estimand": "rho",
    },
    "spatial-power": {
        "design": "spatial",
        "vary": {"n_sites": [100, 200, 400]},
        "estimand": "spatialcor",
        "nsim": 40,
    },
}
# These need R, so they come last. Without a model section, each engine has its own factors.
CROSSCHECKS = {
    "crosscheck-glmmtmb": {"engines": ["gibbs", "glmmtmb"], "nsim": 16, "settings": {"model": {}}},
    "crosscheck-hmsc": {
        "engines": ["gibbs", "hmsc"],
        "nsim": 6,
        "settings": {"sampler": {"warmup": 3000, "draws": 1000, "thin": 25}},
    },
}
PARTS = {
    **{name: partial(record, jsdmcheck.recover, name, **own) for name, own in VERDICTS.items()},
    **{name: partial(record, jsdmcheck.power, name, **own) for name, own in POWERS.items()},
    "seeds": record_seeds,
    "calibration": record_calibration,
    "checklists-auc": checklist_auc.record,
    "conditional": conditional_prediction.record,
    "methods": likelihood_methods.record,
    "ratio-tests": ratio_tests.record,
    "regressions": regressions.record,
    **{name: partial(record, jsdmcheck.crosscheck, name, **o) for name, o in CROSSCHECKS.items()},
}


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(PARTS)))
def main(names):
    for name in names or PARTS:
        PARTS[name]()
    verdict_table.record()


if __name__ == "__main__":
    main()
