"""Published data with R's results.

They are other people's, so these tests skip where they are absent.
"""

import json

import pytest

import interaudit
from tests.support import ROOT, t, term

DATA = ROOT.parent / "shared/data"
CASES = json.loads((DATA / "cases.json").read_text()) if (DATA / "cases.json").exists() else {}
pytestmark = pytest.mark.skipif(not CASES, reason="the published data sets are not here")
VERDICTS = {
    "uighur": {"poly(ls, 2):wl_c": "robust", "wl_c:sn": "ambiguous"},
    "nlsy79_expect": {"ME:FE": "ambiguous"},
    "clark_golder2006": {"en_pres:proximity": "ambiguous"},
    "huddy2015": {"threat:pidentity": "robust"},
    "lexdec": {"NativeLanguage:Length": "robust"},
    "english": {"WrittenFrequency:Familiarity": "reversed"},
    "poems": {"WordLength:LogFreq": "ambiguous"},
    "esm_bringmann2013": {"sad:worry": "robust"},
}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    case = CASES[name]
    options = {key: case.get(key) for key in ("family", "link", "cluster")}
    result = interaudit.audit(
        DATA / case["file"], case["formula"], checks=["basis"], max_k=10, **options
    )
    assert result.model.rows_used == case["r"]["rows"]
    for test, tolerance in (("reported", 0.03 if "family" in case else 0.005), ("two_step", 0.05)):
        ours = {c.name: c.statistic for item in result for c in getattr(item, test).coefficients}
        for key, expected in case["r"].get(test, {}).items():
            assert ours[key] == pytest.approx(expected["statistic"], abs=tolerance)
    for key, verdict in VERDICTS.get(name, {}).items():
        assert result[key].verdict == verdict


@pytest.mark.parametrize(
    ("file", "formula", "na", "expected"),
    [
        ("AirQualityUCI.csv", "`C6H6(GT)` ~ T * RH", ["-200"], 4.0869),
        ("glbwarm.sav", "govact ~ negemot * age + posemot + ideology + gender", [], 4.1035),
        ("caschool.xlsx", "testscr ~ str * el_pct", [], 0.0530),
        ("bodea2015.dta", "lninfl ~ lvaw * FH_trans + factor(cowcode)", [], -2.8478),
    ],
)
def test_files_as_researchers_saved_them(file, formula, na, expected):
    assert t(term(DATA / file, formula, na=na).reported) == pytest.approx(expected, abs=1e-4)


def test_the_published_cause_is_named_for_remittances():
    formula = "Protest ~ remit * dict + l1gdp + l1pop + l1nbr5 + l12gr + l1migr + elec3"
    item = term(
        DATA / "remit.RData", f"{formula} | period + cowcode", ["moderation"], cluster="caseid"
    )
    assert item.reason == "omitted_moderation" and "dict moderating" in item.sentence
    assert t(item.checks["moderation"]["test"]) == pytest.approx(0.26, abs=0.05)


@pytest.mark.parametrize("name", ["uighur", "esm_bringmann2013", "nlsy79_expect"])
def test_other_measures_in_a_file_are_not_taken_for_groups(name):
    result = interaudit.audit(
        DATA / CASES[name]["file"], CASES[name]["formula"], checks=["dependence"]
    )
    assert not any(item.checks["dependence"]["found"] for item in result)
