"""Records at the sites of a prediction, on the scale on which the fit took its own."""

import numpy as np

from jsdmcheck.config.schema import Data
from jsdmcheck.data import joins
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.data.responses import as_fitted, families_of, read_values
from jsdmcheck.data.table import read_table
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.numerics.arrays import Floats


def read_given(
    source: object, dataset: Dataset, sites: list[str], site_column: str | None, decimal: str | None
) -> Floats:
    """A wide table. A blank cell, and a species or a site that it lacks, are not known."""
    survey, columns = dataset.survey, dataset.community.columns
    if dataset.community.visits:
        raise InputError(
            "--given does not apply to a model of detection, whose records are by visit."
        )
    table = read_table(source, "given", [*survey.species, *joins.id_headers("site")], decimal)
    found = {j: at for j, name in enumerate(survey.species) if (at := table.find(name)) is not None}
    own = joins.id_column(table, "site", site_column, survey.species)
    if own is None:
        raise joins.no_names(table, "site")
    for name in (name for at, name in enumerate(table.header) if at not in (own, *found.values())):
        raise InputError(
            f"{table.source}: {name!r} is not a species of the fit.{suggest(name, survey.species)} "
            "The table needs a column of sites, then a column for each species that is known."
        )
    names, row_of = (
        joins.unique_names(table, own, "site"),
        {name: i for i, name in enumerate(sites)},
    )
    if strangers := [name for name in names if name not in row_of]:
        raise InputError(
            f"{table.source} has {listing(strangers)}, which the table of sites lacks."
        )
    values, families = (
        np.full((len(sites), len(survey.species)), np.nan),
        families_of(survey.species, dataset.model),
    )
    data = Data(community=None, classes=survey.classes or None)
    for j, at in found.items():
        values[[row_of[name] for name in names], j] = read_values(
            table, at, families[j], data, "Correct it."
        )
    return (as_fitted(values, columns) - survey.centre) / survey.spread
