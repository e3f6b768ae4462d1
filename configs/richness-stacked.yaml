description: A negative control. The richness design fitted as stacked single-species models, which must end OPEN.
design:
  n_sites: 150
  n_species: 20
  gamma:
    intercept:   {mean: -0.2}
    temperature: {mean: 0.3}
  species_sd: 0.5
  loading_sd: [0.4, 0.5]
  loading_mean: [0.8]
model:
  factors: 0
  estimands: [richness_sd, site_richness]
nsim: 100
seed: 1
