"""What an audit hands over: a corrected model, conditional effects, a paragraph and sizes."""

import json
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
import studies
import variations

import interaudit
from benchmarks.scenarios import SCENARIOS
from interaudit.auditing.views import view_of
from interaudit.report.figures.easel import shortened
from tests.support import STUDY, audited_as_typed, draw, study, t, term

EVERYDAY = studies.FALSE | variations.FALSE
CHECKS = ["basis", "dependence", "moderation", "slopes", "influence", "scale"]
CURVED = ["quadratic", "kink", "step", "skewed", "likert", "curved-control", "three-way"]
CURVED += ["binary-moderator", "median-splits", "logistic", "items-dependent", "50-clusters"]
CURVED += ["two-way-fixed-effects", "ordinal", "imputations", "missing-main-effect"]
OTHER = ["omitted-moderation", "missing-slope", "log-scale", "floor", "one-wild-row", "straight"]


def cases():
    for name in (*CURVED, *OTHER):
        scenario = SCENARIOS[name]
        for seed, effect in enumerate((0, 0, scenario.effect)):
            options = {"terms": [scenario.term], **scenario.options}
            yield name, draw(name, effect, seed), scenario.formula, options
    for name in ("forgotten_subjects", "trials_taken_for_people", "slopes_differ_by_firm"):
        own = EVERYDAY[name]
        for seed in range(3):
            yield name, own.draw(np.random.default_rng(seed)), own.formula, own.options


@pytest.fixture(scope="module")
def audits():
    return [
        (data, options, interaudit.audit(data, formula, checks=CHECKS, **options))
        for _, data, formula, options in cases()
    ]


def test_fitted_as_printed_the_corrected_model_does_what_the_audit_said(audits):
    corrected = [(d, o, r.interactions[0]) for d, o, r in audits if r.interactions[0].corrected]
    ambiguous = [r.interactions[0] for *_, r in audits if r.interactions[0].verdict == "ambiguous"]
    assert len(corrected) > 35 and np.mean([bool(i.corrected) for i in ambiguous]) > 0.85
    for data, options, item in corrected:
        again = audited_as_typed(data, item.corrected, item.term)
        if item.suggested_formula:
            same = interaudit.audit(data, item.suggested_formula, checks=[], **options)[item.term]
            assert same.reported == again.reported
        assert t(again.reported) == pytest.approx(t(item.corrected.test), abs=1e-3)
        lost = item.verdict in ("ambiguous", "fragile")
        assert (again.verdict == "not_detected") == lost and again.verdict != "reversed"


def test_no_sentence_contradicts_the_numbers_beside_it(audits):
    for *_, result in audits:
        item, text = result.interactions[0], result.summary(verbose=True)
        said = " ".join([item.sentence, *item.next_steps, result.paragraph(item.term) or ""])
        assert not re.search(r"p = –|\bnan\b|\bNone\b|\byours?\b|[{}]", f"{said} {text}")
        for clause, p in re.findall(r"([^.:]*)\(p (?:=|<) (\.\d+|1\.00)\)", item.sentence):
            if re.search(r"not significant|is lost|no significant|too thin", clause):
                assert float(p) >= 0.05, item.sentence
            elif re.search(r"remains|holds|appears|other way", clause):
                assert float(p) <= 0.05, item.sentence
        if item.reason in ("explained", "indistinguishable"):
            assert item.overlap > 0.01 and not item.adjusted.significant(0.05)
        else:
            assert "independently" not in said
        assert item.verdict != "fragile" or not item.deciding.test.significant(0.05)
        if (
            item.two_step.significant(0.05) != item.adjusted.significant(0.05)
            and item.overlap
            and item.overlap < 1
        ):
            assert item.disagreement in result.paragraph(item.term)


@pytest.mark.parametrize(
    "name", ["quadratic", "logistic", "50-clusters", "mixed-unequal-noise", "ordinal"]
)
def test_the_corrected_model_comes_back_from_statsmodels(name):
    scenario = SCENARIOS[name]
    result = interaudit.audit(draw(name, seed=1), scenario.formula, checks=[], **scenario.options)
    fitted, ours = result.corrected_model("x:z"), result["x:z"].corrected.test.coefficients[0]
    assert fitted.params["x:z"] == pytest.approx(ours.estimate, abs=1e-3)
    assert fitted.bse["x:z"] == pytest.approx(ours.std_error, rel=0.01)


