"""False alarms, power and verdicts of the default audit on studies with a known truth.

    python benchmarks/error_rates.py [--null-runs 2000] [--real-runs 400] [SCENARIO ...]

Prints the Markdown tables of docs/error-rates.md. Every check that can change a verdict runs. The
three that cannot (residualization, the simulation, other smoothers) are left out to save time.
"""

import argparse
import sys
import zlib
from multiprocessing import Pool

import numpy as np
import pandas as pd
from scenarios import CLEAN, CURVES, OTHER_CAUSES, SCENARIOS

import interaudit

CHECKS = ("basis", "moderation", "slopes", "influence", "scale", "tensor")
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
    runs = study(name, name in CLEAN, null_runs if name in OTHER_CAUSES else real_runs)
    robust = runs.verdict == "robust"
    if name in OTHER_CAUSES:
        unflagged = robust & ~runs[list(CHECKS)].any(axis=1)
        return {
            "causes": [
                f"{runs.reported.mean():.3f}",
                f"{unflagged.mean():.3f}",
                verdicts(runs),
                flags(runs),
            ]
        }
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
    "causes": ["Reported is significant", "**Robust, nothing flagged**", "Verdicts", "Flags"],
    "clean": ["Reported is significant", "Robust", "**Fails CI**", "Flags"],
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scenarios", nargs="*", default=list(SCENARIOS))
    parser.add_argument("--null-runs", type=int, default=2000)
    parser.add_argument("--real-runs", type=int, default=400)
    arguments = parser.parse_args()
    tables = {table: [] for table in HEADERS}
    with Pool() as pool:

        def study(name, real, runs):
            return pd.DataFrame(pool.map(one_run, [(name, real, run) for run in range(runs)], 10))

        for name in arguments.scenarios:
            for table, cells in rows_for(
                name, study, arguments.null_runs, arguments.real_runs
            ).items():
                tables[table].append(f"| {name} | {' | '.join(cells)} |")
                print(table, tables[table][-1], file=sys.stderr, flush=True)
    for table, rows in tables.items():
        if rows:
            print(
                f"| Scenario | {' | '.join(HEADERS[table])} |",
                "|---" * (len(HEADERS[table]) + 1) + "|",
                *rows,
                "",
                sep="\n",
            )


if __name__ == "__main__":
    main()
