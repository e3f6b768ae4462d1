"""Imperfect detection. Given where each species is present, the visits are a logit community."""

from jsdmcheck.engines.gibbs.pool import update_gamma, update_scatter
from jsdmcheck.engines.gibbs.species import update_species_given_factors
from jsdmcheck.engines.gibbs.state import Chain, Detection, Generator
from jsdmcheck.engines.gibbs.tree import find_residuals
from jsdmcheck.numerics import linalg
from jsdmcheck.numerics.elementary import ZERO, exp, softplus
from jsdmcheck.numerics.jit import kernel


@kernel
def update_detection(chain: Chain, detection: Detection, adapt: float, rng: Generator) -> None:
    """It must follow the species' update, which draws the presences that it conditions on."""
    visits = detection.chain
    update_species_given_factors(visits, detection.responses, None, None, adapt, rng)
    find_residuals(visits, None)
    update_gamma(visits, rng)
    update_scatter(visits, rng)
    find_missed(chain, detection)


@kernel
def find_missed(chain: Chain, detection: Detection) -> None:
    """The chance that every visit misses a present species, at the sites without its record."""
    visits, by_visit = detection.chain, detection.chain.scratch.predictor
    for j in range(len(chain.beta)):
        missed, sign, looked = chain.data.missed[j], chain.data.sign[j], detection.looked[j]
        by_visit.fill(0)
        linalg.add_combination(visits.regressors, visits.beta[j], visits.beta.shape[1], by_visit)
        for v in range(by_visit.size):
            by_visit[v] = looked[v] * softplus(by_visit[v])
        missed.fill(0)
        for v in range(detection.site.size):
            missed[detection.site[v]] -= by_visit[v]
        for i in range(missed.size):
            missed[i] = exp(missed[i]) if sign[i] < ZERO else ZERO
