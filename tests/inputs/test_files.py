import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import rdata
from hypothesis import given
from hypothesis import strategies as st

import interaudit
from interaudit import InputError
from tests.support import GRID, ROOT, study, t, term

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
        (with_cell("x", -999), "--na x=-999"),
        (with_cell("x", "inf"), "infinite"),
        (with_cell("g", "LOW"), "differ only in case"),
        (with_cell("g", "low."), "differ only in case"),
        (with_cell("g", "ｌｏｗ"), "differ only in case"),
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
        (
            CLEAN.assign(x=[1, 2, 3] * 19 + [998, 999, 1]).to_csv(index=False),
            "--na x=998 --na x=999",
        ),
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


def f_statistic(result):
    return result.interactions[0].reported.f_statistic


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return buffer.getvalue()


QUALTRICS = (
    'StartDate,y,x,g,größe\nStart Date,Score,"Age,\nin years",Group,Size\n'
    + ",".join(['"{""ImportId"":""QID1""}"'] * 5)
    + "\n"
    + CLEAN.set_axis(["2024-01-01 10:00"] * 60).to_csv(header=False)
)
STYLED = '<p\nstyle="color:rgb(1,2,3);font:Arial,Times,serif">1,2,3,4\n</p>'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.csv.bz2", bz2.compress(TEXT.encode())),
        ("d.csv.xz", lzma.compress(TEXT.encode())),
        ("d.zip", zipped(README_txt="Study 2\nBy us, in 2024", d_csv=TEXT, other_csv="a,b\n1,2")),
        ("d.xls", CLEAN.to_csv(index=False, sep="\t").encode("utf-16")),
        ("d.csv", CLEAN.assign(**{"Comments?\n(optional)": "Yes"}).to_csv(index=False).encode()),
        ("d.csv", CLEAN.assign(stimulus=STYLED).iloc[:, ::-1].to_csv(index=False).encode()),
        ("d.csv", CLEAN.assign(stimulus=STYLED).to_csv(index=False).encode()),
        ("d.csv", CLEAN.assign(image=["x" * 200_000] + [""] * 59).to_csv(index=False).encode()),
        ("d.csv", QUALTRICS.encode()),
    ],
    ids=lambda value: str(value)[:20],
)
def test_containers_and_layouts(name, content, tmp_path):
    (path := tmp_path / name).write_bytes(content)
    result = interaudit.audit(path, FORMULA, checks=[])
    assert f_statistic(result) == pytest.approx(EXPECTED) and result.model.rows_dropped == 0


def test_lines_are_counted_through_cells_that_span_several(tmp_path):
    content = pd.read_csv(io.StringIO(with_cell("x", "oops"))).assign(note="a\nb")
    with pytest.raises(InputError, match="'oops' in line 8"):
        audit_bytes(tmp_path, content.to_csv(index=False))


def test_qualtrics_questions_in_a_spreadsheet(tmp_path):
    questions = pd.DataFrame([["Start Date", "Score", "Age", "Group", "Size"]])
    rows = CLEAN.assign(StartDate="today")[["StartDate", *CLEAN]]
    pd.concat([questions.set_axis(rows.columns, axis=1), rows]).to_excel(
        path := tmp_path / "d.xlsx", index=False
    )
    result = interaudit.audit(path, FORMULA, checks=[])
    assert f_statistic(result) == pytest.approx(EXPECTED) and "Qualtrics" in result.model.notes[0]


def test_one_of_several_tables_must_be_chosen(tmp_path):
    (path := tmp_path / "d.zip").write_bytes(
        zipped(pilot_csv=CLEAN.head(30).to_csv(), main_csv=TEXT)
    )
    with pytest.raises(InputError, match=r"pilot\.csv, main\.csv"):
        term(path, FORMULA)
    assert term(path, FORMULA, sheet="main.csv").reported.f_statistic == pytest.approx(EXPECTED)
    with pytest.raises(InputError, match="no column 'y'"):
        term(GRID / "workspace.RData", "y ~ x * g", sheet="lookup")


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, lambda raw: zipped(d_csv=raw)]
)
def test_a_file_that_unpacks_past_the_limit(pack, tmp_path, monkeypatch):
    monkeypatch.setattr("interaudit.support.limits.UNPACKED_BYTES", 1000)
    content = pack(TEXT.encode())
    (path := tmp_path / ("d.zip" if content.startswith(b"PK") else "d.csv")).write_bytes(content)
    with pytest.raises(InputError, match="unpacks to more"):
        term(path, FORMULA)


