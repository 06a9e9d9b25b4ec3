# Audit the interactions of a fitted model:
#
#     source(pipe("interaudit r"))
#     result <- interaudit(fit, html = "report.html")
#
# This file holds no statistics. It hands the fit to the interaudit command, and reads the answer.

interaudit <- local({
  refuse <- function(...) stop(..., call. = FALSE)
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

  # Each class gives its estimates, their covariance and its options. `tolerance` is how many
  # standard errors a refit may differ by, and a missing `df` asks for Satterthwaite's.
  of_family <- function(family) {
    list(family = sub("\\(.*", "", family$family), link = family$link)
  }
  of_lm <- function(fit) {
    by_t <- !inherits(fit, "glm") || !grepl("^(binomial|poisson|Negative)", fit$family$family)
    if (isFALSE(fit$converged)) refuse("The fit did not converge. Fit it again with more iterations.")
    list(
      values = stats::coef(fit), covariance = stats::vcov(fit), df = if (by_t) fit$df.residual else Inf,
      options = of_family(stats::family(fit)), contrasts = fit$contrasts, tolerance = 0.02
    )
  }
  of_lme4 <- function(fit) {
    linear <- lme4::isLMM(fit)
    list(
      values = lme4::fixef(fit), covariance = stats::vcov(fit), df = if (linear) NA else Inf,
      options = c(of_family(stats::family(fit)), list(ml = linear && !lme4::isREML(fit))),
      contrasts = attr(lme4::getME(fit, "X"), "contrasts"),
      tolerance = if (linear) 0.05 else if (fit@devcomp$dims[["nAGQ"]] == 1) 0.3 else Inf
    )
  }
  of_glmmtmb <- function(fit) {
    for (part in c("ziformula", "dispformula")) {
      plain <- if (part == "ziformula") "~0" else "~1"
      if (text_of(fit$modelInfo$allForm[[part]]) != plain) refuse("glmmTMB's ", part, " is not supported.")
    }
    options <- of_family(stats::family(fit))
    mixed <- length(fit$modelInfo$grpVar) > 0
    options$ml <- mixed && options$family == "gaussian" && options$link == "identity" && !fit$modelInfo$REML
    list(
      values = glmmTMB::fixef(fit)$cond, covariance = stats::vcov(fit)$cond, df = Inf, options = options,
      contrasts = attr(stats::model.matrix(fit), "contrasts"), counted = TRUE,
      tolerance = if (mixed && (options$family == "Gamma" || fit$modelInfo$REML)) 1 else 0.3
    )
  }
  of_ordinal <- function(fit) {
    if (!is.null(fit$S.terms)) refuse("clm's scale effects are not supported.")
    if (!is.null(fit$nom.terms)) refuse("clm's nominal effects are not supported.")
    if (!is.null(fit$threshold) && fit$threshold != "flexible") refuse(fit$threshold, " thresholds are not supported.")
    polr <- inherits(fit, "polr")
    list(
      values = if (polr) stats::coef(fit) else fit$beta, covariance = suppressMessages(stats::vcov(fit)), df = Inf,
      options = list(family = "ordinal", link = if (polr) sub("logistic", "logit", fit$method) else fit$link),
      contrasts = fit$contrasts, counted = TRUE,
      tolerance = if (is.null(fit$dims$nAGQ) || fit$dims$nAGQ == 1) 0.3 else Inf
    )
  }
  of_fixest <- function(fit) {
    if (!fit$method %in% c("feols", "fepois", "feglm")) refuse(fit$method, " is not supported.")
    if (isTRUE(fit$iv) || isTRUE(fit$is_iv)) refuse("Instrumental variables are not supported.")
    table <- fixest::coeftable(fit)
    errors <- c(attr(table, "vcov_type"), attr(table, "type"))[1]
    options <- if (fit$method == "feols") list() else of_family(fit$family)
    if (fit$method == "fepois" && any(fit$y %% 1 != 0)) options$family <- "quasipoisson"
    options$robust_errors <- startsWith(errors, "Heteroskedasticity")
    if (!options$robust_errors && !grepl("^(IID|Clustered)", errors)) {
      refuse(errors, " errors are not supported. Use clusters, \"hetero\" or \"iid\".")
    }
    list(
      values = stats::coef(fit), covariance = stats::vcov(fit), options = options, tolerance = 0.02,
      df = if (colnames(table)[4] == "Pr(>|t|)") fixest::degrees_freedom(fit, "t") else Inf,
      clusters = if (startsWith(errors, "Clustered")) strsplit(gsub("^Clustered \\(|\\)$", "", errors), " & ")[[1]]
    )
  }
  readers <- list(
    lm = of_lm, aov = of_lm, glm = of_lm, negbin = of_lm, lmerMod = of_lme4, lmerModLmerTest = of_lme4,
    glmerMod = of_lme4, glmmTMB = of_glmmtmb, clm = of_ordinal, clmm = of_ordinal, polr = of_ordinal,
    fixest = of_fixest
  )

  # The formula's outside variables become columns, and its outside constants are written in.
  gathered <- function(formula, data, home) {
    rows <- if (is.null(data)) NROW(eval(formula[[2]], home)) else nrow(data)
    columns <- as.list(data)
    walk <- function(part) {
      picked <- is.call(part) && text_of(part[[1]]) %in% c("`$`", "`[[`")
      if (is.call(part) && !picked) {
        for (i in seq_along(part)[-1]) if (nzchar(text_of(part[[i]]))) part[[i]] <- walk(part[[i]])
        return(part)
      }
      if (!picked && (!is.name(part) || as.character(part) %in% names(columns))) return(part)
      value <- tryCatch(eval(part, data, home), error = function(e) changed(paste(text_of(part), "is gone")))
      if (is.function(value)) return(part)
      if (NROW(value) != rows) return(str2lang(paste(deparse(unname(value), control = "digits17"), collapse = "")))
      name <- as.character(if (picked) part[[3]] else part)[1] # d$x is x, unless another x is there
      if (name != make.names(name) && picked || !is.null(columns[[name]]) && !identical(columns[[name]], value)) name <- text_of(part)
      columns[[name]] <<- value
      as.name(name)
    }
    formula <- walk(formula)
    list(formula = formula, columns = columns, rows = rows, rewrite = walk)
  }

  plain_column <- function(column) {
    if (inherits(column, "POSIXlt")) column <- as.POSIXct(column)
    kept <- intersect(names(attributes(column)), c("levels", "class", "contrasts", "dim"))
    attributes(column) <- attributes(column)[kept]
    column
  }

  # The rows that the fit used. Where it kept its variables, they must still be what the data give.
  used_rows <- function(frame, data, home, count) {
    labels <- if (is.null(data)) seq_len(count) else rownames(data)
    rows <- match(rownames(frame), labels)
    if (is.null(data) && nrow(frame) == count) rows <- seq_len(count)
    if (anyNA(rows)) changed("rows are gone")
    variables <- as.list(attr(attr(frame, "terms"), "variables"))[-1]
    for (i in seq_along(variables)) {
      now <- try(suppressWarnings(eval(variables[[i]], data, home)), silent = TRUE)
      if (inherits(now, "try-error") || NROW(now) != count) changed(names(frame)[i])
      cells <- function(x) if (is.factor(x)) as.character(x) else as.vector(unclass(x))
      now <- if (is.matrix(now)) now[rows, , drop = FALSE] else now[rows]
      then <- frame[[i]]
      if (is.factor(then)) now <- as.character(now)
      if (!isTRUE(all.equal(cells(now), cells(then), tolerance = 1e-10))) changed(names(frame)[i])
    }
    rows
  }

  codings <- function(frame, contrasts, rewrite) {
    variables <- as.list(attr(attr(frame, "terms"), "variables"))[-1]
    coded <- which(names(frame)[seq_along(variables)] %in% names(contrasts))
    lapply(coded, function(i) {
      levels <- levels(droplevels(as.factor(frame[[i]])))
      contrast <- contrasts[[names(frame)[i]]]
      matrix <- if (is.character(contrast)) match.fun(contrast)(levels) else as.matrix(contrast)
      suffixes <- if (is.null(colnames(matrix))) seq_len(ncol(matrix)) else colnames(matrix)
      list(
        variable = text_of(rewrite(variables[[i]])), levels = I(levels), matrix = unname(matrix),
        suffixes = I(as.character(suffixes))
      )
    })
  }

  handover <- function(fit, data) {
    reader <- readers[[class(fit)[1]]]
    if (is.null(reader)) {
      refuse(
        "A model of class ", class(fit)[1], " is not supported. These are: lm, aov without Error(), glm, ",
        "glm.nb, lmer, glmer, glmmTMB, feols, fepois, feglm, clm, clmm and polr."
      )
    }
    own <- reader(fit)
    panel <- inherits(fit, "fixest")
    call <- if (panel) fit$call else stats::getCall(fit)
    formula <- stats::formula(fit)
    home <- if (panel) fit$call_env else environment(formula)
    if (is.null(data) && !is.null(call$data)) {
      data <- tryCatch(eval(call$data, home), error = function(e) NULL)
      if (!is.list(data)) refuse("The fit's data, ", text_of(call$data), ", were not found. Pass them as data = .")
    }
    if (!is.null(data)) data <- as.data.frame(data, optional = TRUE)
    found <- gathered(formula, data, home)
    columns <- found$columns
    if (panel) {
      if (found$rows != fit$nobs_origin) changed("the number of rows")
      rows <- fixest::obs(fit)
      extras <- list(weights = fit$weights, offset = if (!is.null(call$offset)) fit$offset)
      own$contrasts <- NULL
    } else {
      frame <- stats::model.frame(fit)
      rows <- used_rows(frame, data, home, found$rows)
      extras <- list(weights = frame[["(weights)"]], offset = frame[["(offset)"]])
      if (inherits(fit, "glmmTMB") && is.null(call$offset)) extras$offset <- NULL
      own$contrasts <- codings(frame, own$contrasts, found$rewrite)
      # Yes/no answers with whole weights are a table of counts.
      answers <- frame[[1]]
      is_table <- NCOL(answers) == 1 && (!is.numeric(answers) || all(answers %in% 0:1)) && all(extras$weights %% 1 == 0)
      if (own$options$family == "binomial") own$counted <- is_table
    }
    # Values of the used rows go into the column that already holds them, or into a new one.
    column_for <- function(name, values) {
      same <- vapply(columns, function(x) is.atomic(x) && identical(as.vector(x[rows]), as.vector(values)), NA)
      if (any(same)) return(names(columns)[same][1])
      name <- utils::tail(make.unique(c(names(columns), name), "_"), 1)
      columns[[name]] <<- values[match(seq_len(found$rows), rows)]
      name
    }
    if (!is.null(extras$weights)) {
      own$options$weights <- column_for("weights", as.vector(extras$weights))
      own$options$weight_type <- if (isTRUE(own$counted)) "frequency" else "precision"
    }
    if (!is.null(extras$offset)) own$offset <- column_for("offset", as.vector(extras$offset))
    own$options$cluster <- vapply(own$clusters, function(name) {
      if (name %in% names(columns)) return(name)
      parts <- if (name == "cluster") list(call$cluster) else str2lang(name)
      parts <- if (startsWith(name, "combine_")) as.list(parts)[-1] else c(parts)
      values <- tryCatch(do.call(paste, lapply(parts, eval, data, home)), error = function(e) NULL)
      if (length(values) != found$rows) refuse("The clusters were not found. Give them to fixest as cluster = ~ column.")
      column_for(paste(vapply(parts, text_of, ""), collapse = "^"), values[rows])
    }, "", USE.NAMES = FALSE)
    if (length(subset <- if (panel) fit$obs_selection$subset)) { # fixest takes its subset first
      subset <- seq_len(found$rows)[subset]
      columns <- lapply(columns, function(x) x[subset])
      rows <- match(rows, subset)
    }
    columns <- lapply(Filter(function(x) is.atomic(x) || inherits(x, "POSIXlt"), columns), plain_column)
    known <- intersect(names(own$values)[!is.na(own$values)], rownames(own$covariance))
    list(
      data = structure(columns, class = "data.frame", row.names = c(NA, -NROW(columns[[1]]))),
      fit = list(
        formula = text_of(found$formula), offset = own$offset, options = own$options, rows = I(rows),
        names = I(known), values = I(unname(own$values[known])), df = own$df, tolerance = own$tolerance,
        covariance = unname(as.matrix(own$covariance)[known, known, drop = FALSE]), codings = own$contrasts
      )
    )
  }

  function(fit, ..., html = NULL, json = NULL, markdown = NULL, figures = NULL, data = NULL, verbose = FALSE) {
    if (!requireNamespace("jsonlite", quietly = TRUE)) refuse("interaudit() needs install.packages(\"jsonlite\").")
    options <- lapply(list(...), function(x) if (is.null(names(x))) x else as.list(x))
    if (length(options) && !all(nzchar(c(names(options), "")[seq_along(options)]))) refuse("Give each option by its name.")
    job <- handover(fit, data)
    dir.create(folder <- tempfile("interaudit"))
    on.exit(unlink(folder, recursive = TRUE))
    inside <- function(name) file.path(folder, name)
    saveRDS(job$data, inside("data.rds"), compress = FALSE)
    reports <- lapply(Filter(length, list(html = html, json = json, markdown = markdown, figures = figures)), path.expand)
    knitting <- isTRUE(getOption("knitr.in.progress"))
    jsonlite::write_json(
      c(job$fit, list(given = options, reports = reports, knitting = knitting, verbose = verbose)), inside("fit.json"),
      auto_unbox = TRUE, digits = I(17), null = "null", na = "string"
    )
    status <- system2(command(), c("r", shQuote(folder)), stdout = FALSE, stderr = inside("errors"))
    if (!file.exists(inside("answer.json"))) {
      said <- paste(readLines(inside("errors"), encoding = "UTF-8", warn = FALSE), collapse = "\n")
      refuse(if (nzchar(said)) sub("^Error: ", "", said) else paste("interaudit stopped with code", status))
    }
    answer <- jsonlite::read_json(inside("answer.json"))
    structure(answer$result, shown = answer$shown, class = "interaudit")
  }
})

