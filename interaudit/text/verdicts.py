"""Each verdict in plain words, with what to do next. Every report format shows these sentences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from interaudit.results import (
    CheckName,
    Corrected,
    Deciding,
    Effects,
    Interaction,
    Needed,
    Reason,
    Standpoint,
    Status,
    Step,
    TermTest,
    Verdict,
)
from interaudit.text.checks import MODULES
from interaudit.text.checks.parts import Wording
from interaudit.text.effects import two_scales
from interaudit.text.phrases import listing, number, p_text, percent, shell_word
from interaudit.text.plan import sizes
from interaudit.text.tables import eta_text, test_text
from interaudit.verdicts.evidence import Finding, Measurements, Skipped
from interaudit.verdicts.rules import OVERTURNING, is_claim, stands, unfinished
from interaudit.verdicts.thresholds import MOST_OF_TERM

LARGE_LOSS, NOTABLE_SHARE = 1 / 3, 0.1
ALIASED = (
    "The term repeats other columns of the model, so it has no estimate of its own. Look for empty "
    "cells of the design, or for predictors that determine each other, and remove one. Center "
    "any variable that lies very far from zero."
)
NO_ROWS_THERE = (
    "The term has no estimate where it is held, since cells of the design are empty there. "
    "Choose another place, or remove --at."
)
NO_CROSSOVER = "It is not clearly a crossover, so some change of scale could remove it."
DECLARE_SPLITS = (
    "Only if a factor was cut from a measured variable: keep that column in the data, and add "
    "--split-from FACTOR=COLUMN."
)


@dataclass(frozen=True)
class Story:
    """A verdict with all that its sentences draw on."""

    verdict: Verdict
    reason: Reason
    measured: Measurements
    # The model as it was typed, and the one that decides.
    given: Deciding
    deciding: Deciding
    steps: Sequence[Step]
    errors: str
    findings: Mapping[CheckName, Finding]
    wordings: Mapping[CheckName, Wording]
    alpha: float
    # The term's variables, and those of them that have a smooth.
    variables: Sequence[str]
    smoothed: Sequence[str]
    # The smooths that imitate the term most, each with its moderators.
    curves: Sequence[tuple[str, Sequence[str]]]
    # The lower-order terms that the model lacked.
    added: Sequence[str]
    # What the user's software prints, and where it and the judged test stand.
    printed: TermTest
    standpoint: Standpoint | None
    eta_squared: Mapping[str, float] | None
    # The share of its degrees of freedom that the adjusted test keeps.
    sphericity: float
    # The variable whose effect changes its sign, then those with which it does.
    crossover: Sequence[str] | None
    # That of the link, if it is not the response's own.
    scale: str | None
    effects: Effects | None
    mixed: bool
    overdispersion: float | None
    corrected: Corrected | None
    wants_correction: bool
    # The sizes that would settle the term, and those that the study has.
    needed: Needed | None
    rows: int
    groups: Mapping[str, int]


def separated(places: Sequence[str], eventless: bool) -> str:
    where = listing(places)
    fact = f"The predictors separate the outcomes {where}: those rows are predicted perfectly"
    return (
        f"{f'There are no events {where}' if eventless else fact}, so the term runs to "
        "infinity and its test means nothing. Merge those levels with others, or remove their rows."
    )


def sentence(story: Story) -> str:
    return " ".join([_main_sentence(story), *_in_deciding_model(story), *caveats(story)])


def _in_deciding_model(story: Story) -> Iterator[str]:
    """Of a claim: the alternatives that it went through, and how much of it is left."""
    if not is_claim(story.verdict):
        return
    before, after = story.measured.reported, story.deciding.test
    p_value = p_text(after.p_value)
    if changes := [step.change for step in story.steps if step.adopted]:
        yield f"As the data call for, it was also tested {listing(changes)}, and holds ({p_value})."
    if stands(story.verdict) and not (story.deciding.scale or story.added):
        sizes = [own.estimate for test in (before, after) for own in test.coefficients]
        if len(sizes) == 2 and abs(sizes[1]) < (1 - LARGE_LOSS) * abs(sizes[0]):
            yield f"But it shrinks from {number(sizes[0])} to {number(sizes[1])}."


def caveats(story: Story) -> Iterator[str]:
    if story.scale:
        yield two_scales(story.effects, story.scale, is_claim(story.verdict), story.alpha)
    if (where := story.standpoint) and where.reported:
        judged = f"The verdict is about the term {where.averaged}. "
        yield (
            judged * (story.verdict is not Verdict.NOT_DETECTED)
            + f"The reported test ({p_text(story.printed.p_value)}) takes it {where.reported}."
        )
    if story.eta_squared:
        yield f"As reported, {test_text(story.printed)}, {eta_text(story.eta_squared)}."
    if story.added and story.verdict in (Verdict.AMBIGUOUS, Verdict.REVERSED):
        yield f"The model as given lacks {listing(story.added)}, which the reported test takes in."
    if story.measured.lone_cluster and is_claim(story.verdict):
        yield "One cluster alone carries it, so it was set against the same contrast in the others."
    if story.overdispersion and story.verdict is not Verdict.NOT_DETECTED:
        yield (
            f"The response varies {story.overdispersion:.1f} times as much as its family allows "
            "(overdispersion), so the reported errors are too small."
        )
    main = _main_sentence(story)
    held = [own.change for own in story.steps if own.test.significant(story.alpha)]
    for own in _relevant(story):
        if own.caveat and own.message not in main and (own.change not in held or own.remedy):
            yield own.caveat
    if is_claim(story.verdict) and story.crossover:
        yield (
            "It is a crossover, which no change of scale removes: the effect of "
            f"{story.crossover[0]} changes sign with {listing(story.crossover[1:])}."
        )
    elif is_claim(story.verdict) and not isinstance(story.findings[CheckName.SCALE], Skipped):
        yield NO_CROSSOVER


def _relevant(story: Story) -> list[Wording]:
    """Once a term is lost, only what went into the deciding model is worth a word."""
    if is_claim(story.verdict):
        return list(story.wordings.values())
    names = [name for name, found in story.findings.items() if found.adopted]
    names += [CheckName.BASELINE] * story.measured.circular
    if story.verdict is Verdict.NOT_DETECTED:
        found = story.measured.adjusted.significant(story.alpha)
        return [
            story.wordings[name] for name in (*[CheckName.DEPENDENCE] * found, CheckName.TENSOR)
        ]
    return [story.wordings[name] for name in (CheckName.DEPENDENCE, *names)]


def _main_sentence(story: Story) -> str:
    measured = story.measured
    reported, adjusted = p_text(measured.reported.p_value), p_text(measured.adjusted.p_value)
    rivals = (f"{name} by {':'.join(by)}" if by else name for name, by in story.curves)
    curves = f"a curved effect of {listing(rivals, 'or')}"
    overlap = percent(measured.overlap.share if measured.overlap else 1)
    also = ""
    if measured.straight_p_value >= story.alpha and not story.added:
        cause = "Dependent rows" if measured.dependent else "The audit's standard errors"
        also = f" {cause} alone bring it to {p_text(measured.straight_p_value)}."
    if story.reason is Reason.BORDERLINE and (causes := _overturning(story)):
        return f"The evidence is too thin for a small change of the model. {causes[0]}"
    match story.reason:
        case Reason.SURVIVES_CURVES | Reason.NOTHING_TO_SMOOTH:
            return _robust(story)
        case Reason.NOT_SIGNIFICANT:
            return _not_detected(story)
        case Reason.HIDDEN_BY_CURVES:
            return (
                f"The model as given shows no interaction ({reported}), but one appears once "
                f"{curves} is allowed for ({adjusted})."
            )
        case Reason.SIGN_CHANGE if story.added:
            bent = " and curves allowed" * ((measured.shift.explained or 0) > 1)
            return (
                f"With the model completed{bent}, the interaction points the other way "
                f"({adjusted})."
            )
        case Reason.SIGN_CHANGE:
            return (
                f"Once {curves} is allowed for, the interaction points the other way ({adjusted})."
            )
        case Reason.EXPLAINED:
            then = "is lost" if story.added else _moves(measured.reported, measured.adjusted)
            most = (measured.shift.explained or 0) >= MOST_OF_TERM
            does = "can account for" if most else "takes part of"
            return (
                f"A{curves[1:]} {does} this interaction: with "
                f"curves allowed, the term {then} ({adjusted}).{also}"
            )
        case Reason.INDISTINGUISHABLE if measured.overlap is None:
            return f"In these data the term is itself {curves}, so no test can tell it from one."
        case Reason.INDISTINGUISHABLE:
            return (
                f"These data cannot tell the interaction from {curves}: curves reproduce "
                f"{overlap} of the term, and with them it is not significant ({adjusted}).{also}"
            )
        case Reason.INCOMPLETE_MODEL:
            return (
                f"The model lacks {listing(story.added)}, so the reported test takes in "
                f"that effect too; the interaction beyond it is not significant ({adjusted})."
            )
        case Reason.ROBUST_ERRORS | Reason.BORDERLINE:
            return _lost_to_caution(story)
        case Reason.CHECK_FAILED:
            name = unfinished(story.findings)[0]
            return (
                f"The term holds so far ({adjusted}), but the {name} check, which could overturn "
                f"it, did not finish. {story.wordings[name].message}"
            )
        case Reason.DEPENDENCE:
            return _lost_to_dependence(story)
        case Reason.SINGLE_GROUP if measured.lone_cluster:
            return (
                "One cluster alone carries the term, and clustered errors cannot see its "
                f"own noise. Set against the same contrast in the others, it is not unusual "
                f"({adjusted})."
            )
        case Reason.REGRESSION_TO_MEAN:
            return story.wordings[CheckName.BASELINE].message
    if (measured.shift.explained or 0) > 1 and measured.adjusted.significant(story.alpha):
        return (
            f"With curves allowed, the interaction points the other way ({adjusted}), and that "
            f"does not hold either. {_overturning(story)[0]}"
        )
    return _overturning(story)[0]


def _lost_to_dependence(story: Story) -> str:
    measured, message = story.measured, story.wordings[CheckName.DEPENDENCE].message
    share = measured.shift.explained or 0
    if share < NOTABLE_SHARE or (measured.shift.p_value or 0) >= story.alpha:
        return message
    return (
        f"{message} Dependence alone brings it to {p_text(measured.straight_p_value)}, and with "
        f"curves it {_moves(measured.straight, measured.adjusted)}."
    )


def _moves(before: TermTest, after: TermTest) -> str:
    sizes = [number(own.estimate) for test in (before, after) for own in test.coefficients]
    return f"goes from {sizes[0]} to {sizes[1]}" if len(sizes) == 2 else "is lost"


def _not_detected(story: Story) -> str:
    measured, adjusted = story.measured, p_text(story.measured.adjusted.p_value)
    reported = p_text(measured.reported.p_value)
    absent = f"The model as given shows no significant interaction ({reported})."
    if (where := story.standpoint) and where.reported:
        absent = (
            f"In the model as given, the term is not significant {where.averaged} ({reported})."
        )
    if not measured.adjusted.significant(story.alpha):
        return absent
    causes = _overturning(story)
    then = f"but it does not hold. {causes[0]}" if causes else "so treat that as exploratory."
    return f"{absent} Only the adjusted test finds one ({adjusted}), {then}"


def _lost_to_caution(story: Story) -> str:
    measured, adjusted = story.measured, p_text(story.measured.adjusted.p_value)
    overlap = measured.overlap.share if measured.overlap else 1
    allowed = "overdispersion" if story.overdispersion else "unequal noise and influential rows"
    errors = f"standard errors that allow for {allowed}"
    if story.sphericity < 1 and story.reason is Reason.ROBUST_ERRORS:
        errors = "Huynh and Feldt's correction for sphericity"
    if story.reason is not Reason.ROBUST_ERRORS:
        errors = f"the audit's {story.errors}"
    if not measured.has_curves:
        return f"The term is lost under {errors} ({adjusted})."
    straight = p_text(measured.straight_p_value)
    if measured.straight_p_value >= story.alpha:
        both = f"{straight}; with curves, {adjusted}"
        return f"Even without curves, the term is lost under {errors} ({both})."
    return (
        f"The evidence is thin. Curves imitate only {percent(overlap)} of the term, too little or "
        f"too near to chance to be its cause, yet they take it from {straight} to {adjusted}."
    )


def _overturning(story: Story) -> list[str]:
    return [
        story.wordings[name].message for name, found in story.findings.items() if found.overturns
    ]


def _robust(story: Story) -> str:
    p_value = p_text(story.measured.adjusted.p_value or story.measured.reported.p_value)
    if not story.measured.has_curves:
        ran = [n for n in (CheckName.DEPENDENCE, *OVERTURNING) if n is not CheckName.BASELINE]
        passed = listing(MODULES[n].TITLE for n in ran if story.findings[n].status is Status.PASSED)
        checks = f", and passed the checks of {passed}" * bool(passed)
        return f"The interaction holds ({p_value}){checks}."
    what = "main effects" if story.smoothed else "controls"
    return f"The interaction remains when the {what} are allowed to curve ({p_value})."


def next_steps(story: Story) -> Iterator[str]:
    relevant, corrected = _relevant(story), story.corrected
    by_curves = story.reason in (Reason.EXPLAINED, Reason.INDISTINGUISHABLE)
    if story.verdict is Verdict.AMBIGUOUS and not by_curves:
        yield "Do not interpret the sign, which depends on the model."
    elif by_curves:
        yield "Report both readings, the interaction and the curved main effect."
    elif story.verdict is Verdict.REVERSED:
        yield "Do not interpret the reported sign."
    elif story.verdict is Verdict.MASKED:
        yield "Treat this interaction as exploratory until it is replicated."
    elif story.verdict is Verdict.NOT_DETECTED:
        yield from _ruled_out(story.measured, story.alpha)
    elif stands(story.verdict) and not corrected:
        which = "deciding" if story.deciding != story.given else "adjusted"
        yield f"Report the {which} test beside the original one, with the conditional effects."
    elif story.reason is Reason.CHECK_FAILED:
        yield "To have a verdict without that check, list the others in --checks."
    elif story.reason is Reason.SINGLE_GROUP and story.measured.lone_cluster:
        yield "Report the adjusted interval, or a placebo test that treats each cluster in turn."
    elif story.reason is Reason.ROBUST_ERRORS and story.overdispersion:
        yield "Look for terms that the model lacks, or use a family with a dispersion of its own."
    elif story.reason is Reason.ROBUST_ERRORS and story.sphericity < 1:
        yield "Report the test with a correction for sphericity."
    elif story.reason is Reason.ROBUST_ERRORS:
        yield "Look for outliers and unequal noise, and report robust standard errors."
    elif story.reason is Reason.BORDERLINE:
        yield "Report the interval, not one p-value, and replicate before building on it."
    if corrected:
        p_value = p_text(corrected.judged.p_value)
        yield f"Report this model ({p_value} for the term): {_typed(corrected, story.given)}"
    elif story.wants_correction:
        yield "No simple formula reaches this conclusion, so report the test that decides."
    remedies = [
        text
        for own in relevant
        for text in (
            None if corrected and own.mended_by_formula else own.remedy,
            *own.further_remedies,
        )
        if text
    ]
    yield from remedies
    where = story.standpoint
    if where and where.at and story.printed.significant(story.alpha) and not stands(story.verdict):
        options = " ".join(f"--at {shell_word(f'{name}={at}')}" for name, at in where.at.items())
        yield f"If the claim is about the term {where.reported}, audit that by adding {options}"
    if story.needed:
        yield _sizes(story, story.needed)
    if stands(story.verdict) and not story.smoothed:
        yield DECLARE_SPLITS


def _ruled_out(measured: Measurements, alpha: float) -> Iterator[str]:
    name = "adjusted" if measured.adjusted.coefficients else "reported"
    if (test := getattr(measured, name)).significant(alpha):
        yield "Do not report it as absent, nor as found until it is replicated."
    elif test.coefficients:
        low, high = min(c.low for c in test.coefficients), max(c.high for c in test.coefficients)
        what = "interval rules" if len(test.coefficients) == 1 else "coefficients' intervals rule"
        yield (
            f"Do not report it as absent: the {name} {what} out only sizes below {number(low)} "
            f"or above {number(high)}."
        )


def _typed(model: Deciding | Corrected, given: Deciding) -> str:
    """With its options, where they are not the audit's own."""
    options = " ".join(map(shell_word, model.options))
    return model.formula + f", with {options}" * bool(options and model.options != given.options)


