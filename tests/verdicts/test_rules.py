"""Both sides of every rule and threshold, on plain numbers. benchmarks/mutate_rules.py shows it."""

from dataclasses import replace
from statistics import NormalDist

import pytest

from interaudit.results import CheckName, Interaction, Reason, ShiftTest, TermTest, Verdict
from interaudit.verdicts import rules
from interaudit.verdicts.evidence import (
    Alternative,
    Edit,
    Failed,
    Fate,
    Finding,
    Measurements,
    Overlap,
    Trial,
)

ALPHA = 0.05
FOUND, NOT_FOUND = TermTest(0.049), TermTest(0.05)
RELATED, UNRELATED = Overlap(0.6, 0.05, 0.1), Overlap(0.04, 0.05, 0.1)
HOLDS = Measurements(
    reported=FOUND,
    adjusted=FOUND,
    shift=ShiftTest(0.5, 0.0),
    overlap=UNRELATED,
    straight=TermTest(0.01),
    straight_plain_p_value=0.01,
)
LOST = replace(HOLDS, adjusted=NOT_FOUND)
CURVED = replace(LOST, overlap=RELATED, shift=ShiftTest(0.01, 0.9))
LOST_STRAIGHT = {"straight": TermTest(0.05), "straight_plain_p_value": 0.05}


def p_of(z):
    return 2 * NormalDist().cdf(-z)


def overlap(*numbers, **more):
    return {"overlap": Overlap(*numbers, **more)}


def shift(p_value, explained):
    return {"shift": ShiftTest(p_value, explained)}


def wider(times, z=1.9):
    """Robust errors that are so many times the plain ones."""
    return {"straight": TermTest(p_of(z)), "straight_plain_p_value": p_of(z * times)}


NOT_DETECTED, MASKED = "not_detected not_significant", "masked hidden_by_curves"
ROBUST, PASSED = "robust survives_curves", "not_applicable nothing_to_smooth"
EXPLAINED, UNDECIDED = "ambiguous explained", "ambiguous indistinguishable"
REVERSED, BORDERLINE = "reversed sign_change", "fragile borderline"
UNREPORTED, FACTORS = {"reported": NOT_FOUND}, {"has_curves": False}
DEPENDENT, LONE = {"dependent": True} | LOST_STRAIGHT, {"lone_cluster": True} | LOST_STRAIGHT
COMPLETED = {"completed": True} | LOST_STRAIGHT

