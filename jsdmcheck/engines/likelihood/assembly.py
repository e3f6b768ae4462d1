"""The chain rule, from each record's derivatives to those in the unknowns.

A record's term depends on a few *moments* of its predictor. Each is a sum of *forms* or of their
squares, and a form is a sum of products of a site's feature and a species' feature. Every inner
loop runs over the species.
"""

import math
from typing import NamedTuple

from jsdmcheck.engines.likelihood.tables import Table, add_derivatives
from jsdmcheck.numerics import linalg
from jsdmcheck.numerics.arrays import Floats, Integers
from jsdmcheck.numerics.jit import entry, inline, kernel


class Plan(NamedTuple):
    """A *slot* holds the derivative of one moment in one feature that is not constant.

    Those of the sites' features come first, and in the features' order.
    """

    first_pair: Integers  # of each form, and one more for the end
    moment: Integers  # of each form
    square: Floats  # the multiple of the form's square that is added; 0 if the form itself is
    row: Integers  # of each pair: the site's feature
    column: Integers
    column_slot: Integers  # -1 for a constant feature
    slot_moment: Integers
    slot_feature: Integers
    live_rows: int
    live_columns: int


class Records(NamedTuple):
    inputs: Floats  # (rows, inputs): locals, then parameters, then data
    rows: Floats  # (rows, features)
    columns: Floats  # (features, species)
    first: Floats  # (moments, rows, species): derivatives of the terms
    second: Floats  # (moments (moments + 1) / 2, rows, species)
    unit: Integers  # of each row
    owner: Integers  # of its score
    places: Integers  # of its parameters, among those that any row has


class Sums(NamedTuple):
    """The *wide* unknowns are the rows' parameters, then each live feature of every species."""

    local_gradient: Floats  # (units, locals)
    local_hessian: Floats
    coupling: Floats  # (units, locals, wide)
    scores: Floats  # (owners, wide); none if only the locals are wanted
    hessian: Floats  # (the rows' parameters, wide)
    by_species: Floats  # (features, features, species)


class Work(NamedTuple):
    slots: Floats  # (slots, species)
    slopes: Floats  # (forms, species): of the term in the form
    cross: Floats  # (row features, column features * species)
    gradient: Floats  # in the row's features
    hessian: Floats
    jacobian: Floats  # (row features, unknown inputs)
    carried: Floats  # hessian jacobian
    curvature: Floats  # (unknown inputs, unknown inputs)


@entry("the likelihood engine's moments")
def add_moments(plan: Plan, rows: Floats, columns: Floats, form: Floats, out: Floats) -> None:
    for i in range(len(rows)):
        for f in range(plan.moment.size):
            if plan.moment[f] < len(out):
                _form(plan, f, rows[i], columns, form)
                if plan.square[f]:
                    _add_product(plan.square[f], form, form, out[plan.moment[f], i])
                else:
                    _add(1.0, form, out[plan.moment[f], i])


@entry("the likelihood engine")
def accumulate(plan: Plan, table: Table, records: Records, work: Work, sums: Sums) -> None:
    wide = len(sums.scores) > 0
    for i in range(len(records.rows)):
        _fill_slots(plan, records, i, wide, work)
        _row_block(plan, records, i, work)
        _to_inputs(plan, table, records, i, work, sums)
        if wide:
            _column_blocks(plan, records, i, work, sums)
            _scatter_cross(plan, records, i, work, sums)


@kernel
def _form(plan: Plan, f: int, row: Floats, columns: Floats, out: Floats) -> None:
    out.fill(0)
    for pair in range(plan.first_pair[f], plan.first_pair[f + 1]):
        _add(row[plan.row[pair]], columns[plan.column[pair]], out)


@kernel
def _fill_slots(plan: Plan, records: Records, i: int, wide: bool, work: Work) -> None:
    row, columns = records.rows[i], records.columns
    work.slots.fill(0)
    for f in range(plan.moment.size):
        slope = work.slopes[f]
        if plan.square[f]:
            _form(plan, f, row, columns, slope)
        for j in range(slope.size):
            slope[j] = 2 * plan.square[f] * slope[j] if plan.square[f] else 1.0
        for pair in range(plan.first_pair[f], plan.first_pair[f + 1]):
            k, slot = plan.row[pair], plan.column_slot[pair]
            if k < plan.live_rows:
                _add_product(1.0, slope, columns[plan.column[pair]], work.slots[k])
            if wide and slot >= 0:
                _add(row[k], slope, work.slots[slot])


@inline
def _packed(plan: Plan, s: int, t: int) -> int:
    """Where the second derivative in two slots' moments is kept."""
    a, b = plan.slot_moment[s], plan.slot_moment[t]
    return max(a, b) * (max(a, b) + 1) // 2 + min(a, b)


@kernel
def _row_block(plan: Plan, records: Records, i: int, work: Work) -> None:
    slots, columns = work.slots, records.columns
    for k in range(plan.live_rows):
        work.gradient[k] = linalg.dot(
            records.first[plan.slot_moment[k], i], slots[k], slots.shape[1]
        )
        for h in range(k + 1):
            both = _triple(records.second[_packed(plan, k, h), i], slots[k], slots[h])
            work.hessian[k, h] = work.hessian[h, k] = both
    for f in range(plan.moment.size):
        pairs = range(plan.first_pair[f], plan.first_pair[f + 1] if plan.square[f] else 0)
        for p in pairs:
            for q in pairs:
                if max(plan.row[p], plan.row[q]) < plan.live_rows:
                    first = records.first[plan.moment[f], i]
                    both = _triple(first, columns[plan.column[p]], columns[plan.column[q]])
                    work.hessian[plan.row[p], plan.row[q]] += 2 * plan.square[f] * both


