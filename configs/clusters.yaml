description: Sixty species in four well-separated clusters, each with one row of loadings.
design:
  n_sites: 500
  n_species: 60
  gamma:
    intercept:   {mean: -0.3}
    temperature: {mean: 0.4}
  species_sd: 0.5
  loading_sd: [0.8, 0.8, 0.6]
  clusters: {count: 4, of: loadings, separation: 1.0}
model:
  factors: 4
  clusters: loadings
nsim: 100
seed: 1
