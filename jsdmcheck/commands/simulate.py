"""One simulated data set, in the form that fit reads."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from jsdmcheck.commands.study import Origin, Plan
from jsdmcheck.config.load import Settings, Source, with_options
from jsdmcheck.harness.replicate import Address, identified_rows
from jsdmcheck.harness.store import experiment_key
from jsdmcheck.progress import verbose
from jsdmcheck.simulator.plant import Planted
from jsdmcheck.storage.folder import claim, default_folder
from jsdmcheck.storage.formats import csv_bytes

DIGITS = 10


@dataclass(frozen=True)
class Simulation:
    community: pd.DataFrame  # wide, or long if the design has several visits
    sites: pd.DataFrame
    traits: pd.DataFrame
    truth: pd.DataFrame
    folder: Path


def simulate(
    design: Source | None = None,
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Simulation:
    """Write the data of a design's first replicate, its truth, and a config that fits it."""
    with verbose(not quiet):
        plan = Origin(design, None, with_options(settings, seed=seed)).plan()
        tables = simulated_tables(plan)
    files = {f"{name}.csv": csv_bytes(table, DIGITS) for name, table in tables.items()}
    files["config.yaml"] = _config(plan)
    path = default_folder(out, plan.study.name, "simulate")
    with claim(path, "simulate", experiment_key(plan.experiment), files, overwrite) as folder:
        folder.publish(files)
    return Simulation(**tables, folder=path)


def simulated_tables(plan: Plan) -> dict[str, pd.DataFrame]:
    planted = plan.experiment.data(Address(1, 1))
    rows = identified_rows(plan.experiment.scenario, planted.community)
    truth = pd.DataFrame(rows.labels(planted.community))
    truth.insert(3, "truth", rows.values(planted.truth)[:, 0])
    return {
        "community": _long(planted) if plan.experiment.scenario.visits > 1 else _wide(planted),
        "sites": pd.DataFrame({"site": planted.sites.names, **planted.sites.variables}),
        "traits": pd.DataFrame({"species": planted.traits.names, **planted.traits.variables}),
        "truth": truth,
    }


def _wide(planted: Planted) -> pd.DataFrame:
    columns = planted.community.columns
    y, log_abundance = np.hsplit(planted.community.y.copy(), [columns.n_species])
    y[:, list(columns.hurdles)] = np.nan_to_num(np.exp(log_abundance))
    table = pd.DataFrame(y, columns=planted.traits.names)
    table = table.astype({name: int for name in table if (table[name] % 1 == 0).all()})
    return pd.concat([pd.Series(planted.sites.names, name="site"), table], axis=1)


def _long(planted: Planted) -> pd.DataFrame:
    """Detections only, as a field notebook has them."""
    assert planted.detections is not None
    site, visit, species = np.nonzero(planted.detections.swapaxes(0, 1))
    return pd.DataFrame(
        {
            "site": np.array(planted.sites.names)[site],
            "visit": visit + 1,
            "species": np.array(planted.traits.names)[species],
            "count": 1,
        }
    )


def _config(plan: Plan) -> bytes:
    scenario = plan.experiment.scenario
    data: dict[str, object] = {name: f"{name}.csv" for name in ("community", "sites", "traits")}
    if scenario.visits > 1:  # A species that was never detected has no row, but is still fitted.
        data["species"] = scenario.species.names
    if "ordinal" in scenario.families:
        data["classes"] = list(range(scenario.classes))
    if {"gaussian", "hurdle"} & set(scenario.families):  # So that estimates match truth.csv.
        data["standardise"] = False
    model = {"family": scenario.model.family} | scenario.model.model_dump(exclude_defaults=True)
    content = {"name": plan.study.name, "data": data, "model": model, "seed": plan.study.seed}
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode()
