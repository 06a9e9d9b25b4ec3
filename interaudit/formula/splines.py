"""The regression splines of R's splines and rms packages, as formula functions."""

from typing import Any

import numpy as np

from interaudit.formula.calls import Call, Function, Role
from interaudit.formula.contrasts import Numbers
from interaudit.support import limits
from interaudit.support.arrays import Array
from interaudit.support.tally import Tally

# Where rms puts the outer knots, by their number. With more than 6, it is 2.5%.
OUTER_SHARES = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05}
# A value with this share of the rows is a heap.
HEAP = 0.05


def _whole_number(call: Call, name: str, default: int, least: int) -> int:
    value = float(call.constant(name, default))
    if not (value.is_integer() and least <= value <= limits.BASIS_SIZE):
        raise call.node.error(f"{name} must be a whole number from {least} to {limits.BASIS_SIZE}.")
    return int(value)


def _knots(call: Call, columns_without_knots: int) -> tuple[Array, Array]:
    """The inner knots, given or at quantiles, and the two boundary knots."""
    present = call.present()
    ends = np.array([present.values.min(), present.values.max()])
    if "Boundary.knots" in call.given:
        ends = np.sort(call.constants("Boundary.knots"))
    if "knots" in call.given:
        inner = np.sort(call.constants("knots"))
    else:
        count = _whole_number(call, "df", columns_without_knots, columns_without_knots)
        shares = np.linspace(0, 1, count - columns_without_knots + 2)[1:-1]
        inner = _off_the_ends(present.between(ends[0], ends[-1]).quantile(shares), ends)
    if len(ends) != 2 or not (
        np.isfinite(ends).all()
        and ends[0] < ends[1]
        and ((inner > ends[0]) & (inner < ends[1])).all()
    ):
        raise call.node.error(
            "The knots must lie between two different boundary knots. Use fewer degrees of "
            "freedom, or give the knots."
        )
    return inner, ends


def _off_the_ends(inner: Array, ends: Array) -> Array:
    """As in R, a quantile on a boundary moves an eighth of the way to the next knot."""
    for end in ends:
        if (on := inner == end).any() and not on.all():
            nearest = inner[~on][np.abs(inner[~on] - end).argmin()]
            inner = np.where(on, end + (nearest - end) / 8, inner)
    return inner


def _basis(inner: Array, ends: Array, degree: int) -> Any:
    from scipy.interpolate import BSpline

    knots = np.concatenate([[ends[0]] * (degree + 1), inner, [ends[1]] * (degree + 1)])
    return BSpline(knots, np.eye(len(knots) - degree - 1), degree)


def _numbered(columns: Array) -> Numbers:
    count = columns.shape[1]
    return Numbers(columns, tuple(str(n + 1) for n in range(count)) if count > 1 else ("",))


def _b_spline(call: Call) -> Numbers:
    degree, first = _whole_number(call, "degree", 3, 1), 1 - call.flag("intercept", False)
    inner, ends = call.learn("knots", lambda: _knots(call, degree + 1 - first))
    return _numbered(_basis(inner, ends, degree)(np.atleast_1d(call.numbers()))[:, first:])


def _natural_spline(call: Call) -> Numbers:
    """Cubic B-splines without curvature at the boundary knots, and straight beyond them."""
    first = 1 - call.flag("intercept", False)
    inner, ends = call.learn("knots", lambda: _knots(call, 2 - first))
    basis, x = _basis(inner, ends, 3), np.atleast_1d(call.numbers())
    inside = x.clip(*ends)
    columns = basis(inside) + (x - inside)[:, None] * basis(inside, 1)
    free = np.linalg.qr(basis(ends, 2)[:, first:].T, mode="complete")[0][:, 2:]
    return _numbered(columns[:, first:] @ free)


def _restricted_knots(call: Call) -> Array:
    given = call.constants("parms") if "parms" in call.given else np.array([5.0])
    if len(given) == 1:
        given = _placed_knots(call.present(), _whole_number(call, "parms", 5, 3))
    if len(given) < 3 or len(np.unique(given)) < len(given):
        raise call.node.error(
            "rcs needs three different knots, and too many rows share a value to place them. Give "
            "them, as in rcs(x, c(1, 3, 6)): rms::specs(fit) shows those of your fit."
        )
    return np.sort(given)


def _placed_knots(x: Tally, count: int) -> Array:
    """Where rms puts them: at quantiles, and next to an end that alone holds a heap of rows."""
    values, sizes = x.frequencies()
    if len(values) <= count + 2:
        return np.asarray(values[1:-1])
    heaps, outer = sizes / x.size >= HEAP, OUTER_SHARES.get(count, 0.025)
    low, high = heaps[[0, -1]] & ~heaps[1:-1].any()
    beside = values[[1, -2]][[low, high]]
    x = x.where(
        (x.values > values[1] if low else True) & (x.values < (values[-2] if high else np.inf))
    )
    free = count - len(beside)
    knots = x.quantile(np.linspace(outer if free > 2 else 0.5, 1 - outer, free))
    if x.size < 100:  # the outer knots are then the fifth smallest and largest value
        fifth = x.quantile(np.array([4, x.size - 5]).clip(0, x.size - 1) / max(x.size - 1, 1))
        knots[0] = knots[0] if low else fifth[0]
        knots[-1] = knots[-1] if high else fifth[1]
    return np.unique([*knots, *beside])


def _restricted_spline(call: Call) -> Numbers:
    """x and its truncated cubes, which rms divides by the square of the knots' range."""
    knots, x = call.learn("knots", lambda: _restricted_knots(call)), np.atleast_1d(call.numbers())
    cubes = np.maximum(x[:, None] - knots, 0) ** 3
    inner, before_last, last = knots[:-2], knots[-2], knots[-1]
    tails = (cubes[:, -1:] * (before_last - inner) - cubes[:, -2:-1] * (last - inner)) / (
        last - before_last
    )
    columns = np.column_stack([x, (cubes[:, :-2] + tails) / (last - knots[0]) ** 2])
    return Numbers(columns, tuple(f"{call.given['x']}" + "'" * n for n in range(len(knots) - 1)))


SPLINE_FUNCTIONS = {
    "ns": Function(
        _natural_spline,
        Role.RESHAPES,
        ("x", "df", "knots", "intercept", "Boundary.knots"),
        r_source="splines::ns",
    ),
    "bs": Function(
        _b_spline,
        Role.RESHAPES,
        ("x", "df", "knots", "degree", "intercept", "Boundary.knots"),
        r_source="splines::bs",
    ),
    "rcs": Function(_restricted_spline, Role.RESHAPES, ("x", "parms"), r_source="rms::rcs"),
}
