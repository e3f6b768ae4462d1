description: Presences with one covariate and two residual axes, by maximum likelihood.
design:
  n_sites: 100
  n_species: 20
  family: probit
  gamma:
    intercept:   {mean: -0.3}
    temperature: {mean: 0.4}
  species_sd: 0.4
  loading_sd: [0.8, 0.6]
model:
  engine: likelihood
nsim: 100
seed: 1
