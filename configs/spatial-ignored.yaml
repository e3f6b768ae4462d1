description: A negative control. The spatial design fitted as independent sites, which must end OPEN.
design:
  n_sites: 200
  n_species: 12
  gamma:
    intercept:   {mean: -0.3, log_body_mass: 0.4}
    temperature: {mean: 0.6, log_body_mass: -0.5}
    forest:      {mean: 0.3, log_body_mass: 0.0}
  species_sd: 0.5
  loading_sd: [0.5]
  covariates:
    temperature: {level: space}  # as patchy as the factors
  levels:
    space: {range: 0.15, loading_sd: [0.9, 0.7]}  # sites lie in the unit square
model:
  levels: {}
nsim: 100
seed: 1
