"""Where a term is tested, as phrases that can follow "the term"."""

from collections.abc import Mapping, Sequence

from interaudit.text.effects import value_text
from interaudit.text.phrases import listing

IN_SEQUENCE = "beyond the terms before it in the table"


def averaged(
    chosen: Mapping[str, float | str], levels: Sequence[str], means: Sequence[str], by_rows: bool
) -> str:
    if by_rows:
        return f"averaged over {listing([*levels, *means])} by rows, since some cells are empty"
    held = [f"{name} at {value_text(value)}" for name, value in chosen.items()]
    held += [f"{name} at its mean" for name in means]
    parts = [f"averaged over {listing(levels)}"] * bool(levels) + [f"with {listing(held)}"] * bool(
        held
    )
    return ", ".join(parts) or "beyond all other terms"


def number_at_zero(atom: object, outside_data: bool) -> str:
    return f"{atom} at 0 (outside the data)" if outside_data else f"{atom} at 0"


def factor_at_zero(atom: object, baseline: str | None, contrasts_sum_to_zero: bool) -> str:
    if baseline is not None:
        return f"{atom} at {'' if baseline[:1].isalpha() else 'its level '}{baseline}"
    if contrasts_sum_to_zero:
        return f"{atom} averaged over its levels"
    return f"the contrasts of {atom} at 0"
