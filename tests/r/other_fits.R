# Repeated measures, and other packages' fits. Each gives a fit, a term, and the p-value of its own table.
options(interaudit.command = commandArgs(TRUE)[1], warn = -1)
source(pipe(paste(shQuote(getOption("interaudit.command")), "r")))
suppressMessages(for (name in c("nlme", "afex", "geepack", "estimatr", "plm", "rms", "mice")) library(name, character.only = TRUE))
data(list = c("obk.long", "ohio", "dietox", "Grunfeld"))
ordered_wine <- ordinal::wine
gaps <- transform(airquality, hot = Temp > 80)
from <- function(fit, term, table, column = ncol(table), row = term) list(fit, term, table[row, column])
by_anova <- function(fit, term) from(fit, term, anova(fit, type = "marginal"))
by_summary <- function(fit, term, ...) from(fit, term, coef(summary(fit)), ...)
by_afex <- function(fit, term) from(fit, term, fit$anova_table)
by_z <- function(fit, term, row) list(fit, term, 2 * pt(-abs(coef(fit)[[row]]) / sqrt(vcov(fit)[row, row]), fit$df.residual %||% Inf))

fits <- alist(
  split_plot = (function(fit) list(fit, "N:V", summary(fit)[[3]][[1]][2, 5]))(aov(Y ~ N * V + Error(B / V), MASS::oats, subset = B != "I")),
  aov_ez = by_afex(aov_ez("id", "value", obk.long, "treatment", within = "phase", anova_table = list(correction = "HF")), "treatment:phase"),
  aov_4 = by_afex(aov_4(value ~ age + treatment + (phase | id), obk.long, factorize = FALSE), "treatment:phase"),
  between = by_afex(aov_car(value ~ gender * treatment + Error(id), obk.long), "gender:treatment"),
  mixed = by_afex(mixed(value ~ treatment * phase + (1 | id), obk.long, method = "KR", progress = FALSE), "treatment:phase"),
  mixed_by_ratio = by_afex(mixed(value ~ gender * hour + (1 | id), obk.long, method = "LRT", progress = FALSE), "gender:hour"),
  lme = by_anova(lme(distance ~ age * Sex, Orthodont, ~ age | Subject, method = "ML"), "age:Sex"),
  nested = by_anova(lme(yield ~ nitro * Variety, Oats, ~ 1 | Block / Variety), "nitro:Variety"),
  blocked = by_anova(lme(yield ~ nitro * Variety, Oats, list(Block = pdBlocked(list(pdIdent(~1), pdIdent(~ Variety - 1))))), "nitro:Variety"),
  lme_ar1 = by_anova(lme(weight ~ poly(Time, 2) * Diet, BodyWeight, list(Rat = pdDiag(~Time)), corCAR1(form = ~Time), varPower(), subset = Time > 1), "poly(Time, 2):Diet"),
  series = by_anova(gls(Ozone ~ Wind * Temp, gaps, corAR1(form = ~ I(31 * Month + Day)), na.action = na.exclude), "Wind:Temp"),
  unstructured = by_anova(gls(distance ~ age * Sex, Orthodont, corSymm(form = ~ 1 | Subject), varIdent(form = ~ 1 | age)), "age:Sex"),
  spatial = by_anova(gls(yield ~ Block * longitude, Wheat2, corSpher(c(28, 0.2), ~ latitude + longitude, TRUE)), "Block:longitude"),
  geeglm = by_summary(geeglm(resp ~ age * smoke, binomial, ohio, id = id, waves = age, corstr = "ar1"), "age:smoke"),
  geeglm_of_amounts = by_summary(geeglm(Weight ~ Start * Time, poisson("identity"), dietox, id = Pig, corstr = "exchangeable"), "Start:Time"),
  geeglm_unstructured = by_summary(geeglm(resp ~ age * smoke, binomial, ohio, id = id, corstr = "unstructured"), "age:smoke"),
  lm_robust = by_summary(lm_robust(Ozone ~ Wind * Temp, gaps, Day, Month > 5), "Wind:Temp", column = 4),
  lm_robust_clustered = by_summary(lm_robust(inv ~ value * capital, Grunfeld, clusters = firm, fixed_effects = ~year), "value:capital", column = 4),
  within = by_summary(plm(inv ~ value * lag(capital), Grunfeld, effect = "twoways", index = c("firm", "year")), "value:lag(capital)"),
  pooled = by_summary(plm(log(inv) ~ value * capital, pdata.frame(Grunfeld), model = "pooling"), "value:capital"),
  ols = by_z(ols(Ozone ~ rcs(Solar.R, 3) + Wind * Temp, gaps), "Wind:Temp", "Wind * Temp"),
  lrm = by_z(lrm(hot ~ Wind * Ozone, gaps), "Wind:Ozone", "Wind * Ozone"),
  lrm_ordinal = by_z(lrm(rating ~ temp * contact, ordered_wine), "temp:contact", "temp=warm * contact=yes"),
  mira = (function(fit) list(fit, "Wind:Temp", summary(pool(fit))$p.value[4]))(with(mice(airquality, 4, seed = 1, printFlag = FALSE), lm(Ozone ~ Wind * Temp))),
  cloglog = by_summary(ordinal::clm(rating ~ temp * contact, data = ordered_wine, link = "cloglog"), "temp:contact", row = 7),
  loglog = by_summary(ordinal::clm(rating ~ temp * contact, data = ordered_wine, link = "loglog"), "temp:contact", row = 7),
  clmm_cloglog = by_summary(ordinal::clmm(rating ~ temp * contact + (1 | judge), data = ordered_wine, link = "cloglog"), "temp:contact", row = 7)
)
refused <- alist(
  factor = list(aov(value ~ treatment * phase + Error(id / phase), transform(obk.long, id = as.numeric(id)))),
  type = list(aov_car(value ~ gender * treatment + Error(id), obk.long, type = 2)),
  random = list(plm(inv ~ value * capital, Grunfeld, model = "random")),
  penalty = list(lrm(hot ~ Wind * Ozone, gaps, penalty = 50))
)

answer <- function(call) {
  own <- suppressMessages(eval(call, globalenv()))
  result <- tryCatch(interaudit(own[[1]], terms = own[2][[1]], simulations = 19), error = conditionMessage)
  if (is.character(result)) list(error = result) else list(result = unclass(result), p_value = unname(own[3][[1]]))
}
cat("ANSWERS", jsonlite::toJSON(lapply(c(fits, refused), answer), auto_unbox = TRUE, digits = NA, null = "null"))
