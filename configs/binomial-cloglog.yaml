description: The default design as records out of five trials, with a complementary log-log link.
design:
  n_sites: 100
  n_species: 12
  family: binomial_cloglog
  community: random
  gamma:                 # community mean and trait effects, per term
    intercept:   {mean: -0.3, log_body_mass: 0.4}
    temperature: {mean: 0.6, log_body_mass: -0.5}
    forest:      {mean: 0.3, log_body_mass: 0.0}
  species_sd: 0.5
  loading_sd: [0.8, 0.6]
  trials: 5
nsim: 100
seed: 1
