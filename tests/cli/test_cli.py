import itertools
import json
import re
import shlex
import subprocess
import sys
from importlib import resources
from importlib.util import find_spec
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
import workloads

import interaudit
from interaudit.examples import EXAMPLES
from tests.support import STUDY, draw

SCHEMA = json.loads(resources.files("interaudit").joinpath("result.schema.json").read_text())
QUICK = ("--formula", "y ~ x * z", "--checks", "none")
CONFIG = """
[defaults]
checks = []
data = "../kink.csv"

[[models]]
name = "kink"
formula = "y ~ x * z"
"""
KNOWN = '[[models.acknowledge]]\nterm = "z:x"\nverdict = "{}"\nreason = "Discussed in section 4."\n'


@pytest.fixture
def kink(tmp_path):
    draw("kink").to_csv(tmp_path / "kink.csv", index=False)
    return "kink.csv"


def configured(command, text, *arguments):
    Path("lab").mkdir(exist_ok=True)
    Path("lab/models.toml").write_text(text)
    return command("check", "--config", "lab/models.toml", *arguments)


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_gives_its_verdict_in_valid_json_and_fits_a_screen(command, name):
    printed = shlex.split(command("example", name)[1])
    code, out, _ = command(*printed[1:], "--json", "out.json")
    document = json.loads(Path("out.json").read_text())
    jsonschema.validate(document, SCHEMA)
    assert document["interactions"][0]["verdict"] == EXAMPLES[name].verdict
    assert code == (EXAMPLES[name].verdict not in ("robust", "masked"))
    assert len(out.splitlines()) <= 30


def test_an_example_never_overwrites_other_data(command):
    Path("nlsy.csv").write_text("mine")
    assert command("example", "nlsy")[0] == 2 and Path("nlsy.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ((), 1),
        (("--exit-zero",), 0),
        (("--fail-on", "reversed,masked"), 0),
        (("--fail-on", "sturdy"), 2),
        (("--fail-on", ""), 2),
        (("--term", "z * x", "--robust-errors"), 1),
        (("--term", "x:q", "--exit-zero"), 2),
        (("--k", "9999"), 2),
        (("--simulations", "-1"), 2),
        (("--weights", "x"), 2),
        (("--nonsense",), 2),
        (("--alpha", "0.05", "--alpha", "0.01"), 2),
        (("--formula", "y ~ z * x"), 2),
        (("--family", "Normal"), 1),
    ],
)
def test_exit_codes(command, kink, arguments, code):
    assert command("check", kink, *QUICK, *arguments)[0] == code


def test_a_formula_without_an_interaction_is_bad_input(command, kink):
    code, out, err = command("check", kink, "--formula", "y ~ x + z")
    assert (code, out) == (2, "") and "no interaction" in err


def test_a_crash_never_looks_like_a_finding(command, kink, monkeypatch):
    monkeypatch.setattr("interaudit.api.audits.run_audit", lambda *_: 1 / 0)
    monkeypatch.delenv("INTERAUDIT_DEBUG", raising=False)
    code, _, err = command("check", kink, *QUICK, "--exit-zero")
    assert code == 3 and "Traceback" not in err


def test_json_on_standard_output_is_alone_repeatable_and_equal_to_the_api(command, kink):
    runs = [
        command("check", kink, "--formula", "y ~ x * z", "--simulations", "49", "--json", "-")
        for _ in range(2)
    ]
    assert runs[0][1] == runs[1][1] and "Ambiguous" in runs[0][2]
    assert json.loads(runs[0][1]) == interaudit.audit(kink, "y ~ x * z", simulations=49).to_dict()


@pytest.mark.parametrize(
    "paths",
    [
        ("--json", "kink.csv"),
        ("--html", "./link"),
        ("--json", "no/such/folder.json"),
        ("--html", "."),
        ("--json", "-", "--html", "-"),
    ],
)
def test_bad_destinations_are_refused_before_the_work(command, kink, monkeypatch, paths):
    Path("link").symlink_to(kink)
    before = Path(kink).read_bytes()
    monkeypatch.setattr("interaudit.api.audit", lambda *_, **__: pytest.fail("the work started"))
    assert command("check", kink, *QUICK, *paths)[0] == 2
    assert Path(kink).read_bytes() == before


