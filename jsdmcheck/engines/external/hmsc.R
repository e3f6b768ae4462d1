# Fit the model in a folder of inputs, and write the draws beside them.
folder <- commandArgs(trailingOnly = TRUE)[1]
read <- function(name) as.matrix(read.csv(file.path(folder, name), header = FALSE))
y <- read("y.csv")
x <- read("x.csv")
traits <- read("t.csv")
given <- read.csv(file.path(folder, "settings.csv"))

sizes <- read.csv(file.path(folder, "levels.csv"))
tree <- if (file.exists(file.path(folder, "tree.csv"))) read("tree.csv")
if (!is.null(tree)) dimnames(tree) <- list(colnames(y), colnames(y))

label <- function(units) sprintf("%08d", units)
design <- as.data.frame(apply(read("units.csv"), 2, label), stringsAsFactors = TRUE)
levels <- list()
for (r in which(sizes$factors > 0)) {
  if (sizes$neighbours[r] == 0) {
    level <- Hmsc::HmscRandomLevel(units = design[[r]])
  } else {
    points <- read(sprintf("points-%d.csv", r))
    rownames(points) <- label(seq_len(nrow(points)))
    method <- if (sizes$neighbours[r] >= nrow(points) - 1) "Full" else "NNGP"
    level <- Hmsc::HmscRandomLevel(
      sData = points, sMethod = method, nNeighbours = sizes$neighbours[r]
    )
    level$alphapw[, 1] <- seq(0, sizes$extent[r], length.out = nrow(level$alphapw))
  }
  levels[[names(design)[r]]] <- Hmsc::setPriors(
    level,
    nu = given$nu, a1 = given$a1, b1 = given$b1, a2 = given$a2, b2 = given$b2,
    nfMin = sizes$factors[r], nfMax = sizes$factors[r]
  )
}
model <- Hmsc::Hmsc(
  Y = y, X = x, XScale = FALSE, Tr = traits, TrScale = FALSE, C = tree,
  distr = c("probit", "normal", "lognormal poisson")[read("families.csv")],
  studyDesign = design, ranLevels = if (length(levels)) levels
)
model <- Hmsc::setPriors(
  model,
  V0 = given$v_scale * diag(ncol(x)), f0 = ncol(x) + given$v_extra_df,
  UGamma = given$gamma_sd^2 * diag(ncol(x) * ncol(traits)),
  aSigma = rep(given$dispersion_shape, ncol(y)), bSigma = rep(given$dispersion_scale, ncol(y))
)

# Hmsc keeps only those of a unit's nearest neighbours that come before it, which is a rougher
# approximation, and so another prior. It is given the process that has our neighbours instead.
whitener <- function(points, neighbours, range) {
  root <- diag(nrow(points))
  for (u in seq_len(nrow(points) * (range > 0))) {
    own <- c(neighbours[u, neighbours[u, ] > 0], u)
    inverse <- solve(exp(-as.matrix(dist(points[own, , drop = FALSE])) / range))
    root[u, own] <- inverse[length(own), ] / sqrt(inverse[length(own), length(own)])
  }
  as(as(root, "CsparseMatrix"), "generalMatrix")
}
prepared <- Hmsc::computeDataParameters(model)
for (r in seq_along(levels)) {
  if (identical(levels[[r]]$spatialMethod, "NNGP")) {
    neighbours <- read(sprintf("neighbours-%d.csv", match(names(levels)[r], names(design))))
    roots <- lapply(levels[[r]]$alphapw[, 1], whitener, points = levels[[r]]$s, neighbours = neighbours)
    prepared$rLPar[[r]]$RiWg <- roots
    prepared$rLPar[[r]]$iWg <- lapply(roots, function(root) Matrix::t(root) %*% root)
    prepared$rLPar[[r]]$detWg <- sapply(roots, function(root) -2 * sum(log(Matrix::diag(root))))
  }
}

set.seed(given$seed)
# The joint update of Gamma and the factors costs far more than it gains.
spent <- system.time(model <- Hmsc::sampleMcmc(
  model,
  samples = given$draws, transient = given$warmup, thin = given$thin, nChains = given$chains,
  verbose = 0, alignPost = FALSE, dataParList = prepared, updater = list(GammaEta = FALSE)
))

# R writes by column, so these read back as (species, terms), (terms, traits) and so on.
flatten <- function(draw) {
  c(draw$Beta, t(draw$Gamma), draw$V, draw$sigma, draw$rho, unlist(draw$Lambda), unlist(draw$Alpha))
}
draws <- lapply(model$postList, function(chain) lapply(chain, flatten))
writeBin(unlist(draws, use.names = FALSE), file.path(folder, "draws.bin"))
cat(spent[["user.self"]] + spent[["sys.self"]], file = file.path(folder, "seconds.txt"))
