description: Biomass with exact zeros, one covariate and two residual axes, by maximum likelihood.
design:
  n_sites: 100
  n_species: 20
  family: tweedie
  gamma:
    intercept:   {mean: 0.0}
    temperature: {mean: 0.4}
  species_sd: 0.4
  loading_sd: [0.8, 0.6]
  dispersion: 1.5
model:
  engine: likelihood
nsim: 100
seed: 1