@kernel
def _to_inputs(plan: Plan, table: Table, records: Records, i: int, work: Work, sums: Sums) -> None:
    """From the row's features to its locals and parameters."""
    width, local, unit = len(work.curvature), sums.local_gradient.shape[1], records.unit[i]
    places = records.places[i]
    work.jacobian.fill(0)
    work.curvature.fill(0)
    work.carried.fill(0)
    add_derivatives(table, records.inputs[i], work.gradient, width, work.jacobian, work.curvature)
    for k in range(plan.live_rows):
        for h in range(plan.live_rows):
            _add(work.hessian[k, h], work.jacobian[h], work.carried[k])
    for t in range(width):
        slope, curvature = 0.0, work.curvature[t]
        for k in range(plan.live_rows):
            if work.jacobian[k, t]:
                slope += work.jacobian[k, t] * work.gradient[k]
                _add(work.jacobian[k, t], work.carried[k], curvature)
        if t < local:
            sums.local_gradient[unit, t] += slope
            _add(1.0, curvature, sums.local_hessian[unit, t])
        else:
            sums.scores[records.owner[i], places[t - local]] += slope
        out = sums.coupling[unit, t] if t < local else sums.hessian[places[t - local]]
        for u in range(local, width):
            out[places[u - local]] += curvature[u]


@kernel
def _column_blocks(plan: Plan, records: Records, i: int, work: Work, sums: Sums) -> None:
    """Derivatives in the species' features, alone and with the row's."""
    slots, m = work.slots, work.slots.shape[1]
    score = sums.scores[records.owner[i]][len(sums.hessian) :]
    work.cross.fill(0)
    for s in range(plan.live_rows, len(slots)):
        c = plan.slot_feature[s]
        _add_product(1.0, records.first[plan.slot_moment[s], i], slots[s], score[c * m : c * m + m])
        for t in range(len(slots)):
            second, d = records.second[_packed(plan, s, t), i], plan.slot_feature[t]
            if t < plan.live_rows:
                _add_triple(second, slots[s], slots[t], work.cross[t][c * m : c * m + m])
            elif d <= c:
                _add_triple(second, slots[s], slots[t], sums.by_species[c, d])
    for f in range(plan.moment.size):
        _form_curvature(plan, records, i, f, work, sums)


@kernel
def _form_curvature(plan: Plan, records: Records, i: int, f: int, work: Work, sums: Sums) -> None:
    """What a form adds by being a product, and by being squared."""
    first, row, m = records.first[plan.moment[f], i], records.rows[i], work.slots.shape[1]
    for p in range(plan.first_pair[f], plan.first_pair[f + 1]):
        c = plan.column[p]
        if c >= plan.live_columns:
            continue
        if plan.row[p] < plan.live_rows:
            _add_product(1.0, first, work.slopes[f], work.cross[plan.row[p]][c * m : c * m + m])
        for q in range(plan.first_pair[f], plan.first_pair[f + 1] if plan.square[f] else 0):
            k, d, weight = plan.row[q], plan.column[q], 2 * plan.square[f] * row[plan.row[p]]
            if k < plan.live_rows:
                _add_product(weight, first, records.columns[d], work.cross[k][c * m : c * m + m])
            if d <= c:
                _add(weight * row[k], first, sums.by_species[c, d])


@kernel
def _scatter_cross(plan: Plan, records: Records, i: int, work: Work, sums: Sums) -> None:
    local, unit, places = sums.local_gradient.shape[1], records.unit[i], records.places[i]
    for t in range(len(work.curvature)):
        out = sums.coupling[unit, t] if t < local else sums.hessian[places[t - local]]
        for k in range(plan.live_rows):
            if work.jacobian[k, t]:
                _add(work.jacobian[k, t], work.cross[k], out[len(sums.hessian) :])


@entry("the likelihood engine's Newton steps")
def ascend(hessians: Floats, steps: Floats, factor: Floats) -> None:
    """Turn each gradient into a Newton step, with a ridge where the function is not concave."""
    size = len(factor)
    for unit in range(len(steps)):
        ridge = 0.0
        while ridge < 1e30:
            for a in range(size):
                for b in range(a + 1):
                    factor[a, b] = (ridge if a == b else 0.0) - hessians[unit, a, b]
            linalg.cholesky(factor, factor, size)
            if math.isfinite(factor[size - 1, size - 1]):
                break
            ridge = 4 * ridge + 1
        linalg.solve_lower(factor, steps[unit], size)
        linalg.solve_upper(factor, steps[unit], size)


@inline
def _add(weight: float, values: Floats, out: Floats) -> None:
    for j in range(out.size):
        out[j] += weight * values[j]


@inline
def _add_product(weight: float, left: Floats, right: Floats, out: Floats) -> None:
    for j in range(out.size):
        out[j] += weight * left[j] * right[j]


@inline
def _add_triple(weights: Floats, left: Floats, right: Floats, out: Floats) -> None:
    for j in range(out.size):
        out[j] += weights[j] * left[j] * right[j]


@inline
def _triple(weights: Floats, left: Floats, right: Floats) -> float:
    total = 0.0
    for j in range(weights.size):
        total += weights[j] * left[j] * right[j]
    return total
