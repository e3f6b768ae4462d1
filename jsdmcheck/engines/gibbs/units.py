"""One further level's factors, unit by unit, and their likelihood given everything else."""

from numpy import float32 as f32

from jsdmcheck.engines.gibbs.sites import add_scores
from jsdmcheck.engines.gibbs.state import Chain, Responses, Units
from jsdmcheck.numerics import linalg
from jsdmcheck.numerics.arrays import Singles
from jsdmcheck.numerics.jit import inline, kernel
from jsdmcheck.numerics.kriging import Neighbours, Process


@inline
def size(units: Units, r: int) -> int:
    return units.first_unit[r + 1] - units.first_unit[r]


@inline
def factors_of(units: Units, r: int) -> range:
    return range(units.first_factor[r], units.first_factor[r + 1])


@inline
def process_of(units: Units, r: int, step: int) -> Process:
    """The prior of a factor of level r, at this step on the grid of ranges."""
    first, last = units.first_unit[r], units.first_unit[r + 1]
    number = units.neighbours.number[min(step, 1)]
    neighbours = Neighbours(units.neighbours.which[first:last], number[first:last])
    return Process(neighbours, units.weights[step][first:last], units.precision[step][first:last])


@inline
def gather(units: Units, r: int, by_site: Singles, out: Singles) -> None:
    """Something that is constant within units."""
    sites = units.site[units.first_unit[r] :]
    for u in range(size(units, r)):
        out[u] = by_site[sites[u]]


@inline
def scatter(chain: Chain, units: Units, r: int) -> None:
    """Write the scores into the regressors, which the rest of the sweep reads."""
    unit_of = units.unit_of[r]
    for h in factors_of(units, r):
        row, scores = chain.regressors[chain.beta.shape[1] + h], units.scores[h]
        for i in range(unit_of.size):
            row[i] = scores[unit_of[i]]


@inline
def _sum_by_unit(units: Units, r: int, by_site: Singles, out: Singles) -> None:
    unit_of = units.unit_of[r]
    out.fill(0)
    for i in range(unit_of.size):
        out[unit_of[i]] += by_site[i]


@kernel
def take_evidence(chain: Chain, responses: Responses | None, units: Units, r: int) -> None:
    """Set the level's scores, and each unit's information about them, which they do not affect."""
    work, loadings = chain.scratch, chain.factors.loadings
    for h in factors_of(units, r):
        gather(units, r, chain.regressors[chain.beta.shape[1] + h], units.scores[h])
        if responses is None:
            _probit_evidence(chain, units, r, h)
            work.site_vector.fill(units.gram[h, h])
        else:
            work.site_vector.fill(0)
            for j in range(len(loadings)):
                linalg.add_scaled(
                    chain.tuning.information[j], loadings[j, h] ** 2, work.site_vector
                )
        _sum_by_unit(units, r, work.site_vector, units.information[h])


@inline
def _probit_evidence(chain: Chain, units: Units, r: int, h: int) -> None:
    """Given z, and with the site factors integrated out, the likelihood is Gaussian.

    With S = I + L L' for the site loadings L, and g = S^-1 l_.h, row h of its precision for each
    site is g'l, and its shift is g' times the residuals without this level.
    """
    work, loadings, p = chain.scratch, chain.factors.loadings, chain.beta.shape[1]
    (m, k), upper, g = loadings.shape, chain.factors.upper, work.by_species
    for f in range(k):
        work.vector[f] = linalg.dot(loadings[:, f], loadings[:, h], m) if f >= upper else 0.0
    linalg.cholesky(chain.factor_precision, work.matrix, k)
    linalg.solve_lower(work.matrix, work.vector, k)
    linalg.solve_upper(work.matrix, work.vector, k)
    work.site_vector.fill(0)
    for j in range(m):
        g[j] = loadings[j, h] - linalg.dot(loadings[j], work.vector, k)
        linalg.add_scaled(chain.latent[j], g[j], work.site_vector)
    linalg.add_scaled(chain.data.offset, -linalg.total(g), work.site_vector)
    for a in range(p):
        work.vector[a] = -linalg.dot(g, chain.beta[:, a], m)
    for f in range(upper):
        units.gram[h, f] = linalg.dot(g, loadings[:, f], m)
        work.vector[p + f] = 0.0 if chain.factors.level[f] == r else -units.gram[h, f]
    linalg.add_combination(chain.regressors, work.vector, p + upper, work.site_vector)
    _sum_by_unit(units, r, work.site_vector, units.shift[h])


@kernel
def log_likelihood(chain: Chain, responses: Responses | None, units: Units, r: int) -> float:
    """At the level's scores, up to a constant. Its gradient is left in `force`."""
    total, count = 0.0, size(units, r)
    if responses is None:
        sites = units.sites[units.first_unit[r] :]
        for h in factors_of(units, r):
            force, shift, scores = units.force[h][:count], units.shift[h], units.scores[h]
            force.fill(0)
            for f in factors_of(units, r):
                linalg.add_scaled(units.scores[f], units.gram[h, f], force)
            for u in range(count):
                force[u] = shift[u] - sites[u] * force[u]
                total += f32(0.5) * scores[u] * (shift[u] + force[u])
        return total
    first, last, density = (
        units.first_factor[r],
        units.first_factor[r + 1],
        chain.scratch.site_vector,
    )
    scatter(chain, units, r)
    density.fill(0)
    units.site_force[first:last].fill(0)
    add_scores(chain, responses, first, units.site_force[first:last], 1.0, density)
    for h in factors_of(units, r):
        _sum_by_unit(units, r, units.site_force[h], units.force[h])
    return linalg.total(density)
