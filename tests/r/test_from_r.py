"""The R function, in real R, on the data that ship with R's packages."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from interaudit.cli.main import run

RSCRIPT, COMMAND = shutil.which("Rscript"), str(Path(sys.executable).parent / "interaudit")
PACKAGES = "jsonlite", "lmerTest", "glmmTMB", "fixest", "ordinal", "knitr"
SOURCE = 'source(pipe(paste(shQuote(Sys.getenv("INTERAUDIT_COMMAND")), "r")))\n'
FITS, REFUSED = (
    [line.split(" = ")[0].strip() for line in part.split("\n)\n")[0].splitlines() if " = " in line]
    for part in (Path(__file__).parent / "fits.R").read_text().split("<- alist(")[1:]
)
needs_r = pytest.mark.skipif(RSCRIPT is None, reason="R is not installed")


def in_r(script, folder=None):
    environment = {**os.environ, "INTERAUDIT_COMMAND": COMMAND}
    return subprocess.run(
        [RSCRIPT, "-"], input=script, cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.fixture(scope="module")
def packages():
    if in_r("".join(f"loadNamespace('{name}')\n" for name in PACKAGES)).returncode:
        pytest.skip(f"R lacks one of {PACKAGES}")


@pytest.fixture(scope="module")
def answers(packages):
    script = Path(__file__).parent / "fits.R"
    done = subprocess.run([RSCRIPT, script, COMMAND], capture_output=True, text=True, check=True)
    return json.loads(done.stdout.partition("ANSWERS")[2])


@needs_r
@pytest.mark.parametrize("name", FITS)
def test_the_reported_numbers_are_the_fits_own(answers, name):
    answer = answers[name]
    assert "error" not in answer and answer["result"]["model"]["rows_used"] == answer["rows"]
    for item in answer["result"]["interactions"]:
        assert item["verdict"] != "not_auditable"
        for ours in item["reported"]["coefficients"]:
            own = answer["estimates"].index(pytest.approx(ours["estimate"], rel=1e-9))
            assert ours["statistic"] == pytest.approx(answer["statistics"][own], rel=1e-6)
            if answer["p_values"] and item["reported"]["df"] == 1:
                assert item["reported"]["p_value"] == pytest.approx(answer["p_values"][own], 1e-3)


@needs_r
def test_a_small_table_is_audited_by_its_observations(answers):
    result = answers["eagles"]["result"]
    assert result["model"]["observations"] == 160
    assert result["interactions"][0]["adjusted"]["p_value"] < 0.05


@needs_r
def test_a_part_from_r_keeps_its_spelling_and_its_variable(answers):
    terms = {name: answers[name]["result"]["interactions"][0] for name in FITS}
    assert terms["own_function"]["term"] == "own(wt):hp"
    assert terms["own_basis"]["variables"] == ["wt", "hp"]
    assert list(terms["beside_its_variable"]["checks"]["basis"]["k"]) == ["wt", "hp"]
    assert "offset(offset)" in answers["fepois_offset"]["result"]["model"]["formula"]
    assert answers["clustered_anew"]["result"]["run"]["options"]["cluster"] == "carb"
    assert "theta" not in answers["estimated_size"]["result"]["run"]["options"]


@needs_r
def test_an_aov_fit_reports_its_tables_tests(packages):
    done = in_r(
        SOURCE + "d <- CO2[-(1:5), ]\n"
        "fit <- aov(uptake ~ Type * Treatment * factor(conc), d, weights = conc)\n"
        'terms <- interaudit(fit, checks = "none")$interactions\n'
        "ours <- sapply(terms, function(term) term$reported$p_value)\n"
        "stopifnot(all.equal(ours, anova(fit)[4:7, 5], tolerance = 1e-8))\n"
    )
    assert not done.returncode, done.stderr


@needs_r
@pytest.mark.parametrize("name", ["table", "feglm_table"])
def test_a_table_of_counts_stands_for_its_people(answers, name):
    result = answers[name]["result"]
    assert result["model"]["observations"] == 2201
    assert result["interactions"][0]["verdict"] == "not_applicable"


@needs_r
@pytest.mark.parametrize("name", REFUSED)
def test_what_is_unsupported_or_has_changed_is_refused_by_name(answers, name):
    assert name in answers[name]["error"]


@needs_r
def test_the_result_prints_converts_knits_and_stops_a_script(packages, tmp_path):
    (tmp_path / "paper.Rmd").write_text(
        "```{r}\ninteraudit(lm(mpg ~ wt * hp, mtcars), checks = 'none')\n```\n"
    )
    done = in_r(
        SOURCE + 'result <- interaudit(lm(mpg ~ wt * hp, mtcars), html = "a b.html", '
        "reliability = c(wt = 0.9), simulations = 19)\n"
        'print(result); cat("TABLE", as.data.frame(result)$reported_statistic, "\\n")\n'
        'knitr::opts_knit$set(rmarkdown.pandoc.to = "html"); knitr::knit("paper.Rmd")\n'
        'assert_unambiguous(result, fail_on = "reversed"); cat("PASSED\\n")\n'
        "assert_unambiguous(result)\n",
        tmp_path,
    )
    assert "wt:hp" in done.stdout and "TABLE 3.7533" in done.stdout and "PASSED" in done.stdout
    assert done.returncode and "did not pass" in done.stderr
    assert "pass the same fit" in (tmp_path / "a b.html").read_text()
    assert "```{=html}" in (tmp_path / "paper.md").read_text()


@needs_r
def test_a_missing_command_names_the_option(packages):
    done = in_r(
        SOURCE + 'options(interaudit.command = "none"); interaudit(lm(mpg ~ wt * hp, mtcars))'
    )
    assert "options(interaudit.command" in done.stderr


@needs_r
@pytest.mark.parametrize(
    "fit", ["lm(mpg ~ wt * hp, mtcars)", "lme4::lmer(mpg ~ wt + (1|cyl), mtcars)"]
)
def test_a_saved_fit_is_answered_with_the_two_lines(packages, fit, tmp_path, capsys):
    in_r(f'saveRDS({fit}, "fit.rds")', tmp_path)
    assert run(["check", str(tmp_path / "fit.rds"), "--formula", "mpg ~ wt * hp"]) == 2
    assert 'source(pipe("interaudit r"))\n  result <- interaudit(fit' in capsys.readouterr().err
