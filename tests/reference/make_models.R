# Writes a simulated panel and its imputations, and stores what R's packages make of models on them.
#
#   cd tests/reference && Rscript make_models.R
suppressMessages({
  library(jsonlite); library(fixest); library(splines); library(lmerTest); library(ordinal); library(mice)
})
set.seed(14)
d <- expand.grid(year = 2001:2010, firm = 1:40)
d <- rbind(d[runif(400) > 0.1, ], data.frame(year = 2003, firm = 41:43))
n <- nrow(d)
d <- within(d, {
  region <- c("north", "south", "east", "west")[firm %% 4 + 1]
  state <- (firm - 1) %/% 4
  x <- round(rnorm(n) + rnorm(43)[firm] / 2, 3); z <- round(0.4 * x + rnorm(n), 3)
  g <- sample(c("a", "b", "c"), n, TRUE); h <- sample(c("no", "yes"), n, TRUE)
  w <- round(runif(n, 0.5, 3), 2); f <- sample(3, n, TRUE)
  eta <- 0.4 * x + 0.25 * x * z + rnorm(43)[firm] * 0.7 + rnorm(10)[year - 2000] * 0.4
  y <- round(eta + rnorm(n), 3); hit <- rbinom(n, 1, plogis(eta)); count <- rnbinom(n, 3, mu = exp(eta / 2 - 0.5))
  share <- round(plogis(eta + rnorm(n)), 3); amount <- round(exp(eta / 3) * rexp(n), 3)
  rating <- findInterval(eta + rlogis(n), c(-2, -0.5, 0.5, 2)) + 1
  rm(eta)
})
d$count[d$firm == 5] <- 0; d$hit[d$firm == 6] <- 1
write.csv(d, "models/panel.csv", row.names = FALSE)

holed <- d[1:120, c("y", "x", "z", "g", "hit")]
holed$y[sample(120, 25)] <- NA; holed$z[sample(120, 20)] <- NA; holed$g <- factor(holed$g)
imputed <- mice(holed, m = 6, printFlag = FALSE)
write.csv(complete(imputed, "long", include = TRUE), "models/imputed.csv", row.names = FALSE, na = "")

case <- function(formula, table, rows, ..., file = "panel.csv", tolerance = 0.005, joint = NULL) {
  products <- grepl("[^:]:[^:]", rownames(table))
  list(file = file, formula = formula, options = list(...), rows = rows, tolerance = tolerance, joint = joint,
    t = I(unname(table[products, 1] / table[products, 2])), p = I(unname(table[products, ncol(table)])))
}
by_fixest <- function(formula, family = "gaussian", cluster = NULL, weights = NULL, robust = FALSE, subset = NULL) {
  given <- list(as.formula(formula), d, notes = FALSE, fixef.tol = 1e-9,
    vcov = if (length(cluster)) reformulate(cluster) else if (robust) "hetero" else "iid")
  if (length(weights)) given$weights <- d[[weights]]
  if (length(subset)) given$subset <- reformulate(subset)
  fit <- if (family == "gaussian") do.call(feols, given) else do.call(feglm, c(given, family = family, glm.tol = 1e-11))
  case(formula, coeftable(fit), nobs(fit), family = family, cluster = cluster, weights = weights,
    weight_type = if (length(weights)) "precision", robust_errors = robust, subset = subset)
}
by_glm <- function(formula, family = "gaussian", subset = NULL) {
  fit <- do.call(glm, list(as.formula(formula), family, d, subset = if (length(subset)) eval(str2lang(subset), d)))
  case(formula, coef(summary(fit)), nobs(fit), family = family, subset = subset)
}
by_ml <- function(formula) case(formula, coef(summary(lmer(as.formula(formula), d, REML = FALSE))), n, ml = TRUE)
by_ordinal <- function(formula, link = "logit", weighted = FALSE) {
  mixed <- grepl("|", formula, fixed = TRUE)
  fit <- do.call(if (mixed) clmm else clm, list(as.formula(formula), link = link,
    data = transform(d, rating = ordered(rating), firm = factor(firm), year = factor(year)), weights = if (weighted) d$f else rep(1, n)))
  case(formula, coef(summary(fit)), n, family = "ordinal", link = link, tolerance = if (mixed) 0.03 else 0.005,
    weights = if (weighted) "f", weight_type = if (weighted) "frequency")
}
by_rubin <- function(formula, without = NULL) {
  fits <- function(text) as.mira(lapply(complete(imputed, "all"), function(one) lm(as.formula(text), one)))
  pooled <- summary(pool(fits(formula)))
  table <- `rownames<-`(as.matrix(pooled[c("estimate", "std.error", "p.value")]), pooled$term)
  case(formula, table, 120, file = "imputed.csv", joint = if (length(without)) D1(fits(formula), fits(without))$result[1])
}
rcs <- function(x, knots) Hmisc::rcspline.eval(x, nk = knots, inclx = TRUE)

