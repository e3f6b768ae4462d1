"""Keep P and w, the species' evidence about the site factors, in step with the chain."""

from jsdmcheck.engines.gibbs.state import Chain
from jsdmcheck.numerics.jit import inline, kernel
from jsdmcheck.numerics.linalg import add_combination, add_scaled


@inline
def add_evidence(chain: Chain, j: int, direction: float) -> None:
    """Add species j to P and w (direction 1), or take it out (direction -1)."""
    beta, loadings, upper = chain.beta[j], chain.factors.loadings[j], chain.factors.upper
    latent, offset = chain.latent[j], chain.data.offset
    residual, weights = chain.scratch.site_vector, chain.scratch.vector
    for a in range(beta.size):
        weights[a] = -beta[a]
    for h in range(upper):
        weights[beta.size + h] = -loadings[h]
    for i in range(residual.size):
        residual[i] = latent[i] - offset[i]
    add_combination(chain.regressors, weights, beta.size + upper, residual)
    for h in range(upper, loadings.size):
        weight = direction * loadings[h]
        add_scaled(residual, weight, chain.regressors[beta.size + h])
        for g in range(upper, loadings.size):
            chain.factor_precision[h, g] += weight * loadings[g]


@kernel
def gather_evidence(chain: Chain) -> None:
    """Compute P and w afresh, which also keeps rounding error from building up."""
    n_species, n_terms = chain.beta.shape
    for h in range(chain.factors.upper, chain.factors.tau.size):
        chain.regressors[n_terms + h].fill(0)
        chain.factor_precision[h].fill(0)
        chain.factor_precision[h, h] = 1
    for j in range(n_species):
        add_evidence(chain, j, 1.0)
