# Usage: Rscript glmmtmb.R RECORDS.csv FAMILY. Prints the log-likelihood, its df and CPU seconds.
suppressMessages(library(glmmTMB))
arguments <- commandArgs(trailingOnly = TRUE)
records <- read.csv(arguments[1], stringsAsFactors = TRUE)
family <- switch(arguments[2],
  poisson = poisson(), negative_binomial = nbinom2(), gaussian = gaussian()
)
slopes <- paste0("species:", grep("^x", names(records), value = TRUE), collapse = " + ")
formula <- as.formula(paste("y ~ 0 + species +", slopes, "+ rr(0 + species | site, d = 2)"))
dispersion <- if (arguments[2] == "poisson") ~1 else ~ 0 + species
seconds <- system.time(fit <- glmmTMB(formula, records, family, dispformula = dispersion))
cat(-fit$fit$objective, length(fit$fit$par), seconds[["user.self"]] + seconds[["sys.self"]], "\n")
