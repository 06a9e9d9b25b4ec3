"""Several models in one report, from Python and from a config file."""

import csv
import io
import json
import os
import pickle
import re
import signal
import subprocess
import sys
from importlib.resources import files

import jsonschema
import pyfixest
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.multitest import multipletests

import interaudit
from interaudit.support.workers import side_by_side
from tests.support import draw, study

SCHEMA = json.loads(files("interaudit").joinpath("result.schema.json").read_text())
DATA = draw("quadratic").assign(w=study().u.sample(1000, replace=True, random_state=0).to_numpy())
FITS = {
    "null": smf.ols("y ~ x + z * w", DATA).fit(),
    "main": smf.ols("y ~ x * z", DATA).fit(),
    "additive": smf.ols("y ~ x + z", DATA).fit(),
    "=controls": [smf.ols("y ~ z * x + w", DATA).fit()],
    "shrunken": smf.ols("y ~ x * z", DATA).fit_regularized(alpha=0.1),
}


@pytest.fixture(scope="module")
def results():
    return interaudit.audit_all(FITS, simulations=19)


def test_each_fit_is_audited_counted_or_listed(results):
    assert list(results) == ["null", "main", "=controls[0]"]
    assert (results.without_interaction, list(results.errors)) == (("additive",), ["shrunken"])
    assert results["main"] == interaudit.audit(FITS["main"], simulations=19)
    assert results.exit_code() == 3
    for text in (results.to_html(), results.to_markdown(), repr(results)):
        assert "1 fit has no interaction: additive" in text and "shrunken" in text
    assert pickle.loads(pickle.dumps(results)).to_dict() == results.to_dict()


def test_the_json_is_that_of_a_config_file_with_holm_across_models(results):
    document = json.loads(results.to_json())
    jsonschema.validate(document, SCHEMA)
    across = document["across_models"]
    deciding = [item.deciding.test.p_value for result in results.values() for item in result]
    expected = multipletests(deciding, method="holm")[1]
    assert [term["holm_p_value"] for term in across["terms"]] == pytest.approx(expected)
    assert across["expected_by_chance"] == pytest.approx(0.15)


def test_the_page_opens_with_findings_and_draws_a_recurring_term(results):
    page = results.to_html()
    first = re.search(r'(?s)<table class="data overview">.*?</table>', page)[0]
    assert page.index(first) == page.index("<table")
    assert re.findall(r'href="#model-\d">(.*?)<', first) == ["main", "=controls[0]", "null"]
    assert page.count("in the models of y</p>") == 1
    ids = re.findall(r' id="([^"]*)"', page)
    assert len(ids) == len(set(ids)) and set(re.findall(r'href="#([^"]*)"', page)) <= set(ids)


def test_the_csv_has_a_row_a_term_and_no_formula_for_a_spreadsheet(results):
    rows = list(csv.DictReader(io.StringIO(results.to_csv())))
    assert [(row["model"], row["term"]) for row in rows] == [
        ("null", "z:w"),
        ("main", "x:z"),
        ("'=controls[0]", "z:x"),
        ("shrunken", ""),
    ]
    deciding = results["main"]["x:z"].deciding.test.coefficients[0]
    assert float(rows[1]["deciding_low"]) == deciding.low < 0


def test_with_nothing_to_audit_the_table_keeps_its_columns(results):
    frame = interaudit.audit_all({1: FITS["additive"]}).to_frame()
    assert frame.empty and list(frame) == list(results.to_frame())


def test_a_multiple_estimation_is_several_models():
    several = pyfixest.feols("y + w ~ x * z", DATA)
    assert len(interaudit.audit_all(several, checks=[])) == 2


def test_an_assertion_takes_many_and_needs_all_to_pass(results):
    assert list(interaudit.assert_unambiguous([FITS["null"]], checks=[])) == ["model 1"]
    for failing in (
        results,
        [results["null"], results["main"]],
        [FITS["additive"]],
        [FITS["null"], 1],
    ):
        with pytest.raises(AssertionError):
            interaudit.assert_unambiguous(failing)


@pytest.mark.parametrize(
    ("fits", "options", "message"),
    [
        ([], {}, "no fits"),
        (FITS, {"alfa": 0.1}, "Did you mean"),
        (FITS, {"alpha": 2}, "alpha must"),
    ],
)
def test_what_is_wrong_for_all_is_said_once(fits, options, message):
    with pytest.raises(interaudit.InputError, match=message):
        interaudit.audit_all(fits, **options)


def killed():
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.skipif(os.name != "posix", reason="needs signals and fork")
def test_a_killed_process_costs_only_its_own_job(monkeypatch):
    monkeypatch.setattr("interaudit.support.process.cores", lambda: 2)
    assert dict(side_by_side([int, killed, str, list], [])) == {0: 0, 1: None, 2: "", 3: []}


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_workers_end_with_a_parent_that_is_killed():
    code = """
import os, time
from interaudit.support import process, workers
process.cores = lambda: 2
def work(index):
    index and os.kill(os.getppid(), 9)
    time.sleep(600)
with workers.forked(work, 2) as results:
    list(results)
"""
    # Their output stays open for as long as any of them lives.
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=120)
    assert done.returncode == -signal.SIGKILL


CONFIG = """
[defaults]
data = "data/study.csv"
simulations = 0
[[models]]
name = "first"
formula = "y ~ z * w"
[[models]]
name = "aliased"
formula = "y ~ a * b"
"""


def test_a_lab_can_acknowledge_a_term_that_cannot_be_audited(command, tmp_path):
    (tmp_path / "data").mkdir()
    DATA.assign(a=1 * (DATA.w > 1), b=1 * (DATA.w <= 1)).to_csv("data/study.csv", index=False)
    (tmp_path / "interaudit.toml").write_text(CONFIG)
    code, output, _ = command("check", "--html", "lab.html", "--csv", "lab.csv")
    page = (tmp_path / "lab.html").read_text(encoding="utf-8")
    assert code == 3 and "Not passing: aliased." in output.splitlines()[0]
    assert page.index("Not passing: aliased.") < page.index("<table")
    assert "interaudit check data/study.csv" in page
    assert (tmp_path / "lab.csv").read_text(encoding="utf-8").count("\n") == 3
    known = '[[models.acknowledge]]\nterm = "a:b"\nverdict = "not_auditable"\nreason = "By design."'
    (tmp_path / "interaudit.toml").write_text(CONFIG + known)
    assert command("check")[0] == 0
