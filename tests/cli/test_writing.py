"""What a report may replace, and what it may show."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import study

DATA = study().head(80)[["y", "x", "z", "g"]]
QUICK = ("--formula", "y ~ x * z", "--checks", "none", "--exit-zero")


@pytest.mark.parametrize(
    ("option", "name", "replaced"),
    [
        ("--markdown", "analysis.R", False),
        ("--markdown", "notes.txt", False),
        ("--json", "report.html", False),
        ("--html", "paper.docx", False),
        ("--html", "report.HTM", True),
        ("--markdown", "step_summary", True),
    ],
)
def test_a_report_replaces_only_its_own_format(command, option, name, replaced):
    DATA.to_csv("data.csv")
    Path(name).write_text("precious")
    code, _, err = command("check", "data.csv", *QUICK, option, name)
    assert (code == 0, Path(name).read_text() != "precious") == (replaced, replaced)
    assert replaced or "another format" in err


def test_figures_spare_an_input_that_has_their_captions_name(command):
    DATA.to_csv("captions.txt")
    code, _, err = command("check", "captions.txt", *QUICK, "--figures", ".")
    assert code == 2 and "is an input" in err and os.listdir() == ["captions.txt"]


def test_a_plan_can_be_run_twice(command):
    DATA.to_csv("pool.csv")
    plan = ("plan", "pool.csv", "--formula", "~ x * z", "--effect", 1, "--noise", 1, "--choose", 40)
    assert [command(*plan, "--out", name)[0] for name in ("a.csv", "a.csv", "pool.csv")] == [
        0,
        0,
        2,
    ]


@pytest.mark.parametrize(
    ("column", "cells", "formula"),
    [
        ("x", [1.5, 2.5, 3.5, "Secret"], "y ~ x * z"),
        ("g", ["Secret", "secret ", "a", "b"], "y ~ x * g"),
        ("y", ["Secret", "a", "b", "c"], "y ~ x * z"),
        ("g", ["Secret", "z", "y", "x"], "y ~ x * log(g)"),
        ("g", ["Secret", "a", "b", "c"], "y ~ x * relevel(factor(g), 'd')"),
    ],
)
def test_a_shared_report_quotes_no_cell(command, column, cells, formula):
    DATA.assign(**{column: cells * 20}).to_csv("data.csv")
    Path("interaudit.toml").write_text(
        f'[[models]]\nname = "m"\ndata = "data.csv"\nformula = "{formula}"'
    )
    code, out, _ = command("check", "--html", "a.html", "--json", "a.json", "--markdown", "a.md")
    assert code == 2 and "Secret" in out
    for name in ("a.html", "a.json", "a.md"):
        assert "ecret" not in Path(name).read_text() and "not shown" in Path(name).read_text()


def test_a_full_disk_is_named(command, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    DATA.to_csv("data.csv")
    monkeypatch.setattr(Path, "write_bytes", full)
    code, _, err = command("check", "data.csv", *QUICK, "--json", "a.json")
    assert code == 2 and "the disk is full" in err and "Create its folder" not in err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no full device")
def test_so_is_a_full_standard_output(tmp_path):
    DATA.to_csv(path := tmp_path / "data.csv")
    with Path("/dev/full").open("w") as full:
        arguments = [sys.executable, "-m", "interaudit", "check", path, *QUICK]
        done = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and done.stderr.count("\n") == 1 and "disk is full" in done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("--formula", "y ~ x * `z\x1b[2J`", "--verbose"),
        ("--formula", "y ~ x * nothing"),
        ("--formula", "y ~ x * g", "--verbose"),
        ("--formula", "y ~ x * g", "--\x1b[2J"),
        ("--formula", "y ~ x * g", "\x1b[2J"),
    ],
)
def test_control_characters_never_reach_the_terminal(command, arguments):
    DATA.rename(columns={"z": "z\x1b[2J"}).replace({"low": "l\x07ow\x9b"}).to_csv("data.csv")
    _, out, err = command("check", "data.csv", *arguments)
    assert (out or err) and not set(out + err) & set("\x1b\x07\x9b")
