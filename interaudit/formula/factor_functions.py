"""The functions of the formula language that give factors, logicals or text.

As in R, factor() and relevel() discard stored contrasts, and so does a level with no rows.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from interaudit.formula.calls import Call, Function, Role
from interaudit.formula.contrasts import CONTRASTS, Numbers, against
from interaudit.formula.operators import as_factor, as_numbers, level_named, position_of
from interaudit.formula.syntax import Node
from interaudit.formula.values import Column, Factor, Kind, is_missing
from interaudit.support import limits
from interaudit.support.arrays import Array

CONTRAST_NAMES = {name.lower(): name for name in CONTRASTS} | {"diff": "sdif"}


def _given_factor(call: Call) -> Factor:
    """x as a factor, with the levels that it has in the data."""
    factor = as_factor(call.column())
    if not factor.codes.ndim:
        raise call.given["x"].error("A column is needed here.")
    levels = call.learn("levels", lambda: factor.levels)
    factor = factor if levels == factor.levels else factor.reordered(levels)
    return replace(factor, kind=Kind.FACTOR) if factor.kind is Kind.PLAIN else factor


def _with_levels(call: Call, factor: Factor) -> Factor:
    items = call.scope.items(call.given["levels"])
    named = [level for item in items if (level := level_named(factor, item)) is not None]
    if len(set(named)) < len(named):
        raise call.given["levels"].error("A level is listed twice.")
    return factor.reordered(named)


def _with_labels(call: Call, factor: Factor) -> Factor:
    labels = [
        str(level_named(replace(factor, numbers=None), item))
        for item in call.scope.items(call.given["labels"])
    ]
    if len(labels) != len(factor.levels):
        raise call.given["labels"].error(f"{len(factor.levels)} labels are needed here.")
    return replace(factor, levels=tuple(labels), numbers=None).merged()


def _factor(call: Call, ordered: bool = False) -> Factor:
    """A new factor, which as in R has no contrasts of its own."""
    factor = _given_factor(call)
    if "levels" in call.given:
        factor = _with_levels(call, factor)
    else:
        factor = factor.reordered(call.learn("used", lambda: factor.take(slice(None)).levels))
    if "labels" in call.given:
        factor = _with_labels(call, factor)
    ordered = call.flag("ordered", ordered or factor.kind is Kind.ORDERED)
    return replace(factor, kind=Kind.ORDERED if ordered else Kind.FACTOR)


def _as_ordered(call: Call) -> Factor:
    factor = _given_factor(call)
    return factor if factor.kind is Kind.ORDERED else _factor(call, ordered=True)


def _as_character(call: Call) -> Factor:
    factor = as_factor(call.column())
    # Value labels are no part of the text, but as.numeric() must still find the numbers.
    numbers = factor.numbers if factor.kind is Kind.PLAIN else None
    return replace(Factor.of_texts(factor.codes, factor.levels), numbers=numbers)


def _relevel(call: Call) -> Factor:
    factor, reference = _given_factor(call), call.scope.items(call.given["ref"])[0]
    if isinstance(reference, Factor):
        position = position_of(call.given["ref"], factor, reference)
    else:
        position = _counted_position(call.given["ref"], factor, float(reference) - 1)
    levels = list(factor.levels)
    return factor.reordered([levels.pop(position), *levels])


def _counted_position(node: Node, factor: Factor, position: float) -> int:
    if position not in range(len(factor.levels)):
        raise node.error(
            f"A number here counts the levels, of which there are {len(factor.levels)}. Put a "
            "level's name in quotes."
        )
    return int(position)


def _with_contrasts(call: Call) -> Factor:
    """C(), as R and as patsy spell it."""
    factor = _given_factor(call)
    if "levels" in call.given:
        factor = _with_levels(call, factor)
    contrast = call.given.get("contr", Node("name", "treatment"))
    if "contr" not in call.given and "base" not in call.given:
        return replace(factor, coding=None)
    name = CONTRAST_NAMES.get(contrast.value.lower().removeprefix("contr."))
    if name is None or contrast.kind not in ("name", "text", "call"):
        raise contrast.error(
            f"The supported contrasts are contr.{', contr.'.join(CONTRASTS)}. Store others with "
            "the factor in an rds file."
        )
    settings = _contrast_settings(contrast)
    if "base" in call.given:
        settings["base"] = call.given["base"]
    if set(settings) - ({"n", "base", "reference"} if name == "treatment" else {"n"}):
        raise contrast.error(f"{contrast} has an argument that is not supported here.")
    names = _contrast_rows(call, settings["n"], factor) if "n" in settings else factor.levels
    if "base" in settings:
        base = float(call.scope.numeric(settings["base"]).flat[0])
        coding = against(names, _counted_position(settings["base"], factor, base - 1))
    elif "reference" in settings:
        coding = against(names, _patsy_position(call, settings["reference"], factor))
    elif names == factor.levels or name not in ("treatment", "SAS", "sdif"):
        return replace(factor, coding=name)
    else:
        coding = CONTRASTS[name](names)
    return replace(factor, coding=coding)


def _contrast_settings(contrast: Node) -> dict[str, Node]:
    """R's contr.treatment(n, base) counts the levels first; patsy's Treatment() names one."""
    usual = ["n", "base"] if contrast.value.startswith("contr.") else ["reference"]
    free = (name for name in usual if name not in contrast.keywords)
    return {
        keyword or next(free, "extra"): child
        for keyword, child in zip(contrast.keywords, contrast.children, strict=True)
    }


def _contrast_rows(call: Call, node: Node, factor: Factor) -> tuple[str, ...]:
    """The names that contr.treatment(n) gives its rows: n's own, or their numbers."""
    if node.is_call("levels"):
        return factor.levels
    count = len(factor.levels)
    items = [np.array(float(count))] if node.is_call("nlevels") else call.scope.items(node)
    if len(items) == count:
        return tuple(str(level_named(factor, item)) for item in items)
    if len(items) > 1 or as_numbers(node, items[0]) != count:
        raise node.error(
            f"The first argument counts the levels, of which there are {count}. Give the "
            "baseline's position as base."
        )
    return tuple(map(str, range(1, count + 1)))


