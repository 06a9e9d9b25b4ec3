# Audit the interactions of a fitted model:
#
#     source(pipe("interaudit r"))
#     result <- interaudit(fit, html = "report.html")
#     results <- interaudit_all(html = "audit.html") # every fit in the workspace
#
# This file holds no statistics. It hands the fits to the interaudit command, and reads the answer.

interaudit <- local({
  refuse <- function(...) stop(gsub("[\001-\011\013-\037\177]", "?", paste0(...)), call. = FALSE)
  changed <- function(what) refuse("The data have changed since the model was fitted (", what, "). Fit it again.")
  text_of <- function(x) paste(trimws(deparse(x, 500L, backtick = TRUE, control = c("keepNA", "niceNames"))), collapse = " ")

  command <- function() {
    given <- getOption("interaudit.command", Sys.getenv("INTERAUDIT_COMMAND"))
    found <- Sys.which(path.expand(if (nzchar(given)) given else "interaudit"))
    if (!nzchar(found)) {
      refuse(
        "The interaudit command was not found. Give its full path with ",
        "options(interaudit.command = ...), or in the environment variable INTERAUDIT_COMMAND."
      )
    }
    found
  }

  # Each class gives its estimates, their covariance, its options, and how far a refit may be from
  # them: by `tolerance` standard errors, with errors within `error_factor` times the fit's.
  # A missing `df` asks for Satterthwaite's.
  of_family <- function(family) {
    name <- sub("\\(.*", "", family$family)
    if (name == "quasi") {
      named <- c(constant = "gaussian", mu = "quasipoisson", `mu(1-mu)` = "quasibinomial", `mu^2` = "Gamma", `mu^3` = "inverse.gaussian")
      if (family$varfun %in% names(named)) name <- named[[family$varfun]]
    }
    list(family = name, link = family$link)
  }
  held_theta <- function(family) if (startsWith(family$family, "Negative")) environment(family$variance)$.Theta
  of_lm <- function(fit) {
    if (isFALSE(fit$converged)) refuse("The fit did not converge. Fit it again with more iterations.")
    options <- of_family(stats::family(fit))
    options$theta <- if (!inherits(fit, "negbin")) held_theta(stats::family(fit))
    by_z <- inherits(fit, "negbin") || options$family %in% c("binomial", "poisson")
    list(
      values = stats::coef(fit), covariance = suppressWarnings(stats::vcov(fit)), df = if (by_z) Inf else fit$df.residual,
      options = options, contrasts = fit$contrasts, sequential = inherits(fit, "aov"),
      predictor = if (inherits(fit, "glm")) fit$linear.predictors else fit$fitted.values,
      tolerance = 0.02, error_factor = if (is.null(options$theta)) 1.02 else Inf
    )
  }
  of_lme4 <- function(fit) {
    linear <- lme4::isLMM(fit)
    laplace <- linear || fit@devcomp$dims[["nAGQ"]] == 1
    options <- c(of_family(stats::family(fit)), list(ml = linear && !lme4::isREML(fit)))
    options$theta <- if (is.null(attr(fit, "nevals"))) held_theta(stats::family(fit)) # glmer.nb estimates it
    list(
      values = lme4::fixef(fit), covariance = stats::vcov(fit), df = if (linear) NA else Inf, options = options,
      contrasts = attr(lme4::getME(fit, "X"), "contrasts"), variances = length(lme4::getME(fit, "theta")),
      tolerance = if (linear) 0.05 else if (laplace) 0.3 else Inf, error_factor = if (linear) 1.1 else if (laplace) 1.5 else Inf
    )
  }
  of_glmmtmb <- function(fit) {
    info <- fit$modelInfo
    zeros <- if (text_of(info$allForm$ziformula) != "~0") info$allForm$ziformula[[2]]
    spread <- if (text_of(info$allForm$dispformula) != "~1") info$allForm$dispformula[[2]]
    if (!is.null(zeros) && !info$family$family %in% c("poisson", "nbinom2")) refuse("glmmTMB's ziformula is supported only for poisson and nbinom2.")
    if (!is.null(spread) && info$family$family != "beta") refuse("glmmTMB's dispformula is supported only for beta_family. Fit it without.")
    if (length(info$priors)) refuse("A fit with a prior is not supported: its tests are not those of the data alone. Fit it without priors.")
    if (length(info$map)) refuse("A fit whose parameters are constrained by map is not supported. Fit it without map.")
    options <- of_family(stats::family(fit))
    mixed <- length(info$grpVar) > 0
    options$ml <- mixed && options$family == "gaussian" && options$link == "identity" && !info$REML
    # Its double bar makes a factor's columns independent too, which that of lme4 does not.
    diagonal <- function(part) if (is_call(part, "(") && is_call(part[[2]], "||")) call("diag", call("|", part[[2]][[2]], part[[2]][[3]]))
    list(
      values = glmmTMB::fixef(fit)$cond, covariance = stats::vcov(fit)$cond, df = Inf, options = options,
      formula = rewritten(stats::formula(fit), diagonal), contrasts = attr(stats::model.matrix(fit), "contrasts"),
      submodels = list(zero_inflation = zeros, dispersion = spread), counted = options$family != "binomial", variances = sum(names(fit$obj$par) == "theta"),
      tolerance = if (mixed && (options$family == "Gamma" || info$REML)) 1 else 0.3, error_factor = 1.5
    )
  }
  of_ordinal <- function(fit) {
    if (!is.null(fit$S.terms)) refuse("clm's scale effects are not supported. Fit it without scale, which tests the term under one spread.")
    if (!is.null(fit$nom.terms)) refuse("clm's nominal effects are not supported. Fit it without nominal, or one binomial model for each cut.")
    if (!is.null(fit$threshold) && fit$threshold != "flexible") refuse(fit$threshold, " thresholds are not supported. Fit it with flexible ones.")
    polr <- inherits(fit, "polr")
    laplace <- is.null(fit$dims$nAGQ) || fit$dims$nAGQ == 1
    link <- if (polr) sub("logistic", "logit", fit$method) else fit$link
    # One log-log link is the other for the categories in reverse. clmm has clm's two names swapped.
    mirrored <- link == if (inherits(fit, "clmm")) "cloglog" else "loglog"
    positive <- identical(fit$control$sign.location, "positive")
    if (positive && endsWith(link, "loglog")) refuse("With a log-log link, leave sign.location as it is.")
    list(
      values = (if (polr) stats::coef(fit) else fit$beta) * if (mirrored) -1 else 1, covariance = suppressMessages(stats::vcov(fit)), df = Inf,
      options = list(family = "ordinal", link = sub("^loglog", "cloglog", link)),
      columns = stats::model.matrix(stats::terms(fit), stats::model.frame(fit), fit$contrasts), contrasts = fit$contrasts,
      # With a symmetric link, the other sign is the usual model of the categories in reverse.
      reversed = positive || mirrored, counted = TRUE,
      tolerance = if (laplace) 0.3 else Inf, error_factor = if (laplace) 1.5 else Inf
    )
  }
  of_fixest <- function(fit) {
    if (!fit$method %in% c("feols", "fepois", "feglm")) refuse(fit$method, " is not supported.")
    if (isTRUE(fit$iv) || isTRUE(fit$is_iv)) refuse("Instrumental variables are not supported.")
    if (is.null(fit$residuals)) refuse("A lean fit has kept too little to be audited. Fit it again without lean.")
    table <- fixest::coeftable(fit)
    errors <- c(attr(table, "vcov_type"), attr(table, "type"))[1]
    response <- round(fit$fitted.values + fit$residuals, 9)
    options <- if (fit$method == "feols") list(family = "gaussian") else of_family(fit$family)
    if (fit$method == "fepois" && any(response %% 1 != 0)) options$family <- "quasipoisson"
    options$robust_errors <- startsWith(errors, "Heteroskedasticity")
    if (!options$robust_errors && !grepl("^(IID|Clustered)", errors)) {
      refuse(errors, " errors are not supported. Use clusters, \"hetero\" or \"iid\".")
    }
    formula <- stats::formula(fit)
    if (has_slopes <- any(fit$slope_flag != 0)) { # g[[x]] is the product i(g, x) among the predictors
      effects <- lapply(fit$fixef_terms, str2lang)
      slopes <- vapply(effects, is_call, NA, "[[")
      formula[[3]] <- sum_of(c(fit$fml[[3]], lapply(effects[slopes], function(own) call("i", own[[2]], own[[3]]))))
      if (!all(slopes)) formula[[3]] <- call("|", formula[[3]], sum_of(effects[!slopes]))
    }
    list(
      values = stats::coef(fit), covariance = stats::vcov(fit), options = options, formula = formula, has_slopes = has_slopes,
      df = if (colnames(table)[4] == "Pr(>|t|)") fixest::degrees_freedom(fit, "t") else Inf, response = response,
      predictor = if (fit$method == "feols") fit$fitted.values else fit$linear.predictors, tolerance = 0.02,
      error_factor = if (startsWith(errors, "IID")) 1.5 else Inf,
      clusters = if (startsWith(errors, "Clustered")) strsplit(gsub("^Clustered \\(|\\)$", "", errors), " & ")[[1]]
    )
  }
  of_mixed <- function(fit) {
    table <- fit$anova_table
    if (!isS4(fit$full_model) || attr(fit, "method") == "PB") refuse("Only type = 3 and the methods S, KR and LRT of mixed() are supported.")
    by_ratio <- !is.null(table$Chisq)
    tests <- tests_of(rownames(table), if (by_ratio) table$Chisq / table$`Chi Df` else table$F, if (by_ratio) Inf else table$`den Df`)
    c(of_lme4(fit$full_model), list(fit = fit$full_model, data = fit$data, table = tests))
  }
  of_geeglm <- function(fit) {
    if (fit$geese$error) refuse("The fit did not converge. Fit it again with another working correlation.")
    known <- fit$corstr %in% c("independence", "exchangeable", "ar1")
    options <- of_family(fit$family)
    counted <- fit$y * if (options$family == "binomial") fit$prior.weights else 1
    if (options$family %in% c("poisson", "binomial") && any(abs(counted - round(counted)) > 1e-6)) options$family <- paste0("quasi", options$family)
    sizes <- fit$geese$clusz # geepack takes each run of equal ids for a cluster
    runs <- if (length(sizes) == length(unique(fit$id))) fit$id else rep(seq_along(sizes), sizes)
    list(
      values = stats::coef(fit), covariance = stats::vcov(fit), df = Inf, contrasts = fit$contrasts, predictor = fit$linear.predictors,
      options = c(options, list(correlation = if (known) fit$corstr else "exchangeable")),
      by_row = list(cluster = runs), time = if (fit$corstr == "ar1") fit$call$waves,
      structure = if (!known) paste("the", fit$corstr, "working correlation"),
      tolerance = if (known) 0.3 else Inf, error_factor = if (known && fit$std.err == "san.se") 1.2 else Inf
    )
  }
  # The random effects of one level of nlme's, in lme4's words.
  bars_of <- function(covariance, group) {
    if (inherits(covariance, "pdBlocked")) return(unlist(lapply(unclass(covariance), bars_of, group)))
    effects <- stats::formula(covariance)[[2]]
    if (inherits(covariance, c("pdIdent", "pdCompSymm")) && ncol(as.matrix(covariance)) > 1 && length(all.vars(effects)) == 1) {
      return(c(if (inherits(covariance, "pdCompSymm")) bquote((1 | .(group))), bquote((1 | .(call(":", group, as.name(all.vars(effects))))))))
    }
    list(call(if (inherits(covariance, c("pdDiag", "pdIdent"))) "diag" else "(", call("|", effects, group)))
  }
  of_nlme <- function(fit) {
    mixed <- inherits(fit, "lme")
    parts <- fit$modelStruct
    formula <- fixed <- stats::formula(fit)
    groups <- function(x) unname(lapply(nlme::getGroupsFormula(x, asList = TRUE), `[[`, 2))
    levels <- if (mixed) Reduce(function(outer, inner) call(":", outer, inner), groups(fit), accumulate = TRUE)
    formula[[3]] <- sum_of(c(formula[[3]], unlist(Map(bars_of, rev(as.list(parts$reStruct)), as.list(levels)))))
    options <- list(family = "gaussian", ml = fit$method == "ML", correlation = "independence")
    inexact <- unlist(lapply(parts$reStruct, function(own) if (!inherits(own, c("pdSymm", "pdNatural", "pdDiag"))) class(own)[1]))
    if (!is.null(correlation <- parts$corStruct)) {
      along <- variables_of(stats::terms(nlme::getCovariateFormula(correlation)))
      options$correlation <- if (inherits(correlation, "corCompSymm")) "exchangeable" else if (length(along) > 1) "independence" else "ar1"
      options$series <- if (length(groups(correlation))) paste(vapply(groups(correlation), text_of, ""), collapse = "^")
      options$place <- if (length(along) == 2 && all(vapply(along, is.name, NA))) vapply(along, as.character, "")
      first_order <- inherits(correlation, c("corAR1", "corCAR1", "corExp")) || isTRUE(attr(correlation, "p") == 1 && attr(correlation, "q") == 0)
      free <- !isTRUE(attr(correlation, "nugget")) && !isTRUE(attr(correlation, "fixed"))
      if (!free || length(along) > 1 || !first_order && options$correlation == "ar1") inexact <- c(inexact, class(correlation)[1])
    }
    values <- if (mixed) nlme::fixef(fit) else stats::coef(fit)
    predictor <- if (mixed) fit$fitted[, 1] else c(fit$fitted)
    tests <- stats::anova(fit, type = "marginal")
    left <- length(predictor) - length(values)
    list(
      values = values, covariance = stats::vcov(fit) * if (mixed && options$ml) length(predictor) / left else 1, df = NA,
      options = options, formula = formula, fixed = fixed, used = names(predictor), data = fit$data, contrasts = fit$contrasts,
      predictor = predictor, response = predictor + if (mixed) fit$residuals[, 1] else c(fit$residuals),
      by_row = list(weights = if (!is.null(parts$varStruct)) (fit$sigma / attr(fit$residuals, "std"))^2), weights_name = "variance_function",
      time = if (options$correlation == "ar1" && length(along)) along[[1]], structure = if (length(inexact)) toString(unique(inexact)),
      table = tests_of(rownames(tests), tests$`F-value`, if (mixed) tests$denDF else left),
      tolerance = if (length(inexact)) Inf else 0.3, error_factor = if (length(inexact)) Inf else 1.5
    )
  }
  # These two have no coefficients to compare, so their tables show that the rebuilt model is theirs.
  of_aovlist <- function(fit) {
    rows <- do.call(rbind, lapply(summary(fit), function(stratum) {
      if (length(stratum) > 1) refuse("Several responses are not supported. Fit one at a time.")
      own <- stratum[[1]]
      tests_of(trimws(rownames(own)), if (is.null(own$`F value`)) NA else own$`F value`, own$Df[nrow(own)])
    }))
    formula <- stats::formula(attr(fit, "terms"))
    list(
      options = list(family = "gaussian"), formula = formula, call = attr(fit, "call"), contrasts = attr(fit, "contrasts"),
      fixed = rewritten(formula, function(part) if (is_call(part, "Error")) call("(", part[[2]])),
      table = rows[!rows$term %in% rows$term[duplicated(rows$term)], ]
    )
  }
  of_afex <- function(fit) {
    if (!attr(fit, "type") %in% c(3, "III")) refuse("Only afex's type = 3 is supported. Fit it again with that.")
    named <- function(what) lapply(attr(fit, what), as.name)
    within <- Reduce(function(left, right) call("*", left, right), lapply(names(attr(fit, "within")), as.name))
    between <- if (length(attr(fit, "between"))) stats::formula(fit$lm)[[3]]
    right <- if (is.null(within)) between else if (is.null(between)) within else bquote((.(between)) * .(within))
    strata <- if (is.null(within)) named("id")[[1]] else bquote(.(named("id")[[1]]) / (.(within)))
    written <- function(more) stats::as.formula(bquote(.(named("dv")[[1]]) ~ .(right) + .(more)), globalenv())
    correction <- attr(fit$anova_table, "correction")
    table <- fit$anova_table
    plain <- stats::anova(fit, correction = "none", es = "none")[rownames(table), ]
    list(
      options = list(family = "gaussian", contrasts = "sum", sphericity = if (is.null(correction)) "none" else correction),
      formula = written(call("Error", strata)), fixed = written(strata), call = quote(aov()), data = fit$data$long, averaged = TRUE,
      table = tests_of(rownames(table), table$F, plain$`den Df`, table$`num Df` / plain$`num Df`, if (is.null(table$ges)) NA else table$ges)
    )
  }
  of_lm_robust <- function(fit) {
    formula <- fixed <- stats::formula(fit)
    if (isTRUE(fit$fes)) formula[[3]] <- call("|", formula[[3]], eval(fit$call$fixed_effects, environment(formula))[[2]])
    plain <- fit$se_type == "classical"
    if (is.null(fit$vcov)) refuse("The fit has no standard errors. Fit it again with an se_type.")
    list(
      values = stats::coef(fit), covariance = fit$vcov, df = if (fit$clustered) fit$nclusters - 1 else fit$df.residual,
      options = list(family = "gaussian", robust_errors = !plain && !fit$clustered), formula = formula, fixed = fixed,
      further = list(cluster = fit$call$clusters, absorbed = if (isTRUE(fit$fes)) as.call(c(quote(interaction), lapply(all.vars(formula[[3]][[3]]), as.name)))),
      contrasts = fit$contrasts, freedoms = fit$df, tolerance = 0.02, error_factor = if (plain) 1.02 else Inf
    )
  }
  of_plm <- function(fit) {
    kind <- fit$args$model
    if (!kind %in% c("within", "pooling")) refuse("plm's ", kind, " model is not supported. Its within and pooling models are; lmer fits random effects.")
    if (length(fit$formula)[2] > 1) refuse("Instrumental variables are not supported.")
    formula <- stats::formula(fit$formula)
    index <- plm::index(fit)[1:2]
    effects <- names(index)[switch(fit$args$effect, individual = 1, time = 2, 1:2)]
    if (kind == "within") formula[[3]] <- call("|", formula[[3]], sum_of(lapply(effects, as.name)))
    panel <- function(data) {
      if (!inherits(data, "pdata.frame")) data <- plm::pdata.frame(data, eval(fit$call$index, environment(formula)))
      own <- plm::index(data)[1:2]
      data <- as.data.frame(data, keep.attributes = FALSE)
      data[names(own)] <- own
      `rownames<-`(data, do.call(paste, own))
    }
    frame <- `rownames<-`(as.data.frame(fit$model, keep.attributes = FALSE), do.call(paste, index))
    list(
      values = stats::coef(fit), covariance = stats::vcov(fit), df = fit$df.residual, options = list(family = "gaussian"),
      formula = formula, prepared = panel, frame = structure(frame, terms = stats::terms(fit$model)), contrasts = fit$contrasts,
      tolerance = 0.02, error_factor = 1.02
    )
  }
  of_rms <- function(fit) {
    if (isTRUE(fit$fail)) refuse("The fit did not converge. Fit it again with more iterations.")
    linear <- inherits(fit, "ols")
    intercepts <- fit$non.slopes %or% 1
    values <- if (intercepts > 1) stats::coef(fit)[-seq_len(intercepts)] else stats::coef(fit)
    columns <- function(data) `colnames<-`(cbind(if (intercepts == 1) 1, stats::predict(fit, data, type = "x")), names(values))
    list(
      values = values, covariance = stats::vcov(fit), df = if (linear) fit$df.residual else Inf, fixed = stats::formula(fit),
      options = list(family = if (linear) "gaussian" else if (intercepts > 1) "ordinal" else "binomial"), columns = columns,
      counted = !linear, tolerance = if (linear) 0.02 else 0.3, error_factor = 1.05
    )
  }
  is_strata <- function(part) is_call(part, c("strata", "survival::strata"))
  of_coxph <- function(fit) {
    if (length(attr(fit$terms, "specials")$tt)) refuse("tt() is not supported. strata(x) lets the effect of x change over time.")
    formula <- stats::formula(fit$terms)
    if (inherits(fit, "clogit")) formula[[2]][[2]] <- 1
    frame <- stats::model.frame(fit)
    y <- frame[[1]]
    sets <- as.list(frame)[which(vapply(variables_of(attr(frame, "terms")), is_strata, NA))]
    inexact <- fit$method == "exact" && anyDuplicated(do.call(paste, c(list(y[, ncol(y) - 1]), unname(sets)))[y[, ncol(y)] == 1])
    robust <- !is.null(fit$naive.var)
    cluster <- if (robust) frame[["(cluster)"]] %or% if (anyDuplicated(frame[["(id)"]])) frame[["(id)"]]
    list(
      values = stats::coef(fit), covariance = stats::vcov(fit), df = Inf, formula = formula, contrasts = fit$contrasts,
      options = list(family = "cox", ties = if (fit$method == "breslow") "breslow", robust_errors = robust && is.null(cluster)),
      weight_type = if (robust) "sampling" else if (any(frame[["(weights)"]] %% 1 != 0)) "precision" else "frequency",
      by_row = list(cluster = cluster), response = y[, ncol(y)], predictor = fit$linear.predictors,
      structure = if (inexact) "the exact method for ties", tolerance = if (inexact) Inf else 0.02, error_factor = if (inexact) Inf else 1.02
    )
  }
  of_survey <- function(fit) {
    design <- fit$survey.design
    replicated <- inherits(design, "svyrep.design")
    if (!replicated && !inherits(design, "survey.design2")) refuse("A design of class ", class(design)[1], " is not supported. Those of svydesign and svrepdesign are.")
    cox <- inherits(fit, "coxph")
    formula <- stats::formula(fit$terms)
    frame <- if (cox) stats::model.frame(formula, design$variables) else fit$model
    rows <- match(rownames(frame), rownames(design$variables))
    by_row <- list(weights = unlist(stats::weights(design, "sampling"), use.names = FALSE)[rows])
    options <- if (cox) list(family = "cox", ties = if (fit$method == "breslow") "breslow") else of_family(fit$family)
    if (replicated) { # a replicate's own scale goes into its distance from the whole sample
      apart <- as.matrix(stats::weights(design, "analysis"))[rows, , drop = FALSE] - by_row$weights
      by_row$replicates <- by_row$weights + sweep(apart, 2, sqrt(rep_len(design$rscales, ncol(apart))), "*")
      options$replicate_scale <- design$scale
    } else {
      if (design$has.strata) by_row$strata <- design$strata[rows, 1] else options$strata <- "1"
      if (anyDuplicated(design$cluster[[1]])) by_row$cluster <- design$cluster[rows, 1]
    }
    finer <- c(if (!replicated && !is.null(design$fpc$popsize)) "a finite population correction", if (length(design$postStrata)) "calibrated weights")
    list(
      values = stats::coef(fit), covariance = stats::vcov(fit), df = if (cox) Inf else max(fit$df.residual, 1), options = options, formula = formula,
      call = quote(svyglm()), data = design$variables, frame = frame, contrasts = fit$contrasts, weight_type = "sampling", by_row = by_row,
      response = if (cox) frame[[1]][, ncol(frame[[1]])], structure = if (length(finer)) paste(finer, collapse = " and "), tolerance = 0.02, error_factor = Inf
    )
  }
  # pscl and betareg keep two models side by side.
  two_parts <- function(fit, main, further, option, options, structure) {
    if (!fit$converged) refuse("The fit did not converge. Fit it again with more iterations.")
    second <- stats::formula(fit$terms[[further]])
    exact <- is.null(structure)
    list(
      values = stats::coef(fit, main), covariance = stats::vcov(fit, main), df = Inf, options = options, formula = stats::formula(fit$terms[[main]]),
      submodels = stats::setNames(list(second[[length(second)]]), option), columns = stats::model.matrix(fit, main), contrasts = fit$contrasts[[main]],
      counted = !any(fit$weights %% 1 != 0), structure = structure, tolerance = if (exact) 0.1 else Inf, error_factor = if (exact) 1.5 else Inf
    )
  }
  of_zeroinfl <- function(fit) {
    if (fit$dist == "geometric") refuse("The geometric distribution is not supported. Fit it with dist = \"negbin\".")
    two_parts(fit, "count", "zero", "zero_inflation", list(family = fit$dist), if (fit$link != "logit") paste("a", fit$link, "link for the zeros"))
  }
  of_betareg <- function(fit) {
    modeled <- length(fit$coefficients$precision) > 1
    structure <- if (fit$type != "ML") "a correction for bias" else if (modeled && fit$link$precision$name != "log") "another link for the precision"
    own <- two_parts(fit, "mean", "precision", "dispersion", list(family = "beta", link = fit$link$mean$name), structure)
    if (modeled) own else own[names(own) != "submodels"]
  }
  readers <- list(
    coxph = of_coxph, clogit = of_coxph, svyglm = of_survey, svrepglm = of_survey, svycoxph = of_survey, svrepcoxph = of_survey,
    coxph.penal = function(fit) refuse("frailty(), pspline() and ridge() are not supported. Use cluster = or strata() for groups, and ns() for curves."),
    zeroinfl = of_zeroinfl, betareg = of_betareg,
    mixed = of_mixed, geeglm = of_geeglm, lme = of_nlme, gls = of_nlme, aovlist = of_aovlist, afex_aov = of_afex,
    lm_robust = of_lm_robust, plm = of_plm, ols = of_rms, lrm = of_rms,
    lm = of_lm, aov = of_lm, glm = of_lm, negbin = of_lm, lmerMod = of_lme4, lmerModLmerTest = of_lme4,
    glmerMod = of_lme4, glmmTMB = of_glmmtmb, clm = of_ordinal, clmm = of_ordinal, polr = of_ordinal,
    fixest = of_fixest
  )

  `%or%` <- function(first, second) if (is.null(first)) second else first
  sum_of <- function(parts) Reduce(function(left, right) call("+", left, right), parts)
  tests_of <- function(term, statistic, freedom, sphericity = 1, generalized = NA) {
    rows <- data.frame(term, statistic, freedom, sphericity, generalized)
    rows[!is.na(statistic + 0 * nchar(term)) & grepl(":", term), ]
  }
  is_call <- function(part, names) is.call(part) && text_of(part[[1]]) %in% c(names, paste0("`", names, "`"))
  variables_of <- function(terms) as.list(attr(terms, "variables"))[-1]

  # An expression with each part for which `other` has something else replaced by that.
  rewritten <- function(part, other) {
    if (!is.null(found <- other(part))) return(found)
    for (i in if (is.call(part)) seq_along(part)[-1]) {
      if (!is.null(part[[i]]) && nzchar(text_of(part[[i]]))) part[[i]] <- rewritten(part[[i]], other)
    }
    part
  }

  # The data's columns, to which more can be added. `restate` turns an expression's outside
  # variables into columns, and writes its outside constants in.
  table_of <- function(data, home, count) {
    columns <- as.list(data)
    restate <- function(part) {
      picked <- is_call(part, c("$", "[["))
      if (!picked && (!is.name(part) || as.character(part) %in% names(columns))) return(NULL)
      value <- tryCatch(eval(part, data, home), error = function(e) NULL)
      if (is.null(value) || !is.atomic(value)) return(part)
      if (NROW(value) != count) return(if (length(value) > 100) part else str2lang(paste(deparse(unname(value), control = "digits17"), collapse = "")))
      name <- as.character(if (picked) part[[3]] else part)[1] # d$x is x, unless another x is there
      if (name != make.names(name) && picked || !is.null(columns[[name]]) && !identical(columns[[name]], value)) name <- text_of(part)
      columns[[name]] <<- value
      as.name(name)
    }
    add <- function(name, values) {
      name <- utils::tail(make.unique(c(names(columns), name), "_"), 1)
      columns[[name]] <<- values
      name
    }
    # Values of the used rows go into the column that already holds them, or into a new one.
    holding <- function(name, values, rows) {
      same <- vapply(columns, function(x) is.atomic(x) && is.null(dim(x)) && isTRUE(all.equal(as.vector(x[rows]), as.vector(values), tolerance = 1e-15)), NA)
      if (any(same)) names(columns)[same][1] else add(name, values[match(seq_len(count), rows)])
    }
    list(restate = function(part) rewritten(part, restate), add = add, holding = holding, columns = function() columns)
  }

  readable <- function(texts) {
    broken <- !validEnc(texts)
    replace(texts, broken, iconv(texts[broken], "UTF-8", "UTF-8", "byte"))
  }
  plain_column <- function(column) {
    if (inherits(column, "POSIXlt")) column <- as.POSIXct(column)
    kept <- intersect(names(attributes(column)), c("levels", "class", "contrasts", "dim"))
    attributes(column) <- attributes(column)[kept]
    if (is.factor(column)) attr(column, "levels") <- readable(levels(column))
    if (is.character(column)) readable(column) else column
  }
  at_rows <- function(x, rows) if (is.matrix(x)) x[rows, , drop = FALSE] else x[rows]

  # Each variable on all rows. Where the fit has kept it, it must still be what the data give.
  # nlme computes on the used rows alone, and plm within its units, so their results are `trusted`.
  values_of <- function(variables, frame, rows, data, home, count, trusted) {
    cells <- function(x) if (is.factor(x)) as.character(x) else as.vector(unclass(x))
    lapply(seq_along(variables), function(i) {
      now <- try(suppressWarnings(eval(variables[[i]], data, home)), silent = TRUE)
      gone <- inherits(now, "try-error") || NROW(now) != count
      if (gone && is.name(variables[[i]])) changed(paste(text_of(variables[[i]]), "is gone"))
      if (is.null(then <- frame[[i]])) return(if (!gone) now)
      used <- if (!gone) if (is.factor(then)) as.character(now[rows]) else cells(at_rows(now, rows))
      if (isTRUE(all.equal(used, cells(then), tolerance = 1e-10))) return(now)
      if (!gone && !(trusted && is.call(variables[[i]]))) changed(names(frame)[i])
      at_rows(then, match(seq_len(count), rows))
    })
  }

  coding_of <- function(variable, values, contrast) {
    levels <- levels(droplevels(as.factor(values)))
    matrix <- if (is.character(contrast)) match.fun(contrast)(levels) else as.matrix(contrast)
    suffixes <- if (is.null(colnames(matrix))) seq_len(ncol(matrix)) else colnames(matrix)
    list(variable = variable, levels = I(readable(levels)), matrix = unname(matrix), suffixes = I(readable(as.character(suffixes))))
  }
  # fixest keeps no contrasts, and takes those that a factor has now.
  present_contrasts <- function(values) {
    if ((is.factor(values) || is.character(values) || is.logical(values)) && length(unique(values)) > 1) {
      values <- as.factor(values)
      stats::contrasts(if (all(levels(values) %in% values)) values else droplevels(values))
    }
  }

  response_of <- function(y, family) {
    if (is.matrix(y) && ncol(y) == 2) return(y[, 1] / rowSums(y))
    if (family == "ordinal") as.integer(factor(y)) - 1 else if (is.factor(y)) y != levels(y)[1] else y
  }

  # fixest keeps clusters that it was given as values. Those that it was given by name are looked
  # up, and must still give its errors.
  clusters_of <- function(fit, names, data, home, table, rows) {
    request <- fit$summary_flags$vcov
    given <- if (is.list(request)) request$vcov_vars
    values <- lapply(seq_along(names), function(i) {
      if (length(given)) return(if (length(given[[i]]) == length(rows)) given[[i]] else given[[i]][rows])
      parts <- if (names[i] %in% names(data)) as.name(names[i]) else str2lang(names[i])
      parts <- if (startsWith(names[i], "combine_")) as.list(parts)[-1] else c(parts)
      found <- tryCatch(lapply(parts, function(part) eval(part, data, home)[rows]), error = function(e) changed("the clusters"))
      structure(if (length(found) == 1) found[[1]] else do.call(paste, found), title = paste(vapply(parts, text_of, ""), collapse = "^"))
    })
    on_all_rows <- lapply(values, function(own) own[match(seq_len(fit$nobs_origin), rows, 1)])
    shape <- function(covariance) covariance / sum(diag(covariance))
    again <- suppressMessages(suppressWarnings(stats::vcov(fit, cluster = on_all_rows, ssc = attr(stats::vcov(fit, attr = TRUE), "ssc"))))
    if (!isTRUE(all.equal(c(shape(again)), c(shape(stats::vcov(fit))), tolerance = 1e-6))) changed("the clusters")
    vapply(values, function(own) table$holding(c(attr(own, "title"), "cluster")[1], own, rows), "")
  }

  # The model frame of a fit that keeps none. `further` variables lose their incomplete rows too.
  frame_of <- function(own, call, data, home) {
    if (!is.null(own$used)) {
      rows <- match(own$used, if (is.null(data)) seq_len(NROW(eval(own$fixed[[2]], home))) else rownames(data))
      if (anyNA(rows)) changed("rows are gone")
      if (is.null(data)) call$subset <- rows else data <- data[rows, , drop = FALSE]
    }
    kept <- c(if (is.null(own$used) || is.null(data)) "subset", if (is.null(own$used)) c("weights", "offset"))
    given <- c(list(formula = own$fixed, data = data, drop.unused.levels = TRUE), as.list(call)[intersect(names(call), kept)], own$further)
    eval(as.call(c(quote(stats::model.frame), Filter(Negate(is.null), given))), home)
  }

  # One job for all imputations, which the first one describes.
  pooled <- function(fits) {
    jobs <- lapply(fits, function(fit) {
      own <- if (is.null(stats::getCall(fit)$data)) as.list(environment(stats::formula(fit))) # with() leaves the data there
      handover(fit, Filter(function(x) is.atomic(x) && NROW(x) == max(lengths(own)), own[sort(names(own))]))
    })
    if (length(unique(lapply(jobs, function(job) job$fit[c("formula", "rows")]))) > 1) {
      refuse("The imputations' fits differ in their formulas or rows. Pass mice's long data to the command instead.")
    }
    job <- jobs[[1]]
    kept <- setdiff(names(job$data), c(".imp", unlist(lapply(job$fit$parts, `[[`, "columns"))))
    job$data <- do.call(rbind, lapply(seq_along(jobs), function(i) cbind(.imp = i, jobs[[i]]$data[kept])))
    job$fit[c("parts", "imputed")] <- list(list(), TRUE)
    job$original <- 0
    job
  }

  handover <- function(fit, data) {
    if (inherits(fit, "mira")) return(pooled(fit$analyses))
    reader <- readers[[class(fit)[1]]]
    if (is.null(reader)) {
      several <- inherits(fit, "mlm")
      refuse(
        "A model of class ", class(fit)[1], " is not supported", if (several) ", since it holds several. Pass one at a time." else
          paste0(". These classes are: ", toString(sort(c(setdiff(names(readers), "coxph.penal"), "mira"))), ". Fit one of them, if it can say the same.")
      )
    }
    own <- reader(fit)
    fit <- own[["fit"]] %or% fit
    panel <- inherits(fit, "fixest")
    call <- own$call %or% if (panel) fit$call else stats::getCall(fit)
    formula <- own$formula %or% stats::formula(fit)
    home <- if (panel) fit$call_env else environment(own$fixed %or% stats::formula(fit))
    frame <- if (!panel && is.null(own$fixed)) own$frame %or% stats::model.frame(fit)
    if (!length(data)) data <- own[["data"]]
    if (is.null(data) && !is.null(call$data)) {
      data <- tryCatch(eval(call$data, home), error = function(e) NULL)
      if (!is.list(data)) refuse("The fit's data, ", text_of(call$data), ", were not found. Pass them as data = .")
    }
    if (!is.null(own$prepared)) data <- own$prepared(data)
    if (is.null(data)) count <- tryCatch(NROW(eval(formula[[2]], home)), error = function(e) NROW(data <<- frame))
    if (!is.null(data)) count <- nrow(data <- as.data.frame(data, optional = TRUE))
    table <- table_of(data, home, count)
    if (!is.null(own$fixed)) frame <- frame_of(own, call, data, home)

    if (panel) {
      if (count != fit$nobs_origin) changed("the number of rows")
      rows <- fixest::obs(fit)
      variables <- variables_of(stats::terms(fit$fml))
      in_formula <- rowSums(cbind(0 * rows, vapply(Filter(function(part) is_call(part, "offset"), variables), function(part) eval(part[[2]], data, home)[rows], 0 * rows)))
      offset <- if (!is.null(fit$offset) && !isTRUE(all.equal(fit$offset, in_formula, check.attributes = FALSE))) fit$offset - in_formula
      weights <- fit$weights
      own$columns <- suppressMessages(stats::model.matrix(fit, data = data, na.rm = FALSE))[rows, , drop = FALSE]
    } else {
      rows <- if (is.null(data) && nrow(frame) == count) seq_len(count) else match(rownames(frame), if (is.null(data)) seq_len(count) else rownames(data))
      if (anyNA(rows)) changed("rows are gone")
      variables <- variables_of(attr(frame, "terms"))
      offset <- if (!inherits(fit, "glmmTMB") || !is.null(call$offset)) frame[["(offset)"]]
      weights <- own$by_row$weights %or% frame[["(weights)"]]
      own$response <- own$response %or% response_of(frame[[1]], own$options$family)
      if (is.function(own$columns)) own$columns <- own$columns(if (is.null(data)) frame else data[rows, , drop = FALSE])
      by_frame <- !is.null(own$fixed %or% own$frame)
      if (length(own$values)) own$columns <- own$columns %or% if (by_frame) stats::model.matrix(attr(frame, "terms"), frame, own$contrasts[intersect(names(own$contrasts), names(frame))]) else stats::model.matrix(fit)
    }
    values <- values_of(variables, frame, rows, data, home, count, !is.null(own$used %or% own$frame))
    labels <- if (panel) vapply(variables, text_of, "") else names(frame)[seq_along(variables)]
    texts <- vapply(variables, function(part) text_of(table$restate(if (is_call(part, "offset")) part[[2]] else part)), "")
    formula <- table$restate(formula)
    if (own$options$family == "cox") { # the command reads Surv() and strata() itself
      if (!is_call(formula[[2]], c("Surv", "survival::Surv"))) {
        held <- Map(table$holding, utils::tail(c("start", "time", "event"), ncol(frame[[1]])), asplit(unname(unclass(values[[1]])), 2), list(seq_len(count)))
        formula[[2]] <- as.call(c(quote(Surv), lapply(unname(held), as.name)))
      }
      values[seq_along(values) == 1 | vapply(variables, is_strata, NA)] <- list(NULL)
    }
    for (name in names(Filter(length, own$submodels))) own$options[[name]] <- paste("~", text_of(table$restate(own$submodels[[name]])))
    if (isTRUE(own$reversed)) {
      values[[1]] <- factor(values[[1]], rev(levels(frame[[1]])))
      texts[1] <- text_of(formula[[2]] <- as.name(table$add(paste0(texts[1], "_reversed"), values[[1]])))
      own$response <- max(own$response) - own$response
    }
    codings <- lapply(seq_along(variables)[-1], function(i) {
      used <- if (panel) at_rows(values[[i]], rows) else frame[[i]]
      contrast <- if (panel) present_contrasts(used) else own$contrasts[[labels[i]]]
      if (!is.null(contrast)) coding_of(texts[i], used, contrast)
    })
    if (!is.null(weights)) {
      own$options$weights <- table$holding(own$weights_name %or% "weights", as.vector(weights), rows)
      own$options$weight_type <- own$weight_type %or% if (isTRUE(own$counted)) "frequency"
    }
    if (!is.null(offset)) offset <- table$holding("offset", as.vector(offset), rows)
    if (length(own$clusters)) own$options$cluster <- clusters_of(fit, own$clusters, data, home, table, rows)

    if (!is.null(cluster <- own$by_row$cluster %or% frame[["(cluster)"]])) own$options$cluster <- table$holding("cluster", cluster, rows)
    if (!is.null(own$by_row$strata)) own$options$strata <- table$holding("stratum", own$by_row$strata, rows)
    if (!is.null(replicates <- own$by_row$replicates)) {
      own$options$replicate_weights <- ".replicate"
      for (i in seq_len(ncol(replicates))) table$add(paste0(".replicate", i), replicates[match(seq_len(count), rows), i])
    }
    if (!is.null(own$time)) own$options$time <- if (is.name(table$restate(own$time))) as.character(table$restate(own$time)) else table$add("time", eval(own$time, data, home))
    if (!is.null(own$freedoms)) { # each coefficient has its own
      owners <- stats::setNames(c("", attr(attr(frame, "terms"), "term.labels"))[attr(own$columns, "assign") + 1], colnames(own$columns))
      single <- intersect(names(own$values), names(owners)[!owners %in% owners[duplicated(owners)]])
      own$table <- tests_of(owners[single], own$values[single]^2 / diag(own$covariance)[single], own$freedoms[single])
    }
    if (NROW(own$table)) own$table$term <- vapply(own$table$term, function(label) text_of(table$restate(str2lang(label))), "")

    # Whatever is more than a plain column goes along, in case the command computes it otherwise.
    computed <- vapply(seq_along(values), function(i) {
      length(values[[i]]) && (!is.name(str2lang(texts[i])) || NCOL(values[[i]]) > 1 || inherits(values[[i]], "POSIXt"))
    }, NA)
    parts <- lapply(which(computed), function(i) {
      value <- if (is.factor(values[[i]]) || mode(values[[i]]) != "numeric") values[[i]] else unclass(values[[i]])
      suffixes <- if (NCOL(value) == 1) "" else colnames(value, FALSE, "")
      if (anyDuplicated(suffixes)) suffixes <- as.character(seq_along(suffixes))
      pieces <- if (is.matrix(value)) asplit(value, 2) else list(value)
      added <- vapply(pieces, function(piece) table$add(".part", if (is.factor(piece)) piece else as.vector(piece)), "")
      list(text = texts[i], suffixes = I(suffixes), columns = I(unname(added)))
    })
    is_plain <- function(x) is.atomic(x) && NCOL(x) == 1 || inherits(x, "POSIXlt")
    columns <- lapply(Filter(is_plain, table$columns()), plain_column)
    names(columns) <- readable(names(columns))
    known <- intersect(names(own$values)[!is.na(own$values)], rownames(own$covariance))
    if (!all(known %in% colnames(own$columns))) changed("its factors or their contrasts")
    list(
      data = structure(columns, class = "data.frame", row.names = c(NA, -count)), original = length(Filter(is_plain, as.list(data))),
      numbers = list(columns = if (length(known)) as.matrix(own$columns[, known, drop = FALSE]), response = own$response, predictor = own$predictor),
      fit = list(
        formula = text_of(formula), offset = offset, options = own$options, rows = I(rows), parts = unname(parts),
        values = I(as.double(own$values[known])), covariance = if (length(known)) unname(as.matrix(own$covariance)[known, known, drop = FALSE]),
        df = own$df, tolerance = own$tolerance, error_factor = own$error_factor, variances = own$variances,
        table = own$table, structure = own$structure, averaged = isTRUE(own$averaged), has_slopes = isTRUE(own$has_slopes), sequential = isTRUE(own$sequential), codings = Filter(length, codings)
      )
    )
  }

  # Whatever has a formula and estimates is a fit, so that those of other classes can be listed.
  formula_of <- function(x) {
    written <- tryCatch(suppressWarnings(stats::formula(x)), error = function(e) NULL)
    if (is.null(written)) written <- tryCatch(stats::getCall(x)$formula, error = function(e) NULL)
    if (is.list(written)) written <- written$formula
    if (is.call(written)) unclass(written) # a Formula has its own length
  }
  is_fit <- function(x) {
    if (!is.object(x) || is.data.frame(x) || inherits(x, c("fixest_multi", "lmList"))) return(FALSE)
    if (class(x)[1] %in% c(names(readers), "mira")) return(TRUE)
    estimates <- function(of) tryCatch(length(suppressMessages(suppressWarnings(of(x)))) > 0, error = function(e) FALSE)
    !startsWith(class(x)[1], "summary") && length(formula_of(x)) == 3 && (estimates(stats::coef) || estimates(stats::vcov))
  }
  # Asked of a fit that is refused, which is no loss unless it may have an interaction.
  interacts <- function(fit) {
    joins <- function(part) {
      if (!is.call(part) || is_call(part, c("Error", "offset", "strata", "cluster"))) return(FALSE)
      if (is_call(part, c("|", "||")) && !inherits(fit, "fixest")) return(joins(part[[2]]))
      if (is_call(part, c("+", "-", "(", "|", "~"))) return(any(vapply(as.list(part)[-1], joins, NA)))
      length(all.vars(part)) > 1 || "." %in% all.vars(part)
    }
    has_product <- function(x) { # a column that was computed beforehand
      x <- x[unique(round(seq(1, nrow(x), length.out = 200))), , drop = FALSE]
      x <- scale(x[, apply(x, 2, stats::sd) > 0, drop = FALSE])
      ncol(x) > 40 || ncol(x) > 2 && any(utils::combn(ncol(x), 2, function(at) {
        left <- qr.resid(qr(cbind(1, x[, at], x[, at[1]] * x[, at[2]])), x[, -at, drop = FALSE])
        any(colMeans(left^2) < 1e-4)
      }))
    }
    written <- formula_of(fit)
    if (length(written) != 3) return(TRUE)
    columns <- tryCatch(suppressWarnings(as.matrix(stats::model.matrix(fit))), error = function(e) NULL)
    !inherits(fit, "nls") && tryCatch(joins(written[[3]]) || length(columns) && has_product(columns), error = function(e) TRUE)
  }

  # The fits in a list, however deep, named as R code would reach them.
  fits_in <- function(x, name, depth = 0) {
    if (is_fit(x)) return(stats::setNames(list(x), name))
    if (inherits(x, "mipo")) { # mice's pooled table, whose fits are gone
      lost <- errorCondition("pool() keeps no fits. Keep the result of with() under a name.", class = c("pooled", "simpleError"))
      return(if (any(grepl(":", x$pooled$term))) stats::setNames(list(lost), name))
    }
    if (is.environment(x) && depth == 0 && !is.object(x) && !nzchar(environmentName(x))) x <- as.list(x, sorted = TRUE)
    if (!is.list(x) || startsWith(class(x)[1], "summary") || inherits(x, "interaudit")) return(list())
    if (depth > 20) return(stats::setNames(list(simpleError("The list is nested too deeply to search. Pass its fits to interaudit().")), name))
    parts <- if (inherits(x, "fixest_multi")) lapply(seq_along(x), function(i) x[[i]]) else unclass(x)
    keys <- names(x) %or% character(length(parts))
    keys[is.na(keys) | keys %in% keys[duplicated(keys)]] <- ""
    if (inherits(x, "fixest_multi")) { # its names are whole formulas, of which only the sample and the response help
      told <- lapply(strsplit(keys, "; ", fixed = TRUE), grep, pattern = "^(sample|lhs): ", value = TRUE)
      return(stats::setNames(parts, paste0(name, "[[", seq_along(parts), "]]", vapply(told, function(own) if (length(own)) paste0(" (", toString(own), ")") else "", ""))))
    }
    do.call(c, lapply(unname(which(vapply(parts, function(part) is.list(part) || isS4(part), NA))), function(i) {
      step <- if (!nzchar(keys[i])) sprintf("[[%d]]", i) else if (keys[i] == make.names(keys[i])) paste0("$", keys[i]) else sprintf("[[%s]]", deparse(keys[i]))
      fits_in(parts[[i]], paste0(name, step), depth + 1)
    }))
  }

  # A given list's entries go by their names, or by the variables that the call listed.
  given_fits <- function(fits, written) {
    if (is.object(fits)) return(fits_in(fits, if (is.name(written)) as.character(written) else "fits"))
    keys <- names(fits) %or% character(length(fits))
    listed <- if (is_call(written, "list") && length(written) == length(fits) + 1) as.list(written)[-1]
    for (i in which(is.na(keys) | !nzchar(keys))) keys[i] <- if (is.name(listed[[i]])) as.character(listed[[i]]) else paste("model", i)
    do.call(c, unname(Map(function(x, key) {
      found <- fits_in(x, key)
      if (length(found)) found else stats::setNames(list(x), key)
    }, fits, keys)))
  }

  # Writes one fit's folder. Fits of one data set share its file.
  left_in <- function(folder, number, fit, data, shared, several) {
    if (inherits(fit, "simpleError")) stop(fit)
    # A script's loops overwrite their data, but most fits have kept their own columns.
    job <- if (!several) handover(fit, data) else tryCatch(handover(fit, data), error = function(first) {
      kept <- if (grepl("have changed|were not found", conditionMessage(first))) if (isS4(fit)) attr(fit, "frame") else fit[["model"]] %or% fit[["frame"]]
      whole <- is.data.frame(kept) && all(vapply(kept[-1], NCOL, 1) == 1) # a basis has lost its variable
      job <- if (whole) tryCatch(handover(fit, `attr<-`(kept, "terms", NULL)), error = function(e) NULL)
      if (is.null(job)) stop(first)
      job$fit$own_columns <- TRUE
      job
    })
    dir.create(own <- file.path(folder, number))
    original <- seq_along(job$data) <= job$original
    if (any(original)) {
      set <- job$data[original]
      at <- Position(function(other) identical(other, set), shared$sets, nomatch = length(shared$sets) + 1)
      job$fit$shared <- paste0(at, ".rds")
      if (at > length(shared$sets)) saveRDS(shared$sets[[at]] <- set, file.path(folder, job$fit$shared), compress = FALSE)
    }
    if (!all(original)) saveRDS(job$data[!original], file.path(own, "own.rds"), compress = FALSE)
    for (name in names(Filter(length, job$numbers))) writeBin(as.double(job$numbers[[name]]), file.path(own, name))
    write_json(job$fit, file.path(own, "fit.json"))
  }
  write_json <- function(x, path) jsonlite::write_json(x, path, auto_unbox = TRUE, digits = I(17), null = "null", na = "string")

  # `fits` have names unless there is just one.
  audited <- function(fits, options, reports, data, verbose, aliases = list()) {
    if (!requireNamespace("jsonlite", quietly = TRUE)) refuse("interaudit() needs install.packages(\"jsonlite\").")
    options <- lapply(options, function(x) if (is.null(names(x))) x else as.list(x))
    if (length(options) && !all(nzchar(c(names(options), "")[seq_along(options)]))) refuse("Give each option by its name.")
    program <- command()
    dir.create(folder <- tempfile("interaudit"))
    on.exit(unlink(folder, recursive = TRUE))
    inside <- function(name) file.path(folder, name)
    several <- !is.null(names(fits))
    shared <- new.env()
    shared$sets <- list()
    models <- lapply(seq_along(fits), function(i) {
      leave <- function() left_in(folder, i, fits[[i]], data, shared, several)
      error <- if (several) tryCatch(suppressMessages(leave()), error = conditionMessage) else leave()
      list(
        name = if (several) make.unique(readable(names(fits)), " ")[i], folder = as.character(i), error = if (is.character(error)) readable(error),
        interacts = !several || interacts(fits[[i]]), aliases = I(as.character(aliases[names(fits)[i]][1][[1]]))
      )
    })
    reports <- lapply(Filter(length, reports), path.expand)
    write_json(list(models = models, given = options, reports = reports, knitting = isTRUE(getOption("knitr.in.progress")), verbose = verbose), inside("request.json"))
    status <- system2(program, c("r", shQuote(folder)), stdout = FALSE, stderr = if (several) "" else inside("errors"))
    if (!file.exists(inside("answer.json"))) {
      told <- utils::head(Filter(file.exists, inside(c("refusal", "errors"))), 1)
      said <- paste(unlist(lapply(told, readLines, encoding = "UTF-8", warn = FALSE)), collapse = "\n")
      refuse(if (nzchar(said)) sub("^Error: ", "", said) else paste("interaudit stopped with code", status))
    }
    answer <- jsonlite::read_json(inside("answer.json"))
    structure(answer$result, shown = answer$shown, class = "interaudit")
  }

  interaudit_all <- function(..., html = NULL, json = NULL, markdown = NULL, csv = NULL, figures = NULL, data = NULL, verbose = FALSE, envir = NULL) {
    homes <- list(envir %or% parent.frame())
    while (is.null(envir) && !identical(last <- homes[[length(homes)]], topenv(last))) homes <- c(homes, parent.env(last))
    values <- do.call(c, lapply(homes, function(home) {
      sapply(setdiff(ls(home), "..."), function(name) tryCatch(get(name, home), error = function(e) NULL), simplify = FALSE)
    }))
    values <- Filter(function(x) !any(vapply(homes, identical, NA, x)), values[!duplicated(names(values))])
    values <- values[order(!vapply(values, is_fit, NA))] # a fit's own name comes before its place in a list
    fits <- do.call(c, unname(Map(fits_in, values, names(values))))
    if (any(vapply(fits, inherits, NA, "mira"))) fits <- Filter(function(fit) !inherits(fit, "pooled"), fits)
    if (!length(fits)) refuse("The workspace has no fitted model. Run the analysis first, or give its environment as envir.")
    first <- vapply(seq_along(fits), function(i) Position(function(other) identical(other, fits[[i]]), fits[seq_len(i)]), 1L)
    again <- first != seq_along(fits)
    reports <- list(html = html, json = json, markdown = markdown, csv = csv, figures = figures)
    audited(fits[!again], list(...), reports, data, verbose, split(names(fits)[again], names(fits)[first[again]]))
  }

  function(fit, ..., html = NULL, json = NULL, markdown = NULL, csv = NULL, figures = NULL, data = NULL, verbose = FALSE) {
    several <- is.list(fit) && (!is.object(fit) || inherits(fit, c("fixest_multi", "lmList")))
    fits <- if (several) given_fits(fit, substitute(fit)) else list(fit)
    if (!length(fits)) refuse("The list has no fits to audit.")
    audited(fits, list(...), list(html = html, json = json, markdown = markdown, csv = csv, figures = figures), data, verbose)
  }
})

