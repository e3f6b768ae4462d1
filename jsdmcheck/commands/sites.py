"""Checklists to sites to occupancy, with the methods compared."""

import time
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from jsdmcheck.checklists import comparison, export
from jsdmcheck.checklists.comparison import Contest, Outcome
from jsdmcheck.checklists.holdout import Holdout
from jsdmcheck.checklists.methods import BASELINE, METHODS, ORACLE, SAME_OBSERVER, Sorter
from jsdmcheck.checklists.partition import Partition
from jsdmcheck.config.load import Settings, Source, load, with_options
from jsdmcheck.config.schema import SitesConfig
from jsdmcheck.data.checklists.read import ChecklistSet, read_checklists
from jsdmcheck.errors import InputError
from jsdmcheck.fingerprint import content_digest
from jsdmcheck.harness.parallel import as_finished
from jsdmcheck.limits import cores
from jsdmcheck.progress import note, verbose
from jsdmcheck.report.sites import MOST_MAPS, headline, map_file, sites_pages
from jsdmcheck.seeds import SITES, generator
from jsdmcheck.storage.folder import claim, default_folder
from jsdmcheck.storage.formats import csv_bytes
from jsdmcheck.storage.provenance import numerical_version, run_record

TABLES = ("sites", "visits", "partitions", "scores", "estimates", "map", "methods")
FILES = ("report.md", "report.html", "joint.yaml", "run.json", *(f"{name}.csv" for name in TABLES))
DIGITS = {
    "sites": 10,
    "visits": 10,
    "partitions": 10,
    "map": 10,
}  # These are read again, or hold coordinates.
# Below these, starting workers takes longer than the work.
SHARED_CHECKLISTS, SHARED_CELLS, SHARED_MAPS = 20_000, 50_000, 16
BATCHES_PER_JOB = 4


@dataclass(frozen=True)
class SiteComparison:
    methods: pd.DataFrame  # methods.csv
    sites: pd.DataFrame  # sites.csv
    tables: dict[str, pd.DataFrame]  # every CSV file, under its name
    summary: str
    folder: Path


