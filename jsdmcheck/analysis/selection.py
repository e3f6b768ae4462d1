"""Likelihood models side by side: information criteria, and tests of those that are nested."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from jsdmcheck.analysis.folds import Candidate
from jsdmcheck.analysis.maximum import criteria, maximum_alone
from jsdmcheck.data.dataset import Dataset
from jsdmcheck.engines.likelihood.choice import EXACT, LOOSE_BOUND, choose
from jsdmcheck.errors import InputError, listing
from jsdmcheck.model.community import Community
from jsdmcheck.numerics.arrays import Floats

MOST_SUBSET_TERMS = 10
SAME = 0.1  # in the log-likelihood: starts that end this close agree
TEST_COLUMNS = ["simpler", "larger", "statistic", "df", "p"]


def covariate_subsets(dataset: Dataset) -> Iterator[Dataset]:
    """With each subset of the formula's terms. An interaction stays only with all of its parts."""
    community, columns = dataset.community, dataset.coding.columns
    outside = {own.term for a, own in enumerate(columns) if a not in community.in_axes}
    every = ([piece.label for piece in term] for term in dataset.coding.formula.terms)
    parts = {":".join(own): set(own) for own in every if ":".join(own) in outside}
    if len(parts) > MOST_SUBSET_TERMS:
        raise InputError(
            f"--subsets takes up to {MOST_SUBSET_TERMS} terms, and the formula has {len(parts)}. "
            "List the candidates with --formula."
        )
    for size in range(dataset.model.slope_model != "free", len(parts) + 1):
        for chosen in combinations(parts, size):
            left_out = parts.keys() - chosen
            if not any(parts[out] < parts[term] for out in left_out for term in chosen):
                kept = [a for a, column in enumerate(columns) if column.term not in left_out]
                model = dataset.model.model_copy(update={"formula": f"~ {' + '.join(chosen) or 1}"})
                yield replace(dataset, community=_with_terms(community, kept), model=model)


def _with_terms(community: Community, kept: list[int]) -> Community:
    terms, in_axes = (community.terms[a] for a in kept), map(kept.index, community.in_axes)
    return replace(community, x=community.x[:, kept], terms=tuple(terms), in_axes=tuple(in_axes))


def require_one_objective(candidates: Sequence[Candidate]) -> None:
    """An exact likelihood can stand beside any close approximation to one."""
    inexact = (own.dataset for own in candidates if own.dataset.model.engine != "occupancy")
    choices = [choose(own.community, own.model) for own in inexact]
    if len(methods := {own.method for own in choices if own.objective != EXACT}) > 1:
        raise InputError(
            f"These models use the methods {listing(sorted(methods))}. Each approximates the "
            "likelihood differently, so their criteria cannot be compared. Use one method for all."
        )
    models = [own.dataset.model for own in candidates]
    if len({(model.scores, model.site_effect == "fixed") for model in models}) > 1:
        raise InputError(
            "Only some of these models have fixed scores or fixed site effects. Their likelihood "
            "is given each site's values, and the others' is not, so the two cannot be compared."
        )
    objectives = {own.objective for own in choices}
    if LOOSE_BOUND in objectives and len(objectives) > 1:
        raise InputError(
            "With `method: variational`, some of these log-likelihoods are loose lower bounds and "
            "the others exact or nearly so. They cannot be compared, since a bound can be tens of "
            "units too low. Leave out model.method, or use tight_variational."
        )


def fit_candidate(job: tuple[Candidate, int]) -> dict:
    (candidate, seed), model = job, job[0].dataset.model
    fit = maximum_alone(candidate.dataset, seed)
    own = fit.maximum
    assert own is not None
    return (
        {"model": candidate.name}
        | model.model_dump(include={"family", "formula", "trait_formula", "factors"})
        | {
            "structure": _structure(candidate.dataset),
            "method": own.method,
            "objective": own.objective,
        }
        | criteria(candidate.dataset, own)
        | {"converged": fit.converged, "starts": own.starts.size}
        | {"starts_at_best": int((own.starts > own.loglik - SAME).sum())}
        | {"diverging_species": int(own.diverging.sum())}
        | {"diverging_loadings": int(own.runaway_loadings.sum())}
    )


