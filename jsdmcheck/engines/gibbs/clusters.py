"""A Dirichlet process, under which species share their loadings, or their slopes.

The stick-breaking weights are integrated out, so no truncation is needed. A cluster's *atom* is the
part of (beta_j, l_j) that its members share. Everything here is given the factors, and has the
local shrinkage psi integrated out.
"""

import math

from jsdmcheck.engines.gibbs.cells import evaluate
from jsdmcheck.engines.gibbs.hamiltonian import T_CURVATURE
from jsdmcheck.engines.gibbs.state import Chain, Generator, Responses
from jsdmcheck.numerics import linalg
from jsdmcheck.numerics.arrays import Floats
from jsdmcheck.numerics.jit import inline, kernel

# Until the factors have taken shape all species look alike, and would fall into one cluster.
LABELS_WAIT = 0.04  # the learning rate after some 50 sweeps
NEWTON_STEPS, LEAPFROGS, MAX_STEP = 3, 3, 0.8


@kernel
def update_clusters(chain: Chain, responses: Responses, adapt: float, rng: Generator) -> None:
    clusters = chain.clusters
    for j in range(len(chain.beta) if adapt < LABELS_WAIT else 0):
        _update_label(chain, responses, j, rng)
    for c in range(clusters.size.size):
        if clusters.size[c]:
            _update_atom(chain, responses, c, rng)
    _update_concentration(chain, rng)
    if clusters.first >= chain.beta.shape[1]:
        for j in range(len(chain.beta)):
            chain.factors.share[j] = 1 / clusters.size[clusters.label[j]]


@kernel
def share_psi(chain: Chain) -> None:
    """Each member has drawn psi from the same conditional. The cluster keeps its first one's."""
    psi = chain.factors.psi
    for j in range(len(psi) if chain.clusters.first >= chain.beta.shape[1] else 0):
        linalg.copy(psi[_first_member(chain, chain.clusters.label[j])], psi[j], psi.shape[1])


@kernel
def _update_label(chain: Chain, responses: Responses, j: int, rng: Generator) -> None:
    """Neal's (2000) algorithm 8, with a new atom that is proposed near the species' own best fit.

    Half of the proposals come from the prior, which bounds the weight of a new cluster.
    """
    clusters, size = chain.clusters, chain.clusters.atom.size
    own, atom = clusters.label[j], clusters.atom
    _read(chain, j, clusters.kept)
    clusters.size[own] -= 1
    _fit_alone(chain, responses, j)
    if clusters.size[own]:
        _propose(chain, clusters.kept, rng)
    prior = _log_prior(chain, clusters.kept)
    weight = math.log(2 * clusters.concentration[0]) - _softplus(_log_proposal(chain) - prior)
    best = weight + _log_likelihood(chain, responses, j, clusters.kept) + _gumbel(rng)
    best, chosen = best if math.isfinite(best) else -math.inf, _vacant(chain)
    clusters.label[j] = -1
    for c in range(clusters.size.size):
        if clusters.size[c]:
            _read(chain, _first_member(chain, c), atom)
            score = (
                math.log(clusters.size[c])
                + _log_likelihood(chain, responses, j, atom)
                + _gumbel(rng)
            )
            if score > best:
                best, chosen = score, c
                linalg.copy(atom, clusters.kept, size)
    clusters.label[j] = chosen
    clusters.size[chosen] += 1
    _write(chain, j, clusters.kept)


@kernel
def _fit_alone(chain: Chain, responses: Responses, j: int) -> None:
    """Factor the species' own curvature, and take `centre` a few Newton steps from zero."""
    clusters, size = chain.clusters, chain.clusters.atom.size
    _start_mass(chain)
    _add_mass(chain, j)
    linalg.cholesky(clusters.mass, clusters.mass, size)
    clusters.centre.fill(0)
    for _ in range(NEWTON_STEPS):
        _log_prior(chain, clusters.centre)
        _log_likelihood(chain, responses, j, clusters.centre)
        _add_gradient(chain)
        linalg.solve_lower(clusters.mass, clusters.gradient, size)
        linalg.solve_upper(clusters.mass, clusters.gradient, size)
        for a in range(size):
            clusters.centre[a] += min(max(clusters.gradient[a], -1.0), 1.0)


