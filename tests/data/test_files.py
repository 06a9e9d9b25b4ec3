import gzip
import io

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st

import interaudit
from interaudit import InputError
from tests.support import ROOT, study, t, term

FORMULA = "y ~ x * g + größe"
CLEAN = study().head(60)[["y", "x", "g", "u"]].rename(columns={"u": "größe"})
TEXT = CLEAN.to_csv(index=False)
EXPECTED = term(CLEAN, FORMULA).reported.f_statistic


def audit_bytes(tmp_path, content, formula=FORMULA, **options):
    (path := tmp_path / "data.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return interaudit.audit(path, formula, checks=[], **options)


def with_cell(column, value, rows=(3,)):
    frame = CLEAN.astype(object)
    frame.loc[list(rows), column] = value
    return frame.to_csv(index=False)


SAVED_AS = {
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "semicolons and decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "utf-16": TEXT.encode("utf-16"),
    "cp1252": TEXT.encode("cp1252"),
    "byte-order mark": TEXT.encode("utf-8-sig"),
    "gzip": gzip.compress(TEXT.encode()),
    "old Mac lines": TEXT.replace("\n", "\r"),
    "title": 'Study 2, "wave 1\n\n' + TEXT,
    "empty rows": TEXT.replace("\n", "\n\n,,,\n"),
    "spaces": TEXT.replace(",", " , "),
    "trailing delimiter": TEXT.replace("\n", ",\n"),
    "R's row names": CLEAN.to_csv(),
    "write.table": CLEAN.to_csv(sep=" ", index_label=False),
    "true minus": TEXT.replace("-", "\u2212"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_text_as_people_save_it(form, tmp_path):
    result = audit_bytes(tmp_path, SAVED_AS[form])
    assert result.interactions[0].reported.f_statistic == pytest.approx(EXPECTED)
    assert (result.model.rows_used, result.model.rows_dropped) == (60, 0)


WRITERS = {
    "xlsx": lambda path: CLEAN.to_excel(path, index=False, startrow=2, startcol=1),
    "sav": lambda path: pyreadstat.write_sav(CLEAN, path),
    "dta": lambda path: pyreadstat.write_dta(CLEAN, path, version=15),
    "rds": lambda path: rdata.write_rds(path, CLEAN.astype({"g": "category"})),
    "parquet": CLEAN.to_parquet,
}


@pytest.mark.parametrize("kind", WRITERS)
def test_other_formats(kind, tmp_path):
    WRITERS[kind](path := tmp_path / f"data.{kind}")
    assert term(path, FORMULA).reported.f_statistic == pytest.approx(EXPECTED)
    path.write_bytes(b"not what it says")
    with pytest.raises(InputError, match="damaged"):
        term(path, FORMULA)


def test_utf8_whose_only_unusual_sign_is_a_minus(tmp_path):
    content = (
        CLEAN[["y", "x", "g"]]
        .assign(date="2024-03-05")
        .to_csv(index=False, sep="\t")
        .replace("\t-", "\t\u2212")
    )
    assert t(audit_bytes(tmp_path, content, "y ~ x * g").interactions[0].reported) == pytest.approx(
        t(term(CLEAN, "y ~ x * g").reported)
    )


def test_standard_input(command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert "60 rows used" in command("check", "-", "--formula", FORMULA, "--checks", "none")[1]


def test_sheets_must_be_chosen_when_several_fit(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as writer:
        CLEAN.head(30).to_excel(writer, sheet_name="pilot")
        CLEAN.to_excel(writer, sheet_name="main")
    with pytest.raises(InputError, match="pilot, main"):
        term(path, FORMULA)
    assert term(path, FORMULA, sheet="main").reported.f_statistic == pytest.approx(EXPECTED)


def test_spss_labels_and_declared_missing_values(tmp_path):
    coded = CLEAN.assign(
        g=CLEAN.g.map({"low": 1, "Mid": 2, "high": 3}), rating=np.arange(60) % 5 + 1.0
    )
    coded.loc[0, "rating"] = 9
    labels = {
        "g": {1: "low", 2: "Mid", 3: "high"},
        "rating": {1: "never", 5: "always", 9: "refused"},
    }
    pyreadstat.write_sav(
        coded,
        path := tmp_path / "d.sav",
        variable_value_labels=labels,
        missing_ranges={"rating": [9]},
        variable_measure={"g": "nominal"},
    )
    result = interaudit.audit(path, "y ~ rating * g", checks=[])
    assert result.model.dropped_because == {"missing rating": 1}
    assert [c.name for c in result.interactions[0].reported.coefficients] == [
        "rating:gMid",
        "rating:ghigh",
    ]


@pytest.mark.parametrize(
    ("code", "na"),
    [
        ("", []),
        ("NA", []),
        ("n/a", []),
        (".", []),
        ("#N/A", []),
        ("NULL", []),
        ("-200.0", ["-200"]),
        ("skipped", ["skipped"]),
    ],
)
def test_missing_codes_drop_the_row_and_say_so(code, na, tmp_path):
    result = audit_bytes(tmp_path, with_cell("x", code), na=na)
    assert result.model.dropped_because == {"missing x": 1}
    assert t(result.interactions[0].reported) == pytest.approx(
        t(term(CLEAN.drop(3), FORMULA).reported)
    )


def test_null_and_none_are_words(tmp_path):
    result = audit_bytes(tmp_path, TEXT.replace("low", "null").replace("Mid", "None"))
    assert result.model.rows_used == 60 and result.interactions[
        0
    ].reported.f_statistic == pytest.approx(EXPECTED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("y,x,g,größe\n", "no rows"),
        (with_cell("x", "oops", (3, 7)), "'oops' in lines 5, 9"),
        (with_cell("x", -999), "--na -999"),
        (with_cell("x", "inf"), "infinite"),
        (with_cell("g", "LOW"), "differ only in case"),
        (TEXT.replace("y,x,g,größe", "y,x,g,größe,x", 1), "More than one column"),
        (TEXT + "1,2,low,4,5,6\n", "Line 62 has more cells"),
        (TEXT + '1,2,"low\n', "never closed"),
        (TEXT + "{},{},Total (all),{}\n".format(*CLEAN.sum(numeric_only=True)), "summary"),
        (with_cell("g", "Q", (3, 9)).replace(",Q,", ',"a,', 1).replace(",Q,", ',b",'), "swallows"),
        (with_cell("x", "gone").replace("gone,", ""), "Line 5 has fewer cells"),
        (
            CLEAN.assign(y=range(60), x=["980", "1.060"] * 30, größe=1).to_csv(
                index=False, sep=";"
            ),
            "--decimal",
        ),
        (CLEAN.assign(x=["none", 10, 20] * 20).to_csv(index=False), "'none'"),
        (CLEAN.assign(x=[1, 2, 3] * 19 + [998, 999, 1]).to_csv(index=False), "--na 999"),
        (CLEAN.assign(x=[f"1,{i:03}" for i in range(60)]).to_csv(index=False), "--decimal"),
        (CLEAN.assign(x=[f"{i}%" for i in range(60)]).to_csv(index=False), "plain numbers"),
        (CLEAN.assign(x=1).to_csv(index=False), "constant"),
        (CLEAN.head(5).to_csv(index=False), "Too few rows"),
    ],
    ids=lambda value: value[-20:],
)
def test_what_could_be_misread_is_refused(content, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        audit_bytes(tmp_path, content)


def test_group_codes_that_look_like_numbers_stay_apart(tmp_path):
    content = CLEAN.assign(id=[f"1.{i % 10 + 1}" for i in range(60)]).to_csv(index=False)
    assert audit_bytes(tmp_path, content, "y ~ x * g + (1|id)").model.groups == {"id": 10}


def test_thousands_points_under_a_declared_decimal_comma(tmp_path):
    frame = CLEAN.assign(x=(1000 + 100 * CLEAN.x).round().astype(int))
    content = frame.assign(x=[f"{x:,}".replace(",", ".") for x in frame.x]).to_csv(
        index=False, sep=";", decimal=","
    )
    assert t(audit_bytes(tmp_path, content, decimal=",").interactions[0].reported) == pytest.approx(
        t(term(frame, FORMULA).reported)
    )


def test_what_r_stores_with_a_column():
    path, plain = ROOT / "tests/reference/attributes.rds", study().head(60)
    summed = term(path, "y ~ scaled * summed").reported.coefficients
    assert [c.name for c in summed] == ["scaled:summed1", "scaled:summed2"]
    assert summed[0].statistic == pytest.approx(
        t(term(plain, "y ~ x * g", contrasts="sum").reported)
    )
    assert term(path, "y ~ scaled * ranked").reported.coefficients[0].name == "scaled:ranked.L"
    assert interaudit.audit(path, "y ~ rating * region", checks=[]).model.dropped_because == {
        "missing rating": 10
    }


def test_the_users_frame_is_left_alone():
    frame = CLEAN.set_index("g")
    before = frame.copy()
    assert term(frame, FORMULA).reported.f_statistic == pytest.approx(EXPECTED)
    pd.testing.assert_frame_equal(frame, before)


@given(
    st.binary(max_size=60), st.text(',;"\t\n\r .-e019a\0é', max_size=12), st.integers(0, len(TEXT))
)
def test_arbitrary_files_give_a_result_or_a_clear_error(tmp_path_factory, raw, inserted, place):
    folder = tmp_path_factory.getbasetemp()
    for content in (raw, TEXT[:place] + inserted + TEXT[place:], TEXT[:place]):
        try:
            assert audit_bytes(folder, content).model.rows_used <= 62
        except InputError as error:
            assert "damaged" not in str(error) or content is raw