def _structure(dataset: Dataset) -> str:
    model, axes = dataset.model, dataset.model.ordination
    parts: dict[str, object] = {
        f"{name} ({own.factors} factors)": True for name, own in model.levels.items()
    } | {
        f"{model.site_effect} site effect": model.site_effect,
        f"quadratic ({model.quadratic})": model.quadratic,
        f"slopes: {model.slope_model}": model.slope_model != "free",
        "fixed scores": model.scores == "fixed",
        f"offset {model.known_part}": model.known_part,
        f"trials {model.trials}": model.trials,
        f"detection {model.detection}": model.detection,
        f"power {model.tweedie_power}": "tweedie" in (model.family, *model.families.values()),
        "gllvm's constraints": model.constraints == "gllvm",
        **{f"{name}: {family}": True for name, family in model.families.items()},
    }
    if axes:
        parts[f"{axes.constrained} constrained"], parts[f"{axes.concurrent} concurrent"] = (
            axes.constrained,
            axes.concurrent,
        )
        parts |= {f"of {axes.formula}": True, f"random by {axes.random}": axes.random}
    return ", ".join(part for part, present in parts.items() if present)


def ranked(records: list[dict], criterion: str) -> pd.DataFrame:
    """Those that converged first."""
    table = pd.DataFrame(records).sort_values(
        ["converged", criterion], ascending=[False, True], kind="stable"
    )
    return table.assign(difference=table[criterion] - table[criterion].iloc[0]).reset_index(
        drop=True
    )


def ratio_tests(candidates: Sequence[Candidate], models: pd.DataFrame) -> pd.DataFrame:
    """Of each nested pair with no other candidate between them."""
    fits = models.set_index("model").to_dict("index")
    inside: dict[str, set[str]] = {own.name: set() for own in candidates}
    for a, b in permutations(candidates, 2):
        if fits[a.name]["df"] < fits[b.name]["df"] and is_nested(a.dataset, b.dataset):
            inside[b.name].add(a.name)
    tests = []
    for large, smaller in inside.items():
        nearest = smaller.difference(*(inside[name] for name in smaller))
        for small in (name for name in inside if name in nearest):
            gain, df = (fits[large][key] - fits[small][key] for key in ("loglik", "df"))
            sound = fits[large]["converged"] and fits[small]["converged"] and gain > -SAME
            tests.append(
                (small, large, 2 * gain, df, chdtrc(df, max(2 * gain, 0)) if sound else np.nan)
            )
    return pd.DataFrame(tests, columns=TEST_COLUMNS)


def is_nested(small: Dataset, large: Dataset) -> bool:
    """By coefficients alone. A variance of zero is a boundary, where chi-squared does not hold."""
    a, b, axes = small.community, large.community, small.model.ordination
    inner = [{own.terms[i] for i in own.in_axes} for own in (a, b)]
    outer = [set(own.terms) - inside for own, inside in zip((a, b), inner, strict=True)]
    same_variances = (small.model.slope_model != "random" or outer[0] == outer[1]) and not (
        axes and axes.random and inner[0] != inner[1]
    )
    if not (same_variances and inner[0] <= inner[1] and _form(small) == _form(large)):
        return False
    free = [np.delete(own.x, own.in_axes, axis=1) for own in (a, b)]
    same_data = np.array_equal([a.offset, a.trials], [b.offset, b.trials])
    traits = small.model.slope_model == "free" or _spans(b.t, a.t)
    visits = not (a.visits and b.visits) or _spans(b.visits.x, a.visits.x)
    return same_data and traits and visits and _spans(free[1], free[0]) and _spans(b.x, a.x)


def _form(dataset: Dataset) -> tuple:
    model, axes = dataset.model, dataset.model.ordination
    return (
        *(dataset.community.columns, model.factors, model.levels, model.quadratic, model.scores),
        *(model.site_effect, model.slope_model, model.constraints),
        axes and (axes.constrained, axes.concurrent, axes.random),
    )


def _spans(large: Floats, small: Floats) -> bool:
    return np.allclose(large @ np.linalg.lstsq(large, small)[0], small, atol=1e-7)