cases <- list(
  by_fixest("y ~ x * z | firm"), by_fixest("y ~ x * z | firm + year"), by_fixest("y ~ x * z | firm + region^year"),
  by_fixest("y ~ x * z | firm + year", cluster = "firm"), by_fixest("y ~ x * z | firm + year", cluster = "state"),
  by_fixest("y ~ x * z | firm + year", cluster = c("firm", "year")), by_fixest("y ~ x * z | firm", robust = TRUE),
  by_fixest("y ~ x * z + i(g) | firm + year + h", weights = "w"), by_fixest("y ~ x * g | firm", cluster = "firm"),
  by_fixest("y ~ x + i(g, x, ref = 'a') + i(g) | firm"), by_fixest("y ~ scale(x) * z | firm", subset = "year > 2003"),
  by_fixest("count ~ x * z | firm + year", "poisson"), by_fixest("count ~ x * z | firm + year", "poisson", "firm"),
  by_fixest("hit ~ x * z | firm", "binomial"), by_fixest("hit ~ x * z | firm + year", "binomial", c("firm", "year")),
  by_fixest("y ~ x + i(year, w, ref = 2005) | firm + year", cluster = c("state", "year")),
  by_fixest("y ~ x * z | firm + state", cluster = c("state", "year")), by_fixest("y ~ x * z | firm + state", cluster = "state"),
  by_fixest("amount ~ x * z | firm", "quasipoisson", "firm"),
  by_glm("y ~ x * z + ns(year, 3)"), by_glm("y ~ ns(x, 3) * z"), by_glm("y ~ x:z + ns(x, df = 4) + bs(z, 5)"),
  by_glm("y ~ bs(x, knots = c(-1, 1), degree = 2) * h"), by_glm("y ~ rcs(x, 4) * z"), by_glm("y ~ x:z + rcs(x, 5) + rcs(z, 3)"),
  by_glm("y ~ rcs(pmax(x, 0), 4) * z"), by_glm("y ~ rcs(rating, 3) * z"), by_glm("y ~ rcs(count, 5) * z"),
  by_glm("y ~ ns(x, knots = 0, Boundary.knots = c(-1, 1)) * h"), by_glm("y ~ x * interaction(g, h)"),
  by_glm("y ~ scale(x) * ns(z, 2)", subset = "year > 2003 & g != 'c'"),
  by_glm("count ~ x * z", "quasipoisson"), by_glm("amount ~ x * z", "quasipoisson"), by_glm("share ~ x * z", "quasibinomial"),
  by_ml("y ~ x * z + (1 | firm)"), by_ml("y ~ x * z + (1 + x | firm) + (1 | year)"),
  by_ordinal("rating ~ x * z"), by_ordinal("rating ~ x * g + z", "probit"), by_ordinal("rating ~ x * z", weighted = TRUE),
  by_ordinal("rating ~ x * z + (1 | firm)"), by_ordinal("rating ~ x * z + (1 | firm) + (1 | year)", "probit"),
  by_ordinal("rating ~ x * z + (1 + x | firm)"),
  by_rubin("y ~ x * z"), by_rubin("y ~ scale(z) * g", "y ~ scale(z) + g"))
lines <- sapply(cases, toJSON, auto_unbox = TRUE, digits = I(7), null = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "models/results.json")
