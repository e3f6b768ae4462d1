description: Twenty-four species in three clusters, each with one response to two covariates.
design:
  n_sites: 200
  n_species: 24
  gamma:
    intercept:   {mean: -0.3}
    temperature: {mean: 0.0}
    forest:      {mean: 0.0}
  species_sd: {intercept: 0.5, temperature: 0.8, forest: 0.8}
  loading_sd: [0.7]
  clusters: {count: 3, of: responses, separation: 1.0}
model:
  factors: 2
  clusters: responses
nsim: 100
seed: 1