def _patsy_position(call: Call, node: Node, factor: Factor) -> int:
    """A level, or failing that its position from 0, or from the end if negative."""
    item = call.scope.items(node)[0]
    if isinstance(item, Factor) or (
        level_named(factor, item) in factor.levels and not isinstance(call.column(), Factor)
    ):
        return position_of(node, factor, item)
    return _counted_position(node, factor, float(item + len(factor.levels) * (item < 0)))


def _cut(call: Call) -> Column:
    x, breaks = np.atleast_1d(call.numbers()), call.learn("breaks", lambda: _breaks(call))
    right = call.flag("right", True)
    codes = np.searchsorted(breaks, x, side="left" if right else "right") - 1
    fewest = int(np.clip(call.constant("dig.lab", 3), 1, 12))
    for digits in range(fewest, 16):
        ends = [f"{end:.{digits}g}".replace("inf", "Inf") for end in breaks]
        if len(set(ends)) == len(ends):
            break
    if ends[0] == "-Inf":  # R pads the other end to its width
        ends[-1] = ends[-1].replace("Inf", " Inf")
    levels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(ends)]
    if call.flag("include.lowest", False):
        edge = 0 if right else -1
        codes[x == breaks[edge]] = edge % len(levels)
        levels[edge] = f"[{levels[edge][1:-1]}]"
    kind = Kind.ORDERED if call.flag("ordered_result", False) else Kind.FACTOR
    factor = Factor(np.where(codes < len(levels), codes, -1), tuple(levels), kind)
    if "labels" not in call.given:
        return factor
    if call.given["labels"].kind == "constant":  # labels = FALSE
        return factor.per_row(range(1, len(levels) + 1))
    return _with_labels(call, factor)


def _breaks(call: Call) -> Array:
    breaks = np.sort(call.constants("breaks"))
    if (breaks[1:] == breaks[:-1]).any():
        raise call.given["breaks"].error("Two breaks are the same. Use fewer intervals.")
    if len(breaks) > 1:
        return breaks
    if not 2 <= breaks[0] <= limits.FIXED_COLUMNS:
        raise call.given["breaks"].error(
            f"cut() needs 2 to {limits.FIXED_COLUMNS} intervals, or a list of breaks such as "
            "c(0, 5, 10)."
        )
    low, high = call.present().values.min(), call.present().values.max()
    breaks = np.linspace(low, high, int(breaks[0]) + 1)
    breaks[[0, -1]] += np.array([-1, 1]) * (high - low) / 1000
    return breaks


