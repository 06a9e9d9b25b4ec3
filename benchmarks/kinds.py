"""Whole audits of each kind of model, by each route. Prints the table of kinds.md.

    python benchmarks/kinds.py [--rscript PATH] [--rows N ...] [WORD ...]

With words, only the kinds whose titles hold one are run. Each time is that of one run.
"""

import argparse
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import workloads
from python_peers import read
from speed import CROSSED, PATIENCE, process

import interaudit

PLAIN = "y ~ x * z"
IN_R = """
source(pipe("interaudit r"))
d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
for (name in unlist(strsplit("{packages}", " "))) library(name, character.only = TRUE)
fitting <- system.time(fit <- {call})[["elapsed"]]
cat("\\n", fitting, system.time(interaudit(fit))[["elapsed"]])
"""


class Kind(NamedTuple):
    title: str
    study: Callable
    formula: str
    options: dict
    # R code that fits the table `d`, with {} for the formula.
    call: str | None
    # How many rows the study makes of each unit of its size.
    rows_each: int = 1


SURVEY = {"weights": "w", "weight_type": "sampling", "strata": "stratum", "cluster": "g"}
AR1 = {"correlation": "ar1", "time": "day"}
INFLATED = {"family": "negative-binomial", "zero_inflation": "~ 1"}
KINDS = [
    Kind("Linear", workloads.plain, PLAIN, {}, "lm({}, d)"),
    Kind("Mixed", workloads.crossed, CROSSED, {}, "lme4::lmer({}, d)"),
    Kind(
        "Mixed Poisson",
        workloads.counts,
        CROSSED,
        {"family": "poisson"},
        "lme4::glmer({}, d, poisson)",
    ),
    Kind(
        "Ordinal",
        workloads.plain,
        "ordered(rating) ~ x * z",
        {"family": "ordinal"},
        "ordinal::clm({}, data = d)",
    ),
    Kind(
        "Mixed ordinal",
        workloads.ratings,
        "ordered(y) ~ x * z + (1|s) + (1|i)",
        {"family": "ordinal"},
        None,
    ),
    Kind(
        "Fixed effects",
        workloads.crossed,
        "y ~ x * z | s + i",
        {"cluster": "s"},
        "fixest::feols({}, d, cluster = ~ s)",
    ),
    Kind(
        "Error() strata",
        workloads.within,
        "y ~ group * a * b + Error(id / (a * b))",
        {},
        'afex::aov_ez("id", "y", d, "group", c("a", "b"))',
    ),
    Kind(
        "Mixed with AR(1)",
        workloads.diaries,
        "y ~ x * z + (1|id)",
        AR1,
        "nlme::lme(y ~ x * z, d, ~ 1 | id, corAR1(form = ~ day | id))",
        20,
    ),
    Kind(
        "GEE",
        workloads.diaries,
        "yes ~ x * z",
        {"family": "binomial", "cluster": "id", "correlation": "ar1"},
        'geepack::geeglm({}, binomial, d, id = id, corstr = "ar1")',
        20,
    ),
    Kind("Cox", workloads.cohort, "Surv(time, event) ~ x * z", {}, "survival::coxph({}, d)"),
    Kind(
        "Conditional logit",
        workloads.matched,
        "Surv(one, case) ~ x * z + strata(set)",
        {},
        "survival::clogit(case ~ x * z + strata(set), d)",
    ),
    Kind(
        "Survey logit",
        workloads.cohort,
        "yes ~ x * z",
        {"family": "binomial", **SURVEY},
        "survey::svyglm({}, svydesign(~ g, NULL, ~ stratum, weights = ~ w, data = d), "
        "family = quasibinomial)",
    ),
    Kind(
        "Zero-inflated",
        workloads.cohort,
        "count ~ x * z",
        INFLATED,
        'pscl::zeroinfl({} | 1, d, dist = "negbin")',
    ),
    Kind("Beta", workloads.cohort, "share ~ x * z", {"family": "beta"}, "betareg::betareg({}, d)"),
    Kind(
        "Risk differences",
        workloads.cohort,
        "yes ~ x * z",
        {"family": "binomial", "link": "identity"},
        'glm({}, binomial("identity"), d, start = c(0.4, 0, 0, 0))',
    ),
    Kind("Five imputations", workloads.imputed, PLAIN, {"imputations": "imp"}, None),
    Kind("Linear, with its page", workloads.plain, PLAIN, {"html": "-"}, None),
]


def by_command(path, kind):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in kind.options.items()]
    seconds, megabytes, _ = process("interaudit", "check", path, "--formula", kind.formula, *flags)
    return f"{seconds:.1f}", f"{megabytes:,.0f}"


def by_python(path, kind):
    frame, options, start = read(path), dict(kind.options), time.perf_counter()
    page = options.pop("html", None)
    result = interaudit.audit(frame, kind.formula, **options)
    if page:
        result.to_html()
    return f"{time.perf_counter() - start:.1f}"


def by_r(path, kind, rscript):
    """The user's fit, and then its audit."""
    if kind.call is None:
        return "–", "–"
    script = path.with_name("timed.R")
    packages = " ".join(re.findall(r"(\w+)::", kind.call))
    script.write_text(IN_R.format(packages=packages, call=kind.call.format(kind.formula)))
    try:
        done = subprocess.run(
            [rscript, script, path], capture_output=True, text=True, timeout=PATIENCE, check=True
        )
    except subprocess.TimeoutExpired:
        return f"over {PATIENCE}", "–"
    fitting, auditing = map(float, done.stdout.split()[-2:])
    return f"{fitting:.2f}", f"{auditing:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--rows", type=int, action="append")
    parser.add_argument("--rscript", default="Rscript")
    arguments = parser.parse_args()
    print("| Kind | Rows | Command, s | MB | Python, s | Fit in R, s | Audit from R, s |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        # Python's times are those of a program that has the libraries loaded.
        by_python(workloads.written(Path(scratch), workloads.plain, 100)[0], KINDS[-1])
        for kind in (k for k in KINDS if any(word in k.title for word in arguments.words)):
            for rows in arguments.rows or (1_000, 50_000):
                path = workloads.written(Path(scratch), kind.study, rows // kind.rows_each)[0]
                times = *by_command(path, kind), by_python(path, kind)
                cells = kind.title, f"{rows:,}", *times, *by_r(path, kind, arguments.rscript)
                print(f"| {' | '.join(cells)} |", flush=True)
