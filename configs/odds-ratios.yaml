description: Each pair's odds ratio and chance of co-occurrence, with species from rare to common.
design:
  n_sites: 200
  n_species: 12
  gamma:
    intercept:   {mean: -0.6}
    temperature: {mean: 0.5}
  species_sd: {intercept: 0.7, temperature: 0.4}
  loading_sd: [0.8, 0.6]
model:
  estimands: [logodds, cooccur]
nsim: 100
seed: 1
