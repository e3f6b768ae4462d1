description: Related species respond alike. Every replicate has a new tree.
design:
  n_sites: 100
  n_species: 40
  gamma:
    intercept:   {mean: -0.3, log_body_mass: 0.4}
    temperature: {mean: 0.6, log_body_mass: -0.5}
    forest:      {mean: 0.3, log_body_mass: 0.0}
  species_sd: 0.5
  loading_sd: [0.8, 0.6]
  rho: 0.7
nsim: 100
seed: 1
