description: Covariates in metres, per cent and 0/1, to test standardisation.
design:
  n_sites: 150
  n_species: 10
  family: probit
  covariates:
    elevation: {mean: 1200, sd: 350}  # m
    shrub: {range: [0, 80]}           # per cent cover
    burn: {probability: 0.35}         # an indicator, so its effect is not per SD
  traits:
    body_length: {mean: 45, sd: 12}   # mm
  gamma:
    intercept: {mean: -0.3, body_length: 0.3}
    elevation: {mean: -0.5, body_length: 0.3}
    shrub:     {mean: 0.4, body_length: 0.0}
    burn:      {mean: -0.6, body_length: -0.3}
  species_sd: 0.4
  loading_sd: [0.9, 0.6, 0.4]
nsim: 100
seed: 1
