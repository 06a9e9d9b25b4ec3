"""interaudit beside its peers, in one run on the same cores. Prints the tables of docs/speed.md.

    python benchmarks/speed.py [--data FOLDER] [--rscript PATH] [SECTION ...]

The sections are fits, commands and sizes.
FOLDER holds the published data sets with their cases.json; without it only simulated data are used.
The peers are R with jsonlite and the packages that the jobs name, and
`pip install mixedlm gpboost`.
A peer that is missing, fails or runs out of time is listed as such.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import workloads
from python_peers import best_time, read

import interaudit
from interaudit.inputs.files.read import read_table
from interaudit.inputs.files.table import Reading
from interaudit.inputs.options import Options
from interaudit.inputs.spec import specify
from interaudit.model.binding import bind
from interaudit.model.smooths import Smooths
from interaudit.procedures.reported import fit_reported
from interaudit.procedures.two_step import run_two_step
from interaudit.support.parallel import on_all_cores

HERE = Path(__file__).parent
# A child inherits its parent's peak memory, so a small process stands in between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
try:
    status = subprocess.call(sys.argv[2:], stderr=subprocess.DEVNULL, timeout=int(sys.argv[1]))
except subprocess.TimeoutExpired:
    status = 0
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak, status, file=sys.stderr)
"""
PATIENCE = 150
CROSSED = "y ~ x * z + (1|s) + (1|i)"
RESIDUAL_SPREAD = "sd(residuals({}))"
KKL = (
    "lrt ~ sze*(spt+obj+grv)*orn + scale(trial)*(sze+orn) + (1+scale(trial)|subj) + (0+spt|subj) "
    "+ (0+grv|subj) + (0+obj|subj) + (0+orn|subj) + (0+spt_orn|subj)"
)
SIZES = [
    *((workloads.terms, count) for count in (10, 20, 40, 80)),
    *((workloads.controls, count) for count in (50, 140)),
    (workloads.moods, 1_000),
    (workloads.maximal, 60),
    (workloads.maximal_logit, 60),
    (workloads.workers, 12_000),
    (workloads.workers, 120_000),
    (workloads.tallies, 1_000_000),
    (workloads.survey, 3_000),
    *((workloads.crossed, rows) for rows in (10_000, 100_000, 1_000_000)),
    (workloads.wavy, 1_000_000),
    *((workloads.cohort, rows) for rows in (10_000, 100_000)),
    (workloads.diaries, 3_000),
    *((workloads.long_diaries, days) for days in (3_000, 30_000)),
]


class Job(NamedTuple):
    title: str
    path: Path
    formula: str
    options: dict
    # R code that fits the table `d`, by the peer's name.
    calls: dict
    python_peers: Sequence[str] = ()

    @classmethod
    def lme4(cls, title, path, formula, options, python_peers):
        family = f", {options['family']}('{options['link']}')" if options else ""
        call = f"{'g' * bool(family)}lmer({formula}, d{family})"
        return cls(title, path, formula, options, {"lme4": call}, python_peers)


def peer(*command):
    """A peer's seconds and answer, or why there are none."""
    try:
        seconds, answer = subprocess.run(
            command, capture_output=True, text=True, timeout=PATIENCE, check=True
        ).stdout.split()[-2:]
        return float(seconds), float(answer)
    except subprocess.TimeoutExpired:
        return f"over {PATIENCE} s"
    except (OSError, ValueError, subprocess.CalledProcessError):
        return "failed"


def process(*command):
    """A whole process's seconds, peak megabytes and output."""
    done = subprocess.run(
        [sys.executable, "-c", MEASURE, str(PATIENCE), *command],
        capture_output=True,
        text=True,
        check=True,
    )
    seconds, kilobytes, status = done.stderr.split()
    if status not in ("0", "1"):
        raise RuntimeError(f"{command} failed")
    return float(seconds), int(kilobytes) / 1024, done.stdout


def our_fit(data, formula, additive, **options):
    """From a data frame and a formula to the number that the peers give too.

    They do not search the data for summary rows either.
    """
    with on_all_cores():
        study = bind(specify(data, formula, Options.of(options | {"keep_summaries": True})))
        if additive:
            return run_two_step(study, Smooths.first(study.variables, 10)).step_one.residuals.std(
                ddof=1
            )
        estimate = fit_reported(study).estimate(study.contrasts(study.interactions[-1])[0])
        return estimate.values[-1] / estimate.errors[-1]