DECISIONS = [
    (HOLDS, {}, ROBUST),
    (LOST, {}, BORDERLINE),
    (CURVED, {}, EXPLAINED),
    # Not significant as reported
    (HOLDS, UNREPORTED | shift(0.049, -2), MASKED),
    (HOLDS, UNREPORTED | shift(0.05, -2), NOT_DETECTED),
    (HOLDS, UNREPORTED | shift(None, None), NOT_DETECTED),
    (CURVED, UNREPORTED, NOT_DETECTED),
    (LOST, UNREPORTED | {"circular": True}, NOT_DETECTED),
    # No adjusted test
    (LOST, {"circular": True, "overlap": None}, "fragile regression_to_mean"),
    (LOST, {"overlap": None}, UNDECIDED),
    (LOST, FACTORS | {"overlap": None}, PASSED),
    # Dependent rows, and a lone cluster
    (LOST, DEPENDENT, "fragile dependence"),
    (LOST, LOST_STRAIGHT, BORDERLINE),
    (HOLDS, DEPENDENT, ROBUST),
    (LOST, DEPENDENT | {"straight": TermTest(0.049)}, BORDERLINE),
    (CURVED, DEPENDENT | shift(0.01, 0.5), EXPLAINED),
    (CURVED, DEPENDENT | shift(0.01, 0.49), "fragile dependence"),
    (CURVED, DEPENDENT | shift(0.05, 0.9), "fragile dependence"),
    (LOST, LONE, "fragile single_group"),
    (HOLDS, LONE, ROBUST),
    (LOST, LONE | {"straight": TermTest(0.049)}, BORDERLINE),
    # Factors only
    (HOLDS, FACTORS, PASSED),
    (LOST, FACTORS, BORDERLINE),
    (HOLDS, FACTORS | LOST_STRAIGHT, PASSED),
    (HOLDS, FACTORS | COMPLETED, "fragile incomplete_model"),
    # Missing lower-order terms
    (HOLDS, COMPLETED, ROBUST),
    (CURVED, COMPLETED, EXPLAINED),
    (LOST, COMPLETED, "fragile incomplete_model"),
    (LOST, COMPLETED | {"straight_plain_p_value": 0.049}, BORDERLINE),
    (LOST, COMPLETED | {"straight": TermTest(0.049)}, "fragile incomplete_model"),
    (LOST, COMPLETED | {"straight": TermTest(0.049), "reported_is_robust": True}, BORDERLINE),
    # The sign
    (HOLDS, shift(0.01, 1.01), REVERSED),
    (HOLDS, shift(0.01, 1.0), ROBUST),
    (HOLDS, shift(None, None), ROBUST),
    (CURVED, shift(0.01, 1.5), EXPLAINED),
    (HOLDS, {"completed": True, "opposes_reported": True}, REVERSED),
    (HOLDS, {"completed": True}, ROBUST),
    (HOLDS, {"opposes_reported": True}, ROBUST),
    # Curves must move the estimate down, and the predictors must depend on each other
    (CURVED, shift(0.01, 0.01), EXPLAINED),
    (CURVED, shift(0.01, 0.0), UNDECIDED),
    (CURVED, shift(0.05, 0.9), UNDECIDED),
    (CURVED, {"overlap": UNRELATED}, BORDERLINE),
    (CURVED, overlap(0.04, 0.05, 0.1, predicted=True), EXPLAINED),
    (CURVED, overlap(0.0101, 0.001, 0.002), EXPLAINED),
    (CURVED, overlap(0.01, 0.001, 0.002, predicted=True), BORDERLINE),
    (CURVED, overlap(0.101, 0.05, 0.1), EXPLAINED),
    (CURVED, overlap(0.1, 0.05, 0.1), BORDERLINE),
    (CURVED, overlap(0.51, 0.1, 0.9), EXPLAINED),
    (CURVED, overlap(0.49, 0.1, 0.9), BORDERLINE),
    (CURVED, overlap(0.81, 0.4, 0.9), EXPLAINED),
    (CURVED, overlap(0.79, 0.4, 0.9), BORDERLINE),
    (LOST, overlap(0.151, 0.05, 0.1), UNDECIDED),
    (LOST, overlap(0.15, 0.05, 0.1), BORDERLINE),
    (LOST, overlap(0.3, 0.2, 0.4), BORDERLINE),
    # Unequal noise
    (LOST, wider(1.11), "fragile robust_errors"),
    (LOST, wider(1.09), BORDERLINE),
    (LOST, {"straight_plain_p_value": 0.0, "straight": TermTest(0.05)}, "fragile robust_errors"),
    (LOST, wider(1.5, z=2.0), BORDERLINE),
    (LOST, wider(1.5, z=1.2), BORDERLINE),
    (LOST, wider(1.5) | {"reported_is_robust": True}, BORDERLINE),
    (LOST, wider(1.5) | {"noise_can_differ": False}, BORDERLINE),
    (LOST, LOST_STRAIGHT | {"overdispersed": True}, "fragile robust_errors"),
    (LOST, {"overdispersed": True}, BORDERLINE),
]


def decision(text):
    verdict, reason = text.split()
    return Verdict(verdict), Reason(reason)


@pytest.mark.parametrize(("measured", "changes", "expected"), DECISIONS)
def test_the_verdict_before_the_checks(measured, changes, expected):
    assert rules.decide(replace(measured, **changes), ALPHA) == decision(expected)