print.interaudit <- function(x, ...) {
  cat(attr(x, "shown")$summary, "\n", sep = "")
  invisible(x)
}

as.data.frame.interaudit <- function(x, ...) jsonlite::fromJSON(attr(x, "shown")$table)

knit_print.interaudit <- function(x, ...) {
  shown <- attr(x, "shown")
  if (is.null(shown$html) || !knitr::is_html_output(excludes = c("markdown", "gfm"))) {
    return(knitr::asis_output(shown$markdown))
  }
  knitr::asis_output(paste0("\n```{=html}\n", shown$html, "\n```\n"))
}

# Stops if a term has one of those verdicts, or could not be audited. It takes a fit or a result.
assert_unambiguous <- function(x, ..., fail_on = c("ambiguous", "reversed", "fragile")) {
  if (!inherits(x, "interaudit")) x <- interaudit(x, ...) else if (...length()) stop("The audit is already done. Give options to interaudit().")
  known <- unlist(attr(x, "shown")$verdicts)
  if (!all(fail_on %in% known)) stop("fail_on takes these verdicts: ", toString(known), call. = FALSE)
  if (any(as.data.frame(x)$verdict %in% c(fail_on, "not_auditable"))) {
    stop("The interaction audit did not pass.\n", attr(x, "shown")$summary, call. = FALSE)
  }
  if (isNamespaceLoaded("testthat") && testthat::is_testing()) testthat::succeed()
  invisible(x)
}

registerS3method("print", "interaudit", print.interaudit)
registerS3method("as.data.frame", "interaudit", as.data.frame.interaudit)
if (isNamespaceLoaded("knitr")) registerS3method("knit_print", "interaudit", knit_print.interaudit, asNamespace("knitr"))
