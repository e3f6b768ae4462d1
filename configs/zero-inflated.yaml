description: Poisson counts with extra zeros, and overdispersion in three species, by maximum likelihood.
design:
  n_sites: 100
  n_species: 20
  family: zero_inflated_poisson
  gamma:
    intercept:   {mean: 1.5}
    temperature: {mean: 0.4}
  species_sd: 0.4
  loading_sd: [0.8, 0.6]
  extra_zeros: 0.2
  families:
    sp001: zero_inflated_negative_binomial
    sp002: zero_inflated_negative_binomial
    sp003: zero_inflated_negative_binomial
model:
  engine: likelihood
nsim: 100
seed: 1
