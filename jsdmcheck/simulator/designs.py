"""A scenario from a design file."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from jsdmcheck.config.schema import Design, DesignStudy, Model, Variable, with_area
from jsdmcheck.data import joins
from jsdmcheck.data.coding import require_full_rank
from jsdmcheck.data.expression import Expression
from jsdmcheck.data.formula import Formula, parse_formula, parse_offset, quote
from jsdmcheck.data.levels import read_level_variables
from jsdmcheck.data.responses import families_of
from jsdmcheck.data.table import Table, read_table
from jsdmcheck.errors import InputError, listing, suggest
from jsdmcheck.limits import require_memory
from jsdmcheck.model.community import INTERCEPT
from jsdmcheck.model.families import Columns, Ordinal
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.seeds import COMMUNITY, TEMPLATE, generator
from jsdmcheck.simulator.scenario import Scenario
from jsdmcheck.simulator.sources import Side, Simulated, Tabled, require_simulated
from jsdmcheck.simulator.structure import (
    fieldwork,
    fitted_levels,
    planted_levels,
    true_axes,
    true_clusters,
    true_levels,
    with_distances,
)

MEAN = "mean"


def design_scenario(study: DesignStudy) -> Scenario:
    design = study.design.model_copy(update={"levels": planted_levels(study.design)})
    plain, inside = list(design.gamma), design.ordination.covariates if design.ordination else []
    design = design.model_copy(update={"gamma": design.gamma | {name: {} for name in inside}})
    table = None
    if design.sites is not None:
        table = read_table(design.sites, "sites", [*design.gamma, *joins.id_headers("site")])
    terms, outside = (
        _as_formula(own, table.header if table else design.covariates)
        for own in (design.gamma, plain)
    )
    traits = _as_formula((t for row in design.gamma.values() for t in row), design.traits)
    model = _fitted_model(study, outside if study.model.ordination else terms, traits)
    offsets = parse_offset(with_area(design.offset, design.area)), parse_offset(model.known_part)
    sites = _site_side(design, table, parse_formula(terms), str(model.covariates), offsets)
    species = _species_side(design, parse_formula(traits), str(model.trait_formula))
    _check_correlations(design, sites, species)
    require_memory(sites.size * species.size * (48 + design.visits), "One simulated community")
    rng = generator(study.seed, TEMPLATE)
    term_names, trait_names = _checked_terms(sites, rng), _checked_terms(species, rng)
    model = model.model_copy(update={"levels": fitted_levels(design, study.model)})
    if model.levels:
        model = with_distances(model, sites.draw(rng).variables)
    families = families_of(
        species.names, Model(family=design.family, families=design.families), "design"
    )
    classes, gamma = len(design.class_widths) + 2, _gamma(design, term_names, trait_names)
    columns = Columns.of(families, classes)
    _check_family(design, model, columns, families)
    loadings = zip_longest(design.loading_sd, design.loading_mean, fillvalue=0.0)
    factors = [own for own in loadings if any(own)]
    scenario = Scenario(
        sites=sites,
        species=species,
        families=families,
        extra=_extra(design, columns),
        # A hurdle's abundance follows the same Gamma as its presence.
        gamma=np.hstack([gamma, 0 * gamma]) if columns.hurdles else gamma,
        classes=classes,
        trials=parse_offset(model.trials),
        v=np.diag([0 if term in inside else _species_sd(design, term) ** 2 for term in term_names]),
        loading_sd=np.array([sd for sd, _ in factors]),
        loading_mean=tuple(mean for _, mean in factors),
        clusters=true_clusters(design),
        clipped=design.clipped,
        model=model,
        planted_offset=offsets[0],
        fitted_offset=offsets[1],
        levels=true_levels(design),
        rho=design.rho,
        fieldwork=fieldwork(design, sites, model),
        axes=true_axes(design, term_names),
        site_sd=design.site_sd,
    )
    if design.community == "fixed":
        return replace(scenario, fixed=scenario.draw_species(generator(study.seed, COMMUNITY)))
    return scenario


def _check_family(design: Design, model: Model, columns: Columns, families: Sequence[str]) -> None:
    if design.area or model.area:
        columns.require_intensity("An area")
    if design.clipped and design.offset:
        raise InputError("design.clipped takes no offset.")
    if any(level.short_range for level in design.levels.values()) and set(families) != {"probit"}:
        raise InputError("A short_range needs the probit family.")


def _fitted_model(study: DesignStudy, terms: str, traits: str) -> Model:
    """Whatever the model section leaves out is as it was planted."""
    design, model = study.design, study.model
    own: dict[str, object] = {"formula": terms, "trait_formula": traits, "offset": design.offset}
    changes = {key: value for key, value in own.items() if getattr(model, key) is None}
    if "area" not in model.model_fields_set:
        changes["area"] = design.area
    if not model.model_fields_set & {"family", "families"}:
        changes |= {"family": design.family, "families": design.families}
    named = Columns.of([design.family, *design.families.values()])
    if model.trials not in (None, str(design.trials)):
        raise InputError("In a design, set the number of trials with design.trials.")
    if design.has_fieldwork and not named.is_presence:
        raise InputError("design.visits and design.detection apply only to presence and absence.")
    trials = str(design.trials) if named.having("repeated").size else None
    return model.model_copy(update=changes | {"trials": trials})


def _extra(design: Design, columns: Columns) -> Floats:
    extra, odds = (
        np.ones((len(columns.families), columns.extras)),
        design.extra_zeros / (1 - design.extra_zeros),
    )
    for family, own in columns.groups():
        first = design.dispersion if family.dispersed else design.residual_sd**2
        extra[own, : family.extras] = design.class_widths if isinstance(family, Ordinal) else first
        if family.inflated:
            extra[own, family.extras - 1] = odds
    return extra


def _as_formula(columns: Iterable[str], variables: Collection[str]) -> str:
    """The formula that has these model columns: habitat[forest] comes from habitat."""
    terms = []
    for column in columns:
        term = column if column in variables else re.sub(r"\[[^]]*\]", "", column)
        if term not in (INTERCEPT, MEAN):
            terms.append(term if term not in variables and set(term) & set("(:") else quote(term))
    return "~ " + (" + ".join(dict.fromkeys(terms)) or "1")


def _site_side(
    design: Design,
    table: Table | None,
    planted: Formula,
    fitted_text: str,
    offsets: tuple[Expression | None, Expression | None],
) -> Side:
    planted_offset, fitted_offset = (offset.variables if offset else () for offset in offsets)
    if table is None:
        names = [*planted.variables, *planted_offset, *design.covariates]
        fitted = parse_formula(fitted_text, list(dict.fromkeys(names)))
        require_simulated(
            [*fitted.variables, *fitted_offset], names, "design.gamma or design.covariates"
        )
        source = replace(_simulated(names, design.covariates, design), levels=design.levels)
        return Side(source, design.n_sites or 0, planted, fitted, "site")
    fitted = parse_formula(fitted_text, planted.variables)
    both = Formula(planted.terms + fitted.terms + tuple((o,) for o in offsets if o))
    # A category is one in both formulas, if either says so or its levels are keys of gamma.
    rows = joins.read_sites(table, None, both.variables)
    levelled = {key.partition("[")[0] for key in design.gamma if "[" in key} | both.categories
    variables = {name: table.variable(name, rows, name in levelled) for name in both.variables}
    variables = {**read_level_variables(table, rows, design.levels), **variables}
    return Side(Tabled(variables, rows), design.n_sites or len(rows), planted, fitted, "site")


def _species_side(design: Design, planted: Formula, fitted_text: str) -> Side:
    names = [*planted.variables, *design.traits]
    fitted = parse_formula(fitted_text, list(dict.fromkeys(names)))
    require_simulated(fitted.variables, names, "design.gamma or design.traits")
    source = _simulated(names, design.traits, design)
    return Side(source, design.n_species or 0, planted, fitted, "sp")


def _simulated(names: Sequence[str], declared: dict[str, Variable], design: Design) -> Simulated:
    variables = {name: declared.get(name, Variable()) for name in names}
    order, matrix = list(variables), np.eye(len(variables))
    for first, row in design.correlations.items():
        for second, value in row.items():
            if first in order and second in order:
                a, b = order.index(first), order.index(second)
                if matrix[a, b] not in (0, value):
                    raise InputError(f"design.correlations: {first} and {second} have two values.")
                if variables[first].level != variables[second].level:
                    raise InputError(f"design.correlations: {first} and {second} differ in level.")
                matrix[a, b] = matrix[b, a] = value
    try:
        return Simulated(variables, np.linalg.cholesky(matrix))
    except np.linalg.LinAlgError:
        raise InputError("design.correlations cannot all hold at once. Weaken them.") from None


def _check_correlations(design: Design, *sides: Side) -> None:
    groups = [set(side.source.variables) for side in sides if isinstance(side.source, Simulated)]
    for first, row in design.correlations.items():
        for second in row:
            if not any({first, second} <= group for group in groups):
                raise InputError(
                    f"design.correlations: {first!r} and {second!r} must be two simulated "
                    f"covariates, or two traits. There are {listing(sorted(set().union(*groups)))}."
                )


def _checked_terms(side: Side, rng: np.random.Generator) -> tuple[str, ...]:
    """The planted columns, once the fitted ones are known to be estimable."""
    if isinstance(side.source, Tabled):
        sample = replace(side, size=len(side.source.names)).draw(rng)
    else:  # In a small sample, a binary variable may be constant by chance.
        sample = replace(side, source=replace(side.source, levels={}), size=1000).draw(rng)
    require_full_rank(sample.fitted, sample.fitted_terms, "In the fitted model")
    if side.size < len(sample.fitted_terms):
        kind = "sites" if side.prefix == "site" else "species"
        raise InputError(f"{side.size} {kind} are too few for {listing(sample.fitted_terms)}.")
    return sample.planted_terms


def _gamma(design: Design, terms: Sequence[str], traits: Sequence[str]) -> Floats:
    columns, gamma = [MEAN, *traits[1:]], np.zeros((len(terms), len(traits)))
    for term, effects in design.gamma.items():
        for name, known in ((term, terms), *((trait, columns) for trait in effects)):
            if name not in known:
                raise InputError(
                    f"design.gamma: {name!r} is not a column of the planted model."
                    f"{suggest(name, known)} It has {listing(known, 20)}."
                )
        for trait, effect in effects.items():
            gamma[terms.index(term), columns.index(trait)] = effect
    return gamma


def _species_sd(design: Design, term: str) -> float:
    if not isinstance(design.species_sd, dict):
        return design.species_sd
    if term not in design.species_sd:
        raise InputError(f"design.species_sd has no value for {term!r}. Give one for every term.")
    return design.species_sd[term]