class Bench:
    def __init__(self, folder, data, rscript):
        self.folder, self.data, self.rscript = folder, data, rscript
        self.cases = json.loads((data / "cases.json").read_text()) if data else {}

    def r(self, path, call):
        return peer(self.rscript, HERE / "peers.R", path, call)

    def by_hand(self, name, replicates=0):
        cases = self.data / "cases.json" if name in self.cases else self.folder / "cases.json"
        if name not in self.cases:
            cases.write_text(
                json.dumps(
                    {
                        name: {
                            "file": self.simulated(int(name)).name,
                            "formula": "y ~ x * z",
                            "smooth": ["x", "z"],
                        }
                    }
                )
            )
        seconds, _, output = process(self.rscript, HERE / "by_hand.R", cases, name, str(replicates))
        json.loads(output)  # raises if R failed or ran out of time
        return seconds

    def case(self, name):
        case = self.cases[name]
        return (
            self.data / case["file"],
            case["formula"],
            {key: case[key] for key in ("family", "link") if key in case},
        )

    def simulated(self, rows, study=workloads.crossed):
        return workloads.written(self.folder, study, rows)[0]

    def kkl(self):
        """As CSV, which every peer reads."""
        if not (path := self.folder / "kkl.csv").exists():
            read_table(self.data / "KKL.rda", Reading()).frame.to_csv(path, index=False)
        return path

    def additive_jobs(self):
        smooths = "y ~ s(x) + s(z)"
        for rows in (100, 1000, 100_000):
            calls = {"bam": f"bam({smooths}, data = d, discrete = TRUE)"}
            if small := rows < 100_000:
                calls["gam"] = f"gam({smooths}, data = d, method = 'REML')"
            title = f"Additive, {rows:,} rows"
            yield Job(title, self.simulated(rows), "y ~ x * z", {}, calls, ["pygam"] * small)
        call = f"bam({smooths} + s(s, bs = 're') + s(i, bs = 're'), data = d, discrete = TRUE)"
        yield Job("Additive mixed, 10,000 rows", self.simulated(10_000), CROSSED, {}, {"bam": call})
        if self.cases:
            call = (
                "bam(flp ~ s(ls) + s(wl_c) + s(sn, k = 6) + s(word, bs = 're') + s(sent, bs = "
                "'re') + s(subj, bs = 're'), data = d, discrete = TRUE)"
            )
            yield Job("Additive mixed, uighur", *self.case("uighur"), {"bam": call})

    def mixed_jobs(self):
        peers, one = ["mixedlm", "gpboost"], "y ~ x * z + (1|s)"
        title = "LMM, one factor, 10,000 rows"
        yield Job.lme4(title, self.simulated(10_000), one, {}, ["statsmodels", *peers])
        for rows in (100_000, 1_000_000):
            yield Job.lme4(f"LMM, crossed, {rows:,} rows", self.simulated(rows), CROSSED, {}, peers)
        maximal = workloads.written(self.folder, workloads.maximal, 24)
        yield Job.lme4("LMM, maximal, 24 subjects", *maximal, {}, ["mixedlm"])
        rated, clmm = (
            self.simulated(6000, workloads.ratings),
            "ordinal::clmm(ordered(y) ~ x * z + (1|s) + (1|i), data = d)",
        )
        yield Job(
            "Ordinal, crossed, 6,000 rows", rated, CROSSED, {"family": "ordinal"}, {"clmm": clmm}
        )
        if not self.cases:
            return
        yield Job.lme4("LMM, KKL", self.kkl(), KKL, {}, [])
        yield Job.lme4("LMM, esm_slopes", *self.case("esm_slopes"), ["mixedlm"])
        yield Job.lme4("LMM, poems", *self.case("poems"), peers)
        for name in ("toenail", "verbagg", "beginning_readers"):
            yield Job.lme4(f"GLMM, {name}", *self.case(name), peers)

    def other_jobs(self):
        counted, rated = (self.simulated(100_000, s) for s in (workloads.counts, workloads.ratings))
        for family, path, peer, call in (
            ("ordinal", rated, "clm", "ordinal::clm(ordered(y) ~ x * z, data = d)"),
            ("quasipoisson", counted, "glm", "glm(y ~ x * z, quasipoisson, d)"),
            (
                "negative-binomial",
                counted,
                "fixest",
                "fixest::fenegbin(y ~ x * z, d, nthreads = 0)",
            ),
        ):
            title = f"{family.capitalize()}, 100,000 rows"
            yield Job(title, path, "y ~ x * z", {"family": family}, {peer: call})
        for title, path, effects, family in (
            ("Two fixed effects, 1,000,000 rows", self.simulated(1_000_000), "s + i", "gaussian"),
            ("Two fixed effects, Poisson, 100,000 rows", counted, "s + i", "poisson"),
            *(
                (
                    f"Two fixed effects, {n:,} workers",
                    self.simulated(n, workloads.workers),
                    "worker + firm",
                    "gaussian",
                )
                for n in (12_000, 120_000)
            ),
        ):
            formula, cluster = f"y ~ x * z | {effects}", effects.split()[0]
            function = "feols" if family == "gaussian" else "fepois"
            call = f"fixest::{function}({formula}, d, cluster = ~ {cluster}, nthreads = 0)"
            yield Job(
                title, path, formula, {"cluster": cluster, "family": family}, {"fixest": call}
            )

    def repeated_jobs(self):
        ar1, plain = {"correlation": "ar1", "time": "day"}, "y ~ x * z"
        memory = "correlation = nlme::corAR1(form = ~ day | id)"
        for title, path in (
            ("1,000 series of 20", self.simulated(1000, workloads.diaries)),
            ("10 series of 300", self.simulated(300, workloads.long_diaries)),
        ):
            call = f"nlme::lme({plain}, d, ~ 1 | id, {memory})"
            yield Job(f"LMM with AR(1), {title}", path, f"{plain} + (1|id)", ar1, {"lme": call})
            call = f"nlme::gls({plain}, d, {memory})"
            yield Job(f"AR(1), {title}", path, plain, ar1 | {"series": "id"}, {"gls": call})
            for kind in ("exchangeable", "ar1"):
                call = f"geepack::geeglm(yes ~ x * z, binomial, d, id = id, corstr = '{kind}')"
                options = {"family": "binomial", "cluster": "id", "correlation": kind}
                yield Job(f"GEE, {kind}, {title}", path, "yes ~ x * z", options, {"geeglm": call})

    def repeated(self):
        yield from (self.fit_row(job, additive=False) for job in self.repeated_jobs())

    def outcome_jobs(self):
        small, large = (self.simulated(rows, workloads.cohort) for rows in (10_000, 100_000))
        for title, formula in (
            ("Cox", "Surv(time, event) ~ x * z"),
            ("Cox, late entry and strata", "Surv(start, time, event) ~ strata(stratum) + x * z"),
            ("Cox, clustered", "Surv(time, event) ~ x * z + cluster(g)"),
        ):
            call = f"{{library(survival); coxph({formula}, d)}}"
            yield Job(f"{title}, 100,000 rows", large, formula, {}, {"coxph": call})
        design = "survey::svydesign(~ g, strata = ~ stratum, weights = ~ w, data = d)"
        yield Job(
            "Survey logit, 100,000 rows",
            large,
            "yes ~ x * z",
            {"family": "binomial", "weights": "w", "weight_type": "sampling"}
            | {"strata": "stratum", "cluster": "g"},
            {"svyglm": f"survey::svyglm(yes ~ x * z, {design}, family = quasibinomial)"},
        )
        inflated = {"family": "negative-binomial", "zero_inflation": "~ 1"}
        call = "pscl::zeroinfl(count ~ x * z | 1, d, dist = 'negbin')"
        yield Job("Zero-inflated, 100,000 rows", large, "count ~ x * z", inflated, {"pscl": call})
        call, beta = "betareg::betareg(share ~ x * z, d)", {"family": "beta"}
        yield Job("Beta, 100,000 rows", large, "share ~ x * z", beta, {"betareg": call})
        for title, formula, options, family in (
            ("Zero-inflated", "count ~ x * z + (1|g)", inflated, "glmmTMB::nbinom2, ~ 1"),
            ("Beta", "share ~ x * z + (1|g)", beta, "glmmTMB::beta_family"),
        ):
            call = f"glmmTMB::glmmTMB({formula}, d, {family})"
            yield Job(f"{title} mixed, 10,000 rows", small, formula, options, {"glmmTMB": call})
        call = "glm(yes ~ x * z, binomial('identity'), d, start = c(0.4, 0, 0, 0))"
        options = {"family": "binomial", "link": "identity"}
        yield Job("Risk differences, 100,000 rows", large, "yes ~ x * z", options, {"glm": call})

    def outcomes(self):
        yield from (self.fit_row(job, additive=False) for job in self.outcome_jobs())

    def fits(self):
        yield "| Fit | Ours | Peers | Ratio to the fastest with the same answer |"
        yield "|---|---|---|---|"
        yield from (self.fit_row(job, additive=True) for job in self.additive_jobs())
        for job in chain(self.mixed_jobs(), self.other_jobs()):
            yield self.fit_row(job, additive=False)
        yield from self.repeated()
        yield from self.outcomes()

    def fit_row(self, job, additive):
        frame = read(job.path)
        ours, answer = best_time(lambda: our_fit(frame, job.formula, additive, **job.options))
        wanted = RESIDUAL_SPREAD if additive else "last_t({})"
        found = {name: self.r(job.path, wanted.format(call)) for name, call in job.calls.items()}
        family = job.options.get("family", "gaussian").lower()
        for name in job.python_peers:
            script = HERE / "python_peers.py"
            found[name] = peer(sys.executable, script, name, job.path, job.formula, family)
        same = {
            name: r[0]
            for name, r in found.items()
            if isinstance(r, tuple) and abs(r[1] - answer) < max(0.03, 0.01 * abs(answer))
        }
        cells = [
            f"{name} {r}"
            if isinstance(r, str)
            else f"{name} {r[0]:.3f} s{' (another answer)' * (name not in same)}"
            for name, r in found.items()
        ]
        ratio = f"{min(same.values()) / ours:.1f}" if same else "–"
        return f"| {job.title} | {ours:.3f} s | {', '.join(cells)} | {ratio} |"

    def run(self, command, path, formula, *more):
        arguments = command, path.resolve(), "--formula", formula, *more
        return process(sys.executable, "-m", "interaudit", *arguments)

    def commands(self):
        yield "| Default audit | Command | Python call | `by_hand.R` | Ratio of the commands |"
        yield "|---|---|---|---|---|"
        small = self.simulated(1000), "y ~ x * z"
        yield self.command_row("1,000 rows; R with 999 replicates", ("1000", 999), *small, {})
        for name in ("uighur", "poems", "toenail", "verbagg", "beginning_readers"):
            if name in self.cases:
                yield self.command_row(f"{name}; R with no simulation", [name], *self.case(name))
        page = min(self.run("check", *small, "--html", "-")[0] for _ in range(3))
        yield f"| 1,000 rows with `--html` | {page:.2f} s | – | – | – |"
        helping = min(process(sys.executable, "-m", "interaudit", "--help")[0] for _ in range(5))
        yield f"| `--help` | {helping:.2f} s | – | – | – |"

    def command_row(self, title, by_hand, path, formula, options):
        flags = [f"--{key}={value}" for key, value in options.items()]
        ours = min(self.run("check", path, formula, *flags)[0] for _ in range(3))
        call = best_time(lambda: interaudit.audit(path, formula, **options))[0]
        theirs = min(self.by_hand(*by_hand) for _ in range(2))
        return f"| {title} | {ours:.2f} s | {call:.2f} s | {theirs:.1f} s | {theirs / ours:.1f} |"

    def sizes(self):
        yield "| Default command | Time | Memory |\n|---|---|---|"
        for study, size in SIZES:
            written = workloads.written(self.folder, study, size)
            yield size_row(f"`{study.__name__}` {size:,}", self.run("check", *written))
        if self.cases:
            yield size_row("uighur", self.run("check", *self.case("uighur")[:2]))
            yield size_row("KKL, with trials", self.run("check", self.kkl(), KKL))
        for rows in (10_000, 100_000):
            run = self.run("shape", self.simulated(rows), CROSSED, "--variable=x")
            yield size_row(f"`shape` of `crossed` {rows:,}", run)


def size_row(title, run):
    seconds, megabytes, _ = run
    time = f"{seconds:.1f} s" if seconds < PATIENCE else f"over {PATIENCE} s"
    return f"| {title} | {time} | {megabytes:,.0f} MB |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", default=["fits", "commands", "sizes"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--rscript", default="Rscript")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.data, arguments.rscript)
        for section in arguments.sections:
            for line in getattr(bench, section)():
                print(line, flush=True)
            print()
