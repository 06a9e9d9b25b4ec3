"""Each verdict in plain words, with what to do next. Every report format shows these sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from interaudit.auditing.checks.case import Case
from interaudit.formula.syntax import Node
from interaudit.formula.values import Factor, Value
from interaudit.results import Interaction
from interaudit.text.phrases import listing, number, p_text, percent
from interaudit.verdicts.rules import unfinished

LARGE_LOSS = 0.5
CREDITED_SHARE = 0.25
DECLARE_SPLITS = (
    "If a factor was cut from a measured variable, keep that column in the data and add "
    "--split-from FACTOR=COLUMN."
)


def explain(item: Interaction, case: Case, overdispersion: float | None) -> Interaction:
    sentences = [_sentence(item, case)]
    if case.target.added and item.verdict in ("ambiguous", "reversed"):
        sentences.append(
            f"The model as given lacks {listing(case.target.added)}, which the reported test "
            "takes in."
        )
    if overdispersion and item.verdict != "not_detected":
        sentences.append(
            f"The response varies {overdispersion:.1f} times as much as its family allows "
            "(overdispersion), so only the adjusted test's errors can be trusted."
        )
    sentences += [check.caveat for check in item.checks.values() if check.caveat]
    steps = [
        *_next_steps(item, case),
        *(check.remedy for check in item.checks.values() if check.remedy),
    ]
    return replace(
        item, sentence=" ".join(sentences), next_steps=tuple(steps), notes=tuple(_notes(item, case))
    )


def _splits(sources: Mapping[str, str]) -> str:
    return listing(f"{name} looks like a split of {column}" for name, column in sources.items())


def lost_with_sources(item: Interaction, sources: Mapping[str, str]) -> Interaction:
    denials = " ".join(f"--split-from {name}=" for name in sources)
    return replace(
        item,
        sentence=(
            f"{item.sentence} This verdict uses a column outside the formula: {_splits(sources)}."
        ),
        next_steps=(*item.next_steps, f"If that is not how the factor was made, add {denials}"),
    )


def held_with_sources(
    item: Interaction, tried: Interaction, sources: Mapping[str, str]
) -> Interaction:
    declared = " ".join(f"--split-from {name}={column}" for name, column in sources.items())
    return replace(
        item,
        notes=(
            *item.notes,
            f"{_splits(sources)}. The term holds with a curve of {listing(sources.values())} too "
            f"({p_text(tried.adjusted.p_value)}).",
        ),
        next_steps=(
            *(step for step in item.next_steps if step != DECLARE_SPLITS),
            f"If that is how the factor was made, add {declared} to base the verdict on it.",
        ),
    )


def curved_variables(case: Case) -> list[str]:
    """The smooths that imitate the term most."""
    shares = case.adjusted.mimicry.shares if case.adjusted else {}
    top = max(shares.values(), default=0)
    return (
        [name for name, share in shares.items() if share > CREDITED_SHARE * top]
        or case.smoothed
        or list(case.study.lines)
    )


def _sentence(item: Interaction, case: Case) -> str:
    reported, adjusted = p_text(item.reported.p_value), p_text(item.adjusted.p_value)
    curves = f"a curved effect of {listing(curved_variables(case), 'or')}"
    single = (
        item.adjusted.coefficients[0].estimate if len(item.adjusted.coefficients) == 1 else None
    )
    if overturned := [check for check in item.checks.values() if check.overturns == item.reason]:
        return overturned[0].message
    if item.reason == "check_failed":
        name = unfinished(item.checks)[0]
        return (
            f"The term holds so far ({adjusted}), but the {name} check, which could overturn it, "
            f"did not finish. {item.checks[name].message}"
        )
    if item.verdict == "robust":
        if not case.smoothed:
            return (
                f"The interaction remains when the controls are allowed to curve ({adjusted}); "
                "its own variables are categories, which cannot."
            )
        if (lost := item.shift.explained or 0) <= LARGE_LOSS:
            return (
                f"The interaction remains when the main effects are allowed to curve ({adjusted})."
            )
        size = "" if single is None else f", to {number(single)}"
        return (
            f"The interaction remains when the main effects are allowed to curve ({adjusted}), "
            f"but it shrinks by {percent(lost)}{size}."
        )
    if item.verdict == "reversed" and case.target.added:
        return (
            "With the model completed and curves allowed, the interaction points the other way "
            f"({adjusted})."
        )
    if item.verdict == "not_applicable":
        unsteady = (
            f", though not with robust errors ({adjusted})"
            if not item.adjusted.significant(case.alpha)
            else ""
        )
        return (
            "The model has only categories, so no curve could be tested. The term is "
            f"significant as reported ({reported}){unsteady}."
        )
    if item.adjusted.p_value is None and item.verdict == "ambiguous":
        return f"In these data the term is itself {curves}, so no test can tell it from one."
    return {
        "not_significant": f"The model as given shows no significant interaction ({reported}).",
        "hidden_by_curves": (
            f"The model as given shows no interaction ({reported}), but one appears once "
            f"{curves} is allowed for ({adjusted})."
        ),
        "sign_change": (
            f"Once {curves} is allowed for, the interaction points the other way ({adjusted})."
        ),
        "explained": (
            f"{curves[0].upper()}{curves[1:]} can account for this interaction: with curves "
            "allowed, the estimate drops significantly and is no longer significant itself "
            f"({adjusted})."
        ),
        "indistinguishable": (
            f"These data cannot tell the interaction from {curves}: curves reproduce "
            f"{percent(item.overlap or 0)} of the term, and with them it is not significant "
            f"({adjusted})."
        ),
        "incomplete_model": (
            f"Without {listing(case.target.added)} as a term of its own, the reported test takes "
            f"in that effect too; the interaction beyond it is not significant ({adjusted})."
        ),
        "robust_errors": (
            "Even without curves, the term is lost under standard errors that allow for unequal "
            f"noise and influential rows ({p_text(case.straight_p_value)}). With curves, which "
            f"reproduce {percent(item.overlap or 0)} of it, {adjusted}."
        ),
        "borderline": (
            "Curves overlap with the term no more than by chance, but the evidence is too thin "
            f"to survive the adjusted test ({adjusted})."
        ),
    }[item.reason]


def _next_steps(item: Interaction, case: Case) -> Iterator[str]:
    if item.verdict == "ambiguous":
        yield (
            "Report both readings, the interaction and the curved main effect, with the "
            "adjusted estimate beside yours."
        )
        if item.suggested_formula:
            yield f"To refit with a curved main effect: {item.suggested_formula}"
        yield (
            f"Only a design that varies {listing(case.target.variables)} independently can "
            "settle it."
        )
    elif item.verdict == "reversed":
        yield (
            "Do not interpret the reported sign. Let the main effects curve, and report the "
            "adjusted estimate."
        )
    elif item.verdict == "masked":
        yield (
            "Let the main effects curve, and treat this interaction as exploratory until it is "
            "replicated."
        )
    elif item.verdict == "robust" and case.smoothed:
        yield "Report the adjusted estimate beside yours."
    elif item.verdict in ("robust", "not_applicable"):
        yield DECLARE_SPLITS
    elif item.reason == "check_failed":
        yield "To have a verdict without that check, list the others in --checks."
    elif item.reason == "incomplete_model":
        yield f"Add {listing(case.target.added)} to the model."
    elif item.reason == "robust_errors":
        yield "Look for outliers and unequal noise, and report robust (HC3) standard errors."
    elif item.reason == "borderline":
        yield (
            "Report the interval rather than the verdict of one p-value, and replicate before "
            "building on it."
        )


def _notes(item: Interaction, case: Case) -> Iterator[str]:
    alpha = case.alpha
    if case.target.added:
        yield (
            f"The model lacks {listing(case.target.added)}. The adjusted test adds that, and "
            "tests only what the term adds beyond it."
        )
    if places := list(dict.fromkeys(_places(case))):
        yield f"The term lies inside a higher-order one, so it is tested with {listing(places)}."
    if item.reported.significant(alpha) and item.adjusted.p_value is not None:
        if item.adjusted.significant(alpha) and not item.two_step.significant(alpha):
            absorbers = "curves and random effects" if case.study.outcome.mixed else "curves"
            yield (
                "The two-step test loses the term and the adjusted test does not: step one's "
                f"{absorbers} absorb part of any interaction, which the adjusted test corrects for."
            )
        elif item.two_step.significant(alpha) and not item.adjusted.significant(alpha):
            yield (
                "The two-step test keeps the term and the adjusted test does not: the two-step "
                "test assumes equal, independent noise and a complete model, and tries no "
                "curves that differ between groups."
            )


def _places(case: Case) -> Iterator[str]:
    study = case.study
    for term in study.interactions:
        variables = study.variables.of_term(term)
        if set(case.target.variables) < set(variables):
            others = [
                atoms for name, atoms in variables.items() if name not in case.target.variables
            ]
            yield from (
                _zero_of(atom, study.sample.evaluator.value(atom))
                for atoms in others
                for atom in atoms
            )


def _zero_of(atom: Node, value: Value) -> str:
    """What it means for an atom's columns to be zero."""
    if not isinstance(value, Factor):
        outside = (value.columns.min(axis=0) > 0).any() or (value.columns.max(axis=0) < 0).any()
        return f"{atom} at 0 (outside the data)" if outside else f"{atom} at 0"
    if value.baseline is not None:
        return f"{atom} at {value.baseline}"
    if isinstance(value.coding, str):
        return f"{atom} averaged over its levels"
    return f"the contrasts of {atom} at 0"
