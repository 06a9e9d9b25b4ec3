# Fits on the data that ship with R's packages. Each is audited, and set beside its own summary.
options(interaudit.command = commandArgs(TRUE)[1], warn = -1)
source(pipe(paste(shQuote(getOption("interaudit.command")), "r")))
data(list = c("cake", "cbpp", "grouseticks"), package = "lme4")
data(list = c("wine", "soup"), package = "ordinal")
data(trade, base_did, package = "fixest")
gaps <- transform(airquality, w = Day / 10, month = month.name[Month])
center <- 60
own <- function(v) tanh(v / 3) + sqrt(v)
basis <- function(v) cbind(low = pmin(v, 3), high = pmax(v, 3))
SF <- with(esoph, cbind(ncases, ncontrols))
dated <- transform(airquality, when = as.POSIXct(sprintf("1973-%d-%d", Month, Day), tz = "UTC"), note = "caf\xe9")

fits <- alist(
  lm = lm(mpg ~ wt * hp, mtcars),
  subset_and_weights = lm(log(Ozone) ~ scale(Temp) * poly(Wind, 2), gaps, Month > 5, weights = w^2, na.action = na.exclude),
  offset_and_constant = lm(Ozone ~ I(Temp - center) * Wind + month, gaps, offset = Day / 3),
  dollars = lm(mtcars$mpg ~ mtcars$wt * factor(mtcars$am)),
  odd_names = lm(mpg ~ wt * `no. of gears`, `[[<-`(mtcars, "no. of gears", value = ordered(mtcars$gear))),
  table = glm(Survived ~ Sex * Class, binomial, subset(as.data.frame(Titanic), Freq > 0), weights = Freq),
  contrasts = lm(mpg ~ wt * factor(cyl), mtcars, contrasts = list(`factor(cyl)` = "contr.helmert")),
  aov = aov(breaks ~ wool * tension, warpbreaks, contrasts = list(tension = contr.sum(3))),
  dot = lm(Volume ~ .^2, trees),
  grouped_data = lm(uptake ~ log(conc) * Type, CO2),
  glm = glm(cbind(ncases, ncontrols) ~ as.numeric(agegp) * alcgp, binomial, esoph),
  glm_shares = glm(incidence / size ~ as.numeric(period) * size, binomial("probit"), cbpp, weights = size),
  gamma = glm(mpg ~ wt * hp, Gamma, mtcars),
  quasi = glm(breaks ~ wool * tension, quasipoisson, warpbreaks),
  glm.nb = MASS::glm.nb(Days ~ Sex * Age + Eth, MASS::quine),
  lmer = lme4::lmer(weight ~ Time * Diet + (Time || Chick), ChickWeight, REML = FALSE),
  lmerTest = lmerTest::lmer(angle ~ recipe * temp + (1 | recipe:replicate), cake),
  glmer = lme4::glmer(TICKS ~ YEAR * scale(HEIGHT) + (1 | BROOD), grouseticks, poisson),
  quadrature = lme4::glmer(cbind(incidence, size - incidence) ~ as.numeric(period) * size + (1 | herd), cbpp, binomial, nAGQ = 9),
  glmmTMB = glmmTMB::glmmTMB(count ~ mined * cover + (1 | site), glmmTMB::Salamanders, glmmTMB::nbinom2),
  glmmTMB_linear = glmmTMB::glmmTMB(angle ~ recipe * temp + offset(temp / 9) + (1 | replicate), cake),
  feols = fixest::feols(y ~ x1 * post | id + period, base_did, cluster = ~ id + period, subset = ~ period > 2),
  feols_plain = fixest::feols(Ozone ~ Temp * Wind, gaps, weights = ~w, vcov = "hetero", notes = FALSE),
  fepois = fixest::fepois(Euros ~ log(dist_km) * Year | Origin + Destination, trade[trade$Product < 3, ], cluster = ~ Origin^Destination),
  feglm = fixest::feglm(y > 3 ~ x1 * treat | period, base_did, binomial, offset = ~ x1 / 9),
  own_function = lm(mpg ~ own(wt) * hp, mtcars),
  beside_its_variable = lm(mpg ~ wt * hp + own(wt), mtcars),
  own_basis = lm(mpg ~ basis(wt) * hp, mtcars),
  own_response = lm(qlogis(mpg / 40) ~ wt * rev(qsec)[32:1] + offset(own(drat)), mtcars),
  own_factor = lm(mpg ~ wt * addNA(factor(vs), TRUE), mtcars),
  two_sources = lm(mpg ~ poly(wt, qsec, degree = 1) * hp, mtcars),
  matrix_response = glm(SF ~ as.numeric(agegp) * alcgp, binomial, esoph),
  times = lm(Ozone ~ Temp * when, dated),
  one_imputation = lm(mpg ~ wt * hp, cbind(rbind(mtcars, mtcars), .imp = rep(1:2, each = 32)), subset = .imp == 1),
  eagles = glm(cbind(y, n - y) ~ P * A + V, binomial, MASS::eagles),
  saturated = glm(Freq ~ Hair * Sex, poisson, as.data.frame(margin.table(HairEyeColor, c(1, 3)))),
  held_size = glm(Days ~ Sex * Age, MASS::negative.binomial(1.3), MASS::quine),
  estimated_size = lme4::glmer.nb(count ~ mined * cover + (1 | site), glmmTMB::Salamanders),
  quasi_gamma = glm(mpg ~ wt * hp, quasi("log", "mu^2"), mtcars),
  diagonal = glmmTMB::glmmTMB(score ~ Machine * as.numeric(Worker) + (Machine || Worker), nlme::Machines),
  feglm_table = fixest::feglm(I(1 * (Survived == "Yes")) ~ Sex * Class, subset(as.data.frame(Titanic), Freq > 0), binomial, weights = ~Freq),
  fepois_offset = fixest::fepois(breaks ~ wool * tension, transform(warpbreaks, t = 1:54), offset = ~ log(t)),
  clustered_anew = summary(fixest::feols(mpg ~ wt * hp, mtcars, cluster = mtcars$cyl), cluster = mtcars$carb),
  varying_slopes = fixest::feols(y ~ x1 * post | id[period], base_did),
  positive_sign = ordinal::clm(rating ~ temp * contact, data = wine, sign.location = "positive"),
  clm = ordinal::clm(rating ~ temp * contact, data = wine, link = "probit"),
  clmm = ordinal::clmm(rating ~ temp * contact + (1 | judge), data = wine),
  polr = MASS::polr(Sat ~ Infl * Cont + Type, MASS::housing, weights = Freq)
)
refused <- alist(
  rlm = MASS::rlm(mpg ~ wt * hp, mtcars),
  ziformula = glmmTMB::glmmTMB(count ~ mined * cover, glmmTMB::Salamanders, gaussian, ziformula = ~1),
  nbinom1 = glmmTMB::glmmTMB(count ~ mined * cover, glmmTMB::Salamanders, glmmTMB::nbinom1),
  scale = ordinal::clm(rating ~ temp * contact, scale = ~temp, data = wine),
  Instrumental = fixest::feols(mpg ~ wt * hp | qsec ~ drat, mtcars),
  Newey = fixest::feols(y ~ x1 * post, base_did, vcov = NW ~ id + period),
  prior = glmmTMB::glmmTMB(mpg ~ wt * hp, mtcars, priors = data.frame(prior = "normal(0, 1)", class = "fixef", coef = "wt")),
  map = glmmTMB::glmmTMB(angle ~ recipe * temp + (1 | replicate), cake, map = list(theta = factor(NA))),
  ar1 = glmmTMB::glmmTMB(weight ~ Time * Diet + ar1(factor(Time) + 0 | Chick), ChickWeight),
  clusters = (function() { d <- mtcars; fit <- fixest::feols(mpg ~ wt * hp, d, cluster = ~carb); d$carb <- rev(d$carb); fit })(),
  predictor = (function() { d <- mtcars; fit <- fixest::feols(mpg ~ wt * hp | carb, d); d$carb <- rev(d$carb); fit })(),
  penalty = (function() { fit <- lm(mpg ~ wt * hp, mtcars); fit$coefficients[4] <- 0; fit })(),
  changed = (function() { d <- mtcars; fit <- lm(mpg ~ wt * hp, d); d$wt[1] <- 9; fit })(),
  response = (function() { d <- mtcars; fit <- fixest::feols(mpg ~ wt * hp, d); d$mpg[1:9] <- 9; fit })()
)

fitted_all <- lapply(c(fits, refused), eval, globalenv())
results <- interaudit(fitted_all[names(fits)], checks = "none")$models
names(results) <- vapply(results, `[[`, "", "name")

answer <- function(name) {
  fit <- fitted_all[[name]]
  result <- if (name %in% names(fits)) results[[name]] else tryCatch(interaudit(fit, checks = "none"), error = conditionMessage)
  if (is.character(result)) return(list(error = result))
  if (!is.null(result$error)) return(result)
  table <- suppressMessages(switch(class(fit)[1],
    aov = coef(summary.lm(fit)), fixest = fixest::coeftable(fit), glmmTMB = coef(summary(fit))$cond, coef(summary(fit))
  ))
  statistic <- grep("value$", colnames(table))[1]
  list(
    result = unclass(result), names = rownames(table), estimates = table[, 1], statistics = table[, statistic],
    p_values = if (ncol(table) > statistic) table[, statistic + 1], rows = NROW(fitted(fit)) - sum(is.na(fitted(fit)))
  )
}
cat("ANSWERS", jsonlite::toJSON(sapply(names(fitted_all), answer, simplify = FALSE), auto_unbox = TRUE, digits = NA, null = "null"))
