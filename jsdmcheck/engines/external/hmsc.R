# Hmsc as an engine. docs/engines.md describes the files in the folder.
setwd(commandArgs(trailingOnly = TRUE)[1])
# Hmsc prints its complaints, and only stderr is kept.
sink(stderr())
read <- function(name) unname(as.matrix(read.csv(name)))
named <- function(table, stem) `colnames<-`(table, paste0(stem, seq_len(ncol(table))))
y <- named(read("y.csv"), "species")
x <- named(read("x.csv"), "term")
traits <- named(read("t.csv"), "trait")
given <- read.csv("settings.csv")
sizes <- read.csv("levels.csv")
tree <- if (file.exists("relatedness.csv")) read("relatedness.csv")
if (!is.null(tree)) dimnames(tree) <- list(colnames(y), colnames(y))

label <- function(units) sprintf("%08d", units)
design <- as.data.frame(named(apply(read("units.csv"), 2, label), "level"), stringsAsFactors = TRUE)
levels <- list()
for (r in which(sizes$factors > 0)) {
  if (sizes$neighbours[r] == 0) {
    level <- Hmsc::HmscRandomLevel(units = design[[r]])
  } else {
    points <- read(sprintf("coordinates-%d.csv", r))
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
families <- c(probit = "probit", gaussian = "normal", lognormal_poisson = "lognormal poisson")
model <- Hmsc::Hmsc(
  Y = y, X = x, XScale = FALSE, Tr = traits, TrScale = FALSE, C = tree,
  distr = unname(families[read.csv("species.csv")$family]),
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
spent <- system.time(printed <- capture.output(model <- Hmsc::sampleMcmc(
  model,
  samples = given$draws, transient = given$warmup, thin = given$thin, nChains = given$chains,
  verbose = 0, alignPost = FALSE, dataParList = prepared, updater = list(GammaEta = FALSE)
)))
writeLines(printed)
# Hmsc counts a failed update and carries on, which would leave a wrong posterior.
if (any(grepl("failed in", printed))) stop("some of Hmsc's updates failed")

# Hmsc has species in its columns, and R unrolls a matrix column by column.
elements <- function(stem, table) {
  sprintf("%s%d,%d]", stem, as.vector(col(table)), as.vector(row(table)))
}
fitted <- which(sizes$factors > 0)
first <- model$postList[[1]][[1]]
columns <- c(
  elements("beta[", first$Beta), elements("gamma[", t(first$Gamma)),
  elements("extra[", t(first$sigma)), "rho",
  unlist(Map(function(r, own) elements(sprintf("loadings[%d,", r), own), fitted, first$Lambda)),
  unlist(Map(function(r, own) sprintf("range[%d,%d]", r, seq_along(own)), fitted, first$Alpha))
)
range_at <- function(level, step) if (level$sDim) level$alphapw[step, 1] else 0 * step
flatten <- function(draw) {
  ranges <- Map(range_at, levels, draw$Alpha)
  c(draw$Beta, t(draw$Gamma), draw$sigma, draw$rho, unlist(draw$Lambda), unlist(ranges))
}
draws <- do.call(rbind, lapply(unlist(model$postList, recursive = FALSE), flatten))
colnames(draws) <- columns
chain <- rep(seq_len(given$chains), each = given$draws)
write.csv(cbind(chain, signif(draws, 9)), "draws.csv", row.names = FALSE)
cat("Hmsc", format(packageVersion("Hmsc")), file = "version.txt")
cat(spent[["user.self"]] + spent[["sys.self"]], file = "seconds.txt")
