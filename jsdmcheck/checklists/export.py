"""Sites and maps as tables that other tools, and `fit`, can read."""

import numpy as np
import pandas as pd
from scipy.special import expit

from jsdmcheck.checklists.comparison import Outcome
from jsdmcheck.checklists.partition import Partition
from jsdmcheck.data.checklists.picture import Picture
from jsdmcheck.data.checklists.read import ChecklistSet
from jsdmcheck.model import earth
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.groups import group_means


def site_names(partition: Partition) -> np.ndarray:
    """Blank for a checklist that the method drops."""
    return np.where(partition.kept, np.char.add("S", (partition.site + 1).astype(str)), "")


def partitions_table(data: ChecklistSet, partitions: dict[str, Partition]) -> pd.DataFrame:
    where = {"longitude": data.train.longitude, "latitude": data.train.latitude}
    sites = {method: site_names(own) for method, own in partitions.items()}
    return pd.DataFrame({"checklist": data.names, **where, **sites})


def sites_table(data: ChecklistSet, partition: Partition) -> pd.DataFrame:
    """A row for each visit. The position and the habitat are its site's, and so repeat."""
    kept, train = partition.kept, data.train
    site, formula = partition.site[kept], data.coding.formula
    points = earth.centres(train.longitude[kept], train.latitude[kept], site)
    columns = {"site": site_names(partition)[kept], "checklist": np.array(data.names)[kept]}
    columns |= zip(("longitude", "latitude"), earth.in_degrees(points), strict=True)
    for name, values in data.variables.items():
        columns[name] = values[kept]
        if name in formula.variables:
            columns[name] = _of_site(values[kept], site, name in formula.categories)[site]
    records = pd.DataFrame(train.y[kept], columns=data.species).astype("Int8")
    table = pd.concat([pd.DataFrame(columns), records], axis=1)
    return table.iloc[np.argsort(site, kind="stable")].reset_index(drop=True)


def visits_table(data: ChecklistSet, partition: Partition) -> pd.DataFrame:
    """A variable of both formulas has its site's mean in sites.csv, and its own value here."""
    own = {name: data.variables[name] for name in data.visit_coding.formula.variables}
    return pd.DataFrame({"site": site_names(partition), "checklist": data.names, **own})[
        partition.kept
    ]


def _of_site(values: np.ndarray, site: np.ndarray, is_category: bool) -> np.ndarray:
    """The mean, or the commonest level."""
    if values.dtype.kind == "f" and not is_category:
        return group_means(values[:, None], site)[:, 0]
    return pd.crosstab(site, values).idxmax(axis=1).to_numpy()


def occupancy(picture: Picture, outcome: Outcome) -> Floats:
    """At the surveyed pixels."""
    return expit(picture.x @ outcome.coefficients[: picture.x.shape[1]])


def map_table(data: ChecklistSet, picture: Picture, outcomes: list[Outcome]) -> pd.DataFrame:
    """A species whose fit is flagged has no column: this file could not carry the warning."""
    layers = {
        data.species[o.species]: occupancy(picture, o).round(3) for o in outcomes if not o.flag
    }
    where = pd.DataFrame(picture.centres[picture.surveyed], columns=list(picture.axes))
    return pd.concat([where, pd.DataFrame(layers)], axis=1)
