"""The report's R script and command give the report's numbers, or are not printed."""

import html
import re
import shlex
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from catalog import FALSE
from error_rates import CHECKS

import interaudit
from interaudit.report.repeating import how_to_repeat
from tests.support import t

RSCRIPT = shutil.which("Rscript")
SAMPLING = {"weights": "w", "weight_type": "sampling"}
BY_HAVEN = """
library(haven); d <- read.csv("plain.csv"); d$x[1:9] <- -99; d$z[20:22] <- 99
d$day <- as.Date("2020-01-01") + 1:400
d$x <- labelled_spss(d$x, c(none = -99), na_values = -99)
d$z <- labelled_spss(d$z, na_range = c(90, 100))
d$g <- labelled(d$g, c(low = 1, mid = 2, high = 3))
saveRDS(d, "haven.rds"); save(d, file = "haven.RData"); write_sav(d, "haven.sav")
d <- zap_missing(d); d$x <- as.numeric(d$x); d$z <- as.numeric(d$z)
write_dta(d, "haven.dta"); write_xpt(d, "haven.xpt"); library(readxl)
"""


def frame():
    rng = np.random.default_rng(0)
    x, z, noise, size = rng.normal(size=(4, 400))
    g, y = rng.integers(1, 4, 400), x + 0.3 * x * z + noise
    columns = {"x": x, "z": z, "y": y, "g": g, "id": rng.integers(0, 40, 400), "yes": 1 * (y > 0)}
    further = {"w": 5000 * np.exp(size), "income": (3000 + 1200 * z).round().clip(100)}
    return pd.DataFrame(columns | further | {"n": rng.poisson(np.exp(0.3 * y))})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path, data = tmp_path_factory.mktemp("files"), frame()
    grouped, days = data.income.map("{:,.0f}".format), pd.date_range("2020-01-01", periods=400)
    for name in ("plain.csv", "plain.csv.gz", "plain.zip"):
        data.to_csv(path / name, index=False)
    data.assign(income=grouped).to_csv(path / "commas.txt", sep="\t", index=False)
    points = data.assign(income=grouped.str.replace(",", "."))
    points.to_csv(path / "points.csv", sep=";", decimal=",", index=False)
    swiss = data.assign(
        income=grouped.str.replace(",", "’"), x=data.x.astype(str).str.replace("-", "−")
    )
    swiss.to_csv(path / "swiss.csv", index=False)
    data.assign(day=days).to_csv(path / "wide.txt", sep="\t", encoding="utf-16", index=False)
    data.assign(day=days, high=data.z > 0).to_excel(path / "book.xlsx", index=False, startrow=2)
    if RSCRIPT is None or subprocess.run([RSCRIPT, "-e", BY_HAVEN], cwd=path).returncode:
        pytest.skip("R with haven and readxl is not installed")
    return path


