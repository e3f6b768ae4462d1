description: Patchy communities along a patchy gradient, fitted with a spatial level.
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
  factors: 3
  levels:
    space: {factors: 3, distances: [0.05, 0.15]}
nsim: 100
seed: 1
