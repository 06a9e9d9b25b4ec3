# Times one fit in R, for speed.py.
#
#   Rscript peers.R DATA.csv CALL
#
# CALL is R code that fits `d` and gives the number to compare. Prints the best time and that number.
suppressMessages({library(mgcv); library(lme4)})
args <- commandArgs(trailingOnly = TRUE)
d <- read.csv(args[1], stringsAsFactors = TRUE)
call <- str2lang(args[2])
last_t <- function(fit) {
  table <- if (inherits(fit, "fixest")) fit$coeftable else coef(summary(fit))
  if (inherits(fit, "coxph")) return(tail(table[, "z"], 1))
  if (is.list(table) && !is.data.frame(table)) table <- table[[1]][rownames(table[[1]]) != "Log(theta)", ]
  tail(table[, 1] / table[, 2], 1)
}
times <- c()
while (length(times) < 5 && sum(times) < 1.5) times <- c(times, system.time(answer <- suppressWarnings(eval(call)))[["elapsed"]])
cat(min(times), answer, "\n")
