"""Tables as they are laid out for the eye, and the cells that libraries read in their own way."""

import datetime
import importlib
import sys

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import rdata

import interaudit
from interaudit import InputError
from interaudit.inputs.files.summary_rows import find_summaries
from tests.support import study, t, term

DATA = study().head(120)[["g", "x", "z", "y"]].sort_values("g").round(2).reset_index(drop=True)
NUMBERS, EXPECTED = DATA[["x", "z", "y"]], t(term(DATA).reported)


def summary(rows, *statistics):
    return rows[list(NUMBERS)].agg(list(statistics)).round(2).assign(added=1)


def by_group(join):
    return [part for name, rows in DATA.groupby("g") for part in join(name, rows)]


LAYOUTS = {
    "descriptives below": [DATA, summary(DATA, "count", "min", "skew", "max", "mean", "std")],
    "a median on top": [summary(DATA, "median"), DATA],
    "extremes alone": [DATA, summary(DATA, "min", "max")],
    "a total in the middle": [DATA[:50], summary(DATA, "sum"), DATA[50:]],
    "a total with a rate": [
        DATA.assign(x=DATA.x + 9, z=DATA.z + 9),
        summary(NUMBERS + 9, "sum").assign(y=0.3),
    ],
    "subtotals": [*by_group(lambda _, rows: (rows, summary(rows, "sum"))), summary(DATA, "sum")],
    "means above groups": by_group(lambda _, rows: (summary(rows, "mean"), rows)),
    "totals inside groups": by_group(
        lambda name, rows: (rows[:9], summary(rows, "sum").assign(g=name), rows[9:])
    ),
    "group means at the end": [DATA, *by_group(lambda _, rows: [summary(rows, "mean")])],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_summary_rows_are_named_wherever_they_stand(layout, tmp_path):
    table = pd.concat(LAYOUTS[layout], ignore_index=True)
    lines = ", ".join(map(str, np.flatnonzero(table.pop("added") == 1) + 2))
    table.to_csv(path := tmp_path / "data.csv", index=False, sep=";", decimal=",", na_rep="NA")
    with pytest.raises(InputError, match=f"^Lines? {lines}: a summary"):
        term(path)
    assert interaudit.audit(
        path, "y ~ x * z", checks=[], keep_summaries=True
    ).model.rows_used == len(table)


def test_a_subset_may_leave_summaries_out():
    table = pd.concat([DATA, summary(DATA, "sum")])
    assert t(term(table, subset="is.na(added)").reported) == pytest.approx(EXPECTED)


@pytest.mark.parametrize("seed", range(40))
def test_observations_are_not_taken_for_summaries(seed):
    rng = np.random.default_rng(seed)
    rows, digits = rng.choice([15, 60, 900]), rng.integers(0, 4)
    draws = [
        rng.normal(size=rows),
        rng.lognormal(size=rows),
        rng.poisson(0.3, rows),
        np.arange(rows) % 5,
    ]
    table = pd.DataFrame(
        {
            n: (9 * draws[rng.integers(4)] + (n == "y") * rng.normal(size=rows)).round(digits)
            for n in "yxz"
        }
    )
    table = table.assign(g=np.arange(rows) // 5).sort_values("yxzg"[seed % 4])
    table.iloc[rows // 2, 0] = np.delete(table.y, rows // 2).mean()  # filled in, as people do
    assert not len(find_summaries({n: table[n].to_numpy(float) for n in "yxz"}, table))


def workbook(tmp_path, change):
    DATA.to_excel(path := tmp_path / "data.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    change(book.active)
    book.save(path)
    return path


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    def merge(sheet):
        sheet.insert_rows(2)
        for column in "ABCD":
            sheet.merge_cells(f"{column}1:{column}2")
        for rows in DATA.groupby("g").indices.values():
            sheet.merge_cells(f"A{rows[0] + 3}:A{rows[-1] + 3}")

    found = term(workbook(tmp_path, merge), "y ~ x * z + g")
    assert t(found.reported) == pytest.approx(t(term(DATA, "y ~ x * z + g").reported))


def test_merged_cells_that_were_saved_as_text_are_refused(tmp_path):
    DATA.assign(g=DATA.g.mask(DATA.g.duplicated())).to_csv(path := tmp_path / "data.csv")
    with pytest.raises(InputError, match="Fill each value down"):
        term(path, "y ~ x * z + g")


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [("XFD1048576", "x", "XFD1048576 lies far"), ("D9", "#DIV/0!", "'#DIV/0!' in row 9")],
)
def test_a_stray_cell_and_a_failed_formula_are_named(place, value, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        term(workbook(tmp_path, lambda sheet: sheet.__setitem__(place, value)))


@pytest.mark.parametrize("kind", ["sav", "xpt", "xlsx"])
def test_a_duration_can_pass_24_hours(kind, tmp_path):
    data = DATA.assign(z=((DATA.z - DATA.z.min()) * 50_000).round())

    def as_times(sheet):
        for row, seconds in enumerate(data.z, 2):
            sheet.cell(row, 3, seconds / 86_400).number_format = "h:mm:ss"

    path = workbook(tmp_path, as_times) if kind == "xlsx" else tmp_path / f"data.{kind}"
    if kind != "xlsx":
        write = pyreadstat.write_sav if kind == "sav" else pyreadstat.write_xport
        write(data, path, variable_format={"z": "TIME8"})
    ours, theirs = (term(own).reported.coefficients[0].estimate for own in (path, data))
    assert ours == pytest.approx(theirs)


@pytest.mark.parametrize(
    "form", ["%d-%b-%y", "%d%b%Y", "%b %d, %Y", "%A, %B %d, %Y", "%d %B %Y 14:30", "%d.%m.%Y"]
)
def test_dates_as_text_are_refused_with_the_call_that_reads_them(form, tmp_path):
    days = DATA.assign(z=np.random.default_rng(0).integers(18_600, 18_900, 120))
    texts = [
        (datetime.date(1970, 1, 1) + datetime.timedelta(d)).strftime(form) for d in days.z.tolist()
    ]
    days.assign(z=texts).to_csv(path := tmp_path / "data.csv")
    call = f"as.Date(z, '{form.removesuffix(' 14:30')}')"
    with pytest.raises(InputError, match="holds dates") as refusal:
        term(path)
    assert call in str(refusal.value)
    assert t(term(path, f"y ~ x * {call}").reported) == pytest.approx(t(term(days).reported))


@pytest.mark.parametrize("name", ["_Imputation_", "_IMPUTAT", "X_Imputation_"])
def test_the_imputations_of_sas_are_no_people(name):
    stacked = pd.concat(
        DATA.assign(x=DATA.x + n * (DATA.index < 9), **{name: n}) for n in (1, 2, 3)
    )
    model = interaudit.audit(stacked, "y ~ x * z", checks=[]).model
    assert (model.rows_used, model.imputations) == (120, 3)


def test_zstd_and_arrow_streams(tmp_path):
    zstd = importlib.import_module(
        "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
    )
    rdata.write_rds(packed := tmp_path / "data.rds", NUMBERS, compression=None)
    packed.write_bytes(zstd.compress(packed.read_bytes()))
    table = pa.Table.from_pandas(NUMBERS)
    with pa.ipc.new_stream(stream := tmp_path / "data.arrow", table.schema) as writer:
        writer.write_table(table)
    assert [t(term(path).reported) for path in (packed, stream)] == pytest.approx([EXPECTED] * 2)


def test_an_unused_column_in_another_encoding_stops_nothing(tmp_path):
    notes = NUMBERS.assign(note=pd.Series(["cafe"] * 120, dtype=object))
    rdata.write_rds(path := tmp_path / "data.rds", notes, compression=None)
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert t(term(path).reported) == pytest.approx(EXPECTED)