def test_an_interruption_leaves_the_old_report_and_no_half_file(command, kink, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("out.json").write_text("old")
    monkeypatch.setattr(Path, "replace", interrupt)
    assert command("check", kink, *QUICK, "--json", "out.json")[0] == 130
    assert Path("out.json").read_text() == "old" and sorted(
        path.name for path in Path().iterdir()
    ) == [kink, "out.json"]


def test_an_acknowledged_finding_passes_until_its_verdict_changes(command, kink):
    assert configured(command, CONFIG)[0] == 1
    code, out, _ = configured(command, CONFIG + KNOWN.format("ambiguous"))
    assert code == 0 and "Ambiguous" in out and "section 4" in out
    code, out, _ = configured(command, CONFIG + KNOWN.format("fragile"))
    assert code == 1 and "lapsed" in out


def test_one_failing_model_does_not_lose_the_others(command, kink):
    broken = '[[models]]\nname = "broken"\nformula = "y ~ x * z"\ndata = "gone.csv"\n'
    code, out, _ = configured(
        command,
        CONFIG + broken,
        "--json",
        "all.json",
        "--html",
        "all.html",
        "--markdown",
        "all.md",
        "--exit-zero",
    )
    document = json.loads(Path("all.json").read_text())
    jsonschema.validate(document, SCHEMA)
    assert (
        code == 2
        and document["models"][0]["interactions"]
        and "gone.csv" in document["models"][1]["error"]
    )
    for text in (out, Path("all.html").read_text(), Path("all.md").read_text()):
        assert "Ambiguous" in text and "Not audited" in text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CONFIG + "alpah = 0.1", "Did you mean 'alpha'"),
        ("[models]\nname = 'a'", "double brackets"),
        ("format = 2", "Upgrade"),
        ("not toml", "TOML"),
        (CONFIG + KNOWN.replace("Discussed in section 4.", ""), "needs reason"),
    ],
)
def test_bad_config_files(command, text, cause):
    code, _, err = configured(command, text)
    assert code == 2 and cause in err


def test_designs_past_the_limits_are_refused(command, tmp_path):
    rows = range(20_000)
    Path("wide.csv").write_text(
        "y,x,a,b\n" + "".join(f"{i % 13},{i % 7},{i % 5003},{i * 7 % 4999}\n" for i in rows)
    )
    for right in ("x * factor(a)", "x * b + (1|a) + (1|b)"):
        code, _, err = command("check", "wide.csv", "--formula", f"y ~ {right}")
        assert code == 2 and "limits are" in err


def test_help_loads_no_numerical_library():
    script = (
        "import sys; from interaudit.cli import main as cli; cli.run(['--help']); "
        "print(sorted({'numpy', "
        "'pandas', 'rich'} & set(sys.modules)))"
    )
    assert subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.endswith("[]\n")


def test_python_results():
    result = interaudit.audit(STUDY, "y ~ x * z + x * g", checks=[])
    frame = result.to_frame()
    assert (
        list(frame.term) == ["x:z", "x:g"]
        and frame.reported_estimate[0] == result["x:z"].reported.coefficients[0].estimate
    )
    assert "<html" not in result._repr_html_() and "x:g" in repr(result)
    with pytest.raises(interaudit.InputError, match="Did you mean 'simulations'"):
        interaudit.audit(STUDY, "y ~ x * z", simulation=0)


def test_a_long_run_tells_a_log_how_much_is_left(command, kink, monkeypatch):
    arguments = "check", kink, "--formula", "y ~ x * z", "--simulations", 10
    assert command(*arguments)[2] == ""
    clock = itertools.count(step=8)
    monkeypatch.setattr("interaudit.cli.progress.monotonic", lambda: next(clock))
    lines = command(*arguments)[2].splitlines()
    assert 1 < len(lines) < 6
    assert re.fullmatch(r"Step \d+ of \d+\. About \d+ (s|min) left\. x:z: \w+", lines[-1])


def test_the_command_loads_no_part_of_a_library_that_it_does_not_use():
    code = (
        "import sys; from interaudit.cli.main import run\n"
        f"run(['check', {str(STUDY)!r}, '--formula', 'y ~ x * z', '--simulations', '0'])\n"
        "print('pygam' in sys.modules, 'scipy.stats' in sys.modules)\n"
        "from scipy import stats; print(stats.norm.cdf(0))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.split()[-3:] == [str(bool(find_spec("pygam"))), "False", "0.5"]


def test_terms_in_processes_give_the_results_and_page_of_one_process(tmp_path):
    columns, formula = workloads.terms(np.random.default_rng(0), 5)
    pd.DataFrame(columns).to_csv(path := tmp_path / "terms.csv", index=False)
    reports = [tmp_path / "audit.json", tmp_path / "audit.html"]
    arguments = [path, "--formula", formula, "--json", reports[0], "--html", reports[1]]
    subprocess.run([sys.executable, "-m", "interaudit", "check", *arguments], capture_output=True)
    result = interaudit.audit(path, formula)
    assert json.loads(reports[0].read_text()) == result.to_dict()
    assert reports[1].read_text(encoding="utf-8") == result.to_html()
