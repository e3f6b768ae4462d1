# Write a fitted Hmsc model's data and structure as tables and a config:
#   Rscript export_hmsc.R model.rds FOLDER
arguments <- commandArgs(trailingOnly = TRUE)
model <- readRDS(arguments[1])
if (dir.exists(arguments[2])) stop(arguments[2], " is already there. Name a new folder.")
if (is.null(model$XData)) stop("The model must have been made with XData and XFormula.")
if (!length(model$postList)) stop("The model has not been fitted, so its factors are unknown.")
if (model$nt > 1 && is.null(model$TrData)) stop("Traits must have been given as TrData.")
if (!is.null(model$C) && is.null(model$phyloTree)) stop("The tree must have been given as phyloTree.")
if (model$ncRRR || model$ncsel) stop("Reduced-rank regression and variable selection are not taken.")
# Hmsc codes a family as its kind, and whether its variance is estimated.
codes <- c("1 1" = "gaussian", "2 0" = "probit", "3 1" = "lognormal_poisson")
family <- unique(codes[paste(model$distr[, 1], model$distr[, 2])])
if (length(family) > 1 || is.na(family)) stop("All species need one of: ", toString(codes))

quoted <- function(text) sprintf("'%s'", gsub("'", "''", text))
formula_of <- function(formula, table) quoted(deparse1(formula(terms(formula, data = table))))
sites <- data.frame(site = sprintf("row%d", seq_len(model$ny)))
sites <- cbind(sites, model$XData)
site_factors <- 0
levels <- character()
for (r in seq_len(model$nr)) {
  level <- model$rL[[r]]
  unit <- as.character(model$dfPi[[r]])
  if (level$xDim || !is.null(level$distMat)) stop("A level has covariates or a distance matrix.")
  # Hmsc adapts the number of factors. Here it is fixed, at the most that any chain ended with.
  factors <- max(sapply(model$postList, function(chain) nrow(chain[[1]]$Lambda[[r]])))
  if (!level$sDim && !anyDuplicated(unit)) {
    site_factors <- factors
    next
  }
  name <- paste0(make.names(model$rLNames[r]), "_unit")
  axes <- sprintf("%s_axis%d", name, seq_len(level$sDim))
  sites[[name]] <- unit
  if (level$sDim) sites[axes] <- as.matrix(level$s)[unit, , drop = FALSE]
  levels <- c(levels, sprintf("%s: {factors: %d, coordinates: [%s]}", name, factors, toString(axes)))
}

dir.create(arguments[2])
setwd(arguments[2])
write.csv(sites, "sites.csv", row.names = FALSE)
write.csv(cbind(sites["site"], model$Y), "community.csv", row.names = FALSE)
with_traits <- !is.null(model$TrData)
if (with_traits) write.csv(cbind(species = model$spNames, model$TrData), "traits.csv", row.names = FALSE)
if (!is.null(model$phyloTree)) ape::write.tree(model$phyloTree, "tree.nwk")
writeLines(con = "config.yaml", c(
  "data:",
  "  community: community.csv",
  "  sites: sites.csv",
  if (with_traits) "  traits: traits.csv",
  if (!is.null(model$phyloTree)) "  tree: tree.nwk",
  "model:",
  paste("  family:", family),
  paste("  formula:", formula_of(model$XFormula, model$XData)),
  if (with_traits) paste("  trait_formula:", formula_of(model$TrFormula, model$TrData)),
  paste("  factors:", site_factors),
  sprintf("  levels: {%s}", toString(levels))
))
