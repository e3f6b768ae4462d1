"""One simulated data set, in the form that fit reads."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from jsdmcheck.commands.study import Origin, Plan
from jsdmcheck.config.load import Settings, Source, with_options
from jsdmcheck.harness.communities import identified_rows
from jsdmcheck.harness.replicate import Address
from jsdmcheck.progress import verbose
from jsdmcheck.seeds import TEMPLATE, generator
from jsdmcheck.simulator.plant import Planted
from jsdmcheck.simulator.surfaces import surfaces
from jsdmcheck.storage.folder import claim, default_folder
from jsdmcheck.storage.formats import csv_bytes

DIGITS = 10


@dataclass(frozen=True)
class Simulation:
    community: pd.DataFrame  # wide, or long if the design has visits
    sites: pd.DataFrame
    traits: pd.DataFrame
    truth: pd.DataFrame
    folder: Path
    visits: pd.DataFrame | None = None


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
        planted = plan.experiment.data(Address(1, 1))
        tables = simulated_tables(plan, planted)
    files = {f"{name}.csv": csv_bytes(table, DIGITS) for name, table in tables.items()}
    if planted.species.tree:
        files["tree.nwk"] = planted.species.tree.newick.encode()
    if maps := surfaces(plan.experiment.scenario, generator(plan.study.seed, TEMPLATE)):
        from jsdmcheck.report.spatial_figures import surface_maps

        files["surfaces.png"] = surface_maps(maps)
    files["config.yaml"] = _config(plan)
    path = default_folder(out, plan.study.name, "simulate")
    with claim(path, "simulate", plan.experiment.key, files, overwrite) as folder:
        folder.publish(files)
    return Simulation(**tables, folder=path)


def simulated_tables(plan: Plan, planted: Planted) -> dict[str, pd.DataFrame]:
    rows = identified_rows(plan.experiment.scenario, planted.community)
    truth = pd.DataFrame(rows.labels(planted.community))
    truth.insert(3, "truth", rows.values(planted.truth)[:, 0])
    traits = planted.species.traits
    return (_by_visit(planted) if planted.detections else {"community": _wide(planted)}) | {
        "sites": pd.DataFrame({"site": planted.sites.names, **planted.sites.variables}),
        "traits": pd.DataFrame({"species": traits.names, **traits.variables}),
        "truth": truth,
    }


def _wide(planted: Planted) -> pd.DataFrame:
    columns = planted.community.columns
    y, log_abundance = np.hsplit(planted.community.y.copy(), [columns.n_species])
    y[:, list(columns.hurdles)] = np.nan_to_num(np.exp(log_abundance))
    table = pd.DataFrame(y, columns=planted.species.traits.names)
    table = table.astype({name: int for name in table if (table[name] % 1 == 0).all()})
    return pd.concat([pd.Series(planted.sites.names, name="site"), table], axis=1)


def _by_visit(planted: Planted) -> dict[str, pd.DataFrame]:
    """Detections only, as a field notebook has them, and the list of the visits."""
    assert planted.detections and planted.visits
    site = pd.Series(np.array(planted.sites.names)[planted.detections.site])
    visits = pd.DataFrame({"site": site, "visit": site.groupby(site).cumcount() + 1})
    visit, species = np.nonzero(planted.detections.y == 1)
    names = np.array(planted.species.traits.names)[species]
    return {
        "community": visits.iloc[visit].assign(species=names, count=1).reset_index(drop=True),
        "visits": visits.assign(**planted.visits.variables),
    }


def _config(plan: Plan) -> bytes:
    scenario = plan.experiment.scenario
    data: dict[str, object] = {name: f"{name}.csv" for name in ("community", "sites", "traits")}
    if scenario.rho is not None:
        data["tree"] = "tree.nwk"
    if scenario.model.detection is not None:
        data["visits"] = "visits.csv"
    if scenario.fieldwork:  # A species that was never detected has no row, but is still fitted.
        data["species"] = scenario.species.names
    if "ordinal" in scenario.families:
        data["classes"] = list(range(scenario.classes))
    if {"gaussian", "hurdle"} & set(scenario.families):  # So that estimates match truth.csv.
        data["standardise"] = False
    model = {"family": scenario.model.family} | scenario.model.model_dump(exclude_defaults=True)
    content = {"name": plan.study.name, "data": data, "model": model, "seed": plan.study.seed}
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode()
