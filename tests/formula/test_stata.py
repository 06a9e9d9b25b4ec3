import shlex

import pandas as pd
import pytest

import interaudit
from tests.support import MODELS, t, term

PANEL = pd.read_csv(MODELS / "panel.csv")
TRANSLATIONS = {
    "reg y c.x##c.x##c.z": "y ~ x + I(x^2) + z + x:z + I(x^2):z",
    "qui regress y c.(x z)##ib2.g, r beta": "y ~ (x + z) * relevel(factor(g), '2') --robust-errors",
    "reg y a##b#c": "y ~ factor(a) + factor(b):factor(c) + factor(a):factor(b):factor(c)",
    "anova y a b a#b": "y ~ factor(a) + factor(b) + factor(a):factor(b)",
    "reghdfe y c.x##c.z if year > 1990, absorb(firm) vce(cluster firm)": (
        "y ~ x * z | firm --cluster firm --subset year > 1990 | is.na(year)"
    ),
    "reghdfe y c.x##c.z, a(a#b c) cl(a#b c)": "y ~ x * z | a^b + c --cluster a^b --cluster c",
    "areg y c.x##c.z, absorb(firm)": "y ~ x * z + factor(firm)",
    "xtreg y c.x##c.z, fe i(id) vce(robust)": "y ~ x * z | id --cluster id",
    "mixed y c.x##c.z || id: x": "y ~ x * z + (1 + x || id) --ml",
    "mixed y c.x##c.z || a: x, cov(un) || b:, reml": "y ~ x * z + (1 + x | a) + (1 | a:b)",
    "logit y c.x##c.z [pw = w] if w < . & !old, or": (
        "y ~ x * z --family binomial --weights w --weight-type sampling "
        "--subset !is.na(w) & old == 0"
    ),
    "poisson y c.x##c.z, exposure(n) irr": "y ~ x * z + offset(log(n)) --family poisson",
}


def answer(command):
    with pytest.raises(interaudit.InputError, match="Stata's notation") as refusal:
        term(PANEL, command)
    return str(refusal.value)


@pytest.mark.parametrize("command", TRANSLATIONS)
def test_a_command_is_translated_whole(command):
    formula, _, options = answer(command).partition("it is: ")[2].partition("\nAdd these options:")
    assert " ".join([formula, *shlex.split(options)]) == TRANSLATIONS[command]


@pytest.mark.parametrize(
    ("command", "part"),
    [
        ("svy: reg y c.x##c.z", "svy:"),
        ("ivregress 2sls y c.x##c.z (a = b)", "ivregress"),
        ("reg y c.x##c.z L.y", "L.y"),
        ("reg y c.x##c.z q*", "q*"),
        ("reg y c.x##c.z in 1/99", "in 1/99"),
        ("reg y c.x##c.z [iw = w]", "[iw = w]"),
        ("reg y c.x##c.z if e(sample)", "e(sample)"),
        ("reg y c.x##c.z, vce(bootstrap)", "bootstrap"),
        ("xtreg y c.x##c.z, fe", "fe"),
        ("mixed y c.x##c.z || id:, residuals(ar 1)", "residuals(ar 1)"),
    ],
)
def test_what_has_no_translation_is_named(command, part):
    assert f"{part!r} has no translation" in answer(command)


def test_clusters_can_be_combinations():
    data = PANEL.assign(both=PANEL.region.astype(str) + PANEL.year.astype(str))
    ours, theirs = (term(data, cluster=own) for own in ("region^year", "both"))
    assert (t(ours.reported), t(ours.adjusted)) == pytest.approx(
        (t(theirs.reported), t(theirs.adjusted))
    )
