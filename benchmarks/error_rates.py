"""False alarms, power and verdicts of the default audit on studies with a known truth.

    python benchmarks/error_rates.py [--null-runs 400] [--real-runs 100] [SCENARIO ...]

Prints benchmarks/error-rates.md. Every check that can change a verdict runs. Those that cannot
are left out to save time.
"""

import argparse
import sys
import zlib
from multiprocessing import Pool

import numpy as np
import pandas as pd
from catalog import CURVES, FALSE, SCENARIOS, TRUE
from scenarios import CLEAN, OTHER_CAUSES
from threadpoolctl import threadpool_limits

import interaudit
from interaudit.verdicts.rules import OVERTURNING

CHECKS = ("basis", "dependence", *(str(name) for name in OVERTURNING if name != "reliability"))
CLAIMS = ("robust", "masked", "reversed", "not_applicable")
TIPPING = "tipping_point"
TESTS = ("reported", "two_step", "adjusted", "shift")
FINDINGS = ("ambiguous", "reversed", "fragile")


def one_run(job):
    name, real, run = job
    scenario = SCENARIOS[name]
    data = scenario.draw(
        np.random.default_rng([zlib.crc32(name.encode()), real, run]), scenario.effect * real
    )
    item = interaudit.audit(
        data, scenario.formula, terms=[scenario.term], checks=CHECKS, **scenario.options
    ).interactions[0]
    rejected = {test: (p := getattr(item, test).p_value) is not None and p < 0.05 for test in TESTS}
    truth, found = scenario.effect * real, item.adjusted.coefficients
    return {
        **rejected,
        "covered": bool(found) and found[0].low <= truth <= found[0].high,
        "verdict": item.verdict,
        **{check: item.checks[check].status == "flagged" for check in CHECKS},
    }


def one_study(job):
    name, run = job
    study = (FALSE | TRUE)["unreliable_predictors" if name == TIPPING else name]
    data = study.draw(np.random.default_rng([zlib.crc32(name.encode()), run]))
    options = {} if name == TIPPING else study.options
    checks = [*CHECKS, *["reliability"] * (name == TIPPING or "reliability" in options)]
    item = interaudit.audit(data, study.formula, checks=checks, **options).interactions[0]
    return {
        "reported": item.reported.significant(0.05),
        "verdict": item.verdict,
        "reason": item.reason,
        "tipping": "holds only if" in item.sentence,
    }


def everyday_row(name, runs):
    reported, claims = f"{runs.reported.mean():.3f}", runs.verdict.isin(CLAIMS)
    if name == TIPPING:
        return {TIPPING: [f"{claims.mean():.3f}", f"{runs.tipping.mean():.3f}"]}
    if name in TRUE:
        standing = runs.verdict.isin(("robust", "not_applicable"))
        return {"true": [reported, f"{standing.mean():.3f}"]}
    causes = runs.reason[runs.verdict.isin(FINDINGS)].value_counts() / len(runs)
    named = ", ".join(f"{cause} {share:.0%}" for cause, share in causes.head(2).items())
    return {"false": [reported, f"{claims.mean():.3f}", named]}


def verdicts(runs):
    shares = runs.verdict.value_counts(normalize=True)
    return ", ".join(f"{name.replace('_', ' ')} {share:.1%}" for name, share in shares.items())


def flags(runs):
    shares = runs[list(CHECKS)].mean().sort_values(ascending=False)
    return (
        ", ".join(f"{name} {share:.1%}" for name, share in shares.items() if share >= 0.01)
        or "none"
    )


