# A whole engine: a probit regression for each species alone. To judge it:
#   jsdmcheck recover --engine 'program:Rscript examples/single_species.R' --set 'classes=[popavg]'
setwd(commandArgs(trailingOnly = TRUE)[1])
read <- function(name) read.csv(name, check.names = FALSE)
y <- read("y.csv")
x <- as.matrix(read("x.csv"))
wanted <- subset(read("estimands.csv"), class == "popavg")

fits <- lapply(y, function(records) glm(records ~ 0 + x, binomial("probit")))
one_row <- function(species, term) {
  found <- coef(summary(fits[[species]]))[match(term, colnames(x)), ]
  found[1] + c(estimate = 0, lower = -1.96, upper = 1.96) * found[2]
}
rows <- t(mapply(one_row, wanted$species, wanted$term, USE.NAMES = FALSE))
converged <- all(sapply(fits, `[[`, "converged"))
write.csv(data.frame(estimand = wanted$estimand, rows, converged), "estimates.csv", row.names = FALSE)
