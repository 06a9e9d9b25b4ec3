"""The functions of the formula language that give numbers."""

import datetime
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from interaudit.formula.calls import Call, Function, Role
from interaudit.formula.contrasts import Numbers, Polynomial
from interaudit.formula.values import Column, Factor, Kind
from interaudit.support import limits
from interaudit.support.arrays import Array
from interaudit.support.tally import Tally

GROUPS = ("group1", "group2", "group3", "group4")
TIME_OF_DAY = re.compile(r"[ T:,]+\d\d?:\d\d.*")
EPOCH = datetime.date(1970, 1, 1)
LAST_DAY = (datetime.date.max - EPOCH).days


def _elementwise(function: Callable[[Array], Any], role: Role = Role.BENDS) -> Function:
    return Function(lambda call: np.asarray(function(call.numbers())), role)


def _pairwise(function: Callable[[Array, Array], Any], r_source: str | None = None) -> Function:
    return Function(
        lambda call: np.asarray(function(call.numbers(), call.numbers("y"))),
        parameters=("x", "y"),
        required=2,
        r_source=r_source,
    )


def _summary(function: Callable[[Tally], Any]) -> Function:
    """Missing values are skipped, where R without na.rm would leave no row to fit."""

    def apply(call: Call) -> Array:
        if "na.rm" in call.given and "na.rm" not in call.node.keywords:
            raise call.node.error(
                f"{call.node.value}() takes one column here. For the larger or smaller of two, "
                "use pmax() or pmin()."
            )
        return call.learn("value", lambda: np.asarray(function(call.present())))

    return Function(apply, Role.SUMMARIZES, ("x", "na.rm"))


def _quantile(call: Call) -> Array:
    shares = call.constants("probs") if "probs" in call.given else np.linspace(0, 1, 5)
    if shares.min() < 0 or shares.max() > 1:
        raise call.given["probs"].error("Quantiles need shares from 0 to 1.")
    return call.learn("value", lambda: call.present().quantile(shares.squeeze()))


def _scale(call: Call) -> Array:
    """Each of `center` and `scale` is a number, or a logical that asks for the usual amount."""

    def amount(name: str, usual: Callable[[], float], neutral: float) -> float:
        if name in call.given and not isinstance(call.column(name), Factor):
            return call.constant(name, neutral)
        return call.learn(name, usual) if call.flag(name, True) else neutral

    def root_mean_square() -> float:
        present = call.present()
        squares = present.average((present.values - center) ** 2) * present.size
        return float(np.sqrt(squares / max(present.size - 1, 1)))

    center = amount("center", lambda: float(call.present().mean()), 0)
    return np.asarray((call.numbers() - center) / amount("scale", root_mean_square, 1))


def _center(call: Call) -> Array:
    return np.asarray(call.numbers() - call.learn("center", lambda: call.present().mean()))


def _standardize(call: Call) -> Array:
    return np.asarray(_center(call) / call.learn("scale", lambda: call.present().deviation()))


def _polynomial(call: Call) -> Numbers:
    x, degree = np.atleast_1d(call.numbers()), call.constant("degree", 1.0)

    def fitted() -> Polynomial:
        if not (np.abs((present := call.present()).values) < limits.LARGEST_VALUE).all():
            raise call.node.error(f"{call.given['x']} is infinite or too large in some rows.")
        distinct = len(np.unique(present.values))
        if not (degree.is_integer() and 1 <= degree <= min(limits.POLYNOMIAL_DEGREE, distinct - 1)):
            raise call.node.error(
                f"The degree must be a whole number from 1 to {limits.POLYNOMIAL_DEGREE}, and "
                f"below the number of distinct values ({distinct})."
            )
        return Polynomial.over(present, int(degree))

    polynomial, powers = call.learn("polynomial", fitted), np.arange(1, degree + 1, dtype=int)
    columns = x[:, None] ** powers if call.flag("raw", False) else polynomial.at(x)
    return Numbers(columns, tuple(map(str, powers[: columns.shape[1]])) if degree > 1 else ("",))


def _as_numeric(call: Call) -> Array:
    """Text gives the numbers that it spells, and a factor the positions of its levels."""
    column = call.column()
    if not isinstance(column, Factor) or column.counts_as_numbers:
        return call.numbers()
    spelled = [_spelled_number(level) for level in column.levels]
    if column.kind is Kind.PLAIN and not np.isnan(spelled).all():
        return column.per_row(spelled)
    return column.per_row(range(1, len(column.levels) + 1))


def _spelled_number(text: str) -> float:
    with suppress(ValueError):
        return np.nan if "_" in text or not text.isascii() else float(text)
    return np.nan


