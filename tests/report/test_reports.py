import html
import json
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser

import pandas as pd
import pyreadstat
import pytest

import interaudit
from tests.support import MODELS, STUDY, draw, study, t

NASTY = "</title><script>alert(1)</script>$a_b$|[red]\"'"
RSCRIPT = shutil.which("Rscript")


class Elements(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.found.append((tag, dict(attributes)))


def block(page, kind):
    return html.unescape(re.search(f'<pre class="{kind}">(.*?)</pre>', page, re.DOTALL)[1])


def printed_by_r(result, folder):
    script = "options(width = 999)\n" + block(result.to_html(), "r-script")
    printed = subprocess.run(
        [RSCRIPT, "-"], input=script, cwd=folder, capture_output=True, text=True, check=True
    ).stdout
    return [float(word) for word in re.findall(r"(?<= )-?\d+\.\d+(?:e[-+]\d+)?", printed)]


@pytest.fixture(scope="module")
def nasty(tmp_path_factory):
    data = study().assign(
        h=lambda d: d.h.map({"a": "a", "b": f"_{NASTY}\x1b[2J"}),
        y=lambda d: d.y + d.x * (d.h != "a"),
    )
    data.rename(columns={"x": NASTY}).to_csv(
        path := tmp_path_factory.mktemp("private") / "it's data.csv", index=False
    )
    return interaudit.audit(path, f"y ~ `{NASTY}` * h + (1|subject)", simulations=99), path


def test_the_page_is_offline_inert_and_has_no_paths_or_rows(nasty):
    result, path = nasty
    page = result.to_html()
    elements = Elements(page).found
    assert not {"script", "link", "img", "iframe"} & {tag for tag, _ in elements}
    assert all(
        value.startswith("#")
        for _, attributes in elements
        for name, value in attributes.items()
        if name.endswith(("href", "src"))
    )
    assert str(path.parent) not in page and "\x1b" not in page
    assert sum(f"{value:.4f}" in page for value in study().y) < 5
    pictures = [attributes for _, attributes in elements if attributes.get("role") == "img"]
    assert len(pictures) == page.count("<svg") >= 6 and all(
        picture["aria-label"] for picture in pictures
    )
    ids = [attributes["id"] for _, attributes in elements if "id" in attributes]
    assert len(ids) == len(set(ids))


def test_users_text_stays_text(nasty):
    result, _ = nasty
    assert NASTY in repr(result) and "\x1b" not in repr(result)
    assert NASTY in html.unescape(result.to_html())
    markdown = result.to_markdown()
    assert "<script" not in markdown and not re.search(r"(?<!\\)[$`]", markdown)
    assert {
        len(re.split(r"(?<!\\)\|", line)) for line in markdown.splitlines() if line.startswith("|")
    } == {6}


def test_the_reports_command_reproduces_it(nasty, command, monkeypatch):
    result, path = nasty
    monkeypatch.chdir(path.parent)
    words = shlex.split(block(result.to_html(), "command"))
    assert json.loads(command(*words[1:], "--json", "-")[1]) == result.to_dict()


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * z", {}),
        ("y ~ g * x", {}),
        ("y ~ g * h", {}),
        ("y ~ school * f", {}),
        ("y ~ x * z * h", {}),
        ("y ~ cut(u, 3) * I(z > 0)", {}),
        ("yes ~ x * z", {"family": "binomial"}),
    ],
)
def test_every_kind_of_term_gets_both_readings(formula, options):
    result = interaudit.audit(STUDY, formula, checks=[], **options)
    page = interaudit.audit(
        STUDY, formula, terms=[result.interactions[-1].term], simulations=19, **options
    ).to_html()
    assert (
        page.count("Reading A:") == page.count("Reading B:") >= 1
        and "Where the data are" in page
        and "nan" not in re.findall(r"\w+", page)
    )


def test_a_term_that_turns_out_to_be_a_curve_has_a_report():
    data = draw("kink").assign(post=lambda d: d.x > 0.5)
    assert "is itself a curved effect of x" in interaudit.audit(data, "y ~ x * post").to_html()


def test_findings_come_first_and_quiet_terms_fold_away():
    page = interaudit.audit(
        draw("kink").assign(w=study().u.sample(1000, replace=True, random_state=0).to_numpy()),
        "y ~ w * z + x * z",
        checks=[],
    ).to_html()
    assert page.index("z:x") < page.index("w:z") and page.count('class="quiet-term"') == 1


def test_the_size_does_not_grow_with_the_rows():
    small = draw("clean-large", 0.1)
    sizes = [
        len(interaudit.audit(data, "y ~ x * z", checks=[]).to_html())
        for data in (small, small.sample(100_000, replace=True, random_state=0))
    ]
    assert sizes[1] < 1.2 * sizes[0] < 300_000


@pytest.mark.skipif(RSCRIPT is None, reason="R is not installed")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (None, {}),
        ("y ~ np.log(u) * C(g, Sum) + x", {"weights": "w", "weight_type": "precision"}),
        ("y ~ x * z", {"cluster": "subject"}),
        ("y ~ x * z + ns(u, 3)", {"cluster": ["subject", "item"], "subset": "w > 1 & g != 'low'"}),
        ("y ~ median_split(x) * z", {"weights": "f", "weight_type": "frequency"}),
    ],
)
def test_the_r_script_gives_the_reports_numbers(nasty, formula, options):
    result, path = (
        (interaudit.audit(STUDY, formula, checks=[], **options), STUDY) if formula else nasty
    )
    numbers = printed_by_r(result, path.parent)
    for test in (result.interactions[0].reported, result.interactions[0].two_step):
        assert min(abs(number - t(test)) for number in numbers) < 0.01


@pytest.mark.skipif(RSCRIPT is None, reason="R is not installed")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * z | firm + region^year", {"cluster": ["firm", "year"]}),
        ("count ~ x * z + i(g) | firm", {"family": "poisson", "subset": "year > 2002"}),
        ("rating ~ x * z + (1 | firm)", {"family": "ordinal", "subset": "g != 'c'"}),
        ("y ~ x * z + (1 | firm)", {"ml": True}),
    ],
)
def test_the_r_script_gives_the_reported_numbers_of_other_models(tmp_path, formula, options):
    data, path = pd.read_csv(MODELS / "panel.csv"), tmp_path / "panel.sav"
    data["g"] = data.g.map({"a": 1, "b": 2, "c": 3})
    labels = {"g": {1: "a", 2: "b", 3: "c"}}
    pyreadstat.write_sav(
        data, path, variable_value_labels=labels, variable_measure={"g": "nominal"}
    )
    result = interaudit.audit(path, formula, checks=[], **options)
    numbers = printed_by_r(result, tmp_path)
    assert min(abs(number - t(result.interactions[0].reported)) for number in numbers) < 0.002
