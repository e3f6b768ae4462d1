description: An unconstrained ordination of overdispersed counts on two axes, by maximum likelihood.
design:
  n_sites: 100
  n_species: 20
  family: negative_binomial
  gamma:
    intercept: {mean: 1.0}
  species_sd: 0.5
  loading_sd: [0.8, 0.6]
  dispersion: 0.5
model:
  engine: likelihood
  factors: 2
nsim: 100
seed: 1