def _as_date(call: Call) -> Column:
    """Days since 1970, as R counts them."""
    column = call.column()
    if not isinstance(column, Factor) or column.counts_as_numbers:
        moments = call.numbers()  # a date with a time arrives in seconds
        in_seconds = call.learn("seconds", lambda: bool((np.abs(moments) > LAST_DAY).any()))
        return np.asarray(moments // 86_400) if in_seconds else moments
    written = call.given.get("format")
    if written is not None and written.kind != "text":
        raise written.error('The format is a text, such as "%d-%b-%y".')
    try:
        return column.per_row(days_since_1970(column.levels, written.value if written else None))
    except (ValueError, re.error) as error:
        raise call.node.error(
            "as.Date() needs dates that are all written as 2024-12-31, or in the format that "
            'follows them, as in as.Date(day, "%d-%b-%y").'
        ) from error


def days_since_1970(texts: Sequence[str], form: str | None) -> list[int]:
    """As in R, a time after the date is ignored."""

    def read(text: str) -> datetime.date:
        if form is None:
            return datetime.date.fromisoformat(text[:10].replace("/", "-"))
        return datetime.datetime.strptime(
            text if ":" in form else TIME_OF_DAY.sub("", text), form
        ).date()

    return [(read(text) - EPOCH).days for text in texts]


def _round(call: Call) -> Array:
    return np.asarray(np.round(call.numbers(), int(np.clip(call.constant("digits", 0), -99, 99))))


def _logarithm(call: Call) -> Array:
    return np.asarray(np.log(call.numbers()) / np.log(call.constant("base", np.e)))


def _group_means(call: Call) -> Array:
    """As in R, a missing value leaves its group without a mean."""
    x = call.numbers()
    if not x.ndim:
        raise call.node.error("ave() needs a column to average, as in ave(x, subject).")
    groups = [call.column(name) for name in GROUPS if name in call.given]
    keys = np.column_stack(
        [
            np.broadcast_to(
                g.per_row(range(len(g.levels))) if isinstance(g, Factor) else g, x.shape
            )
            for g in groups
        ]
    )
    cells, codes = np.unique(np.nan_to_num(keys, nan=np.inf), axis=0, return_inverse=True)
    names = list(map(tuple, cells.tolist()))

    def means() -> dict[tuple[float, ...], float]:
        counts = np.ones(len(x)) if call.scope.counts is None else call.scope.counts
        found = np.bincount(codes.ravel(), counts * x) / np.bincount(codes.ravel(), counts)
        return dict(zip(names, found.tolist(), strict=True))

    known = call.learn("means", means)
    found = np.array([known.get(name, np.nan) for name in names])[codes.ravel()]
    return np.where(np.isnan(keys).any(axis=1), x, found)


NUMERIC_FUNCTIONS = {
    "I": Function(Call.column, Role.RESCALES),
    "log": Function(_logarithm, parameters=("x", "base")),
    "log2": _elementwise(np.log2),
    "log10": _elementwise(np.log10),
    "log1p": _elementwise(np.log1p),
    "sqrt": _elementwise(np.sqrt),
    "exp": _elementwise(np.exp),
    "abs": _elementwise(np.abs),
    "sign": _elementwise(np.sign),
    "sin": _elementwise(np.sin),
    "cos": _elementwise(np.cos),
    "asin": _elementwise(np.arcsin),
    "asinh": _elementwise(np.arcsinh),
    "floor": _elementwise(np.floor),
    "ceiling": _elementwise(np.ceil),
    "round": Function(_round, parameters=("x", "digits")),
    "pmin": _pairwise(np.minimum),
    "pmax": _pairwise(np.maximum),
    "power": _pairwise(np.power, "function(x, y) x^y"),
    "square": Function(
        lambda call: np.asarray(call.numbers() ** 2), Role.RESHAPES, r_source="function(x) x^2"
    ),
    "poly": Function(_polynomial, Role.RESHAPES, ("x", "degree", "raw")),
    "scale": Function(_scale, Role.RESCALES, ("x", "center", "scale")),
    "center": Function(_center, Role.RESCALES, r_source="function(x) x - mean(x, na.rm = TRUE)"),
    "standardize": Function(
        _standardize,
        Role.RESCALES,
        r_source="function(x) c(scale(x)) * sqrt(1 + 1 / (sum(!is.na(x)) - 1))",
    ),
    "as.numeric": Function(_as_numeric, Role.CONVERTS),
    "as.integer": Function(lambda call: np.asarray(np.trunc(_as_numeric(call))), Role.CONVERTS),
    "as.Date": Function(_as_date, Role.LABELS, ("x", "format")),
    "ave": Function(_group_means, parameters=("x", *GROUPS), required=2, labels=GROUPS),
    "mean": _summary(Tally.mean),
    "median": _summary(lambda present: present.quantile(0.5)),
    "sd": _summary(lambda present: present.deviation(1)),
    "min": _summary(lambda present: present.values.min()),
    "max": _summary(lambda present: present.values.max()),
    "quantile": Function(_quantile, Role.SUMMARIZES, ("x", "probs", "na.rm")),
}