def _median_split(call: Call) -> Factor:
    x, median = call.numbers(), call.learn("median", lambda: call.present().quantile(0.5))
    return Factor(np.where(np.isnan(x), -1, x > median), ("low", "high"), Kind.FACTOR)


def _choose(call: Call) -> Column:
    """ifelse() is missing only where its test is, or the side that the test picks."""
    test, sides = call.numbers("test"), [_stripped(call.column(name)) for name in ("yes", "no")]
    informative = [side for side in sides if not is_missing(side).all()]
    if not any(isinstance(side, Factor) and side.numbers is None for side in informative):
        yes, no = (as_numbers(call.node, side) for side in sides)
        chosen = np.where(np.isnan(test), np.nan, np.where(test != 0, yes, no))
        if all(isinstance(s, Factor) and s.levels == ("FALSE", "TRUE") for s in informative):
            return Factor.of_truth(chosen > 0, np.isnan(chosen))
        return chosen
    first, second = map(as_factor, sides)
    later = np.where(second.codes < 0, -1, second.codes + len(first.levels))
    codes = np.where(np.isnan(test), -1, np.where(test != 0, first.codes, later))
    return Factor.of_texts(codes, first.levels + second.levels)


def _stripped(side: Column) -> Column:
    """ifelse() takes a factor's codes, not its labels."""
    if isinstance(side, Factor) and side.kind is not Kind.PLAIN:
        return side.per_row(range(1, len(side.levels) + 1))
    return side


def _indicators(call: Call) -> Factor:
    """fixest's i(), whose reference is left out wherever it stands."""
    factor = _factor(call)
    if "ref" not in call.given:
        return factor
    references = [
        position_of(call.given["ref"], factor, i) for i in call.scope.items(call.given["ref"])
    ]
    kept = [place for place in range(len(factor.levels)) if place not in references]
    coding = Numbers(np.eye(len(factor.levels))[:, kept], tuple(factor.levels[p] for p in kept))
    return replace(factor, coding=coding, always_coded=True)


def _interaction(call: Call) -> Factor:
    """Every combination of levels that occurs, the first factor's varying fastest."""
    factors = [as_factor(call.column(name)) for name in COMBINED if name in call.given]
    joined = factors[0]
    separator = call.given["sep"].value if "sep" in call.given else "."
    for other in factors[1:]:
        cells = np.where(
            (joined.codes < 0) | (other.codes < 0),
            np.nan,
            other.codes * len(joined.levels) + joined.codes,
        )
        found = Factor.of_numbers(cells)
        pairs = (divmod(int(float(cell)), len(joined.levels)) for cell in found.levels)
        names = tuple(
            f"{joined.levels[first]}{separator}{other.levels[second]}" for second, first in pairs
        )
        joined = Factor(found.codes, names).merged()
    return replace(joined, kind=Kind.FACTOR)


COMBINED = ("x", "y", "third", "fourth", "fifth")
FACTOR_PARAMETERS = ("x", "levels", "labels", "ordered")
FACTOR_FUNCTIONS = {
    "factor": Function(_factor, Role.LABELS, FACTOR_PARAMETERS),
    "ordered": Function(lambda call: _factor(call, True), Role.LABELS, FACTOR_PARAMETERS[:3]),
    "droplevels": Function(_factor, Role.LABELS),
    "as.factor": Function(_given_factor, Role.LABELS),
    "as.ordered": Function(_as_ordered, Role.LABELS),
    "as.character": Function(_as_character, Role.LABELS),
    "i": Function(_indicators, Role.LABELS, ("x", "ref")),
    "interaction": Function(_interaction, Role.LABELS, (*COMBINED, "drop", "sep"), 2),
    "strata": Function(_interaction, Role.LABELS, COMBINED),
    "relevel": Function(_relevel, Role.LABELS, ("x", "ref"), 2),
    "C": Function(_with_contrasts, Role.LABELS, ("x", "contr", "levels", "base")),
    "cut": Function(
        _cut,
        Role.RESHAPES,
        ("x", "breaks", "labels", "include.lowest", "right", "dig.lab", "ordered_result"),
        2,
    ),
    "median_split": Function(
        _median_split,
        Role.RESHAPES,
        r_source='function(x) factor(x > median(x, na.rm = TRUE), labels = c("low", "high"))',
    ),
    "ifelse": Function(_choose, parameters=("test", "yes", "no"), required=3),
    "is.na": Function(lambda call: Factor.of_truth(is_missing(call.column()))),
}