def sites(
    config: Source,
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    jobs: int | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> SiteComparison:
    """Sort checklists into sites by each method, fit each species' occupancy, and compare.

    `config` is a path, or a mapping whose tables may be data frames.
    """
    started, jobs = time.monotonic(), cores(jobs)
    with verbose(not quiet):
        own = load(SitesConfig, config, with_options(settings, seed=seed))
        data = read_checklists(own.data, own.model)
        methods, use, notes = _methods(own, data)
        size = f"Read {len(data.train):,} checklists to fit, and {len(data.species):,} species."
        note("\n  ".join([size, *notes]))
        path = default_folder(out, own.name, "sites")
        with claim(path, "sites", _key(own, data), FILES, overwrite) as folder:
            contest = _contest(own, data, methods, jobs)
            outcomes = _outcomes(contest, jobs)
            tables, maps = _tables(data, contest, outcomes, use), _maps(data, outcomes, jobs)
            files = {f"{n}.csv": csv_bytes(table, DIGITS.get(n, 6)) for n, table in tables.items()}
            folder.publish(
                maps
                | sites_pages(own, data, contest, tables, maps, use=use, notes=notes)
                | {"joint.yaml": _joint_config(own, data)}
                | {"run.json": run_record(own, started, jobs=jobs)}
                | files
            )
    named = {f"{name}.csv": table for name, table in tables.items()}
    summary = headline(tables["methods"], len(data.species))
    return SiteComparison(tables["methods"], tables["sites"], named, summary, path)


def _methods(config: SitesConfig, data: ChecklistSet) -> tuple[list[str], str, list[str]]:
    """Those to run, the one to export, and all the notes."""
    asked, use = config.sites.methods, config.sites.use
    needs = {SAME_OBSERVER: "a column of observers"} if data.train.observer is None else {}
    needs |= {ORACLE: "a season under data.test"} if data.test is None else {}
    for method in sorted(needs.keys() & {*(asked or ()), use}):
        raise InputError(f"The method {method} needs {needs[method]}.")
    if use == ORACLE:
        raise InputError(f"{ORACLE} has other sites for each species, so it cannot be sites.use.")
    usable = [own for own in asked or () if own != ORACLE]
    exported = use or (usable[0] if usable and BASELINE not in usable else BASELINE)
    chosen = {*(asked or METHODS), exported, BASELINE} - needs.keys()
    skipped = [f"{method} was not run: it needs {what}." for method, what in needs.items()]
    return [own for own in METHODS if own in chosen], exported, data.notes + skipped * (not asked)


def _key(config: SitesConfig, data: ChecklistSet) -> str:
    settings = config.model_dump(include={"model", "sites", "seed"})
    return content_digest(numerical_version(), data.train, data.test, data.picture, settings)


def _contest(config: SitesConfig, data: ChecklistSet, methods: list[str], jobs: int) -> Contest:
    work = partial(_candidates, Sorter(data.train, config.sites), config.seed)
    jobs = jobs if len(data.train) > SHARED_CHECKLISTS else 1
    found = dict(as_finished(work, methods[::-1], jobs, "Sites"))  # The slow ones are last.
    holdout = Holdout.of(data.train, data.test, config.sites) if data.test else None
    return Contest(data.train, holdout, {method: found[method] for method in methods}, config.seed)


def _candidates(sorter: Sorter, seed: int, method: str) -> tuple[str, list[Partition]]:
    return method, sorter.candidates(method, generator(seed, SITES))


def _outcomes(contest: Contest, jobs: int) -> list[Outcome]:
    count = contest.train.y.shape[1]
    jobs = jobs if contest.train.y.size > SHARED_CELLS else 1
    batches = min(BATCHES_PER_JOB * jobs, count)
    species = [range(first, count, batches) for first in range(batches)]
    found = as_finished(contest.outcomes, species, jobs, "Occupancy")
    return sorted((own for batch in found for own in batch), key=attrgetter("species"))


def _tables(
    data: ChecklistSet, contest: Contest, outcomes: list[Outcome], use: str
) -> dict[str, pd.DataFrame]:
    shared = {method: own[0] for method, own in contest.partitions.items() if method != ORACLE}
    scores = comparison.scores_table(data, contest, outcomes)
    tables = {
        "sites": export.sites_table(data, shared[use]),
        "visits": export.visits_table(data, shared[use]),
        "partitions": export.partitions_table(data, shared),
        "scores": scores,
        "estimates": comparison.estimates_table(data, outcomes),
    }
    if data.picture:
        used = [own for own in outcomes if own.method == use]
        tables["map"] = export.map_table(data, data.picture, used)
    return tables | {"methods": comparison.methods_table(contest, outcomes, scores)}


def _maps(data: ChecklistSet, outcomes: list[Outcome], jobs: int) -> dict[str, bytes]:
    if data.picture is None:
        return {}
    by_species = {j: list(own) for j, own in groupby(outcomes, attrgetter("species"))}
    detections = np.nansum(data.train.y, axis=0)
    commonest = [j for j in np.argsort(-detections, kind="stable")[:MOST_MAPS] if detections[j]]
    work = [(data.picture, data.species[j], by_species[j]) for j in commonest]
    found = as_finished(map_file, work, jobs if len(work) > SHARED_MAPS else 1, "Maps")
    return dict(sorted(item for files in found for item in files.items()))


def _joint_config(config: SitesConfig, data: ChecklistSet) -> bytes:
    tables = {
        "community": "sites.csv",
        "visits": "visits.csv",
        "layout": "wide",
        "site_column": "site",
    }
    content = {
        "name": config.name,
        "data": tables | {"visit_column": "checklist", "species": data.species},
        "model": {"formula": config.model.formula, "detection": config.model.detection or "~ 1"},
    }
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode()