interaudit_all <- environment(interaudit)$interaudit_all

print.interaudit <- function(x, ...) {
  cat(attr(x, "shown")$summary, "\n", sep = "")
  invisible(x)
}

as.data.frame.interaudit <- function(x, ...) as.data.frame(jsonlite::fromJSON(attr(x, "shown")$table))

knit_print.interaudit <- function(x, ...) {
  shown <- attr(x, "shown")
  if (is.null(shown$html) || !knitr::is_html_output(excludes = c("markdown", "gfm"))) {
    return(knitr::asis_output(shown$markdown))
  }
  knitr::asis_output(paste0("\n```{=html}\n", shown$html, "\n```\n"))
}

# Stops if a term has one of those verdicts, or could not be audited. It takes fits or a result.
assert_unambiguous <- function(x, ..., fail_on = c("ambiguous", "reversed", "fragile")) {
  if (!inherits(x, "interaudit")) x <- interaudit(x, ...) else if (...length()) stop("The audit is already done. Give options to interaudit().")
  known <- unlist(attr(x, "shown")$verdicts)
  if (!all(fail_on %in% known)) stop("fail_on takes these verdicts: ", toString(known), call. = FALSE)
  verdicts <- as.data.frame(x)$verdict
  if (!length(verdicts) || any(verdicts %in% c(fail_on, "not_auditable"))) {
    stop("The interaction audit did not pass.\n", attr(x, "shown")$summary, call. = FALSE)
  }
  if (isNamespaceLoaded("testthat") && testthat::is_testing()) testthat::succeed()
  invisible(x)
}

registerS3method("print", "interaudit", print.interaudit)
registerS3method("as.data.frame", "interaudit", as.data.frame.interaudit)
if (isNamespaceLoaded("knitr")) registerS3method("knit_print", "interaudit", knit_print.interaudit, asNamespace("knitr"))