@pytest.mark.parametrize(
    ("before", "after", "p_value", "turned", "expected"),
    [
        (30.0, 2.0, 0.049, False, Fate.HOLDS),
        (3.0, 2.0, 0.049, True, Fate.TURNED),
        (2.0, 1.51, 0.05, False, Fate.TIPPED),
        (2.0, 1.5, 0.05, False, Fate.LOST),
        (4.0, 0.5, 0.6, True, Fate.LOST),
        (4.0, None, None, False, Fate.LOST),
    ],
)
def test_the_one_rule_for_an_alternative(before, after, p_value, turned, expected):
    tests = TermTest(0.01, before**2), TermTest(p_value, after and after**2)
    assert rules.fate(*tests, turned, ALPHA) is expected


def tried(fate, reason="scale", binding=True):
    alternative = Alternative(Reason(reason), [Edit()], binding=binding)
    return Finding(alternative=alternative, trial=Trial(Edit(), None, FOUND, NOT_FOUND, fate))


FAILED, OMITTED = Failed("no fit"), tried(Fate.LOST, "omitted_moderation")
AFTER_CHECKS = [
    (ROBUST, {}, ROBUST),
    (ROBUST, {"scale": tried(Fate.HOLDS)}, ROBUST),
    (ROBUST, {"scale": tried(Fate.LOST)}, "fragile scale"),
    (ROBUST, {"scale": tried(Fate.LOST, binding=False)}, ROBUST),
    (ROBUST, {"scale": tried(Fate.TIPPED)}, BORDERLINE),
    (ROBUST, {"scale": tried(Fate.TURNED)}, "ambiguous scale"),
    (PASSED, {"slopes": tried(Fate.LOST, "random_slope")}, "fragile random_slope"),
    (REVERSED, {"scale": tried(Fate.LOST)}, "fragile scale"),
    (MASKED, {"scale": tried(Fate.LOST)}, NOT_DETECTED),
    (EXPLAINED, {"moderation": OMITTED}, EXPLAINED),
    (UNDECIDED, {"moderation": OMITTED}, "fragile omitted_moderation"),
    *(
        (ROBUST, {name: FAILED}, "not_auditable check_failed")
        for name in ("baseline", "influence", "scale", "slopes", "moderation", "reliability")
    ),
    (ROBUST, {"hazards": FAILED}, "not_auditable check_failed"),
    (PASSED, {"slopes": FAILED}, "not_auditable check_failed"),
    (ROBUST, {"tensor": FAILED}, ROBUST),
    (EXPLAINED, {"moderation": FAILED}, EXPLAINED),
    (ROBUST, {"slopes": FAILED, "scale": tried(Fate.LOST)}, "fragile scale"),
]


@pytest.mark.parametrize(("before", "found", "expected"), AFTER_CHECKS)
def test_the_verdict_after_the_checks(before, found, expected):
    findings = {name: found.get(name, Finding()) for name in CheckName}
    assert rules.after_checks(decision(before), findings) == decision(expected)


def test_which_verdicts_say_that_there_is_an_interaction():
    assert set(filter(rules.stands, Verdict)) == {"robust", "not_applicable"}
    claims = {"robust", "not_applicable", "masked", "reversed"}
    assert set(filter(rules.is_claim, Verdict)) == claims


@pytest.mark.parametrize(
    ("terms", "code"),
    [
        ([("robust", None), ("ambiguous", None)], 0),
        ([("robust", None), ("fragile", None)], 1),
        ([("fragile", "known")], 0),
        ([("fragile", None), ("not_auditable", None)], 3),
    ],
)
def test_exit_code(terms, code):
    items = [
        Interaction("x:z", Verdict(verdict), Reason.BORDERLINE, acknowledged=note)
        for verdict, note in terms
    ]
    assert rules.exit_code(items, [Verdict.FRAGILE]) == code