@pytest.mark.parametrize(
    ("file", "formula", "options"),
    [
        ("commas.txt", "y ~ x * income", {"decimal": "."}),
        ("points.csv", "y ~ x * income", {}),
        ("swiss.csv", "y ~ x * income", {}),
        ("wide.txt", "y ~ x * z + as.Date(day)", {}),
        ("book.xlsx", "y ~ x * day + high", {}),
        ("plain.csv.gz", "y ~ x * cut(z, c(-Inf, 0, 1, Inf))", {}),
        (
            "plain.zip",
            "y ~ x * factor(g)",
            {"contrasts": "sum", "subset": "z > -1", "robust_errors": True},
        ),
        ("haven.rds", "y ~ x * factor(g) + z", {}),
        ("haven.RData", "y ~ x * g + z + day", {}),
        ("haven.sav", "y ~ x * factor(g) + z + day", {}),
        ("haven.dta", "y ~ x * day + factor(g)", {}),
        ("haven.xpt", "y ~ x * day", {}),
        ("plain.csv", "yes ~ x * z", {"family": "binomial", **SAMPLING}),
        ("plain.csv", "n ~ x * z", {"family": "poisson", "cluster": "id", **SAMPLING}),
        ("plain.csv", "n ~ x * z", {"family": "negative-binomial", "na": ["g=1"]}),
        (
            "plain.csv",
            "yes ~ x * z",
            {"family": "binomial", "weights": "g", "weight_type": "frequency"},
        ),
        (
            "plain.csv",
            "y ~ x * z + x:ave(z, id) + (1|id)",
            {"weights": "w", "weight_type": "precision"},
        ),
    ],
)
def test_the_script_reproduces_every_reader_and_option(folder, file, formula, options):
    result = interaudit.audit(folder / file, formula, checks=[], **options)
    script = "options(width = 999)\n" + how_to_repeat(result._audit, result.run).script
    done = subprocess.run([RSCRIPT, "-"], input=script, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    printed = np.array(re.findall(r"(?<= )-?\d+\.\d+(?:e[-+]\d+)?", done.stdout), dtype=float)
    item = result.interactions[0]
    assert np.abs(printed / item.reported.coefficients[0].estimate - 1).min() < 1e-3
    assert np.abs(printed - t(item.reported)).min() < 0.003
    assert np.abs(printed - t(item.two_step)).min() < 0.03
    if item.corrected and item.corrected.test.coefficients:
        assert np.abs(printed - t(item.corrected.test)).min() < 0.003


@pytest.mark.parametrize(
    "name",
    [
        "smooth_maps",
        "time_series",
        "spending_with_a_floor",
        "times_that_add_as_speeds",
        "large_counts_as_linear",
        "slopes_differ_by_firm",
    ],
)
def test_the_script_fits_a_corrected_model_with_its_other_options(folder, name):
    for seed in range(20):
        FALSE[name].draw(np.random.default_rng(seed)).to_csv(folder / "study.csv", index=False)
        options = {"checks": CHECKS, **FALSE[name].options}
        result = interaudit.audit(folder / "study.csv", FALSE[name].formula, **options)
        if (item := result.interactions[0]).corrected and item.verdict == "fragile":
            break
    script = "options(width = 999)\n" + how_to_repeat(result._audit, result.run).script
    done = subprocess.run([RSCRIPT, "-"], input=script, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    printed = np.array(re.findall(r"(?<= )-?\d+\.\d+(?:e[-+]\d+)?", done.stdout), dtype=float)
    assert np.abs(printed - t(item.corrected.test)).min() < 0.003


POISSON = sm.families.Poisson()
FITS = {
    "plain": lambda d: smf.ols("y ~ x * z", d).fit(),
    "weights": lambda d: smf.wls("y ~ x * z", d, weights=d.w**2).fit(),
    "exposure": lambda d: smf.glm("n ~ x * z", d, family=POISSON, exposure=d.g).fit(),
    "subset": lambda d: smf.ols("y ~ x * z", d, subset=d.g > 1).fit(),
    "HC3": lambda d: smf.ols("y ~ x * z", d).fit(cov_type="HC3"),
    "dispersion": lambda d: smf.glm("n ~ x * z", d, family=POISSON).fit(scale=2.0),
}


@pytest.mark.parametrize("name", FITS)
def test_a_fit_gets_a_command_and_a_script_only_if_they_can_say_all_of_it(name):
    page = interaudit.audit(FITS[name](frame()), checks=[]).to_html()
    given = ['class="command"' in page, 'class="r-script"' in page, "same fit" not in page]
    assert given == [name == "plain"] * 3


def test_the_command_is_quoted_for_windows_or_says_that_it_is_not():
    data = frame().assign(g=lambda d: d.g.map({1: "a", 2: "b", 3: "c"}), **{"my z": frame().z})
    page = interaudit.audit(data, 'y ~ x * I(g == "a")', checks=[], subset="z > -1").to_html()
    line = html.unescape(re.search('<pre class="command">(.*?)</pre>', page)[1])
    assert (
        """--formula "y ~ x * I(g == 'a')" --subset "z > -1" """ in line and "Git Bash" not in page
    )
    assert shlex.split(line)[4] == "y ~ x * I(g == 'a')"
    assert "Git Bash" in interaudit.audit(data, "y ~ x * `my z`", checks=[]).to_html()
