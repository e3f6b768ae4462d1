"""Planted checklists as the tables and the config that `sites` reads."""

import numpy as np
import pandas as pd
import yaml

from jsdmcheck.config.schema import ChecklistDesign, ChecklistStudy
from jsdmcheck.data.formula import quote
from jsdmcheck.model.community import INTERCEPT
from jsdmcheck.simulator.checklists import PlantedChecklists, slopes

FIRST_YEAR, SEASON_START, SEASON_DAYS = 2017, "05-15", 56
GRID_SIDE = 100


def checklist_tables(
    design: ChecklistDesign, planted: PlantedChecklists
) -> dict[str, pd.DataFrame]:
    own, habitat, effort = planted.checklists, slopes(design.occupancy), slopes(design.detection)
    starts = np.array([f"{FIRST_YEAR + year}-{SEASON_START}" for year in (0, 1)], "M8[D]")
    turn = np.arange(len(own)) % design.n_checklists
    labels = {"checklist": ("C", np.arange(len(own))), "locality": ("L", own.locality)}
    labels |= {"observer": ("O", np.asarray(own.observer)), "true_site": ("T", planted.site)}
    columns = {name: np.char.add(a, (1 + b).astype(str)) for name, (a, b) in labels.items()} | {
        "date": (starts[own.season] + turn * SEASON_DAYS // design.n_checklists).astype(str),
        "longitude": own.longitude,
        "latitude": own.latitude,
    }
    columns |= zip([*habitat, *effort], [*own.x.T[1:], *own.w.T[1:]], strict=True)
    species, cells = _species(design), planted.landscape.grid(GRID_SIDE)
    grid = np.column_stack([*planted.landscape.degrees(cells), planted.landscape.x(cells)[:, 1:]])
    terms = pd.MultiIndex.from_tuples(
        [("occupancy", term) for term in (INTERCEPT, *habitat)]
        + [("detection", term) for term in (INTERCEPT, *effort)],
        names=["part", "term"],
    )
    truth = pd.DataFrame(np.hstack([planted.beta, planted.alpha]).T, terms, species)
    return {
        "checklists": pd.DataFrame(columns | dict(zip(species, own.y.T.astype(int), strict=True))),
        "habitat": pd.DataFrame(grid, columns=["longitude", "latitude", *habitat]),
        "truth": truth.melt(
            var_name="species", value_name="truth", ignore_index=False
        ).reset_index(),
    }


def checklist_config(study: ChecklistStudy) -> bytes:
    design, seasons = study.design, {"train": FIRST_YEAR, "test": FIRST_YEAR + 1}
    effects = {"formula": design.occupancy, "detection": design.detection}
    content = {
        "name": study.name,
        "data": {"checklists": "checklists.csv", "habitat": "habitat.csv", **seasons}
        | {"species": _species(design)},
        "model": {k: f"~ {' + '.join(map(quote, slopes(own))) or 1}" for k, own in effects.items()},
        "sites": study.sites.model_dump(exclude_defaults=True),
        "seed": study.seed,
    }
    return yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode()


def _species(design: ChecklistDesign) -> list[str]:
    return [f"sp{j + 1:03}" for j in range(design.n_species)]