def rows_for(name, study, null_runs, real_runs):
    """The scenario's row in each table that it belongs to."""
    if name in CURVES:
        null, real = study(name, False, null_runs), study(name, True, real_runs)
        shift = f"{null['shift'].mean():.3f}" + " (straight)" * SCENARIOS[name].straight
        rates = [f"{runs[test].mean():.3f}" for runs in (null, real) for test in TESTS[:3]]
        coverage = f"{real.covered.mean():.3f}" if SCENARIOS[name].is_coefficient else "–"
        return {
            "tests": [*rates[:3], shift, *rates[3:], f"{real['shift'].mean():.3f}", coverage],
            "verdicts": [verdicts(null), verdicts(real)],
        }
    runs = study(name, name in CLEAN, null_runs)
    robust = runs.verdict == "robust"
    if name in OTHER_CAUSES:
        claims = f"{runs.verdict.isin(CLAIMS).mean():.3f}"
        return {"causes": [f"{runs.reported.mean():.3f}", claims, flags(runs)]}
    return {
        "clean": [
            f"{runs.reported.mean():.3f}",
            f"{robust.mean():.3f}",
            f"{runs.verdict.isin(FINDINGS).mean():.3f}",
            flags(runs),
        ]
    }


HEADERS = {
    "tests": [
        "False: reported",
        "two-step",
        "**adjusted**",
        "shift",
        "Real: reported",
        "two-step",
        "**adjusted**",
        "shift",
        "**Coverage**",
    ],
    "verdicts": ["With no interaction", "With one"],
    "causes": ["Reported is significant", "**False claims**", "Flags"],
    "false": ["Reported is significant", "**False claims**", "Causes named"],
    TIPPING: ["Claims", "**Carry the tipping point**"],
    "true": ["Reported is significant", "**Robust**"],
    "clean": ["Reported is significant", "Robust", "**Fails CI**", "Flags"],
}
TITLE = """# Error rates of every design

[The manual](../docs/error-rates.md) has the method and the conclusion. A claim is the verdict
robust, masked, reversed or not applicable. Flags under 1% are not listed.
"""
CAPTIONS = {
    "tests": """## Curves and hard designs

"False" is the share significant with no interaction, and "real" with one. The shift test should
stay near 0.05 only where the main effects are marked straight; elsewhere there is a curve for it to
find. Coverage is that of the adjusted 95% intervals, for terms with one coefficient.""",
    "verdicts": "The verdicts on the same data:",
    "causes": "## Other causes of a false interaction\n\nSplines cure none of these.",
    "false": """Everyday studies, with the two commonest reasons for a finding. Those with guessing
or unreliable measures declare the guessing rate or the reliabilities.""",
    TIPPING: "`unreliable_predictors` again, with its reliabilities not declared:",
    "true": """## True interactions

Everyday studies with something that a check could mistake for the cause. "Robust" includes not
applicable.""",
    "clean": "True interactions of independent covariates:",
}


def print_tables(tables):
    print(TITLE, end="")
    for table, rows in tables.items():
        if rows:
            header = f"| Scenario | {' | '.join(HEADERS[table])} |"
            rule = "|---" * (len(HEADERS[table]) + 1) + "|"
            print("", CAPTIONS[table], "", header, rule, *rows, sep="\n")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scenarios", nargs="*", default=[*FALSE, *TRUE, TIPPING, *SCENARIOS])
    parser.add_argument("--null-runs", type=int, default=400)
    parser.add_argument("--real-runs", type=int, default=100)
    arguments = parser.parse_args()
    tables = {table: [] for table in HEADERS}
    with Pool(initializer=threadpool_limits, initargs=(1,)) as pool:

        def study(name, real, runs):
            return pd.DataFrame(pool.map(one_run, [(name, real, run) for run in range(runs)], 10))

        for name in arguments.scenarios:
            if name in SCENARIOS:
                rows = rows_for(name, study, arguments.null_runs, arguments.real_runs)
            else:
                runs = arguments.real_runs if name.endswith("clear-term") else arguments.null_runs
                jobs = [(name, run) for run in range(runs)]
                rows = everyday_row(name, pd.DataFrame(pool.map(one_study, jobs, 10)))
            for table, cells in rows.items():
                tables[table].append(f"| {name} | {' | '.join(cells)} |")
                print(table, tables[table][-1], file=sys.stderr, flush=True)
    print_tables(tables)


if __name__ == "__main__":
    main()
