# Writes one simulated study in many file formats, and stores what lm makes of each formula on them.
#
#   cd tests/reference && Rscript make_grid.R
suppressMessages({library(jsonlite); library(haven); library(MASS)})
icuSetCollate(locale = "en_US")
set.seed(12)
n <- 120
holed <- function(values) replace(values, sample(n, 12), NA)
d <- data.frame(
  y = round(rnorm(n), 2), x = round(rnorm(n), 2), z = round(rnorm(n), 2) + 0.001, u = round(runif(n, 0.5, 9), 1),
  m = holed(round(rnorm(n, 5, 2), 2)), smoker = rbinom(n, 1, 0.6), k4 = sample(4, n, TRUE),
  wave = sample(c(1, 2, 10), n, TRUE), g = sample(c("low", "Mid", "high"), n, TRUE), h = sample(c("a", "b"), n, TRUE),
  gm = holed(sample(c("a", "b", "c"), n, TRUE)), flag = holed(runif(n) > 0.5), er = sample(c("ER+", "ER-"), n, TRUE),
  band = sample(c("<30", "30-50", ">50"), n, TRUE), town = sample(c("Łódź", "Lyon", "évora", "Essen", "la paz", "la_rioja"), n, TRUE),
  visit = format(as.Date("2021-03-01") + sample(200, n, TRUE)))
d$cigs <- ifelse(d$smoker == 1, rpois(n, 12), NA)
write.csv(d, "grid/plain.csv", row.names = FALSE, na = "")

typed <- with(d, data.frame(y, x, z, g, site = as.character(c(1, 2, 10, 20)[k4]), region = c("NA", "EU", "AS")[k4 %% 3 + 1],
  day = as.Date(visit), stamp = as.POSIXct("2021-03-01", "UTC") + round(u * 1e4)))
write_sav(typed, "grid/typed.sav"); write_dta(typed, "grid/typed.dta"); write_xpt(typed, "grid/typed.xpt")
suppressWarnings(write_sas(typed, "grid/typed.sas7bdat"))
system("gzip -nf grid/typed.sas7bdat")
with_contrasts <- function(f, value) `contrasts<-`(factor(f), value = value)
typed <- within(typed, {
  sas <- with_contrasts(g, "contr.SAS"); summed <- with_contrasts(g, contr.sum(3)); steps <- with_contrasts(g, contr.sdif(3))
  halves <- with_contrasts(d$h, c(-0.5, 0.5)); ranked <- ordered(g, c("low", "Mid", "high")); dose <- factor(d$wave)
  spare <- with_contrasts(factor(g, c("high", "low", "Mid")), "contr.sum"); levels(spare) <- c(levels(spare), "unused")
  blank <- c("", "a", "b")[d$k4 %% 3 + 1]; tenths <- c(0.3, 0.1 + 0.2, 0.5, 0.7)[d$k4]; amount <- as.character(d$u)
  span <- day - as.Date("2021-01-01"); flag <- d$flag; count <- d$cigs; scaled <- scale(d$m); `NA` <- d$u })
typed$spelled <- as.character(as.integer(d$m > 5)); typed$coded <- labelled_spss(d$g, na_values = "Mid")
typed$moment <- as.POSIXct(d$visit, "UTC") + round(d$u * 5000)
saveRDS(typed, "grid/typed.rds")
model <- lm(y ~ x, typed); helper <- compiler::cmpfun(function(v) v + 1); lookup <- data.frame(g = "low", code = 1)
save(model, helper, lookup, typed, file = "grid/workspace.RData", compress = "xz")
odd <- data.frame(y = d$y, x = d$x, big = 0, twice = d$z, twice = d$u, check.names = FALSE)
odd$big <- structure(readBin(writeBin(as.integer(rbind(d$k4, 0)), raw()), "double", n), class = "integer64")
odd$nested <- as.list(d$k4); odd$pair <- cbind(d$x, d$z)
saveRDS(odd, "grid/odd.rds")

