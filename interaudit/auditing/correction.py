"""The corrected model: the plainest one whose ordinary test reaches the audit's conclusion.

Every candidate is fitted as it is printed, and an audit of it must conclude the same.

The candidates add lower-order terms and the checks' alternatives, plainest first; then squares of
the variables that bend, squares of all that imitate the term, and natural splines; then robust
errors. Where curves are the cause, the first near the deciding estimate is preferred.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, product

from interaudit.auditing.case import Case
from interaudit.auditing.deciding import Tried
from interaudit.auditing.settling import strongest_dependence
from interaudit.auditing.variants import REFIT_ERRORS, Variant
from interaudit.formula.terms import label
from interaudit.formula.values import Factor
from interaudit.results import Reason, TermTest, Verdict
from interaudit.verdicts import rules
from interaudit.verdicts.evidence import Edit, Measurements

Imitator = tuple[str, tuple[str, ...]]
SPLINE_DEGREES, MOST_PLAINER = (3, 5, 9), 4
# A curve with fewer degrees of freedom beyond its line is as good as straight.
BENT_EDF = 0.5
# A robust term needs no other model if curves move it by a smaller share.
NOTABLE_SHIFT = 0.2
# Curves are rich enough once the estimate is within this many errors of the adjusted one.
NEAR_ERRORS = 1.0
CURVED = (Reason.EXPLAINED, Reason.INDISTINGUISHABLE, Reason.SIGN_CHANGE, Reason.HIDDEN_BY_CURVES)
# What another model can mend.
MENDABLE = (
    Reason.INCOMPLETE_MODEL,
    Reason.OMITTED_MODERATION,
    Reason.RANDOM_SLOPE,
    Reason.DEPENDENCE,
    Reason.SCALE,
    Reason.CENSORING,
    Reason.REGRESSION_TO_MEAN,
    Reason.CHANGING_EFFECT,
)


def _by_curves(measured: Measurements, reason: Reason, alpha: float) -> bool:
    shift = measured.shift
    notable = (shift.p_value or 0) < alpha and abs(shift.explained or 0) > NOTABLE_SHIFT
    return reason in CURVED or (reason is Reason.SURVIVES_CURVES and notable)


def wants_correction(measured: Measurements, decision: rules.Decision, tried: Tried) -> bool:
    """A term that stands is offered a better formula, but not another family or fewer rows."""
    adopted = any(own.adopted for own in tried.findings.values()) and tried.case.formula_alone
    other_model = decision[1] in MENDABLE or (rules.stands(decision[0]) and bool(adopted))
    wanted = other_model or _by_curves(measured, decision[1], tried.case.alpha)
    return wanted and tried.test.p_value is not None


def correct(
    case: Case,
    measured: Measurements,
    decision: rules.Decision,
    tried: Tried,
    likeliest: Sequence[Imitator],
) -> Case | None:
    """The first candidate that agrees with the deciding estimate, or else with its test."""
    by_curves, farther = _by_curves(measured, decision[1], case.alpha), []
    significant = tried.test.significant(case.alpha) and decision[0] is not Verdict.FRAGILE
    for edits in _candidates(case, tried.case, likeliest):
        with suppress(*REFIT_ERRORS):
            models = [own.given.edited(*edits) for own in case.each]
            test = Case.unsettled(case.term, models).reported
            if not _agrees(test, tried.test, significant, case.alpha):
                continue
            # A plainer edit that leaves dependence is no stand-in, and its audit would add more.
            if _is_plainer(edits, tried.case) and strongest_dependence(models[0], case.term):
                continue
            if by_curves and not _is_near(test, tried.test):
                farther.append(edits)
            elif case.study.large and _only_adds_curves(edits, tried.case):
                return Case.unsettled(case.term, models)
            elif other := _audited(case, tried, models, significant):
                return other
    for edits in farther:
        with suppress(*REFIT_ERRORS):
            models = [own.given.edited(*edits) for own in case.each]
            if other := _audited(case, tried, models, significant):
                return other
    return None


def _is_plainer(edits: Sequence[Edit], deciding: Case) -> bool:
    return list(edits[:-1]) != [step[-1] for step in deciding.path]


def _only_adds_curves(edits: Sequence[Edit], deciding: Case) -> bool:
    """The deciding test had those curves already. In large data, that stands for a new audit."""
    return not (_is_plainer(edits, deciding) or edits[-1].options)


def _audited(case: Case, tried: Tried, models: Sequence[Variant], significant: bool) -> Case | None:
    specs = models[0].study.spec, tried.case.study.spec
    if len({(spec.text, repr(spec.options)) for spec in specs}) == 1:  # the deciding model itself
        return Case.unsettled(case.term, models)
    other = Case.settled(case.term, models)
    return other if other.test.significant(case.alpha) == significant else None


def _candidates(
    case: Case, deciding: Case, likeliest: Sequence[Imitator]
) -> Iterator[tuple[Edit, ...]]:
    """Ever closer to the deciding model: its alternatives, its curves, and then its errors."""
    exact = tuple(step[-1] for step in deciding.path)
    ways = [*islice((way for way in product(*deciding.path) if way != exact), MOST_PLAINER), exact]
    missing = [name for name in case.target.added if name != "the intercept"]
    curves = list(_curves(deciding, likeliest))
    errors = [{}] if deciding.study.covariance.robust else [{}, {"robust_errors": True}]
    for options, terms, way in product(errors, curves, ways):
        if way or missing or terms:
            yield (*way, Edit((*missing, *terms), options=options))


def _curves(case: Case, likeliest: Sequence[Imitator]) -> Iterator[list[str]]:
    """No curves; squares where the data bend; squares of all that imitate the term; splines."""
    two_step = case.model.ranks.two_step
    bent = {
        name
        for name, curve in two_step.smooths.curves.items()
        if two_step.step_one.edf_of(curve.layout) > BENT_EDF
    }
    imitating = list(
        dict.fromkeys([*(case.adjusted.mimicry.shares if case.adjusted else ()), *likeliest])
    )
    ladder = [([], 0), ([curve for curve in likeliest if curve[0] in bent], 2), (imitating, 2)]
    seen: list[list[str]] = []
    for curves, degree in [*ladder, *((imitating, degree) for degree in SPLINE_DEGREES)]:
        terms = [text for curve in curves if (text := _spelled(case, curve, degree))]
        if terms not in seen:
            seen.append(terms)
            yield terms


def _spelled(case: Case, curve: Imitator, degree: int) -> str | None:
    study, (name, moderators) = case.study, curve
    variable = study.variables.by_name[name]
    degree = min(degree, variable.distinct - 1)
    numeric = [atom for atom in variable.atoms if not isinstance(study.value(atom), Factor)]
    held = sum(study.block_of((atom,)).width for atom in numeric)
    if degree <= held:
        return None
    base = variable.node if variable.node.kind in ("name", "call") else f"({variable.node})"
    text = f"I({base}^2)" if degree == 2 else f"splines::ns({variable.node}, {degree})"
    if degree == 2 and not held:  # the variable behind a split has no line yet
        text = f"poly({variable.node}, 2)" if not study.sample.dropped else f"I({base}) + {text}"
    by = [label(study.variables.by_name[other].atoms[:1]) for other in moderators]
    return " * ".join([f"({text})" if by and " + " in text else text, *by])


def _pairs(test: TermTest, adjusted: TermTest) -> Iterator[tuple[float, float]]:
    """Each coefficient of both tests, in the adjusted test's errors."""
    own = {coefficient.name: coefficient.estimate for coefficient in test.coefficients}
    for coefficient in adjusted.coefficients:
        if coefficient.name in own and coefficient.std_error:
            yield own[coefficient.name] / coefficient.std_error, coefficient.statistic


def _agrees(test: TermTest, deciding: TermTest, significant: bool, alpha: float) -> bool:
    if test.p_value is None or test.significant(alpha) != significant:
        return False
    return not significant or sum(ours * theirs for ours, theirs in _pairs(test, deciding)) > 0


def _is_near(test: TermTest, adjusted: TermTest) -> bool:
    return all(abs(ours - theirs) < NEAR_ERRORS for ours, theirs in _pairs(test, adjusted))
