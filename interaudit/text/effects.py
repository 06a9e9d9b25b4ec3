"""Conditional effects as tables and as sentences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from interaudit.results import AverageEffect, Effect, EffectCurve, Effects, Interval
from interaudit.text.phrases import listing, number, p_number, p_text
from interaudit.text.tables import Grid, interval_text, on_scale

LINK_SCALES = {"logit": "log-odds", "cloglog": "complementary log-log", "sqrt": "square-root"}
Spans = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class EffectTable:
    grid: Grid
    notes: Sequence[str]


def value_text(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return (
        f"{value:g}" if len(f"{value:g}") <= 4 and float(f"{value:g}") == value else number(value)
    )


def series_name(contrast: str | None, within: Mapping[str, float | str]) -> str:
    """What sets one of several lines apart."""
    where = [f"{name} = {value_text(value)}" for name, value in within.items()]
    return ", ".join(filter(None, [contrast, *where]))


def heading(effects: Effects) -> str:
    kind = "value" if effects.curves else "level"
    return f"The effect of {effects.of} at each {kind} of {effects.by}{less_first(effects)}"


def less_first(effects: Effects, against: str = "less") -> str:
    first = effects.relative_to
    return "" if first is None else f", {against} that at {effects.by} = {value_text(first)}"


def link_scale(family: str, link: str) -> str | None:
    if link == "identity":
        return None
    return "log-hazard" if family == "cox" else LINK_SCALES.get(link, link)


def effect_tables(effects: Effects) -> list[EffectTable]:
    """A deciding model on another scale has no means or ratios to set beside the reported ones."""
    others = [] if effects.scale else [*_cells(effects), *_response(effects), *_joint(effects)]
    return [_conditional(effects), *others]


def _place(effects: Effects, own: Effect | AverageEffect, at: str | None = None) -> str:
    place = at or f"{effects.by} = {value_text(own.value)}"
    return ", ".join(filter(None, [own.contrast, place, series_name(None, own.within)]))


def _rows(name: str, models: Iterable[tuple[str, Interval | None]]) -> Iterator[tuple[str, ...]]:
    """One for each model, with all that a paper reports of an estimate."""
    for index, (model, own) in enumerate(pair for pair in models if pair[1]):
        assert own is not None
        statistic = "–" if own.statistic is None else f"{own.statistic:.2f}"
        cells = interval_text(own), number(own.std_error), statistic, p_number(own.p_value)
        yield ("" if index else name, model, *cells)


def _grid(title: str, rows: Iterable[tuple[str, ...]], *more: str) -> Grid:
    header = (title, "Model", "Estimate", "SE", "t or z", "p", *more)
    return Grid(header, list(rows), tuple(range(2, len(header))))


def audited(effects: Effects) -> str:
    return "Deciding" if effects.by_deciding or effects.scale else "Adjusted"


def _held(effects: Effects) -> list[str]:
    places = [
        f"{name} counts equally at each level" if at is None else f"{name} is at {value_text(at)}"
        for name, at in effects.held.items()
    ]
    return [f"Of the other moderators, {listing(places)}."] if places else []


def _conditional(effects: Effects) -> EffectTable:
    rows = []
    for own in effects.at:
        second = audited(effects) + on_scale(effects.scale), own.rescaled or own.adjusted
        models = ("Reported", own.reported), second, ("Flexible", own.flexible)
        both = own.reported_ratio, None if effects.scale else own.adjusted_ratio, None
        ratios = [interval_text(ratio) if ratio else "" for ratio in both]
        for row, ratio in zip(_rows(_place(effects, own), models), ratios, strict=False):
            rows.append((*row, ratio) if effects.ratio else row)
    notes = _held(effects)
    if effects.relative_to is not None:
        notes.append(
            f"Each is the effect of {effects.of}{less_first(effects)}. The model determines only "
            "that change, a difference in differences."
        )
    notes += [text for curve in effects.curves for text in _regions(effects, curve)]
    more = [effects.ratio.capitalize()] if effects.ratio else []
    return EffectTable(_grid(f"Effect of {effects.of}", rows, *more), notes)


def _regions(effects: Effects, curve: EffectCurve) -> Iterator[str]:
    ends, name = (curve.values[0], curve.values[-1]), series_name(curve.contrast, curve.within)

    def where(spans: Spans) -> str:
        if tuple(spans) in ((), (ends,)):
            return "throughout" if spans else "nowhere"
        return listing(f"from {number(low)} to {number(high)}" for low, high in spans)

    model = audited(effects).lower()
    for title, own in (("reported", curve.reported), (model, curve.rescaled or curve.adjusted)):
        by_value = where(own.pointwise)
        yield (
            f"In the {title} model, with {effects.by} from {number(ends[0])} to {number(ends[1])}, "
            f"the effect{f' ({name})' * bool(name)} is significant {where(own.significant)}"
            + f" (pointwise Johnson–Neyman: {by_value})" * (by_value != where(own.significant))
            + "."
        )


def _cells(effects: Effects) -> Iterator[EffectTable]:
    if not effects.cells:
        return
    rows = [
        (series_name(None, own.at), interval_text(own.reported), interval_text(own.adjusted))
        for own in effects.cells
    ]
    note = "Any other number is at its mean or where it was asked for, and levels count equally."
    yield EffectTable(Grid(("Cell mean", "Reported", audited(effects)), rows, (1, 2)), [note])


def _response(effects: Effects) -> Iterator[EffectTable]:
    if (response := effects.response) is None:
        return
    first = value_text(response.at[0].value)
    named = [(_place(effects, own), own) for own in response.at] + [
        (_place(effects, own, f"At {value_text(own.value)} less at {first}"), own)
        for own in response.differences
    ]
    rows = (
        row
        for name, own in named
        for row in _rows(name, [("Reported", own.reported), (audited(effects), own.adjusted)])
    )
    note = (
        f"The average effect of {effects.of} on the {response.scale}, were {effects.by} at that "
        "value in all rows. Each row keeps its other predictors, moderators included"
        + ", and its groups' predicted random effects"
        * response.with_random_effects
    )
    yield EffectTable(_grid(f"On the {response.scale}", rows), [f"{note}."])


def _joint(effects: Effects) -> Iterator[EffectTable]:
    """Knol and VanderWeele's (2012) table."""
    if effects.reri is None:
        return
    cells = effects.joint[2].against, effects.joint[2].at
    (low, high), (off, on) = (
        [series_name(None, {name: own[name]}) for own in cells] for name in (effects.of, effects.by)
    )
    for title, model in (("Reported", "reported"), (audited(effects), "adjusted")):
        first, second, both, given_second, given_first = (
            interval_text(getattr(own, model)) for own in effects.joint
        )
        rows: list[tuple[str, ...]] = [
            (off, "1 (reference)", first, first),
            (on, second, both, given_second),
            (f"{effects.by} within {effects.of}", second, given_first, ""),
        ]
        excess = getattr(effects.reri, model)
        rows.append((f"RERI ({p_text(excess.p_value)})", "", interval_text(excess), ""))
        header = f"{title} {effects.ratio}", low, high, f"{effects.of} within {effects.by}"
        notes = [f"Here {excess_risk(effects, getattr(effects.reri, model), 'is')}"]
        notes += ["Other moderators are at their mean, and levels count equally."] * bool(
            effects.held
        )
        yield EffectTable(Grid(header, rows, (1, 2, 3)), notes)


def excess_risk(effects: Effects, own: Interval, verb: str) -> str:
    caveat = ", which stand for risk ratios only if the outcome is rare"
    return (
        f"the relative excess risk due to interaction (RERI) {verb} {interval_text(own)}, "
        f"{p_text(own.p_value)}, from {effects.ratio}s{caveat * (effects.ratio == 'odds ratio')}."
    )


def two_scales(effects: Effects | None, scale: str, claimed: bool, alpha: float) -> str:
    """Which scale the verdict is about, and what the response's says if that is something else."""
    opening = f"That is on the {scale} scale"
    if not (effects and (response := effects.response) and response.disagrees) or effects.scale:
        return f"{opening}."
    outcome = f"does not clearly change with {effects.by}"
    if (response.p_value or 0) < alpha:
        outcome = "changes the other way" if claimed else f"does change with {effects.by}"
    if effects.is_one_change:
        first, last = (
            f"{number(own.adjusted.estimate)} at {effects.by} = {value_text(own.value)}"
            for own in (response.at[0], response.at[-1])
        )
        outcome += f", from {first} to {last}"
    subject = f"the effect of {effects.of} on the {response.scale}"
    return f"{opening}; {subject} {outcome} ({p_text(response.p_value)})."
