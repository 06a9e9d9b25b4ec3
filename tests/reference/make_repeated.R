# Writes simulated repeated measures, and stores what aov, afex, nlme, geepack and ordinal make of them.
#
#   cd tests/reference && Rscript make_repeated.R
suppressMessages({ library(jsonlite); library(nlme); library(geepack); library(afex); library(ordinal) })
set.seed(28)
dir.create("repeated", showWarnings = FALSE)

# Three groups of unequal size, in a 3 x 2 design whose conditions are far from spherical.
cells <- within(expand.grid(a = c("low", "mid", "top"), b = c("off", "on"), id = 1:17, stringsAsFactors = FALSE), {
  g <- rep(c("p", "q", "r"), c(4, 6, 7))[id]
  age <- round(rnorm(17, 40, 9))[id]
  y <- round(rnorm(17)[id] + (a == "top") * rnorm(17, 0, 2)[id] + (g == "r") * (a == "mid") + (a == "low") * (b == "on") + rnorm(102), 3)
  flat <- round(rnorm(102) * 2 - 1.5 * ave(rnorm(102), id), 3)
  whole <- as.integer(!seq_len(102) %in% c(9, 40, 41, 77))
})
write.csv(cells, "repeated/cells.csv", row.names = FALSE)

# Shuffled, with missing waves, a gap in the weeks, irregular days, and people in 6 sites.
waves <- expand.grid(wave = 1:7, id = 1:36)
waves <- within(waves, {
  site <- (id - 1) %/% 6
  week <- c(0, 1, 2, 3, 6, 7, 9)[wave]
  day <- round(7 * week + runif(252, 0, 5), 1)
  arm <- c("control", "drug", "placebo")[id %% 3 + 1]
  x <- round(rnorm(252), 3); z <- round(rnorm(36)[id], 3); w <- round(runif(252, 0.5, 2), 2)
  memory <- c(replicate(36, arima.sim(list(ar = 0.6), 7)))
  eta <- 0.3 * x + 0.2 * x * z + 1.1 * rnorm(36)[id] + 0.6 * rnorm(6)[site + 1] + 0.2 * rnorm(36)[id] * (week - 4)
  y <- round(eta + memory, 3); zigzag <- round(eta + memory * (-1)^wave, 3)
  hit <- as.integer(eta + memory > 0); count <- rpois(252, exp((eta + memory) / 3 + 1)); amount <- round(exp((eta + memory) / 4), 3)
  rating <- findInterval(y, c(-1.5, 0, 1, 2)) + 1
  rm(memory, eta)
})
waves$step <- 1:252
waves <- waves[sample(252, 215), ]
write.csv(waves, "repeated/waves.csv", row.names = FALSE)
cells <- transform(cells, id = factor(id), a = factor(a), b = factor(b), g = factor(g))
sorted <- waves[order(waves$id, waves$wave), ]

case <- function(file, formula, tests, options, ...) list(file = file, formula = formula, options = Filter(length, options), tests = tests[grepl(":", tests$term), ], ...)
rows_of <- function(data, subset) if (length(subset)) data[eval(str2lang(subset), data), ] else data
by_aov <- function(formula, subset = NULL) {
  tests <- do.call(rbind, lapply(summary(suppressWarnings(aov(as.formula(formula), rows_of(cells, subset)))), function(own) {
    own <- own[[1]]
    left <- own[nrow(own), ]
    data.frame(term = trimws(rownames(own)), f = own$`F value` %||% NA, df = own$Df, df2 = left$Df, p = own$`Pr(>F)` %||% NA, partial = own$`Sum Sq` / (own$`Sum Sq` + left$`Sum Sq`))
  }))
  # A term with missing cells shows in several strata. Its own is that of its factors within subjects.
  own <- vapply(strsplit(tests$term, ":"), function(parts) paste(c("Error: id", intersect(c("a", "b"), parts)), collapse = ":"), "")
  if (length(subset)) tests <- tests[sub("[.][0-9]+$", "", rownames(tests)) == own, ]
  case("cells.csv", formula, `rownames<-`(tests, NULL), list(subset = subset))
}
by_afex <- function(formula, sphericity, correction) {
  fit <- suppressMessages(suppressWarnings(aov_car(as.formula(formula), cells, anova_table = list(correction = correction, es = c("pes", "ges")))))
  tests <- with(fit$anova_table, data.frame(term = rownames(fit$anova_table), f = F, df = `num Df`, df2 = `den Df`, p = `Pr(>F)`, partial = pes, generalized = ges))
  case("cells.csv", formula, tests, list(sphericity = sphericity))
}
by_nlme <- function(fixed, kind, form, random = NULL, bars = "", ...) {
  options <- list(...)
  given <- list(as.formula(fixed), data = rows_of(waves, options$subset), method = if (isTRUE(options$ml)) "ML" else "REML",
    correlation = if (length(kind)) do.call(kind, list(form = as.formula(form))), weights = if (length(options$weights)) ~ I(1 / w))
  fit <- if (is.null(random)) do.call(gls, given) else do.call(lme, c(given, random = as.formula(random), control = list(list(msMaxIter = 500))))
  table <- anova(fit, type = "marginal")
  tests <- data.frame(term = rownames(table), f = table$`F-value`, df = table$numDF, df2 = table$denDF %||% (fit$dims$N - fit$dims$p), p = table$`p-value`)
  options$correlation <- if (is.null(kind)) "independence" else if (kind == "corCompSymm") "exchangeable" else "ar1"
  case("waves.csv", paste0(fixed, bars), tests, options)
}
by_gee <- function(formula, family, correlation, link = NULL, subset = NULL) {
  law <- do.call(family, as.list(link))
  data <- rows_of(sorted, subset)
  fit <- geeglm(as.formula(formula), law, data, id = id, waves = week, corstr = correlation, control = geese.control(1e-10, 100))
  last <- attr(model.matrix(fit), "assign") == length(labels(terms(fit)))
  wald <- c(coef(fit)[last] %*% solve(vcov(fit)[last, last], coef(fit)[last]))
  tests <- data.frame(term = tail(labels(terms(fit)), 1), f = wald / sum(last), df = sum(last), p = pchisq(wald, sum(last), lower.tail = FALSE))
  options <- list(family = family, link = link, correlation = correlation, cluster = "id", time = if (correlation == "ar1") "week", subset = subset)
  case("waves.csv", formula, tests, options, correlation = if (correlation != "independence") unname(fit$geese$alpha))
}
by_cloglog <- function(formula) {
  mixed <- grepl("|", formula, fixed = TRUE) # clmm's loglog is clm's cloglog
  fit <- (if (mixed) clmm else clm)(as.formula(formula), data = transform(waves, rating = ordered(rating), id = factor(id)), link = if (mixed) "loglog" else "cloglog")
  own <- coef(summary(fit))["x:z", ]
  case("waves.csv", formula, data.frame(term = "x:z", f = unname(own[3]^2), df = 1, p = unname(own[4])), list(family = "ordinal", link = "cloglog"))
}

