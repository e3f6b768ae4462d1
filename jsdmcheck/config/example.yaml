# yaml-language-server: $schema=config.schema.json
#
# Simulated point counts: 15 bird species at 120 stations, each visited three times.
# truth.csv has the planted values. To use your own data, change the paths and the formulas.
name: birds

data:                        # CSV, TSV or xlsx; paths are relative to this file
  community: detections.csv  # a row per detection. A column per species works too
  sites: stations.csv        # a row per station, including those with no detections
  traits: traits.csv         # a row per species; optional
  # visits: visits.csv       # a row per visit; goes with model.detection
  # tree: tree.nwk           # Newick or NEXUS; or taxonomy: [family, genus]
  units:                     # for the report's sentences and axes
    temperature: °C
    canopy: "%"
    log_body_mass: log g
  # site_column: station     # if your headers are not site, species and count
  # absent_rows: not_surveyed  # if a species with no row was not looked for

model:
  family: probit             # presence or absence; visits and counts are pooled
  formula: ~ temperature + canopy  # as in R: poly(temperature, 2), habitat, a * b
  trait_formula: ~ log_body_mass
  factors: 5                 # for residual associations; spare ones are shrunk away
  # offset: log(effort)
  # detection: ~ 1           # allow for missed detections; or ~ day + wind
  # levels: {transect: {}, space: {coordinates: [x, y]}}

# Left out, the chains run until they converge.
# sampler: {chains: 4, warmup: 500, draws: 1000, thin: 2}

seed: 1