with_x <- function(...) paste("y ~ x *", c(...))
plain <- c(
  with_x("ifelse(smoker == 1, cigs, 0)", "I(smoker == 1 & cigs > 11)", "I(smoker == 0 | cigs > 11)", "I(cigs > 11)",
    "is.na(cigs)", "ifelse(is.na(m), 5, m)", "ifelse(u > 8, NA, u)", "I(gm %in% c('a', 'b'))", "I(gm %in% c('a', NA))",
    "I(gm %in% c('a', 'zz'))", "I(gm == 'a')", "I('a' != gm)", "I(gm == h)", "I(cigs %in% 10:12)", "I(!flag)", "flag",
    "I(flag == T)", "I(flag * 2)", "as.numeric(flag)", "log(z)", "sqrt(z)", "I(m^0 * u)", "pmax(m, 5)", "pmin(u, 4)",
    "cut(u, c(1, 4, 8))", "cut(m, 3)", "cut(u, c(-Inf, 3, 6, Inf), right = FALSE)", "cut(u, 3, labels = FALSE)",
    "cut(u, quantile(u), include.lowest = TRUE)", "cut(m, quantile(m, seq(0, 1, 0.5), na.rm = TRUE))",
    "cut(u, c(0, 3, 6, 9), c('lo', 'mid', 'hi'), ordered_result = TRUE)", "cut(u * 1000, 2, dig.lab = 5)", "cut(z, c(-Inf, 0, Inf))",
    "cut(u, c(0, 5, Inf))", "factor(k4, levels = c(3, 1, 2))", "factor(k4, labels = c('a', 'b', 'b', 'c'))", "factor(k4, 4:1)",
    "factor(wave)", "as.character(wave)", "factor(as.character(wave))", "ordered(k4)", "as.ordered(g)", "factor(g, ordered = T)",
    "relevel(factor(k4), 2)", "relevel(factor(wave), ref = '10')", "relevel(factor(wave), 3)", "as.numeric(factor(wave))",
    "as.integer(u)", "C(factor(k4), contr.treatment(4, base = 2))", "C(factor(k4), contr.treatment(4))", "C(factor(g), base = 2)",
    "C(factor(g), contr.treatment, base = 3)", "C(factor(g), contr.treatment(3, 2))", "C(factor(g), contr.treatment)",
    "C(factor(g), sum)", "C(factor(g), contr.sum(3))", "C(factor(k4), helmert)", "C(factor(k4), contr.poly)", "C(factor(g), SAS)",
    "C(factor(k4), contr.sdif)", "C(factor(g), 'contr.sum')", "C(ordered(k4))", "C(factor(k4), contr.sum) + ifelse(k4 == 4, NA, z)",
    "er", "band", "town", "g", "gm", "scale(m)", "scale(m, scale = FALSE)", "scale(m, center = F)", "scale(u, 2, 4)", "scale(u) + m",
    "poly(u, 3) + m", "poly(u, 2, raw = T)", "I(u - mean(u)) + m", "I(m > median(m, na.rm = TRUE))", "I(u > quantile(u, 0.25))",
    "I(u/sd(u))", "log(u, 2)", "log10(u + 1)", "exp(-u/2)", "abs(z)", "round(u)", "floor(u/2)", "I(k4 %% 2)", "I(k4 %/% 2)",
    "I(-u^2)", "I(2^-z)", "sin(2 * pi * u/12)", "ifelse(u < 3, 'lo', ifelse(u < 6, 'Mid', 'hi'))", "ifelse(z > 0, h, 'c')",
    "ifelse(h == 'a', -0.5, 0.5)", "ifelse(z > 0, TRUE, flag)", "as.Date(visit)", "I(as.Date(visit) > as.Date('2021-06-01'))"),
  paste("y ~", c("0 + g * h", "0 + x:g + x:h", "0 + x + x:g + h", "g:h", "g/h", "g:x + h:x", "x * g * h - x:g", "x + z + x:z:g", "z:x + x + z",
    "x * z + m - m", "x * z + offset(m)", "(x + z + h)^2", "x + z %in% g", "x + z + I(x * z/100)", "x * z + I(x + z)", "h * flag - 1")),
  "log(z) ~ x * h", "I(y > 0) ~ x * z", "ifelse(smoker == 1, cigs, 0) ~ x * z", "scale(m) ~ x * z")
stored <- with_x("sas", "summed", "steps", "halves", "ranked", "spare", "factor(summed)", "as.factor(summed)", "relevel(summed, 'low')",
  "relevel(sas, 'high')", "factor(ranked)", "droplevels(spare)", "I(ranked > 'low')", "as.numeric(ranked)", "as.numeric(dose)",
  "as.numeric(as.character(dose))", "as.numeric(site)", "as.numeric(amount)", "ifelse(z > 0, dose, 0)", "blank", "factor(tenths)", "span", "flag", "count",
  "scaled", "`NA`", "spelled", "coded", "as.Date(moment)", "I(as.Date(moment) > as.Date('2021-06-01'))")
shared <- with_x("site", "region", "day", "stamp", "g")
files <- list(
  plain.csv = list(read.csv("grid/plain.csv", na.strings = "", encoding = "UTF-8"), plain), typed.rds = list(typed, c(shared, stored)),
  workspace.RData = list(typed, with_x("site", "sas")), typed.sav = list(read_sav("grid/typed.sav"), shared),
  typed.dta = list(read_dta("grid/typed.dta"), shared), typed.xpt = list(read_xpt("grid/typed.xpt"), shared),
  typed.sas7bdat.gz = list(typed, shared))
cases <- unlist(recursive = FALSE, lapply(names(files), function(file) lapply(files[[file]][[2]], function(formula) {
  fit <- suppressWarnings(lm(as.formula(formula), files[[file]][[1]])); table <- coef(summary(fit))
  list(file = file, formula = formula, rows = nobs(fit), names = I(rownames(table)), estimates = I(signif(unname(table[, 1]), 8)),
    t = I(round(unname(table[, 3]), 6)))
})))
writeLines(c("[", paste(sapply(cases, toJSON, auto_unbox = TRUE, digits = NA), collapse = ",\n"), "]"), "grid/results.json")