EMMEANS = [
    ("y ~ x * z + x * h", "lm({}, d)", {}),
    ("y ~ poly(x, 2) * z", "lm({}, d)", {}),
    ("y ~ h * x", "lm({}, d)", {}),
    ("y ~ g * h", "lm({}, d)", {}),
    ("y ~ x * z * h", "lm({}, d)", {"terms": ["x:z:h"]}),
    ("y ~ z * x + u", "lm({}, d)", {"focal": "x"}),
    ("yes ~ x * h", "glm({}, binomial, d)", {"family": "binomial"}),
    ("y ~ x * z + (1 + x|subject)", "lmerTest::lmer({}, d)", {}),
]


def emmeans_call(effects, effect):
    at = ", ".join(f"{k} = {v!r}" for k, v in {effects.by: effect.value, **effect.within}.items())
    if effect.contrast is None:
        return f'emtrends(fit, ~ 1, var = "{effects.of}", at = list({at}), delta.var = 1e-6)'
    levels = ", ".join(map(repr, effect.contrast.split(" vs ")))
    return f"pairs(emmeans(fit, ~ {effects.of}, at = list({at}, {effects.of} = c({levels}))))"


@pytest.mark.skipif(shutil.which("Rscript") is None, reason="R is not installed")
def test_reported_effects_are_those_of_emmeans():
    lines, ours = [], []
    for formula, call, options in EMMEANS:
        effects = interaudit.audit(STUDY, formula, checks=[], **options).interactions[0].effects
        lines.append(f"fit <- {call.format(formula)}")
        lines += [f"show({emmeans_call(effects, effect)})" for effect in effects.at]
        ours += [list(vars(effect.reported).values())[:3] for effect in effects.at]
    start = (
        f"if (!require(emmeans)) quit(status = 7); d <- read.csv({json.dumps(str(STUDY))})\n"
        'emm_options(lmer.df = "satterthwaite")\n'
        'show <- function(e) cat(unlist(as.data.frame(confint(e))[c(2, 5, 6)]), "\\n")\n'
    )
    done = subprocess.run(
        ["Rscript", "-"], input=start + "\n".join(lines), capture_output=True, text=True
    )
    if done.returncode == 7:
        pytest.skip("emmeans is not installed")
    theirs = np.array(done.stdout.split(), dtype=float).reshape(-1, 3)
    assert len(ours) > 25 and np.abs(ours - theirs).max() < 1e-3


def test_the_significant_region_ends_where_the_interval_touches_zero():
    data = draw("clean", 0.3)
    effects = term(data).effects
    fitted, (low, high) = (
        smf.ols("y ~ x * z", data).fit(),
        effects.curves[0].reported.pointwise[-1],
    )
    assert fitted.t_test(f"x + {low} * x:z = 0").pvalue == pytest.approx(0.05, abs=0.003)
    assert high < data.z.max() and effects.significant == effects.curves[0].adjusted.significant


def test_a_curve_alone_gives_a_flat_adjusted_effect():
    data = pd.concat([draw("weak-curve", seed=seed) for seed in range(30)])
    low, _, high = term(data.assign(y=data.y + data.x**2)).effects.at
    assert high.reported.estimate - low.reported.estimate > 1.5
    assert abs(high.adjusted.estimate - low.adjusted.estimate) < 0.15


def test_an_effect_that_is_no_product_gets_its_flexible_curve():
    x, z, noise = np.random.default_rng(0).uniform(-2, 2, (3, 1500))
    data = pd.DataFrame({"x": x, "z": z, "y": x * z**2 + noise})
    curve = term(data, checks=["tensor"]).effects.curves[0]
    assert curve.flexible.estimate == pytest.approx(np.square(curve.values), abs=0.35)


def test_an_effect_that_fixed_effects_absorb_is_given_by_its_change():
    data = EVERYDAY["regional_year_shocks"].draw(np.random.default_rng(0))
    for formula in ("y ~ z * x | state", "y ~ z * x + factor(state)"):
        assert term(data, formula).effects.of == "x"
        assert term(data, formula, focal="z").effects.relative_to is not None


