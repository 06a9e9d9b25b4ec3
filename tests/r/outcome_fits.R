# Fits of survival, survey, pscl, betareg and glmmTMB on those packages' own data, as in other_fits.R.
options(interaudit.command = commandArgs(TRUE)[1], warn = -1)
source(pipe(paste(shQuote(getOption("interaudit.command")), "r")))
suppressMessages(for (name in c("survival", "survey", "pscl", "betareg", "glmmTMB")) library(name, character.only = TRUE))
data(list = c("api", "nhanes", "bioChemists", "ReadingSkills", "FoodExpenditure"))
deaths <- subset(colon, etype == 2)
stored <- with(lung, Surv(time, status))
clustered <- svydesign(~dnum, weights = ~pw, data = apiclus1)
stratified <- svydesign(~1, strata = ~stype, weights = ~pw, fpc = ~fpc, data = apistrat)
examined <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = nhanes)
last <- function(fit, term, table = coef(summary(fit))) list(fit, term, tail(c(table[, ncol(table)]), 1))

fits <- alist(
  gbsg = last(coxph(Surv(rfstime, status) ~ hormon * pgr + age + nodes + strata(meno), gbsg), "hormon:pgr"),
  colon = last(coxph(Surv(time, status) ~ sex * I(rx == "Lev+5FU") + nodes, deaths, ties = "breslow"), "sex:I(rx == \"Lev+5FU\")"),
  pbc = last(coxph(Surv(time, status == 2) ~ log(bili) * albumin + age + edema, pbc, subset = !is.na(trt)), "log(bili):albumin"),
  by_strata = last(coxph(stored ~ age * strata(sex) + ph.ecog, lung), "age:strata(sex)"),
  recurrent = last(coxph(Surv(tstart, tstop, status) ~ treat * age + cluster(id), cgd), "treat:age"),
  transplants = last(coxph(Surv(start, stop, event) ~ age * transplant + surgery, heart), "age:transplant"),
  weighted = last(coxph(Surv(time, status) ~ age * sex, lung, weights = 1 + ph.karno / 70), "age:sex"),
  clogit = last(clogit(case ~ spontaneous * induced + strata(stratum), infert), "spontaneous:induced"),
  svyglm = last(svyglm(api00 ~ ell * meals + mobility, clustered), "ell:meals"),
  svyglm_with_fpc = last(svyglm(api00 ~ ell * meals, subset(stratified, awards == "Yes")), "ell:meals"),
  svyglm_of_answers = last(svyglm(HI_CHOL ~ I(race == 2) * RIAGENDR + agecat, examined, family = quasibinomial), "I(race == 2):RIAGENDR"),
  replicates = last(svyglm(api00 ~ meals * avg.ed, as.svrepdesign(svydesign(~1, strata = ~stype, weights = ~pw, data = apistrat))), "meals:avg.ed"),
  svycoxph = last(svycoxph(Surv(time, status == 2) ~ log(bili) * albumin, svydesign(~1, strata = ~edema, weights = ~ I(1 + age / 50), data = pbc)), "log(bili):albumin"),
  zeroinfl = (function(fit) last(fit, "phd:ment", coef(summary(fit))$count))(zeroinfl(art ~ fem + phd * ment | ment, bioChemists)),
  zeroinfl_negbin = (function(fit) last(fit, "fem:ment", head(coef(summary(fit))$count, -1)))(zeroinfl(art ~ kid5 + fem * ment | 1, bioChemists, dist = "negbin")),
  glmmtmb_zeros = (function(fit) last(fit, "mined:cover", coef(summary(fit))$cond))(glmmTMB(count ~ mined * cover + (1 | site), Salamanders, nbinom2, ~mined)),
  betareg = (function(fit) last(fit, "dyslexia:iq", coef(summary(fit))$mean))(betareg(accuracy ~ dyslexia * iq | dyslexia + iq, ReadingSkills)),
  glmmtmb_beta = (function(fit) last(fit, "income:persons", coef(summary(fit))$cond))(glmmTMB(I(food / income) ~ income * persons, FoodExpenditure, beta_family(), dispformula = ~persons)),
  risk_differences = last(glm(status ~ hormon * meno, binomial("identity"), gbsg), "hormon:meno")
)
refused <- alist(
  tt = list(coxph(Surv(time, status) ~ age * sex + tt(age), lung, tt = function(x, t, ...) x * log(t))),
  frailty = list(coxph(Surv(time, status) ~ age * sex + frailty(inst), lung)),
  dispformula = list(glmmTMB(count ~ mined * cover, Salamanders, nbinom2, dispformula = ~mined))
)

answer <- function(call) {
  capture.output(own <- suppressMessages(eval(call, globalenv())))
  result <- tryCatch(interaudit(own[[1]], terms = own[2][[1]], simulations = 19), error = conditionMessage)
  if (is.character(result)) list(error = result) else list(result = unclass(result), p_value = unname(own[3][[1]]))
}
cat("ANSWERS", jsonlite::toJSON(lapply(c(fits, refused), answer), auto_unbox = TRUE, digits = NA, null = "null"))
