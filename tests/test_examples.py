"""The scripts in examples/ and the commands in the manual."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from examples import compare_smoothers, reproduce_paper
from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def shell(line, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "GITHUB_STEP_SUMMARY": "summary.md"}
    return subprocess.run(
        line, shell=True, cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("table", [reproduce_paper.table_2, reproduce_paper.table_3])
def test_the_papers_tables_are_reproduced_within_monte_carlo_error(table):
    found = table()
    assert ((found.ours - found.published).abs() < 3 * found.monte_carlo_error).all(), found


def test_the_comparison_of_smoothers_runs():
    errors = (
        compare_smoothers.compare(1, conditions=[("oscillator", 0.5, 1, 2)])
        .set_index("smoother")
        .MSE
    )
    assert len(errors) == 9 and errors["Thin-plate spline"] < 1 < errors["Quadratic"]


def test_the_labs_ci_commands_pass(tmp_path):
    lab = Path(shutil.copytree(ROOT / "examples/lab", tmp_path / "lab"))
    github = [
        step.get("run", "")
        for step in yaml.safe_load((lab / ".github/workflows/interaudit.yml").read_text())["jobs"][
            "audit"
        ]["steps"]
    ]
    gitlab = yaml.safe_load((lab / ".gitlab-ci.yml").read_text())["interaction-audit"]["script"]
    commands = [line for line in [*github, *gitlab] if line.startswith("interaudit")]
    assert [shell(line, lab).returncode for line in commands] == [0, 0]
    assert "Acknowledged" in (lab / "summary.md").read_text() and (lab / "audit.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manuals_commands_code_and_links_work(page, tmp_path, monkeypatch):
    text = page.read_text()
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for code in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for line in re.findall(r"(?:^|&& )(interaudit [^&\n]*)", code, re.MULTILINE):
            done = shell(line, tmp_path)
            assert done.returncode in (0, 1), done.stderr
    for line in re.findall(r"\.venv/bin/(interaudit .*)", text):
        assert shell(line, ROOT).returncode == 0
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), {})
