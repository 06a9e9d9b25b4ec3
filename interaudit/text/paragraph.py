"""A results paragraph for a paper or a review."""

from collections.abc import Iterator

from interaudit.results import Effects, Interaction, Model, Run, TermTest, Verdict
from interaudit.text.effects import audited, excess_risk, less_first, value_text
from interaudit.text.phrases import counted, listing, number
from interaudit.text.tables import given_tests, interval_text, level, on_scale, test_text
from interaudit.verdicts.rules import is_claim, stands

MOST_LISTED = 4


def paragraph(item: Interaction, model: Model, run: Run) -> str | None:
    if item.verdict is Verdict.NOT_AUDITABLE:
        return None
    plain = item.term.count(":") == len(item.variables) - 1
    term = item.term.replace(":", " × ") if plain else item.term
    parts = [
        f"We tested the {term} interaction in {described(model)}. It was "
        + "; and ".join(
            f"{_state(test, run)}{f' {where}' if where else ''}, {_result(test, run)}"
            for where, test in given_tests(item)
        )
        + "."
    ]
    if item.r_squared_change is not None:
        parts.append(f"It added {number(item.r_squared_change)} to R².")
    if item.adjusted.p_value is not None:
        parts += _refits(item, run)
    parts.append(conclusion := _conclusion(item, run))
    if (changes := [step.change for step in item.steps if step.adopted]) and item.deciding:
        how = "" if all(own in conclusion for own in changes) else f" {listing(changes)},"
        state = f"{_state(item.decisive, run)}{on_scale(item.deciding.scale)}"
        parts.append(f"In the deciding model,{how} it was {state}, {_result(item.decisive, run)}.")
    if item.corrected:
        test = item.corrected.judged
        parts.append(
            f"In {item.corrected.description}, it was {_state(test, run)}, {_result(test, run)}."
        )
    if is_claim(item.verdict):
        parts.append(_effects(item, run))
    if item.effects and not item.effects.scale:
        parts += _other_scales(item.effects, run)
    return " ".join(filter(None, parts))


def _refits(item: Interaction, run: Run) -> list[str]:
    smoothed, version = item.checks["basis"]["k"], f"interaudit {run.versions['interaudit']}"
    outcome = f"{_state(item.adjusted, run)}, {_result(item.adjusted, run)}"
    if not smoothed:
        return [f"With {item.adjusted_errors} ({version}), it was {outcome}."]
    curved = listing(smoothed) if len(smoothed) <= MOST_LISTED else "the numeric predictors"
    return [
        "Because curved main effects of dependent predictors can imitate an interaction, we "
        f"refitted the model with splines for {curved}, and {item.adjusted_errors} ({version}). "
        f"The term was then {outcome}. The two-step procedure of Matuschek and Kliegl (2018), "
        "which tests the term on the residuals of an additive model, gave "
        f"{test_text(item.two_step_averaged or item.two_step)}.",
        item.disagreement or "",
    ]


def described(model: Model) -> str:
    groups = listing(f"{count:,} groups by {name}" for name, count in model.groups.items())
    sample = counted(model.observations, "observation") + (f" in {groups}" if groups else "")
    weights = f", {model.weights}" if model.weights else ""
    if model.imputations > 1:
        weights += f", in {model.imputations} imputations pooled by Rubin's rules"
    formula = " ".join(model.formula.split())
    article = "an" if model.kind[0] in "aeiou" else "a"
    return f"{article} {model.kind} ({formula}; {sample}{weights}; {model.errors})"


def _state(test: TermTest, run: Run) -> str:
    if test.p_value is None:
        return "not estimable"
    return "significant" if test.significant(run.alpha) else "not significant"


def _result(test: TermTest, run: Run) -> str:
    if len(test.coefficients) != 1:
        return test_text(test)
    one = test.coefficients[0]
    interval = f"{level(run)} CI [{number(one.low)}, {number(one.high)}]"
    return f"b = {number(one.estimate)}, {interval}, {test_text(test)}"


def _conclusion(item: Interaction, run: Run) -> str:
    """The verdict's sentence, where it says more than the tests before it."""
    if item.verdict is Verdict.NOT_DETECTED and not item.adjusted.significant(run.alpha):
        return ""
    if stands(item.verdict):
        return " ".join(item.caveats)
    return item.sentence


def _effects(item: Interaction, run: Run) -> str:
    effects = item.effects
    if not effects or len(effects.at) > MOST_LISTED or effects.at[0].within:
        return ""
    if len({own.contrast for own in effects.at}) > 1:
        return ""
    contrast = f" ({effects.at[0].contrast})" if effects.at[0].contrast else ""
    values = listing(
        f"{interval_text(own.rescaled or own.adjusted_ratio or own.adjusted)} at {effects.by} = "
        f"{value_text(own.value)}"
        for own in effects.at
    )
    ratio = None if effects.scale else effects.ratio
    subject = f"{ratio} for" if ratio else "effect of"
    contrast += less_first(effects, "over" if ratio else "less") + on_scale(effects.scale)
    return (
        f"In the {audited(effects).lower()} model, the {subject} {effects.of}{contrast}, with its "
        f"{level(run)} CI, was {values}."
    )


def _other_scales(effects: Effects, run: Run) -> Iterator[str]:
    model = audited(effects).lower()
    if (response := effects.response) and response.difference and effects.is_one_change:
        first, last = (value_text(own.value) for own in (response.at[0], response.at[-1]))
        change = response.difference.adjusted
        yield (
            f"In the {model} model, the average effect of {effects.of} on the {response.scale} "
            f"changed by {number(change.estimate)} from {effects.by} = {first} to {last}, "
            f"{level(run)} CI [{number(change.low)}, {number(change.high)}]."
        )
    if effects.reri:
        yield f"In the {model} model, {excess_risk(effects, effects.reri.adjusted, 'was')}"