cases <- list(
  by_aov("y ~ g * a * b + Error(id/(a * b))"), by_aov("flat ~ g * a * b + Error(id/(a * b))"), by_aov("y ~ g * a * b + Error(id)"),
  by_aov("y ~ g * a + Error(id/a)"), by_aov("y ~ (age + g) * a * b + Error(id/(a * b))"), by_aov("y ~ g * age + a + Error(id)"),
  by_aov("y ~ g * a * b + Error(id/(a * b))", "whole == 1"),
  by_afex("y ~ g * a * b + Error(id/(a * b))", "greenhouse-geisser", "GG"), by_afex("y ~ g * a * b + Error(id/(a * b))", "huynh-feldt", "HF"),
  by_afex("flat ~ g * a * b + Error(id/(a * b))", "none", "none"), by_afex("y ~ g * a + Error(id/a)", "greenhouse-geisser", "GG"),
  by_afex("y ~ a * b + Error(id/(a * b))", "huynh-feldt", "HF"),
  by_nlme("y ~ x * z", "corAR1", "~ wave | id", series = "id", time = "wave"),
  by_nlme("y ~ arm * week", "corAR1", "~ week | id", series = "id", time = "week", ml = TRUE),
  by_nlme("zigzag ~ x * z", "corAR1", "~ wave | id", "~ 1 | id", " + (1 | id)", time = "wave"),
  by_nlme("y ~ x * z", "corCAR1", "~ day | id", series = "id", time = "day", weights = "w", weight_type = "precision"),
  by_nlme("y ~ x * z", "corAR1", "~ 1 | id", series = "id"), by_nlme("y ~ x * z", "corAR1", "~ step", time = "step"),
  by_nlme("y ~ x * arm", "corCompSymm", "~ 1 | id", series = "id"),
  by_nlme("y ~ arm * week + x", "corAR1", "~ week | id", "~ week | id", " + (week | id)", time = "week"),
  by_nlme("y ~ x * z", "corAR1", "~ wave | id", "~ 1 | id", " + (1 | id)", time = "wave", ml = TRUE),
  by_nlme("y ~ arm * z + x", "corAR1", "~ wave | site/id", "~ 1 | site/id", " + (1 | site/id)", time = "wave"),
  by_nlme("y ~ x * z", "corCompSymm", "~ 1 | site/id", "~ 1 | site", " + (1 | site)", series = "id"),
  by_nlme("y ~ x * z", "corAR1", "~ wave | id", "~ 1 | id", " + (1 | id)", time = "wave", subset = "id <= 6"),
  by_nlme("y ~ 0 + arm + x + arm:z", NULL, NULL, "~ 1 | id", " + (1 | id)"),
  by_gee("y ~ x * z", "gaussian", "exchangeable"), by_gee("y ~ arm * week", "gaussian", "ar1"), by_gee("hit ~ x * z", "binomial", "independence"),
  by_gee("hit ~ x * arm", "binomial", "exchangeable"), by_gee("hit ~ x * z", "binomial", "ar1", "probit"),
  by_gee("count ~ offset(log(w)) + x * z", "poisson", "ar1"), by_gee("count ~ x * z", "poisson", "exchangeable", subset = "id <= 8"),
  by_gee("amount ~ x * z", "Gamma", "exchangeable", "log"),
  by_cloglog("rating ~ x * z"), by_cloglog("rating ~ x * z + (1 | id)"))
lines <- sapply(cases, function(own) toJSON(Filter(length, own), auto_unbox = TRUE, digits = I(7)))
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "repeated/results.json")
