"""A page tells one story: its sentences have the numbers of its tables, and agree with them."""

import html
import re
from functools import cache

import numpy as np
import pytest
from catalog import CURVES, FALSE, TRUE

import interaudit
from interaudit.results import Reason, Verdict
from tests.verdicts.test_reasons import (
    CASES,
    alternating,
    covariates,
    group_slopes,
    made,
    with_exact_t,
)

NUMBER = r"(?<![\w.(^])-?(?:\d[\d,]*\d|\d)?\.?\d+(?:e-?\d+)?%?(?![\w])"
P_VALUE = r"p (?:= |(?=<))((?:< )?\d?\.\d+)"
STUDIES = """forgotten_items time_series traits_taken_for_states table_with_other_interactions
    lognormal_times trimmed_response
    excess_zeros two_choice_guessing unreliable_predictors one_treated_state baseline_by_time
    low_scorers_by_time conditions_without_sphericity a_treatment_that_wears_off
    shifted_times_in_a_two_by_two real_crossover crossover_of_skewed_times ten_a_cell three-way
    median-splits imputations ordinal logistic binomial-glmm overdispersed-counts split-plot gls-ar1
    gee-binomial-ar1-with-a-clear-term cox-with-a-clear-term survey-with-a-clear-term
    zero-inflated-poisson-with-a-clear-term beta-with-a-clear-term two-way-fixed-effects
    risk-differences-with-a-clear-term""".split()  # noqa: SIM905
OTHERS = {
    "single_row": (
        made("e").assign(x=alternating(1), z=alternating(2), y=lambda d: d.y + 9 * (d.index == 3)),
        {"subset": "x * z == 0 | y > 6"},
    ),
    "single_group": (group_slopes(np.r_[3, np.zeros(11)]), {"formula": "y ~ x * z + (1|g)"}),
    "borderline": (with_exact_t(made("e", seed=3, r=0, rows=60), 2.01), {"robust_errors": True}),
    "fit_failed": (made("x > z"), {"family": "binomial"}),
    "split": (made("x * (z > 0.5) + e", u=covariates(2).x), {"formula": "y ~ x * I(z > 0.5)"}),
}


@cache
def audited(name):
    if name in CASES:
        data, options = CASES[name][0], {"formula": CASES[name][1] or "y ~ x * z"}
    elif name in OTHERS:
        data, options = OTHERS[name][0], {"formula": "y ~ x * z", **OTHERS[name][1]}
    else:
        study, rng = (FALSE | TRUE | CURVES)[name], np.random.default_rng(1)
        data = study.draw(rng, 0.0) if name in CURVES else study.draw(rng)
        options = {"formula": study.formula, **study.options}
    data = data.drop(columns=["e", "latent", "slope"], errors="ignore")
    return interaudit.audit(data, **options, simulations=99)


def text_of(markup):
    return html.unescape(re.sub(r"<[^>]+>", " ", re.sub(r"(?s)<(svg|style).*?</\1>", "", markup)))


def all_of(pattern, markup):
    return " ".join(map(text_of, re.findall(f"(?s){pattern}", markup)))


def faults_of(result):
    page = result.to_html()
    model = all_of(r'<p class="model">.*?</p>|<dl>.*?</dl>|<pre.*?</pre>', page)
    for number, part in enumerate(re.split(r'id="term-1-\d+"', page)[1:]):
        item = sorted(result, key=lambda own: list(Verdict).index(own.verdict))[number]
        tables = all_of(r'<table class="data">.*?</table>', part)
        facts = all_of(r'<table class="checks">.*?</table>', part)
        reading = all_of(r"Two readings of the same data</h3>\s*<p>([^<.]*\(p [^)]*\))", part)
        said = " ".join(
            [item.sentence, *item.next_steps, result.paragraph(item.term) or "", reading]
        )
        said = re.sub(r"interaudit [\d.]+|\(2018\)|95% CI|now [\d,]+", "", said)
        known = set(re.findall(NUMBER, re.sub(r"[(]", " ", f"{tables} {facts} {model}")))
        yield from (f"{n} is in no table" for n in re.findall(NUMBER, said) if n not in known)
        # A check's own words cannot vouch for a test of the term.
        of_term = re.sub(r"(?:over time|not describe) \(p [^)]*\)", "", said)
        yield from (f"p {p} has no row" for p in re.findall(P_VALUE, of_term) if p not in tables)
        if item.variables:
            yield from untrue_claims(item, result, said, text_of(part.split("<section>")[0]))


