description: Traits explain part of the slopes of overdispersed counts, by maximum likelihood.
design:
  n_sites: 60
  n_species: 30
  family: negative_binomial
  gamma:
    intercept: {mean: 1.0}
    canopy:    {mean: 0.3, body_size: -0.3, hairiness: 0.0}
    litter:    {mean: 0.0, body_size: 0.0, hairiness: 0.35}
  species_sd: {intercept: 0.5, canopy: 0.3, litter: 0.3}
  loading_sd: [0.6]
  site_sd: 0.4
  dispersion: 0.5
model:
  engine: likelihood
  factors: 1
  site_effect: random
  slopes: random
nsim: 100
seed: 1