@inline
def _propose(chain: Chain, out: Floats, rng: Generator) -> None:
    clusters, nu, from_prior = chain.clusters, chain.factors.nu, rng.random() < 0.5
    for a in range(out.size):
        out[a] = rng.standard_normal()
        if from_prior:
            mixing = 2 * rng.standard_gamma(nu / 2) / nu if _of_loadings(chain) else 1.0
            out[a] /= math.sqrt(mixing * _precision(chain, a))
    if not from_prior:
        linalg.solve_upper(clusters.mass, out, out.size)
        for a in range(out.size):
            out[a] += clusters.centre[a]


@inline
def _log_proposal(chain: Chain) -> float:
    """Of `kept`, under the normal part. The factor of the mass has reciprocals on its diagonal."""
    clusters, total = chain.clusters, 0.0
    for a in range(clusters.kept.size):
        white = (clusters.kept[a] - clusters.centre[a]) / clusters.mass[a, a]
        for b in range(a + 1, clusters.kept.size):
            white += clusters.mass[b, a] * (clusters.kept[b] - clusters.centre[b])
        total -= (white * white + math.log(2 * math.pi)) / 2 + math.log(clusters.mass[a, a])
    return total


@kernel
def _update_atom(chain: Chain, responses: Responses, c: int, rng: Generator) -> None:
    """Hamiltonian Monte Carlo, on the prior and the likelihood of all the members."""
    clusters, size = chain.clusters, chain.clusters.atom.size
    atom, momentum, change = clusters.atom, clusters.centre, clusters.gradient
    _start_mass(chain)
    for j in range(len(chain.beta)):
        if clusters.label[j] == c:
            _add_mass(chain, j)
    linalg.cholesky(clusters.mass, clusters.mass, size)
    _read(chain, _first_member(chain, c), atom)
    linalg.copy(atom, clusters.kept, size)
    for a in range(size):
        momentum[a] = rng.standard_normal()
    step, log_ratio = (
        MAX_STEP * (1 - 0.9 * rng.random() ** 2),
        linalg.dot(momentum, momentum, size) / 2,
    )
    for count in range(LEAPFROGS + 1):
        end = -1 if count == 0 else 1 if count == LEAPFROGS else 0
        log_ratio += end * _log_posterior(chain, responses, c)
        linalg.solve_lower(clusters.mass, change, size)
        for a in range(size):
            momentum[a] += (step / 2 if end else step) * change[a]
            change[a] = step * momentum[a] * (count < LEAPFROGS)
        linalg.solve_upper(clusters.mass, change, size)
        for a in range(size):
            atom[a] += change[a]
    accepted = log_ratio - linalg.dot(momentum, momentum, size) / 2 > -rng.standard_exponential()
    for j in range(len(chain.beta)):
        if clusters.label[j] == c:
            _write(chain, j, atom if accepted else clusters.kept)


@kernel
def _update_concentration(chain: Chain, rng: Generator) -> None:
    """By the auxiliary beta variable of Escobar and West (1995)."""
    clusters, m, count = chain.clusters, len(chain.beta), 0
    for size in clusters.size:
        count += size > 0
    first = rng.standard_gamma(clusters.concentration[0] + 1)
    rate = clusters.rate + math.log1p(rng.standard_gamma(m) / first)
    shape = clusters.shape + count - 1
    shape += rng.random() * (shape + m * rate) < shape
    clusters.concentration[0] = rng.standard_gamma(shape) / rate


