"""A results paragraph for a paper or a review."""

from collections.abc import Iterator

from interaudit.results import Effects, Interaction, Model, Run, TermTest, Verdict
from interaudit.text.effects import excess_risk, less_first, value_text
from interaudit.text.phrases import counted, listing, number
from interaudit.text.tables import given_tests, interval_text, level, test_text
from interaudit.verdicts.rules import is_claim, stands

MOST_LISTED = 4


def paragraph(item: Interaction, model: Model, run: Run) -> str | None:
    if item.verdict is Verdict.NOT_AUDITABLE:
        return None
    plain = item.term.count(":") == len(item.variables) - 1
    term, smoothed = (
        item.term.replace(":", " × ") if plain else item.term,
        item.checks["basis"]["k"],
    )
    curved = listing(smoothed) if len(smoothed) <= MOST_LISTED else "the numeric predictors"
    parts = [
        f"We tested the {term} interaction in {_model(model)}. It was "
        + "; and ".join(
            f"{_state(test, run)}{f' {where}' if where else ''}, {_result(test, run)}"
            for where, test in given_tests(item)
        )
        + "."
    ]
    if item.r_squared_change is not None:
        parts.append(f"It added {number(item.r_squared_change, 2)} to R².")
    version = f"interaudit {run.versions['interaudit']}"
    if smoothed:
        parts += [
            "Because curved main effects of dependent predictors can imitate an interaction, we "
            f"refitted the model with splines for {curved}, and "
            f"{item.adjusted_errors} ({version}). The term was then {_state(item.adjusted, run)}, "
            f"{_result(item.adjusted, run)}.",
            "The two-step procedure of Matuschek and Kliegl (2018), which tests the term on the "
            f"residuals of an additive model, gave "
            f"{test_text(item.two_step_averaged or item.two_step)}.",
            *([item.disagreement] if item.disagreement else []),
        ]
    else:
        parts.append(
            f"With {item.adjusted_errors} ({version}), it was {_state(item.adjusted, run)}, "
            f"{_result(item.adjusted, run)}."
        )
    parts.append(_conclusion(item, run))
    if item.corrected:
        options = "" if item.suggested_formula else f" with {' '.join(item.corrected.options)}"
        parts.append(
            f"In the corrected model, {item.corrected.formula}{options}, the term was "
            f"{_state(item.corrected.judged, run)}, {_result(item.corrected.judged, run)}."
        )
    if is_claim(item.verdict):
        parts.append(_effects(item, run))
    if item.effects:
        parts += _other_scales(item.effects, run)
    return " ".join(filter(None, parts))


def _model(model: Model) -> str:
    kind = "linear" if (model.family, model.link) == ("gaussian", "identity") else model.family
    link = "" if kind == "linear" else f" with a {model.link} link"
    article = "an" if kind[0] in "aeiou" else "a"
    groups = listing(f"{count:,} levels of {name}" for name, count in model.groups.items())
    sample = counted(model.observations, "observation") + (f" of {groups}" if groups else "")
    weights = f", {model.weights}" if model.weights else ""
    if model.imputations > 1:
        weights += f", in {model.imputations} imputations pooled by Rubin's rules"
    formula = " ".join(model.formula.split())
    return (
        f"{article} {kind} {'mixed ' * bool(groups)}model{link} ({formula}; {sample}{weights}; "
        f"{model.errors})"
    )


def _state(test: TermTest, run: Run) -> str:
    if test.p_value is None:
        return "not estimable"
    return "significant" if test.significant(run.alpha) else "not significant"


def _result(test: TermTest, run: Run) -> str:
    if test.p_value is None:
        return "since another cause reproduces it"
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
        f"{interval_text(own.adjusted_ratio or own.adjusted)} at {effects.by} = "
        f"{value_text(own.value)}"
        for own in effects.at
    )
    subject = f"{effects.ratio} for" if effects.ratio else "effect of"
    contrast += less_first(effects, "over" if effects.ratio else "less")
    return f"The adjusted {subject} {effects.of}{contrast}, with its {level(run)} CI, was {values}."


def _other_scales(effects: Effects, run: Run) -> Iterator[str]:
    model = "deciding" if effects.by_deciding else "adjusted"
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
