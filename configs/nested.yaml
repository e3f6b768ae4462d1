description: Sites in plots of unequal size, in regions. Each level has its own associations.
design:
  n_sites: 300
  n_species: 12
  gamma:
    intercept:   {mean: -0.3, log_body_mass: 0.4}
    temperature: {mean: 0.6, log_body_mass: -0.5}
    forest:      {mean: 0.3, log_body_mass: 0.0}
  species_sd: 0.5
  loading_sd: [0.7]
  covariates:
    forest: {level: plot}
  levels:
    region: {units: 15, loading_sd: [0.5]}
    plot: {units: 60, within: region, unbalanced: true, loading_sd: [0.6]}
model:
  factors: 3
  levels:
    region: {factors: 3}
    plot: {factors: 3}
nsim: 100
seed: 1
