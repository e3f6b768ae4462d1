description: The default design with presences, counts and measurements in one fit.
design:
  n_sites: 100
  n_species: 12
  family: probit
  community: random
  gamma:                 # community mean and trait effects, per term
    intercept:   {mean: -0.3, log_body_mass: 0.4}
    temperature: {mean: 0.6, log_body_mass: -0.5}
    forest:      {mean: 0.3, log_body_mass: 0.0}
  species_sd: 0.5
  loading_sd: [0.8, 0.6]
  families:
    sp001: lognormal_poisson
    sp002: lognormal_poisson
    sp003: negative_binomial
    sp004: negative_binomial
    sp005: gaussian
    sp006: gaussian
    sp007: ordinal
    sp008: binomial
nsim: 100
seed: 1
