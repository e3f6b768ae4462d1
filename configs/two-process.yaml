description: Smooth patches from a shared long-range factor and each species' own short-range surface.
design:
  n_sites: 150
  n_species: 8
  gamma:
    intercept:   {mean: -0.2}
    temperature: {mean: 0.5}
    forest:      {mean: 0.3}
  species_sd: 0.4
  levels:
    space: {range: 0.3, short_range: 0.05, loading_sd: [0.7]}
model:
  factors: 0
  levels:
    space: {factors: 1}
nsim: 100
seed: 1
