"""A file that is read in pieces gives the same table, or the same refusal, as one read whole."""

import numpy as np
import pytest

from interaudit.errors import InputError
from interaudit.inputs.files.columns import read_column
from interaudit.inputs.files.read import read_table
from interaudit.inputs.files.table import Reading

READING = Reading(wanted=["y", "x"])
CHANGES = {
    "nothing": {},
    "text among numbers": {40: "1.50,NA,a,TRUE,"},
    "a word among truths": {40: "1,2,a,maybe,"},
    "a late comment": {50: "1,2,a,TRUE,fine"},
    "line breaks in a cell": {20: '1,2,"' + "a long, long answer\n" * 12 + '",TRUE,'},
    "blank lines": dict.fromkeys(range(20, 35), ""),
    "empty rows at the end": dict.fromkeys(range(21, 60), ",,,,"),
    "an open quote": {30: '1,2,"a,TRUE,'},
    "a short row": {30: "1,2,a"},
    **{f"a long row at {row}": {row: "1,2,a,TRUE,,7,8"} for row in range(20, 26)},
}


def outcome(path):
    try:
        table = read_table(path, READING)
    except InputError as error:
        return str(error)
    columns = {name: read_column(table, name, READING) for name in table.names}
    return table.frame.index.tolist(), {name: repr(column) for name, column in columns.items()}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_pieces_make_no_difference(tmp_path, monkeypatch, change, ending, encoding):
    rng = np.random.default_rng(0)
    rows = [
        f"{y:.3f},{x:.3f},{'aé'[n % 2]},{str(x > 0).upper()},"
        for n, (y, x) in enumerate(rng.normal(size=(60, 2)))
    ]
    rows = [CHANGES[change].get(number, row) for number, row in enumerate(rows)]
    path = tmp_path / "data.csv"
    path.write_bytes(ending.join(["y,x,word,truth,comment", *rows]).encode(encoding))
    whole = outcome(path)
    assert isinstance(whole, str) == any(word in change for word in ("open", "short", "long row"))
    monkeypatch.setattr("interaudit.inputs.files.body.PIECE_CHARACTERS", 90)
    assert outcome(path) == whole


def test_a_byte_order_mark_is_no_part_of_a_name_whatever_follows(tmp_path):
    path = tmp_path / "data.csv"
    path.write_bytes(b"\xef\xbb\xbfy,x,town\n1,2,Z\xfcrich\n")
    table = read_table(path, READING)
    assert (table.names, table.frame.town.tolist()) == (["y", "x", "town"], ["Zürich"])
