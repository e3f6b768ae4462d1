description: Four visits to each site, and an occupancy model of each species alone.
design:
  n_sites: 400
  n_species: 6
  family: logit
  gamma:
    intercept:   {mean: -0.3}
    temperature: {mean: 0.8}
    forest:      {mean: 0.4}
  species_sd: 0.5
  visits: 4
  detection: 0.4         # of a typical species, on one visit
  detection_effects: {wind: -0.5}
  detection_sd: 0.3
model:
  engine: occupancy
  detection: ~ wind
nsim: 100
seed: 1