def test_an_assumed_encoding_is_stated_and_can_be_set(tmp_path):
    content = TEXT.replace("low", "łatwy").encode("cp1250")
    assert "windows-1252" in audit_bytes(tmp_path, content).model.notes[0]
    result = audit_bytes(tmp_path, content, encoding="cp1250")
    assert not result.model.notes
    assert result.interactions[0].reported.coefficients[0].name == "x:głatwy"
    for encoding, cause in (("utf-8", "is not in utf-8"), ("base64", "Unknown encoding")):
        with pytest.raises(InputError, match=cause):
            audit_bytes(tmp_path, content, encoding=encoding)


@pytest.mark.parametrize("delimiter", [";", "\t", ","])
@pytest.mark.parametrize("mark", [".", ","])
def test_thousands_marks_are_never_read_as_decimal_unasked(delimiter, mark, tmp_path):
    whole = CLEAN.assign(x=1000 + 300 * CLEAN.x, y=10 * CLEAN.y, größe=10 * CLEAN.größe).round()
    whole = whole.astype({"x": int, "y": int, "größe": int})
    marked = whole.assign(x=[f"{x:,}".replace(",", mark) for x in whole.x])
    expected, other = term(whole, FORMULA).reported.f_statistic, {".": ",", ",": "."}[mark]
    content = marked.to_csv(index=False, sep=delimiter)
    with pytest.raises(InputError, match=f"--decimal {other} if it groups"):
        audit_bytes(tmp_path, content)
    assert f_statistic(audit_bytes(tmp_path, content, decimal=other)) == pytest.approx(expected)
    shown = marked.assign(y=whole.y + 0.5).to_csv(index=False, sep=delimiter, decimal=other)
    assert f_statistic(audit_bytes(tmp_path, shown)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("values", "codes", "answer"),
    [
        (range(11), [77, 88, 99], "refused"),
        (range(18, 80), [-99], "refused"),
        (range(18, 80), [-9], "refused"),
        (range(1990, 2020), [9999], "refused"),
        (range(1, 8), [9, 9, 9], "noted"),
        (range(18, 80), [-1, -1, -1], "noted"),
        (range(18, 80), [99], "read"),
        ([101, 102], [98], "read"),
        (range(98), [98, 99], "read"),
        (range(8), [-3, -2, -1] * 3, "read"),
        ([1, 3], [9, 9, 9], "read"),
        ([0, 1], [9, 9, 9], "noted"),
        ([-1, 1], [-999], "refused"),
        (range(-2, 45), [-200] * 3, "refused"),
        (range(30, 70), [0] * 9, "read"),
    ],
)
def test_numbers_that_look_like_missing_codes(values, codes, answer):
    spread = np.array(values)[np.linspace(0, len(values) - 1, 60 - len(codes)).astype(int)]
    data = CLEAN.assign(x=[*codes, *spread])
    if answer == "refused":
        with pytest.raises(InputError, match=f"--na x={codes[-1]}"):
            term(data, FORMULA)
        assert term(data, FORMULA, not_na=[f"x={code}" for code in codes])
    else:
        notes = interaudit.audit(data, FORMULA, checks=[]).model.notes
        assert any(f'na="x={codes[0]}"' in note for note in notes) == (answer == "noted")