def test_the_lines_of_the_readings_are_each_models_predictions():
    data = study()
    result = interaudit.audit(data, "y ~ x * z + u + h", checks=[])
    panel, without = (own.panels[0] for own in view_of(result._audit, "x:z", 0.05).readings)
    fitted, first = smf.ols("y ~ x * z + u + h", data).fit(), without.lines[0]
    for line, other in zip(panel.lines, without.lines, strict=True):
        expected = [
            fitted.predict(data.assign(**{panel.focus: v}, **line.settings)).mean()
            for v in line.grid
        ]
        assert line.fitted == pytest.approx(expected, abs=1e-6)
        inside = (line.grid > first.grid[0]) & (line.grid < first.grid[-1])
        gaps = (other.fitted - np.interp(line.grid, first.grid, first.fitted))[inside]
        assert np.ptp(gaps) < 0.02  # without the term, the lines are parallel


def test_labels_stay_apart_when_they_are_shortened():
    for labels in (
        ["treatment group A", "treatment group B"],
        [f"{'a' * 9}{n}{'b' * 9}" for n in range(3)],
    ):
        assert len(set(shortened(labels, 8))) == len(labels)


def test_figures_and_frames_for_a_paper(tmp_path):
    result = interaudit.audit(draw("kink"), "y ~ x * z", simulations=19, checks=["simulation"])
    paths = result.save_figures(tmp_path / "figures")
    starts = {path.suffix: path.read_bytes()[:4] for path in paths}
    assert starts[".pdf"] == b"%PDF" and starts[".png"] == b"\x89PNG" and len(paths) >= 13
    assert len(result.effects_frame()) == 3 and "corrected" in set(result.coefficients_frame().test)
    assert set(result.checks_frame().check) == set(result["x:z"].checks)
    for words in ("1,000 observations", "t(996)", "HC3", result["x:z"].corrected.formula):
        assert words in result.paragraph("x:z")
    assert "with splines for x and z, and" in result.paragraph("x:z")


def test_more_subjects_cannot_settle_a_term_of_items():
    formula = SCENARIOS["items-dependent"].formula
    items = (term(draw("items-dependent", seed=seed), formula) for seed in range(9))
    item = next(item for item in items if item.verdict == "ambiguous")
    assert item.needed.groups["subject"] is None and item.needed.groups["item"] > 60
    assert "subject alone cannot" in " ".join(item.next_steps)


@pytest.mark.parametrize(
    ("computed", "stored"),
    [
        ("x * z + x * ave(z, id)", "x * z + x * between"),
        ("x * z + x * ave(z, name)", "x * z + x * between"),
        ("x * ave(z, id) + z", "x * between + z"),
        ("x * I(z - ave(z, name)) + x * ave(z, name)", "x * within + x * between"),
        ("x * z + x * I(z / u)", "x * z + x * ratio"),
        ("x * I(z > u) + z", "x * above + z"),
    ],
)
def test_variables_that_share_a_column_act_as_stored_columns_do(computed, stored):
    rng, person = np.random.default_rng(0), np.repeat(np.arange(40), 10)
    x, z, noise, u = rng.normal(size=(4, 400))
    z += rng.normal(size=40)[person] + x / 2
    data = pd.DataFrame({"x": x, "z": z, "u": np.exp(u / 3), "id": person, "y": x * z + noise})
    between = data.groupby("id").z.transform("mean")
    data = data.assign(name="p" + data.id.astype(str), between=between, within=z - between)
    data = data.assign(ratio=z / data.u, above=z > data.u)

    def figures(formula):
        item = interaudit.audit(data, f"y ~ {formula}", checks=["reliability"]).interactions[0]
        effects = [(own.reported.estimate, own.adjusted.estimate) for own in item.effects.at]
        return [*np.ravel(effects), item.checks["reliability"].details.get("retained", 0)]

    assert figures(computed) == pytest.approx(figures(stored), abs=1e-3)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * z | pair", {"cluster": "pair"}),
        ("y ~ x * z | pair", {}),
        ("y ~ x * z + (1 | pair)", {}),
        ("y ~ x * z", {"cluster": ["pair", "batch"]}),
    ],
)
def test_the_statsmodels_result_has_the_reports_errors(formula, options):
    data = draw("quadratic")
    data = data.assign(pair=data.index // 2, batch=data.index % 13)
    result = interaudit.audit(data, formula, checks=[], **options)
    test, fitted = result["x:z"].corrected.test, result.corrected_model("x:z")
    assert fitted.bse["x:z"] == pytest.approx(test.coefficients[0].std_error)
    assert fitted.pvalues["x:z"] == pytest.approx(test.p_value, rel=1e-3)
