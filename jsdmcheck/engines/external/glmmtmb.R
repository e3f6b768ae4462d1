# glmmTMB as an engine. docs/engines.md describes the files in the folder.
setwd(commandArgs(trailingOnly = TRUE)[1])
suppressMessages(library(glmmTMB))
# Before that version, the Gaussian dispersion was a variance and not an SD.
stopifnot(packageVersion("glmmTMB") >= "1.1.10")
DRAWS <- 1000

read <- function(name) unname(as.matrix(read.csv(name)))
y <- read("y.csv")
x <- read("x.csv")
traits <- read("t.csv")
units <- read("units.csv")
sites <- read.csv("sites.csv")
given <- read.csv("settings.csv")
factors <- read.csv("levels.csv")$factors
family <- read.csv("species.csv")$family[1]
m <- ncol(y)
p <- ncol(x)
q <- ncol(traits)
levels <- which(factors > 0)
dispersed <- family %in% c("negative_binomial", "gaussian")

# A row for each record. Each column of `fixed` is a term times a species or a trait.
site <- row(y)[!is.na(y)]
species <- col(y)[!is.na(y)]
records <- data.frame(y = y[!is.na(y)], species = factor(species, 1:m), known = sites$offset[site])
by_term <- function(terms, of_species) {
  do.call(cbind, lapply(terms, function(a) x[site, a] * of_species[species, , drop = FALSE]))
}
own <- if (given$slopes == "free") 1:p else 1
shared <- setdiff(1:p, own)
records$fixed <- cbind(by_term(own, diag(m)), by_term(shared, traits))
records$slopes <- x[site, shared, drop = FALSE]
for (r in levels) records[[paste0("unit", r)]] <- factor(units[site, r])
records$trials <- sites$trials[site]

formula <- reformulate(
  c(
    "0", "fixed", "offset(known)",
    sprintf("rr(0 + species | unit%d, d = %d)", levels, factors[levels]),
    if (given$slopes == "random") "(0 + slopes | species)"
  ),
  if (startsWith(family, "binomial")) quote(cbind(y, trials - y)) else quote(y)
)
distribution <- switch(family,
  probit = binomial("probit"), logit = , binomial = binomial("logit"),
  cloglog = , binomial_cloglog = binomial("cloglog"),
  poisson = poisson(), negative_binomial = nbinom2(), gaussian = gaussian()
)
set.seed(given$seed)
spent <- system.time(fit <- glmmTMB(
  formula, records, distribution,
  dispformula = if (dispersed) ~ 0 + species else ~1,
  # The default of 300 steps is too few for a loading on every species.
  control = glmmTMBControl(optCtrl = list(iter.max = 2000, eval.max = 3000))
))
best <- fit$fit$parfull

# Loadings are lower triangular: theta holds the diagonal, then the rest column by column.
loadings_of <- function(theta, d) {
  loadings <- diag(theta[1:d], m, d)
  loadings[lower.tri(loadings)] <- theta[-(1:d)]
  loadings
}
elements <- function(stem, table) {
  setNames(as.vector(table), sprintf("%s%d,%d]", stem, row(table), col(table)))
}
unpack <- function(values) {
  part <- split(unname(values), names(best))
  beta <- matrix(0, m, p)
  beta[, own] <- head(part$beta, m * length(own))
  gamma <- matrix(0, p, q)
  gamma[shared, ] <- t(matrix(tail(part$beta, q * length(shared)), q))
  beta <- beta + traits %*% t(gamma)
  if (given$slopes == "random") {
    beta[, shared] <- beta[, shared] + t(matrix(tail(part$b, m * length(shared)), ncol = m))
  }
  found <- c(elements("beta[", beta), elements("gamma[", gamma))
  for (r in levels) {
    used <- seq_len(m * factors[r] - choose(factors[r], 2))
    loadings <- loadings_of(part$theta[used], factors[r])
    found <- c(found, elements(sprintf("loadings[%d,", r), loadings))
    part$theta <- part$theta[-used]
  }
  if (!dispersed) {
    return(found)
  }
  # The log of a dispersion near zero has a huge standard error, and its draws would overflow.
  log_extra <- part$betadisp * if (family == "gaussian") 2 else -1
  c(found, elements("extra[", cbind(exp(pmin(pmax(log_extra, -50), 50)))))
}

# From the normal approximation, jointly with the random effects if the slopes are among them.
draws_around <- function() {
  joint <- given$slopes == "random"
  moved <- joint | names(best) != "b"
  precision <- if (joint) {
    TMB::sdreport(fit$obj, fit$fit$par, getJointPrecision = TRUE)$jointPrecision
  } else {
    solve(fit$sdr$cov.fixed, tol = 0)
  }
  root <- Matrix::chol(Matrix::forceSymmetric(precision))
  steps <- as.matrix(Matrix::solve(root, matrix(rnorm(sum(moved) * DRAWS), ncol = DRAWS)))
  t(apply(steps, 2, function(step) unpack(replace(best, moved, best[moved] + step))))
}

# The layout of theta is not a public interface, so it is checked against glmmTMB's own loadings.
point <- unpack(best)
theirs <- fit$obj$report(best)$fact_load[seq_along(levels)]
stopifnot(all(abs(point[startsWith(names(point), "loadings")] - unlist(theirs)) < 1e-8))

converged <- fit$fit$convergence == 0 && isTRUE(fit$sdr$pdHess)
if (converged) write.csv(signif(draws_around(), 9), "draws.csv", row.names = FALSE)
maximum <- c(point, converged = converged, loglik = -fit$fit$objective, df = length(fit$fit$par))
write.csv(t(maximum), "maximum.csv", row.names = FALSE)
cat("glmmTMB", format(packageVersion("glmmTMB")), file = "version.txt")
cat(spent[["user.self"]] + spent[["sys.self"]], file = "seconds.txt")
