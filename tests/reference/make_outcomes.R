# Stores R's results for survival times, surveys, zero-inflated counts and proportions.
#
#   Rscript tests/reference/make_outcomes.R
suppressMessages(for (name in c("survival", "survey", "glmmTMB", "pscl")) library(name, character.only = TRUE))
folder <- "tests/reference/outcomes"
set.seed(29)
n <- 480
d <- data.frame(x = rnorm(n), u = rnorm(n), g = sample(c("a", "b", "c"), n, TRUE), arm = rbinom(n, 1, 0.5), id = rep(1:40, each = 12))
d <- within(d, {
  z <- 0.5 * x + rnorm(n)
  eta <- 0.4 * x - 0.3 * z + 0.2 * x * z + 0.3 * arm * (g == "b") + rnorm(40, 0, 0.4)[id]
  time <- pmin(rexp(n, exp(eta)), ended <- runif(n, 0.3, 3))
  event <- 1 * (time < ended)
  month <- ceiling(6 * time)
  entry <- floor(month * runif(n) * rbinom(n, 1, 0.6))
  set <- rep(1:160, each = 3)
  case <- ave(eta - log(rexp(n)), set, FUN = function(own) own == max(own))
  w <- runif(n, 20, 300)
  times <- 1 + rpois(n, 1)
  stratum <- (id - 1) %/% 3 + 1 - (id == 40)
  psu <- ave(id, stratum, FUN = function(own) own - min(own) + 1)
  y <- eta + rnorm(n)
  count <- rbinom(n, 1, plogis(1 - u)) * rnbinom(n, 3, mu = exp(1 + eta))
  share <- pmin(pmax(rbeta(n, plogis(eta) * exp(2.5 + u / 3), plogis(-eta) * exp(2.5 + u / 3)), 0.001), 0.999)
  yes <- rbinom(n, 1, 0.45 + 0.15 * arm * tanh(x))
  gappy <- replace(u, id == 7 | runif(n) < 0.05, NA)
})
d <- d[setdiff(names(d), c("eta", "ended"))]
d[vapply(d, is.double, NA)] <- lapply(Filter(is.double, d), round, 4)
design <- svydesign(~psu, strata = ~stratum, weights = ~w, data = d, nest = TRUE)
write.csv(d, file.path(folder, "people.csv"), row.names = FALSE, quote = FALSE)

case <- function(formula, fit, ..., values = coef(fit), covariance = vcov(fit), df = NULL) {
  own <- grep(":", names(values)[!is.na(values)], value = TRUE)
  list(formula = formula, options = list(...), estimates = I(unname(values[own])), errors = I(unname(sqrt(diag(covariance))[own])), df = df)
}
cox <- function(formula, arguments = list(), ...) case(formula, do.call(coxph, c(list(as.formula(formula), d), arguments)), ...)
surveyed <- function(formula, design, ..., law = gaussian()) {
  fit <- svyglm(as.formula(formula), design, family = law)
  case(formula, fit, weights = "w", weight_type = "sampling", ..., df = fit$df.residual)
}
tmb <- function(formula, arguments, ...) {
  fit <- do.call(glmmTMB, c(list(as.formula(formula), d), arguments))
  case(formula, fit, ..., values = fixef(fit)$cond, covariance = vcov(fit)$cond)
}
inflated <- function(formula, zeros, dist, family) {
  fit <- zeroinfl(as.formula(paste(formula, "|", zeros)), d, dist = dist, reltol = 1e-14)
  case(formula, fit, family = family, zero_inflation = paste("~", zeros), values = coef(fit, "count"), covariance = vcov(fit, "count"))
}
cases <- list(
  cox("Surv(time, event) ~ x * z"),
  cox("Surv(month, event) ~ arm * g + x + offset(u / 4)"),
  cox("Surv(month, event + 1) ~ x * z", list(ties = "breslow"), ties = "breslow"),
  cox("Surv(month) ~ x * arm + gappy"),
  cox("Surv(entry, month, event == 1) ~ x * z + strata(g)"),
  cox("Surv(month, event) ~ x * arm + strata(g) + strata(psu)"),
  cox("Surv(month, event) ~ x * strata(g) + z"),
  cox("Surv(month, event) ~ arm * g + strata(arm)"),
  cox("Surv(month, event) ~ x * z", list(robust = TRUE), robust_errors = TRUE),
  cox("Surv(entry, month, event) ~ x * g + strata(arm) + cluster(id)"),
  cox("Surv(month, event) ~ x * z", list(weights = d$w), weights = "w", weight_type = "sampling"),
  cox("Surv(month, event) ~ x * z", list(weights = d$times), weights = "times", weight_type = "frequency"),
  cox("Surv(month, event) ~ x * z", list(weights = d$w, cluster = d$id, ties = "breslow"), weights = "w", weight_type = "sampling", cluster = "id", ties = "breslow"),
  case("Surv(1, case) ~ x * z + strata(set)", clogit(case ~ x * z + strata(set), d)),
  surveyed("y ~ x * z", design, strata = "stratum", cluster = "psu"),
  surveyed("y ~ x * g + gappy", design, strata = "stratum", cluster = "psu"),
  surveyed("y ~ x * z", subset(design, id %% 4 > 0 & id > 3 & arm == 1), strata = "stratum", cluster = "psu", subset = "id %% 4 > 0 & id > 3 & arm == 1"),
  surveyed("yes ~ x * arm", design, strata = "stratum", cluster = "psu", family = "binomial", law = quasibinomial()),
  surveyed("count ~ x * z", subset(svydesign(~1, strata = ~stratum, weights = ~w, data = d), u > 0), strata = "stratum", subset = "u > 0", family = "quasipoisson", law = quasipoisson()),
  surveyed("y ~ x * z", svydesign(~id, weights = ~w, data = d), strata = "1", cluster = "id"),
  case("Surv(month, event) ~ x * z", svycoxph(Surv(month, event) ~ x * z, design), weights = "w", weight_type = "sampling", strata = "stratum", cluster = "psu"),
  inflated("count ~ x * z", "1", "poisson", "poisson"),
  inflated("count ~ x * g + offset(log(times))", "u + g", "negbin", "negative-binomial"),
  inflated("count ~ x * z", "gappy", "negbin", "negative-binomial"),
  tmb("count ~ x * z + (1 | id)", list(poisson, ~u), family = "poisson", zero_inflation = "~ u"),
  tmb("count ~ x * z + (1 | id)", list(nbinom2, ~1), family = "negative-binomial", zero_inflation = "~ 1"),
  tmb("count ~ x * arm + (1 + x || id)", list(nbinom2, ~u), family = "negative-binomial", zero_inflation = "~ u"),
  tmb("share ~ x * z", list(beta_family()), family = "beta"),
  tmb("share ~ x * g", list(beta_family("probit"), dispformula = ~ u + g), family = "beta", link = "probit", dispersion = "~ u + g"),
  tmb("share ~ x * z + (1 | id)", list(beta_family(), dispformula = ~u), family = "beta", dispersion = "~ u"),
  case("yes ~ x * arm", glm(yes ~ x * arm, binomial("identity"), d, start = c(0.5, 0, 0, 0), epsilon = 1e-13, maxit = 200), family = "binomial", link = "identity"),
  case("yes ~ g * arm", glm(yes ~ g * arm, binomial("identity"), d), family = "binomial", link = "identity")
)
writeLines(c("[", paste(vapply(cases, jsonlite::toJSON, "", auto_unbox = TRUE, digits = I(9), null = "null"), collapse = ",\n"), "]"), file.path(folder, "results.json"))
