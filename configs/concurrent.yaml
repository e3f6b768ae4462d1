description: Counts on two axes, each made of four covariates and a residual, by maximum likelihood.
design:
  n_sites: 100
  n_species: 20
  family: poisson
  gamma:
    intercept: {mean: 1.0}
  species_sd: 0.5
  ordination:
    covariates: [moisture, litter, moss, light]
    concurrent: [0.6, 0.4]
    residual_sd: 0.6
model:
  engine: likelihood
  ordination:
    formula: ~ moisture + litter + moss + light
    concurrent: 2
nsim: 100
seed: 1