def _sizes(story: Story, needed: Needed) -> str:
    if story.reason is Reason.EXPLAINED and needed.rows is not None and needed.rows <= story.rows:
        return (
            "The study was large enough to find an effect of the reported size four times in five."
        )
    return sizes(needed, story.rows, story.groups, "an effect of the reported size")


def remarks(story: Story) -> Iterator[str]:
    if story.deciding != story.given:
        yield f"The deciding model: {_typed(story.deciding, story.given)}"
    if story.findings[CheckName.RELIABILITY].adopted:
        yield "The figures and conditional effects make no allowance for the reliabilities."
    if story.added:
        yield (
            f"The model lacks {listing(story.added)}. The adjusted test adds that, and "
            "tests only what the term adds beyond it."
        )
    if story.standpoint and not story.standpoint.reported:
        yield f"The term lies inside a higher-order one, and is tested {story.standpoint.averaged}."
    if why := disagreement(story):
        yield why


def disagreement(story: Story) -> str | None:
    measured, alpha = story.measured, story.alpha
    adjusted, two_step = measured.adjusted.significant(alpha), measured.two_step.significant(alpha)
    if measured.adjusted.p_value is None or adjusted == two_step or not measured.has_curves:
        return None
    if adjusted and not measured.reported.significant(alpha):
        return None  # the two-step test had nothing to lose
    if adjusted:
        absorbers = "curves and random effects" if story.mixed else "curves"
        return (
            f"The two-step test loses the term and the adjusted test does not: the first step's "
            f"{absorbers} absorb part of any interaction, which the adjusted test corrects for."
        )
    lacking = (
        "rows that depend on each other"
        if measured.dependent or measured.reported_is_robust
        else "unequal noise"
    )
    why = (
        f"takes in {listing(story.added)}, which the model lacks"
        if story.added
        else f"makes no allowance for {lacking}"
    )
    if len(story.variables) > 2:
        why += ", and tries no curves that differ between groups"
    return (
        "The two-step test keeps the term and the adjusted test does not: the two-step test "
        f"{why}, and its errors take the curves as known."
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
