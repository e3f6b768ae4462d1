description: A negative control. The detection design fitted as if nothing were missed, which must end OPEN.
design:
  n_sites: 200
  n_species: 12
  gamma:
    intercept:   {mean: -0.3, log_body_mass: 0.4}
    temperature: {mean: 0.6, log_body_mass: -0.5}
    forest:      {mean: 0.3, log_body_mass: 0.0}
  species_sd: 0.5
  loading_sd: [0.8, 0.6]
  visits: 4
  detection: 0.35        # of a typical species, on one visit
  detection_effects: {wind: -0.5}
  detection_sd: 0.4
nsim: 100
seed: 1