def test_a_code_for_one_column_spares_the_subject_of_that_number(tmp_path):
    data = CLEAN.assign(id=np.repeat(range(95, 105), 6), y=[99, *CLEAN.y[1:]])
    formula = "y ~ x * g + (1|id)"
    for source in (data, path := tmp_path / "d.csv"):
        data.to_csv(path, index=False)
        with pytest.raises(InputError, match="would also remove id 99"):
            term(source, formula, na=["99"])
        for options in ({"na": ["y=99"]}, {"na": ["99"], "not_na": ["id=99"]}):
            model = interaudit.audit(source, formula, checks=[], **options).model
            assert (model.dropped_because, model.groups) == ({"missing y": 1}, {"id": 10})
    with pytest.raises(InputError, match="Did you mean 'id'"):
        term(data, formula, na=["idd=99"])


def test_padded_identifiers_stay_apart(tmp_path):
    content = CLEAN.assign(id=["001", "002", "003", "1", "2", "3"] * 10).to_csv(index=False)
    model = audit_bytes(tmp_path, content, "y ~ x * g + (1|id)").model
    assert model.groups == {"id": 6} and "leading zeros" in model.notes[0]


def test_what_else_r_can_store():
    path, plain = GRID / "odd.rds", GRID / "plain.csv"
    assert term(path, "y ~ x * big").reported.coefficients[0].estimate == pytest.approx(
        term(plain, "y ~ x * k4").reported.coefficients[0].estimate
    )
    for name, cause in (("twice", "More than one"), ("nested", "lists"), ("pair", "matrix")):
        with pytest.raises(InputError, match=cause):
            term(path, f"y ~ x * {name}")


@pytest.mark.parametrize("kind", ["pandas", "polars", "parquet", "feather"])
def test_typed_frames_equal_the_same_data_in_r(kind, tmp_path):
    data = pd.read_csv(GRID / "plain.csv")
    data = data.assign(
        site=data.k4.map({1: "1", 2: "2", 3: "10", 4: "20"}),
        region=(data.k4 % 3).map({0: "NA", 1: "EU", 2: "AS"}),
        day=pd.to_datetime(data.visit),
    )[["y", "x", "g", "site", "region", "day"]]
    if kind == "polars":
        data = pl.from_pandas(data).with_columns(pl.col("day").cast(pl.Date))
    elif kind != "pandas":
        getattr(data, f"to_{kind}")(data := tmp_path / f"d.{kind}")
    for formula in ("y ~ x * site", "y ~ x * region", "y ~ x * day"):
        expected = term(GRID / "typed.rds", formula).reported
        found = term(data, formula).reported
        assert [c.name for c in found.coefficients] == [c.name for c in expected.coefficients]
        assert found.coefficients[0].estimate == pytest.approx(expected.coefficients[0].estimate)


def test_measurements_that_are_stored_as_text_are_refused():
    with pytest.raises(InputError, match=r"as\.numeric\(amount\)"):
        term(GRID / "typed.rds", "y ~ x * amount")


def test_rounded_thirds_are_decimal_whatever_other_columns_hold(tmp_path):
    data = CLEAN.assign(
        x=(np.arange(60) % 13 / 3 + 1).round(3), y=range(60), größe=CLEAN.größe // 1
    )
    content = data.assign(race=["1", "2", "1,2"] * 20).to_csv(index=False, float_format="%g")
    assert f_statistic(audit_bytes(tmp_path, content)) == pytest.approx(
        term(data, FORMULA).reported.f_statistic
    )


def test_a_declared_decimal_mark_leaves_alone_the_columns_that_show_their_own(tmp_path):
    data = CLEAN.assign(x=(1000 + 300 * CLEAN.x).round())
    content = data.assign(x=[f"{x:,.0f}".replace(",", ".") for x in data.x]).to_csv(index=False)
    assert f_statistic(audit_bytes(tmp_path, content, decimal=",")) == pytest.approx(
        term(data, FORMULA).reported.f_statistic
    )


def test_an_unused_polars_column_that_numpy_cannot_hold():
    data = pl.from_pandas(CLEAN).with_columns(wide=pl.lit(1, pl.Int128))
    assert term(data, FORMULA).reported.f_statistic == pytest.approx(EXPECTED)
