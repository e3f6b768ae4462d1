description: Mostly positive associations, which make a site's richness vary more.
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
  factors: 5
  estimands: [richness_sd, site_richness]
nsim: 100
seed: 1
