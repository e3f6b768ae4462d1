"""One simulated data set, in the form that fit reads."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from jsdmcheck.commands.study import MethodPlan, Origin, Plan
from jsdmcheck.config.load import Settings, Source, with_options
from jsdmcheck.fingerprint import digest
from jsdmcheck.harness.communities import identified_rows
from jsdmcheck.harness.replicate import Address
from jsdmcheck.limits import require_memory
from jsdmcheck.progress import verbose
from jsdmcheck.seeds import TEMPLATE, generator
from jsdmcheck.simulator.checklist_files import checklist_config, checklist_tables
from jsdmcheck.simulator.plant import Planted
from jsdmcheck.simulator.surfaces import surfaces
from jsdmcheck.storage.folder import claim, default_folder
from jsdmcheck.storage.formats import csv_bytes

DIGITS = 10
BYTES_PER_CELL = 100


@dataclass(frozen=True)
class Simulation:
    community: pd.DataFrame  # wide, or long if the design has visits
    sites: pd.DataFrame
    traits: pd.DataFrame
    truth: pd.DataFrame
    folder: Path
    visits: pd.DataFrame | None = None

    @property
    def summary(self) -> str:
        return f"Simulated {len(self.sites):,} sites and {len(self.traits):,} species."


@dataclass(frozen=True)
class SimulatedChecklists:
    checklists: pd.DataFrame
    habitat: pd.DataFrame
    truth: pd.DataFrame
    folder: Path

    @property
    def summary(self) -> str:
        return f"Simulated {len(self.checklists):,} checklists in two seasons."


def simulate(
    design: Source | None = None,
    *,
    out: str | Path | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    overwrite: bool = False,
    quiet: bool = False,
) -> Simulation | SimulatedChecklists:
    """Write the data of a design's first replicate, its truth, and a config that fits it."""
    with verbose(not quiet):
        _, plan = Origin(design, None, with_options(settings, seed=seed)).variants()[0]
        tables, others = _of_community(plan) if isinstance(plan, Plan) else _of_checklists(plan)
    files = {f"{name}.csv": csv_bytes(table, DIGITS) for name, table in tables.items()} | others
    path, key = default_folder(out, plan.study.name, "simulate"), digest(*files.values())
    with claim(path, "simulate", key, files, overwrite) as folder:
        folder.publish(files)
    return (Simulation if isinstance(plan, Plan) else SimulatedChecklists)(**tables, folder=path)


def _of_community(plan: Plan) -> tuple[dict[str, pd.DataFrame], dict[str, bytes]]:
    planted, files = plan.experiment.data(Address(1, 1)), {}
    if planted.species.tree:
        files["tree.nwk"] = planted.species.tree.newick.encode()
    if maps := surfaces(plan.experiment.scenario, generator(plan.study.seed, TEMPLATE)):
        from jsdmcheck.report.spatial_figures import surface_maps

        files["surfaces.png"] = surface_maps(maps)
    return simulated_tables(plan, planted), files | {"config.yaml": _config(plan)}


def _of_checklists(plan: MethodPlan) -> tuple[dict[str, pd.DataFrame], dict[str, bytes]]:
    design = plan.study.design
    require_memory(BYTES_PER_CELL * design.n_checklists * design.n_species, "This data set")
    planted = plan.experiment.data(Address(1, 1), design.n_species)
    return checklist_tables(design, planted), {"config.yaml": checklist_config(plan.study)}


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
