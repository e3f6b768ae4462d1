description: Presence in plots whose area grows with elevation, fitted with that area.
design:
  n_sites: 150
  n_species: 12
  family: cloglog
  area: hectares
  covariates:
    hectares: {range: [0.2, 3]}
  correlations:
    hectares: {elevation: 0.7}
  gamma:
    intercept: {mean: -0.9}
    elevation: {mean: -0.4}
    forest:    {mean: 0.4}
  species_sd: 0.5
  loading_sd: [0.7, 0.5]
nsim: 100
seed: 1
