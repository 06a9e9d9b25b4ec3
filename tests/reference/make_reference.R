# Simulates study.csv and stores what mgcv, lme4, lmerTest, MASS and sandwich make of it.
#
#   cd tests/reference && Rscript make_reference.R
suppressMessages({library(mgcv); library(lmerTest); library(jsonlite)})
set.seed(20)
n <- 480
subject <- rep(1:24, each = 20); item <- rep(1:20, 24); school <- (subject - 1) %/% 3 + 1
x <- rnorm(n); z <- 0.6 * x + 0.8 * rnorm(n); u <- runif(n, 0.5, 4); v <- rnorm(20)[item]
g <- sample(c("low", "Mid", "high"), n, TRUE); h <- sample(c("a", "b"), n, TRUE)
random <- 0.7 * rnorm(24)[subject] + 0.4 * rnorm(20)[item] + 0.5 * rnorm(8)[school] + 0.35 * rnorm(24)[subject] * x
signal <- 0.4 * x + 0.3 * x^2 - 0.3 * z + 0.15 * x * z + 0.4 * sin(2 * u) + 0.3 * (g == "low") * x
eta <- (signal + random) / 2
d <- data.frame(subject, item, school, x, z, u, v, g, h, w = runif(n, 0.3, 3), f = rpois(n, 1) + 1,
  y = signal + random + rnorm(n), flat = signal + rnorm(n), yes = rbinom(n, 1, plogis(2 * eta)),
  hits = rbinom(n, 8, plogis(eta)), count = rpois(n, exp(eta) * u), clumped = rnbinom(n, 2, mu = exp(1 + eta)),
  time = rgamma(n, 8, 8 / exp(eta / 2)), ruler = rep(1:60, 8))
d$flat <- d$flat - ave(d$flat, d$item)
write.csv(rapply(d, function(column) round(column, 4), "numeric", how = "replace"), "study.csv", row.names = FALSE, quote = FALSE)
d <- read.csv("study.csv", stringsAsFactors = TRUE)
d$g <- factor(d$g, c("high", "low", "Mid"))  # the order of an English locale

stored <- with(head(d, 60), data.frame(y, summed = g, ranked = ordered(g), region = factor(rep(c("EU", "NA"), 30))))
stored$scaled <- scale(d$x[1:60]); contrasts(stored$summed) <- contr.sum(3)
stored$rating <- structure(rep(c(1:5, 9), 10), na_values = 9, class = c("haven_labelled_spss", "haven_labelled", "double"))
saveRDS(structure(stored, class = c("tbl_df", "tbl", "data.frame")), "attributes.rds")

table_of <- function(fit, covariance = vcov(fit)) {
  estimate <- if (inherits(fit, "merMod")) fixef(fit) else na.omit(coef(fit))
  freedom <- if (inherits(fit, "lmerModLmerTest")) coef(summary(fit))[, "df"]
  sapply(grep(":", names(estimate), value = TRUE), simplify = FALSE, function(name)
    c(list(estimate = estimate[[name]], std_error = sqrt(covariance[name, name])), if (length(freedom)) list(df = freedom[[name]])))
}
tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-9))
tight_glmm <- glmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-8), tolPwrss = 1e-11)
families <- list(binomial = binomial, poisson = poisson, gamma = Gamma, `inverse-gaussian` = inverse.gaussian, gaussian = gaussian)

reported <- function(formula, ...) {
  options <- list(...); f <- as.formula(formula); mixed <- grepl("|", formula, fixed = TRUE)
  data <- if (identical(options$weight_type, "frequency")) d[rep(seq_len(n), d$f), ] else d
  data$.w <- if (identical(options$weights, "w")) data$w else 1
  old <- base::options(contrasts = c(paste0("contr.", if (is.null(options$contrasts)) "treatment" else "sum"), "contr.poly"))
  on.exit(base::options(old))
  fit <- if (is.null(options$family)) {
    if (mixed) do.call(lmer, list(f, data, weights = data$.w, control = tight)) else lm(f, data, weights = .w)
  } else if (options$family == "negative-binomial") {
    if (mixed) lme4::glmer.nb(f, data) else MASS::glm.nb(f, data)
  } else {
    family <- do.call(families[[options$family]], as.list(options$link))
    start <- if (options$family == "gaussian") rep(mean(data$time), nrow(data))
    if (mixed) lme4::glmer(f, data, family, control = tight_glmm) else glm(f, family, data, weights = .w, mustart = start, epsilon = 1e-12, maxit = 100)
  }
  covariance <- if (!is.null(options$cluster)) sandwich::vcovCL(fit, data[[options$cluster]], type = "HC1")
    else if (identical(options$weight_type, "sampling")) sandwich::vcovHC(fit, "HC1") else if (inherits(fit, "glmerMod")) {
      # glmer's stored Hessian is off by up to 1%, so take it again from its own deviance function.
      deviance <- lme4::glmer(f, data, family(fit), control = tight_glmm, devFunOnly = TRUE)
      at <- unlist(lme4::getME(fit, c("theta", "fixef"))); own <- -seq_along(lme4::getME(fit, "theta"))
      structure(2 * solve(optimHess(at, deviance))[own, own], dimnames = dimnames(vcov(fit)))
    } else as.matrix(vcov(fit))
  list(formula = formula, options = options, coefficients = table_of(fit, covariance), log_likelihood = as.numeric(logLik(fit)))
}

