"""Fits of repeated measures, survival times, surveys and other outcomes, and their scripts."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import interaudit
from interaudit.report.repeating import how_to_repeat
from tests.support import ROOT, t

RSCRIPT, COMMAND = shutil.which("Rscript"), str(Path(sys.executable).parent / "interaudit")
SCRIPTS = [Path(__file__).parent / name for name in ("other_fits.R", "outcome_fits.R")]
FOLDER = ROOT / "tests/reference/repeated"
FITS, REFUSED = (
    [name for part in parts for name in re.findall(r"^  (\w+) = ", part.split("\n)\n")[0], re.M)]
    for parts in zip(*(own.read_text().split("<- alist(")[1:] for own in SCRIPTS), strict=True)
)
PACKAGES = ("afex", "geepack", "estimatr", "plm", "rms", "mice", "ordinal", "survey", "pscl")
PACKAGES += ("betareg", "glmmTMB")


@pytest.fixture(scope="module", autouse=True)
def packages():
    code = f"x <- find.package(c{PACKAGES})[[{len(PACKAGES)}]]"
    if not RSCRIPT or subprocess.run([RSCRIPT, "-e", code]).returncode:
        pytest.skip(f"R lacks one of {PACKAGES}")


@pytest.fixture(scope="module")
def answers():
    found = {}
    for script in SCRIPTS:
        done = subprocess.run([RSCRIPT, script, COMMAND], capture_output=True, text=True)
        assert not done.returncode, done.stderr
        found |= json.loads(done.stdout.partition("ANSWERS")[2])
    return found


@pytest.mark.parametrize("name", FITS)
def test_the_reported_test_is_that_of_the_fits_own_table(answers, name):
    assert "error" not in answers[name], answers[name]["error"]
    (item,) = answers[name]["result"]["interactions"]
    assert item["reported"]["p_value"] == pytest.approx(answers[name]["p_value"], rel=1e-3)
    assert item["verdict"] != "not_auditable" and item["adjusted"]["p_value"] is not None
    assert not any(check.get("failed") for check in item["checks"].values())


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_audited_is_refused_by_name(answers, name):
    assert name in answers[name]["error"]


def test_a_structure_that_is_only_approximated_is_named(answers):
    notes = {name: " ".join(answers[name]["result"]["model"]["notes"]) for name in FITS}
    assert "corSymm" in notes["unstructured"] and "approximate" not in notes["lme_ar1"]


def printed_by_script(result, folder):
    script = "options(width = 999)\n" + how_to_repeat(result._audit, result.run).script
    done = subprocess.run([RSCRIPT, "-"], input=script, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return np.array(re.findall(r"(?<= )-?\d+\.\d+(?:e[-+]\d+)?", done.stdout), dtype=float)


SAMPLED = {"weights": "w", "weight_type": "sampling"}


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("Surv(entry, month, event) ~ x * z + strata(g) + cluster(id)", {"ties": "breslow"}),
        ("Surv(month, event) ~ x * z + gappy", {"weights": "times", "weight_type": "frequency"}),
        ("Surv(1, case) ~ x * z + strata(set)", {}),
        ("y ~ x * z + gappy", SAMPLED | {"strata": "stratum", "cluster": "psu", "subset": "u > 0"}),
        ("Surv(time, event) ~ x * z", SAMPLED | {"strata": "stratum"}),
        ("count ~ x * z + (1|id)", {"family": "negative-binomial", "zero_inflation": "~ u"}),
        ("share ~ x * z", {"family": "beta", "dispersion": "~ u"}),
        ("yes ~ x * arm", {"family": "binomial", "link": "identity"}),
    ],
)
def test_the_script_of_another_outcome_gives_the_reported_test(formula, options):
    folder = FOLDER.parent / "outcomes"
    result = interaudit.audit(folder / "people.csv", formula, checks=[], **options)
    printed = printed_by_script(result, folder)
    assert np.abs(printed - t(result.interactions[0].reported)).min() < 0.002


@pytest.mark.parametrize(
    ("file", "formula", "options"),
    [
        ("cells.csv", "y ~ age * b + Error(id/b)", {}),
        ("waves.csv", "y ~ x * z", {"correlation": "ar1", "series": "id", "time": "day"}),
        ("waves.csv", "y ~ x * z", {"correlation": "ar1", "time": "step", "ml": True}),
        ("waves.csv", "y ~ x * z + (1|site/id)", {"correlation": "ar1", "time": "week"}),
        ("waves.csv", "y ~ x * z + (1|site)", {"correlation": "exchangeable", "series": "id"}),
        ("waves.csv", "y ~ x * z", {"correlation": "ar1", "cluster": "id"}),
        (
            "waves.csv",
            "hit ~ x * z",
            {"correlation": "ar1", "cluster": "id", "time": "week", "family": "binomial"},
        ),
        ("waves.csv", "rating ~ x * z + (1|id)", {"family": "ordinal", "link": "cloglog"}),
    ],
)
def test_the_script_gives_the_reports_numbers(file, formula, options):
    result = interaudit.audit(FOLDER / file, formula, checks=[], **options)
    printed = printed_by_script(result, FOLDER)
    item = result.interactions[0]
    reported = item.reported.f_statistic if "Error" in formula else t(item.reported)
    assert np.abs(printed - reported).min() < 0.005
    assert "family" in options or np.abs(printed - t(item.two_step)).min() < 0.03