@inline
def _log_posterior(chain: Chain, responses: Responses, c: int) -> float:
    """Of `atom`. Its gradient is left in `gradient`."""
    total = _log_prior(chain, chain.clusters.atom)
    for j in range(len(chain.beta)):
        if chain.clusters.label[j] == c:
            total += _log_likelihood(chain, responses, j, chain.clusters.atom)
            _add_gradient(chain)
    return total


@kernel
def _log_prior(chain: Chain, atom: Floats) -> float:
    """Student's t for loadings, and the normal for slopes. It also starts `gradient`."""
    nu, total = chain.factors.nu, 0.0
    for a in range(atom.size):
        precision = _precision(chain, a)
        square = precision * atom[a] ** 2
        if _of_loadings(chain):
            total += math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2)
            total += (math.log(precision / (nu * math.pi)) - (nu + 1) * math.log1p(square / nu)) / 2
            precision *= (nu + 1) / (nu + square)
        else:
            total += (math.log(precision / (2 * math.pi)) - square) / 2
        chain.clusters.gradient[a] = -precision * atom[a]
    return total


@kernel
def _log_likelihood(chain: Chain, responses: Responses, j: int, atom: Floats) -> float:
    """Of species j if it had this atom. Its terms are left in scratch."""
    work, p, k = chain.scratch, chain.beta.shape[1], chain.factors.tau.size
    linalg.copy(chain.beta[j], work.position, p)
    linalg.copy(chain.factors.loadings[j], work.position[p:], k)
    linalg.copy(atom, work.position[chain.clusters.first :], atom.size)
    linalg.set_scaled(chain.data.offset, 1.0, work.predictor)
    linalg.add_combination(chain.regressors, work.position, p + k, work.predictor)
    evaluate(chain, responses, j)
    return linalg.total(work.terms.density)


@inline
def _add_gradient(chain: Chain) -> None:
    clusters = chain.clusters
    for a in range(clusters.atom.size):
        clusters.gradient[a] += linalg.inner(
            chain.regressors[clusters.first + a], chain.scratch.terms.score
        )


@inline
def _start_mass(chain: Chain) -> None:
    chain.clusters.mass.fill(0)
    for a in range(chain.clusters.atom.size):
        chain.clusters.mass[a, a] = _precision(chain, a) * (
            T_CURVATURE if _of_loadings(chain) else 1.0
        )


@kernel
def _add_mass(chain: Chain, j: int) -> None:
    clusters, weighted = chain.clusters, chain.scratch.site_vector
    rows, information = chain.regressors[clusters.first :], chain.tuning.information[j]
    for a in range(clusters.atom.size):
        for i in range(weighted.size):
            weighted[i] = information[i] * rows[a, i]
        for b in range(a + 1):  # Rounding must not make it indefinite.
            clusters.mass[a, b] += linalg.inner(weighted, rows[b]) * (1 + 1e-5 * (a == b))


@inline
def _of_loadings(chain: Chain) -> bool:
    return chain.clusters.first >= chain.beta.shape[1]


@inline
def _precision(chain: Chain, a: int) -> float:
    return chain.factors.tau[a] if _of_loadings(chain) else chain.pool.precision[a + 1, a + 1]


@inline
def _read(chain: Chain, j: int, out: Floats) -> None:
    linalg.copy(
        chain.factors.loadings[j] if _of_loadings(chain) else chain.beta[j][1:], out, out.size
    )


@inline
def _write(chain: Chain, j: int, atom: Floats) -> None:
    linalg.copy(
        atom, chain.factors.loadings[j] if _of_loadings(chain) else chain.beta[j][1:], atom.size
    )


@inline
def _first_member(chain: Chain, c: int) -> int:
    j = 0
    while chain.clusters.label[j] != c:
        j += 1
    return j


@inline
def _vacant(chain: Chain) -> int:
    c = 0
    while chain.clusters.size[c]:
        c += 1
    return c


@inline
def _gumbel(rng: Generator) -> float:
    """The largest log weight plus one of these is a draw in proportion to the weights."""
    return -math.log(rng.standard_exponential())


@inline
def _softplus(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))
