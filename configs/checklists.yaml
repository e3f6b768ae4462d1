description: A season of birders' checklists, with hotspots, regular observers and scattered pins.
design:
  n_checklists: 2500
  n_sites: 1000
  n_species: 31          # for simulate. Each replicate of recover has one new species.
  extent: 80             # km
  jitter: 0.1            # km
  occupancy: {intercept: -0.5, elevation: 1.0, brightness: -0.6, greenness: 0.6, wetness: 0.3, angle: 0.0}
  detection: {intercept: -0.5, day: -0.3, hour: -0.5, duration: 0.6, distance: 0.3, observers: 0.0}
  species_sd: 0.3
nsim: 100
seed: 1
