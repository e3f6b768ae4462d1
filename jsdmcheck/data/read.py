"""Read the tables that a config names, and join them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jsdmcheck.config.schema import MAX_SITES, MAX_SPECIES, Analysis, Data, Model
from jsdmcheck.data import joins
from jsdmcheck.data.coding import natural_order
from jsdmcheck.data.dataset import Dataset, Survey, VisitRecords
from jsdmcheck.data.expression import Variables
from jsdmcheck.data.formula import Formula, parse_formula, site_expressions
from jsdmcheck.data.levels import level_columns, read_level_variables
from jsdmcheck.data.records import Records, is_long, read_long, read_wide
from jsdmcheck.data.responses import encode, family_of
from jsdmcheck.data.table import Table, read_table
from jsdmcheck.data.trees import read_taxonomy, read_tree
from jsdmcheck.data.visits import read_visits
from jsdmcheck.errors import InputError, listing
from jsdmcheck.model.families import Gaussian
from jsdmcheck.numerics.arrays import Floats


def read_dataset(config: Analysis, group: str | None = None) -> Dataset:
    """`group` is one more column of the sites table to keep."""
    data, model = config.data, config.model
    others = site_expressions(model.known_part, model.trials)
    used = _mentioned(model.covariates) + others.variables + level_columns(model.levels)
    records, site_rows, notes, visits = _read_records(
        data, model, used + ([group] if group else [])
    )
    _check_size(records)
    used_traits = _mentioned(model.trait_formula) + data.taxonomy
    trait_rows = None
    if data.traits is not None:
        table = _open(data, "traits", used_traits)
        records = _respell(records, table, data, used_traits)
        trait_rows = _join(table, "species", records.species, data, used_traits, notes)
    encoded = encode(records.counts, records.species, data, model)
    covariates = _variables(site_rows, "site", records.sites, model.covariates, data, others)
    if model.levels and site_rows is not None:
        covariates = {**read_level_variables(site_rows, records.sites, model.levels), **covariates}
    relatedness = _relatedness(data, model, trait_rows, records.species, notes)
    survey = Survey(
        y=encoded.y,
        sites=records.sites,
        species=records.species,
        covariates=covariates,
        traits=_variables(trait_rows, "species", records.species, model.trait_formula, data),
        notes=records.notes + notes + encoded.notes + _remarks(records, model),
        classes=encoded.classes,
        centre=encoded.centre,
        spread=encoded.spread,
        relatedness=relatedness,
        visits=visits,
    )
    if group and site_rows is not None:
        survey = replace(survey, groups=site_rows.variable(group, records.sites, is_category=True))
    return Dataset.build(survey, model)


def describe(dataset: Dataset) -> str:
    community = dataset.community
    terms, traits = (
        listing(names[1:]) or "none" for names in (community.terms, community.trait_terms)
    )
    size = f"Read {len(community.y):,} sites and {len(dataset.survey.species):,} species."
    return "\n  ".join([f"{size} Covariates: {terms}. Traits: {traits}.", *dataset.notes])


def _relatedness(
    data: Data, model: Model, traits: Table | None, species: list[str], notes: list[str]
) -> Floats | None:
    if not model.phylogeny or (data.tree is None and not data.taxonomy):
        return None
    if data.tree is not None and data.taxonomy:
        raise InputError("Give data.tree or data.taxonomy, not both.")
    if data.tree is not None:
        relatedness, note = read_tree(data.tree, species)
    elif traits is None:
        raise InputError(
            "data.taxonomy names columns of a traits table, but data.traits is not set."
        )
    else:
        relatedness, note = read_taxonomy(traits, data.taxonomy, species)
    if np.allclose(relatedness, np.eye(len(species))):
        raise InputError("No species is nearer to one than to another, so leave the phylogeny out.")
    notes.append(note)
    return relatedness


def _mentioned(formula: str | None) -> list[str]:
    return [name for name in parse_formula(formula, ["."]).variables if name != "."]


def _open(data: Data, role: str, used: Sequence[str]) -> Table:
    declared = [name for name in (data.site_column, data.species_column) if name]
    expected = [*used, *declared, *joins.id_headers("site"), *joins.id_headers("species")]
    sheet = {str(key): name for key, name in data.sheets.items()}.get(role)
    return read_table(getattr(data, role), role, expected, data.decimal, sheet)


def _read_records(
    data: Data, model: Model, used: list[str]
) -> tuple[Records, Table | None, list[str], VisitRecords | None]:
    """The records, the row that describes each site, notes on the join, and the visits."""
    table = _open(data, "community", [*used, *(data.species or ())])
    sites = None if data.sites is None else _open(data, "sites", used)
    column = _site_column(table, sites, data, used)
    if column is not None and not data.site_column:
        data = data.model_copy(update={"site_column": table.header[column] or None})
    notes: list[str] = []
    if data.visits is not None and model.detection is None:
        notes.append(
            "The visits were pooled, and data.visits not read: model.detection is not set."
        )
    if model.detection is not None:
        if column is None:
            raise joins.no_names(table, "site")
        schedule = (
            None if data.visits is None else _open(data, "visits", _mentioned(model.detection))
        )
        site_rows, names = _sites_of_long(table, column, sites, data, used)
        records, visits = read_visits(table, column, schedule, site_rows, names, data, model, used)
        return records, site_rows, notes, visits
    if is_long(table, data):
        if column is None or column == joins.named_column(table, "species", data.species_column):
            raise InputError(
                f"{table.source} has a column of species, but none of sites. Name it with "
                "data.site_column or, if the sites are the columns, transpose the table."
            )
        site_rows, names = _sites_of_long(table, column, sites, data, used)
        return read_long(table, column, data, model, names, used), site_rows, notes, None
    if column is None and data.join == "name" and (sites or data.species is None):
        raise joins.no_names(table, "site")
    if sites is None and used and data.species is None:
        raise InputError(
            f"The model uses {listing(used)}, but there is no data.sites. Add it or, if "
            f"{table.source} holds the covariates too, list its species under data.species."
        )
    records = read_wide(table, column, data, model, sites.header if sites else ())
    site_rows = _join(sites, "site", records.sites, data, used, notes) if sites else table
    return records, site_rows, notes, None


def _site_column(table: Table, sites: Table | None, data: Data, used: list[str]) -> int | None:
    if data.site_column and (sites is None or sites.find(data.site_column) is None):
        return table.require(data.site_column)
    column = joins.id_column(table, "site", data.site_column, used)
    shared = sites is not None and sites.find(table.header[0]) is not None
    return 0 if column is None and shared else column


def _sites_of_long(
    table: Table, column: int, sites: Table | None, data: Data, used: list[str]
) -> tuple[Table, list[str]]:
    """Every site in the sites table, in an order that the order of no file affects."""
    joins.refuse_summaries(table, column)
    recorded = list(dict.fromkeys(table.names(column)))
    if sites is None:
        table.require_distinct(column)
        names = sorted(recorded, key=natural_order)
        return joins.first_row_of_each(table, column, names, used), names
    id_column = joins.id_column(sites, "site", data.site_column, used)
    if id_column is None:
        raise joins.no_names(sites, "site")
    joins.refuse_summaries(sites, id_column)
    joins.rows_for(sites, id_column, recorded, "site", table.source)
    names = sorted(joins.unique_names(sites, id_column, "site"), key=natural_order)
    return joins.rows_for(sites, id_column, names, "site", table.source), names


def _respell(records: Records, traits: Table, data: Data, used: list[str]) -> Records:
    """A header may be in another letter case, so species take their case from the traits table."""
    column = joins.id_column(traits, "species", data.species_column, used)
    listed = [] if column is None else traits.cells[:, column].tolist()
    by_fold = {name.casefold(): name for name in listed}
    names = [
        name if name in listed else by_fold.get(name.casefold(), name) for name in records.species
    ]
    return replace(records, species=names) if len(set(names)) == len(names) else records


def _join(
    table: Table, kind: str, names: list[str], data: Data, used: list[str], notes: list[str]
) -> Table:
    column = joins.id_column(table, kind, getattr(data, f"{kind}_column"), used)
    if column is not None and joins.is_row_counter(table, column):
        column = None
    numbered = names == [str(row + 1) for row in range(len(names))]
    if data.join == "position" and (column is None or numbered):
        if len(table) != len(names):
            raise InputError(
                f"{table.source} has {len(table):,} rows, but a join by position needs one for "
                f"each {kind}: {len(names):,}."
            )
        notes.append(f"The rows of the {kind} table were matched by position.")
        return table
    if column is None:
        raise joins.no_names(table, kind)
    origin = "the community table" if hasattr(data.community, "columns") else str(data.community)
    rows = joins.rows_for(table, column, names, kind, origin)
    if unused := sorted(set(table.cells[:, column]) - {*names, ""}, key=natural_order):
        notes.append(f"In the {kind} table but not in the records, so left out: {listing(unused)}.")
    return rows


def _variables(
    table: Table | None,
    kind: str,
    names: list[str],
    formula: str | None,
    data: Data,
    others: Formula | None = None,
) -> Variables:
    if table is None:
        if parse_formula(formula, ["."]).terms:
            raise InputError(f"The formula {formula!r} needs a table under data.traits.")
        return {}
    column = joins.id_column(table, kind, getattr(data, f"{kind}_column"), _mentioned(formula))
    columns = [name for i, name in enumerate(table.header) if name and i != column]
    own_table = kind == "species" or data.sites is not None
    everything = (
        [n for n in columns if n not in (data.species or ())] if own_table or data.species else []
    )
    return joins.read_variables(table, names, parse_formula(formula, everything), others)


def _check_size(records: Records) -> None:
    n, m = records.counts.shape
    if not 3 <= n <= MAX_SITES or m > MAX_SPECIES:
        raise InputError(
            f"The community table has {n:,} sites and {m:,} species. A fit takes from 3 to "
            f"{MAX_SITES:,} sites, and up to {MAX_SPECIES:,} species."
        )
    if np.isnan(records.counts).all():
        raise InputError("Every cell of the community table is blank.")


def _remarks(records: Records, model: Model) -> list[str]:
    missing = np.isnan(records.counts).sum()
    notes = [f"Cells left out as not surveyed: {missing:,}."] if missing else []
    occurs = [family_of(name, model) != Gaussian.name for name in records.species]
    if not any(occurs):
        return notes
    counts, species = records.counts[:, occurs], np.array(records.species)[occurs]
    present, absent = (counts > 0).any(axis=0), (counts == 0).any(axis=0)
    if np.isnan(counts).any() and not absent.any():
        raise InputError(
            "The community table has blank cells but no zeros. A blank means not surveyed, and "
            "nothing can be estimated without absences: write 0 where a species was not found."
        )
    remarks = {
        f"Sites with no species recorded: {(~(counts > 0).any(axis=1)).sum():,}.": (
            not (counts > 0).any(axis=1).all()
        ),
        f"Found at no site: {listing(species[~present])}.": not present.all(),
        f"Found at every site: {listing(species[present & ~absent])}.": (present & ~absent).any(),
    }
    return notes + [remark for remark, applies in remarks.items() if applies]
