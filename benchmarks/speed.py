"""interaudit beside its peers, in one run on the same cores. Prints the tables of docs/speed.md.

    python benchmarks/speed.py [--data FOLDER] [--rscript PATH] [fits] [parts] [commands] [scaling]

FOLDER holds the published data sets with their cases.json; without it only simulated data are used.
The peers are R with mgcv, lme4, ordinal, fixest, sandwich and jsonlite, and
`pip install mixedlm gpboost`.
A peer that is missing, fails or runs out of time is listed as such.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from python_peers import best_time

import interaudit
from interaudit.inputs.options import Options
from interaudit.inputs.spec import specify
from interaudit.model.smooths import Smooths
from interaudit.model.study import bind
from interaudit.procedures.reported import fit_reported
from interaudit.procedures.two_step import run_two_step
from interaudit.support.parallel import on_all_cores

HERE = Path(__file__).parent
# A child inherits its parent's peak memory, so a small process stands in between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stderr=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak, status, file=sys.stderr)
"""
PATIENCE = 40
CROSSED = "y ~ x * z + (1|s) + (1|i)"
RESIDUAL_SPREAD = "sd(residuals({}))"


def simulated(folder, rows):
    """Curved main effects and a true interaction, so that every check runs."""
    if not (path := folder / f"{rows}.csv").exists():
        rng, subjects, items = (
            np.random.default_rng(rows),
            max(rows // 100, 10),
            int(np.clip(rows // 200, 5, 500)),
        )
        x, u = rng.normal(size=(2, rows))
        z, s, i = 0.6 * x + 0.8 * u, rng.integers(0, subjects, rows), rng.integers(0, items, rows)
        y = (
            0.3 * x**2
            + 0.4 * x * z
            + rng.normal(size=rows)
            + 0.7 * rng.normal(size=subjects)[s]
            + 0.4 * rng.normal(size=items)[i]
        )
        pd.DataFrame(
            {
                "y": y,
                "x": x,
                "z": z,
                "s": np.char.add("s", s.astype(str)),
                "i": np.char.add("i", i.astype(str)),
            }
        ).round(5).to_csv(path, index=False)
    return path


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
        [sys.executable, "-c", MEASURE, *command], capture_output=True, text=True, check=True
    )
    seconds, kilobytes, status = done.stderr.split()
    if status not in ("0", "1"):
        raise RuntimeError(f"{command} failed")
    return float(seconds), int(kilobytes) / 1024, done.stdout


def our_fit(data, formula, additive, **options):
    """From a data frame and a formula to the number that the peers give too."""
    study = bind(specify(data, formula, Options.of(options)))
    with on_all_cores():
        if additive:
            return run_two_step(study, Smooths.first(study.variables, 10)).step_one.residuals.std(
                ddof=1
            )
        estimate = fit_reported(study).estimate(study.contrasts(study.interactions[-1])[0])
        return estimate.values[-1] / estimate.errors[-1]


def with_ratings(path):
    """The same study, its response cut into seven categories."""
    data = pd.read_csv(path)
    data.assign(y=pd.qcut(data.y, 7, labels=False)).to_csv(
        rated := path.with_stem("rated"), index=False
    )
    return rated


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
                            "file": simulated(self.folder, int(name)).name,
                            "formula": "y ~ x * z",
                            "smooth": ["x", "z"],
                        }
                    }
                )
            )
        seconds, _, output = process(self.rscript, HERE / "by_hand.R", cases, name, str(replicates))
        return seconds, json.loads(output)["seconds"]

    def case(self, name):
        case = self.cases[name]
        return (
            self.data / case["file"],
            case["formula"],
            {key: case[key] for key in ("family", "link") if key in case},
        )

    def fit_jobs(self):
        """Title, data, formula, options, whether the fit is additive, R's calls and the
        Python peers.
        """
        smooths = "y ~ s(x) + s(z)"
        for rows in (100, 1000, 100_000):
            calls = {
                "bam": f"bam({smooths}, data = d, discrete = TRUE)",
                **({"gam": f"gam({smooths}, data = d, method = 'REML')"} if rows < 1e5 else {}),
            }
            yield (
                f"Additive, {rows:,} rows",
                simulated(self.folder, rows),
                "y ~ x * z",
                {},
                True,
                calls,
                ["pygam"] * (rows < 1e5),
            )
        call = f"bam({smooths} + s(s, bs = 're') + s(i, bs = 're'), data = d, discrete = TRUE)"
        yield (
            "Additive mixed, 10,000 rows",
            simulated(self.folder, 10_000),
            CROSSED,
            {},
            True,
            {"bam": call},
            [],
        )
        yield (
            "LMM, one factor, 10,000 rows",
            simulated(self.folder, 10_000),
            "y ~ x * z + (1|s)",
            {},
            False,
            None,
            ["statsmodels", "mixedlm", "gpboost"],
        )
        for rows in (100_000, 1_000_000):
            yield (
                f"LMM, crossed, {rows:,} rows",
                simulated(self.folder, rows),
                CROSSED,
                {},
                False,
                None,
                ["mixedlm", "gpboost"],
            )
        clmm = "last_t(ordinal::clmm(ordered(y) ~ x * z + (1|s) + (1|i), data = d))"
        rated = with_ratings(simulated(self.folder, 6000))
        yield (
            "Ordinal, crossed, 6,000 rows",
            rated,
            CROSSED,
            {"family": "ordinal"},
            False,
            {"clmm": clmm},
            [],
        )
        panel = "y ~ x * z | s + i"
        feols = {"fixest": f"last_t(fixest::feols({panel}, d, cluster = ~ s))"}
        title = "Two fixed effects, clustered, 1,000,000 rows"
        yield title, simulated(self.folder, 1_000_000), panel, {"cluster": "s"}, False, feols, []
        if self.cases:
            call = (
                "bam(flp ~ s(ls) + s(wl_c) + s(sn, k = 6) + s(word, bs = 're') + s(sent, bs = "
                "'re') + s(subj, bs = 're'), data = d, discrete = TRUE)"
            )
            yield "Additive mixed, uighur", *self.case("uighur"), True, {"bam": call}, []
            for name, kind in (
                ("esm_slopes", "LMM"),
                ("poems", "LMM"),
                ("toenail", "GLMM"),
                ("verbagg", "GLMM"),
                ("beginning_readers", "GLMM"),
            ):
                yield (
                    f"{kind}, {name}",
                    *self.case(name),
                    False,
                    None,
                    ["mixedlm"] + ["gpboost"] * (name != "esm_slopes"),
                )

    def fits(self):
        yield (
            "| Fit | Ours | Peers | Ratio to the fastest with the same answer |\n|---|---|---|---|"
        )
        for title, path, formula, options, additive, calls, others in self.fit_jobs():
            frame, family = (
                pd.read_csv(path, keep_default_na=False),
                options.get("family", "gaussian"),
            )
            ours, answer = best_time(lambda: our_fit(frame, formula, additive, **options))  # noqa: B023
            if additive:
                calls = {name: RESIDUAL_SPREAD.format(text) for name, text in calls.items()}
            elif not calls:
                link = f", {family}('{options['link']}')" if options else ""
                calls = {"lme4": f"last_t({'g' * bool(link)}lmer({formula}, d{link}))"}
            found = {name: self.r(path, text) for name, text in calls.items()}
            found |= {
                name: peer(
                    sys.executable, HERE / "python_peers.py", name, path, formula, family.lower()
                )
                for name in others
            }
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
            yield (
                f"| {title} | {ours:.3f} s | {', '.join(cells)} | "
                f"{f'{min(same.values()) / ours:.1f}' if same else '–'} |"
            )

    def parts(self):
        yield "| Work, in process | Ours | R | Ratio |\n|---|---|---|---|"

        def row(title, ours, theirs, unit=1):
            return (
                f"| {title} | {1000 * ours / unit:.3g} ms | {1000 * theirs:,.1f} ms | "
                f"{theirs * unit / ours:,.1f} |"
            )

        def added(data, formula, check, **options):
            return (
                best_time(lambda: interaudit.audit(data, formula, checks=[check], **options))[0]
                - best_time(lambda: interaudit.audit(data, formula, checks=[], **options))[0]
            )

        small = pd.read_csv(path := simulated(self.folder, 1000))
        gam = self.r(
            path, RESIDUAL_SPREAD.format("gam(y ~ s(x) + s(z), data = d, method = 'REML')")
        )[0]
        yield row(
            "All four tests on 1,000 rows, against one `gam` fit",
            best_time(lambda: interaudit.audit(small, "y ~ x * z", checks=[]))[0],
            gam,
        )
        yield row(
            "One null replicate and one for power, 1,000 rows, against one null replicate",
            added(small, "y ~ x * z", "simulation"),
            self.by_hand("1000", 100)[1]["per_replicate"],
            999,
        )
        if self.cases:
            path, formula, _ = self.case("uighur")
            yield row(
                "The same for one term of uighur",
                added(pd.read_csv(path), formula, "simulation", terms=["wl_c:sn"]),
                self.by_hand("uighur", 2)[1]["per_replicate"],
                999,
            )
            diary = pd.read_csv(path := self.case("esm_slopes")[0])
            loop = (
                "mean(sapply(split(d, d$subj), function(p) sum(gam(cheerful ~ s(day, k = "
                "min(10, length(unique(p$day)))), data = p, method = 'REML')$edf)))"
            )
            whole, without = (
                best_time(
                    lambda by=by: interaudit.shape(diary, "cheerful ~ day + (1|subj)", "day", by)
                )[0]
                for by in ("subj", None)
            )
            theirs = self.r(path, loop)[0]
            yield row(
                "One curve for each of 129 people, against a loop of `gam`", whole - without, theirs
            )
            yield row(
                "All of `shape --by`, with nine smoothers and 48 mixed models, against that loop",
                whole,
                theirs,
            )
        yield (
            "| The smoothers check, 1,000 rows | "
            f"{1000 * added(small, 'y ~ x * z', 'smoothers'):.0f} ms | – | – |"
        )

    def check(self, path, formula, *more):
        return process(
            sys.executable, "-m", "interaudit", "check", path, "--formula", formula, *more
        )

    def commands(self):
        yield "| Whole process | Ours | `by_hand.R` | Ratio |\n|---|---|---|---|"
        small = simulated(self.folder, 1000)
        ours, theirs = (
            min(self.check(small, "y ~ x * z")[0] for _ in range(3)),
            self.by_hand("1000", 999)[0],
        )
        yield (
            f"| Default `check`, 1,000 rows; R with 999 replicates | {ours:.2f} s | {theirs:.1f} "
            f"s | {theirs / ours:.1f} |"
        )
        yield (
            "| The same with `--html` | "
            f"{min(self.check(small, 'y ~ x * z', '--html', '-')[0] for _ in range(3)):.2f} s | "
            "– | – |"
        )
        for name in [
            name
            for name in ("uighur", "poems", "toenail", "verbagg", "beginning_readers")
            if name in self.cases
        ]:
            path, formula, options = self.case(name)
            ours, theirs = (
                self.check(path, formula, *(f"--{key}={value}" for key, value in options.items()))[
                    0
                ],
                self.by_hand(name)[0],
            )
            yield (
                f"| Default `check`, {name}; R with no simulation | {ours:.2f} s | {theirs:.1f} "
                f"s | {theirs / ours:.1f} |"
            )
        helping = min(process(sys.executable, "-m", "interaudit", "--help")[0] for _ in range(5))
        yield (f"| `--help` | {helping:.2f} s | – | – |")

    def scaling(self):
        yield "| Default `check`, crossed mixed model | Seconds | Peak memory |\n|---|---|---|"
        for rows in (100, 1000, 10_000, 100_000, 1_000_000):
            seconds, megabytes, _ = self.check(simulated(self.folder, rows), CROSSED)
            yield f"| {rows:,} rows | {seconds:.1f} | {megabytes:,.0f} MB |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", default=["fits", "parts", "commands", "scaling"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--rscript", default="Rscript")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), arguments.data, arguments.rscript)
        for section in arguments.sections:
            for line in getattr(bench, section)():
                print(line, flush=True)
            print()