for (name in c("subject", "item")) d[[paste0(name, "_f")]] <- factor(d[[name]])
additive <- function(formula, smooth, ...) {
  one <- gam(as.formula(smooth), data = d, method = "REML", weights = if (length(list(...))) w else rep(1, n))
  d$left <- d$y - fitted(one)
  two <- lm(update(suppressWarnings(lme4::nobars(as.formula(formula))), left ~ .), d, weights = one$prior.weights)
  list(formula = formula, options = list(...), fitted = unname(head(fitted(one), 40)), coefficients = table_of(two))
}

likelihood <- function(formula, family = NULL) list(formula = formula, family = family, log_likelihood = as.numeric(logLik(
  if (is.null(family)) lme4::lmer(as.formula(formula), d, REML = FALSE, control = tight)
  else lme4::glmer(as.formula(formula), d, family, control = tight_glmm))))

joint <- anova(lmer(y ~ x * g + (1 + x | subject), d, control = tight))["x:g", ]
results <- list(
  versions = list(R = R.version.string, mgcv = format(packageVersion("mgcv")), lme4 = format(packageVersion("lme4"))),
  reported = list(
    reported("y ~ x * z * g"), reported("y ~ poly(x, 2) * scale(z) + log(u) * h"), reported("y ~ g / x"),
    reported("y ~ 0 + g + g:x"), reported("y ~ (x + z + h)^2 - x:h"), reported("y ~ g * h * x", contrasts = "sum"),
    reported("log(time) ~ relevel(g, ref = 'low') * I(x^2) + x + offset(u/10)"),
    reported("y ~ cut(u, 3) * I(z > 0)"), reported("y ~ x * z + I(x + z) + x * factor(school)"),
    reported("y ~ x * z + factor(ruler)"), reported("y ~ x * z + factor(ruler)", cluster = "subject"),
    reported("y ~ x * z", cluster = "subject"), reported("y ~ x * z", weights = "w", weight_type = "precision"),
    reported("y ~ x * z", weights = "w", weight_type = "sampling"), reported("y ~ x * z", weights = "f", weight_type = "frequency"),
    reported("y ~ x * z + (1 | subject)"), reported("y ~ x * v + (1 | subject) + (1 | item)"),
    reported("y ~ x * z + (1 + x | subject) + (1 | item)"), reported("y ~ x * z + (x || subject)"),
    reported("y ~ x * z + (1 | school / subject)"), reported("y ~ x * z + (0 + x | subject) + (1 | school:h)"),
    reported("y ~ x * h + (1 + x + h | subject) + (1 + x | item)"), reported("y ~ x * h + (1 + x * h || subject)"),
    reported("flat ~ x * z + (1 | item)"),
    reported("y ~ x * z + (1 | subject)", weights = "w", weight_type = "precision"),
    reported("yes ~ x * z", family = "binomial"), reported("yes ~ x * z", family = "binomial", link = "probit"),
    reported("yes ~ x * z", family = "binomial", link = "cloglog"), reported("h ~ x * z", family = "binomial", cluster = "subject"),
    reported("cbind(hits, 8 - hits) ~ x * g", family = "binomial"), reported("count ~ x * z + offset(log(u))", family = "poisson"),
    reported("count ~ x * z + factor(ruler)", family = "poisson"), reported("clumped ~ x * z", family = "negative-binomial"),
    reported("time ~ x * z", family = "gamma"), reported("time ~ x * z", family = "gamma", link = "log", weights = "w", weight_type = "precision"),
    reported("time ~ x * z", family = "inverse-gaussian", link = "log"), reported("time ~ x * z", family = "gaussian", link = "log"),
    reported("yes ~ x * z + (1 | subject) + (1 | item)", family = "binomial"),
    reported("yes ~ x * z + (1 | subject)", family = "binomial", link = "probit"),
    reported("cbind(hits, 8 - hits) ~ x * z + (1 + x | subject)", family = "binomial"),
    reported("count ~ x * z + offset(log(u)) + (1 | subject)", family = "poisson"),
    reported("clumped ~ x * z + (1 | subject)", family = "negative-binomial"),
    reported("time ~ x * z + (1 | subject)", family = "gamma", link = "log"),
    reported("time ~ x * z + (1 | subject)", family = "inverse-gaussian", link = "log")),
  additive = list(
    additive("y ~ x * z", "y ~ s(x) + s(z)"), additive("y ~ x * g + log(u)", "y ~ s(x) + s(log(u)) + g"),
    additive("y ~ x * z", "y ~ s(x) + s(z)", weights = "w", weight_type = "precision"),
    additive("y ~ x * v + u + (1 | subject) + (1 | item)", "y ~ s(x) + s(v) + s(u) + s(subject_f, bs = 're') + s(item_f, bs = 're')"),
    additive("y ~ x * z + (x || subject)", "y ~ s(x) + s(z) + s(subject_f, bs = 're') + s(subject_f, x, bs = 're')")),
  joint = list(formula = "y ~ x * g + (1 + x | subject)", f = joint[["F value"]], df = joint[["DenDF"]]),
  likelihoods = list(
    likelihood("y ~ log(u) + (1 + log(u) | subject)"), likelihood("y ~ I(u^-1) + I(u^2) + (1 | subject)"),
    likelihood("yes ~ sqrt(u) + (1 | subject)", "binomial"), likelihood("count ~ I(u^2) + I(u^2 * log(u)) + (1 | subject)", "poisson")),
  people = sapply(1:6, function(i) sum(gam(y ~ s(x), data = d[d$subject == i, ], method = "REML")$edf) - 1))
write_json(results, "results.json", auto_unbox = TRUE, digits = 10, pretty = TRUE, null = "null")
