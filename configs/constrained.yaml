description: Overdispersed counts on two axes that are exactly linear in four covariates, by maximum likelihood.
design:
  n_sites: 100
  n_species: 20
  family: negative_binomial
  gamma:
    intercept: {mean: 1.0}
  species_sd: 0.5
  ordination:
    covariates: [moisture, litter, moss, light]
    constrained: [0.6, 0.4]
  dispersion: 0.5
model:
  engine: likelihood
  ordination:
    formula: ~ moisture + litter + moss + light
    constrained: 2
nsim: 100
seed: 1
