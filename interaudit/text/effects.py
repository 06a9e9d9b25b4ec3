"""Conditional effects as a table and as sentences."""

from collections.abc import Mapping

from interaudit.results import Effect, EffectCurve, Effects
from interaudit.text.phrases import listing, number
from interaudit.text.tables import Grid, interval_text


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
    return (
        f"The effect of {effects.of} at each {'value' if effects.curves else 'level'} of "
        f"{effects.by}"
    )


def effects_table(effects: Effects) -> Grid:
    def row(effect: Effect) -> tuple[str, ...]:
        place = f"{effects.by} = {value_text(effect.value)}"
        intervals = [effect.reported, effect.adjusted, effect.adjusted_ratio, effect.flexible]
        name = ", ".join(filter(None, [effect.contrast, place, series_name(None, effect.within)]))
        return (name, *(interval_text(own) for own in intervals if own))

    header = [f"Effect of {effects.of}", "Reported", "Adjusted"]
    header += [f"Adjusted {effects.ratio}"] * bool(effects.ratio)
    header += ["Flexible"] * bool(effects.at[0].flexible)
    return Grid(tuple(header), list(map(row, effects.at)), tuple(range(1, len(header))))


def regions(effects: Effects) -> list[str]:
    """The Johnson–Neyman region of each line."""
    return [_region(effects, curve) for curve in effects.curves]


def _region(effects: Effects, curve: EffectCurve) -> str:
    name = series_name(curve.contrast, curve.within)
    subject = f"The adjusted effect of {effects.of}" + (f" ({name})" if name else "")
    spans, ends = curve.adjusted.significant, (curve.values[0], curve.values[-1])
    whole = f"{number(ends[0])} to {number(ends[1])}"
    if not spans:
        return (
            f"{subject} is not significant at any {effects.by} in the bulk of the data ({whole})."
        )
    if spans == (ends,):
        return f"{subject} is significant at every {effects.by} in the bulk of the data ({whole})."
    parts = listing(f"from {number(low)} to {number(high)}" for low, high in spans)
    return (
        f"{subject} is significant for {effects.by} {parts}; the bulk of the data run from {whole}."
    )