def untrue_claims(item, result, said, page):
    holds, effects = item.decisive.significant(0.05), item.effects
    stands = item.verdict in (Verdict.ROBUST, Verdict.NOT_APPLICABLE, Verdict.MASKED)
    claims = {
        "stands without a significant test": stands and not holds,
        "is fragile with a significant test": item.verdict is Verdict.FRAGILE and holds,
        "the readings": ("data reject Reading B" if not holds else "do not reject") in page,
        "curves": not item.has_curves
        and re.search(r"(?i)curve[sd](?! not applicable)", said + page.replace("Meier curves", "")),
        "power": "reported size" in page and not item.given.significant(0.05),
        "no next step": not item.next_steps,
        "options": re.search(r"(?<!\S)--[a-z]", said),
        "raw words": re.search(r"ave\(|levels of|jointly|\de-0", item.sentence),
        "a passed tensor": item.checks["tensor"].status == "passed"
        and item.checks["tensor"]["p_value"] < 0.05,
        "freedom": max(map(float, re.findall(r"t\(([\d.]+)\)", page)), default=0)
        > result.model.observations,
        "another model's effects": effects
        and item.decisive.p_value not in (None, item.adjusted.p_value)
        and not (effects.by_deciding or effects.scale or "no allowance for the reliab" in page),
    }
    yield from (name for name, broken in claims.items() if broken)
    for word, p in re.findall(
        rf"(not significant|is lost|significant|holds)[^.()]*[,(] ?{P_VALUE}", said
    ):
        small = p.startswith("<") or float(p) < 0.05
        if p != ".050" and small != (word in ("significant", "holds")) and "no sig" not in said:
            yield f"{word} beside p {p}"


NAMES = [*CASES, *OTHERS, *STUDIES]


@pytest.mark.parametrize("name", NAMES)
def test_sentences_agree_with_the_tables(name):
    assert not list(faults_of(audited(name)))


def test_the_corpus_has_every_verdict_and_reason():
    items = [item for name in NAMES for item in audited(name)]
    assert {item.verdict for item in items} == set(Verdict)
    # These two need other limits than the product's, and have no tests to show.
    assert set(Reason) - {item.reason for item in items} == {Reason.TOO_LARGE, Reason.CHECK_FAILED}


def test_conditional_effects_are_those_of_the_deciding_model():
    item = audited("omitted_moderation")["x:z"]
    first, *_, last = item.effects.at
    slope = (last.adjusted.estimate - first.adjusted.estimate) / (last.value - first.value)
    assert slope == pytest.approx(item.deciding.test.coefficients[0].estimate, abs=1e-6)
    assert abs(slope) < item.adjusted.coefficients[0].estimate / 3


def test_effects_on_another_scale_are_kept_apart():
    result = audited("lognormal_times")
    item = result.interactions[0]
    first, *_, last = item.effects.at
    for model, test in (("adjusted", item.adjusted), ("rescaled", item.deciding.test)):
        change = getattr(last, model).estimate - getattr(first, model).estimate
        assert change / (last.value - first.value) == pytest.approx(test.coefficients[0].estimate)
    assert "Deciding on the log(y) scale" in result.to_html()


def test_reading_b_and_the_script_have_the_cause():
    page = audited("omitted_moderation").to_html()
    assert "Without this term, with curves allowed and with x:w added" in page
    assert '<pre class="formula">y ~ x * z + w + x:w' in page
    assert "x:w" in all_of(r'<pre class="r-script">.*?</pre>', page)


def test_a_split_goes_by_its_own_name():
    result = audited("split")
    assert result.interactions[0].effects.by == "I(z > 0.5)" and " z = TRUE" not in result.to_html()
