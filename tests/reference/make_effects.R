# Stores the effects that marginaleffects, emmeans and interactions give for make_outcomes.R's data.
#
#   Rscript tests/reference/make_effects.R
suppressMessages(for (name in c("marginaleffects", "emmeans", "survival")) library(name, character.only = TRUE))
options(marginaleffects_safe = FALSE, marginaleffects_numDeriv = list(method = "Richardson"))
folder <- "tests/reference/outcomes"
d <- read.csv(file.path(folder, "people.csv"), stringsAsFactors = TRUE)
numbers <- function(table, columns = c("estimate", "std.error")) unname(as.matrix(as.data.frame(table)[columns]))

# The focal variable's effect at z = -1 and 1, then their difference.
response <- function(formula, fit, ..., focal = "arm", arguments = list(), mixing = rbind(diag(2), c(-1, 1))) {
  variables <- list(if (focal == "arm") 0:1 else 1)
  rows <- rbind(transform(d, z = -1), transform(d, z = 1))
  given <- list(fit, variables = setNames(variables, focal), newdata = rows, by = "z", hypothesis = t(mixing))
  if (focal != "arm") given$comparison <- "dydx"
  list(kind = "response", formula = formula, options = list(..., at = list(z = c(-1, 1))), numbers = numbers(do.call(avg_comparisons, c(given, arguments))))
}
excess <- function(formula, fit, ...) {
  reri <- function(x) with(list(b = coef(x)), data.frame(term = "reri", estimate = exp(b[["arm"]] + b[["case"]] + b[["arm:case"]]) - exp(b[["arm"]]) - exp(b[["case"]]) + 1))
  list(kind = "reri", formula = formula, options = list(...), numbers = numbers(hypotheses(fit, reri)))
}
cells <- function(formula, fit, ...) {
  means <- as.data.frame(confint(emmeans(fit, ~ g * arm, type = "response", lmer.df = "satterthwaite")))
  list(kind = "cells", formula = formula, options = list(...), numbers = numbers(means, c(3, 6, 7)))
}
bounds <- function(formula, fit, ...) {
  list(kind = "bounds", formula = formula, options = list(...), numbers = unname(interactions::johnson_neyman(fit, "x", "z", plot = FALSE)$bounds))
}
clustered <- function(fit) sandwich::vcovCL(fit, d$id, type = "HC1")
probit <- glm(event ~ arm * z + x + g, binomial("probit"), d)
sampled <- glm(event ~ arm * z + x, quasibinomial, d, w / mean(w))
linear <- lm(y ~ x * z + u, d)
d$grade <- factor(pmin(d$count, 3))
cases <- suppressWarnings(list(
  response("event ~ arm * z + x", glm(event ~ arm * z + x, binomial, d), family = "binomial"),
  response("event ~ x * z + x * u + I(x^2)", glm(event ~ x * z + x * u + I(x^2), binomial, d), family = "binomial", focal = "x", terms = "x:z"),
  response("event ~ arm * z + x + g", probit, family = "binomial", link = "probit", cluster = "id", arguments = list(vcov = clustered(probit))),
  response("event ~ arm * z + x", sampled, family = "binomial", weights = "w", weight_type = "sampling", arguments = list(vcov = "HC1", wts = "w")),
  response("event ~ arm * z + x", glm(event ~ arm * z + x, binomial, d, times), family = "binomial", weights = "times", weight_type = "frequency", arguments = list(wts = "times")),
  response("count ~ x * z + offset(log(times))", glm(count ~ x * z + offset(log(times)), poisson, d), family = "poisson", focal = "x"),
  response("count ~ arm * z + factor(id)", glm(count ~ arm * z + factor(id), poisson, d), family = "poisson"),
  response("count ~ arm * z + x", MASS::glm.nb(count ~ arm * z + x, d), family = "negative-binomial"),
  response("w ~ arm * z + u", glm(w ~ arm * z + u, Gamma, d), family = "gamma"),
  response("event ~ arm * z + (1 | id)", lme4::glmer(event ~ arm * z + (1 | id), d, binomial), family = "binomial"),
  response("count ~ arm * z + x", pscl::zeroinfl(count ~ arm * z + x | arm + u, d, reltol = 1e-14), family = "poisson", zero_inflation = "~ arm + u"),
  response("share ~ arm * z + x", betareg::betareg(share ~ arm * z + x, d, hessian = TRUE), family = "beta"),
  response("pmin(count, 3) ~ arm * z + x", MASS::polr(grade ~ arm * z + x, d, Hess = TRUE), family = "ordinal", mixing = kronecker(rbind(diag(2), c(-1, 1)), t(0:3))),
  excess("event ~ arm * case + x", glm(event ~ arm * case + x, binomial, d), family = "binomial"),
  excess("count ~ arm * case + offset(log(times))", glm(count ~ arm * case + offset(log(times)), quasipoisson, d), family = "quasipoisson"),
  excess("Surv(time, event) ~ arm * case + x + cluster(id)", coxph(Surv(time, event) ~ arm * case + x, d, cluster = id)),
  cells("y ~ arm * g + x + factor(psu)", lm(y ~ arm * g + x + factor(psu), d)),
  cells("y ~ arm * g + (1 | id)", lmerTest::lmer(y ~ arm * g + (1 | id), d)),
  cells("event ~ arm * g + x", glm(event ~ arm * g + x, binomial, d), family = "binomial"),
  bounds("y ~ x * z + u", linear),
  bounds("count ~ x * z", glm(count ~ x * z, quasipoisson, d), family = "quasipoisson")
))
writeLines(c("[", paste(vapply(cases, jsonlite::toJSON, "", auto_unbox = TRUE, digits = I(7)), collapse = ",\n"), "]"), file.path(folder, "effects.json"))
