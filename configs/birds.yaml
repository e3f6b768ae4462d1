description: Point counts of forest birds, where warmer stations have less canopy.
design:
  n_sites: 120
  n_species: 15
  family: probit
  covariates:
    temperature: {mean: 14, sd: 2.5}     # °C
    canopy: {range: [10, 95]}            # per cent cover
  traits:
    log_body_mass: {mean: 3.2, sd: 0.8}  # log grams
  correlations:
    temperature: {canopy: -0.27}
  gamma:
    intercept:   {mean: -0.4, log_body_mass: 0.35}
    temperature: {mean: 0.5, log_body_mass: -0.45}
    canopy:      {mean: 0.4, log_body_mass: 0.3}
  species_sd: 0.5
  loading_sd: [0.8, 0.6]
nsim: 100
seed: 1
