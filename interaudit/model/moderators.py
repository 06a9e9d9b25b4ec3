"""A moderator as a few groups of rows, for comparing slopes."""

import numpy as np

from interaudit.formula.terms import Term
from interaudit.formula.values import Factor
from interaudit.model.study import Study
from interaudit.support.arrays import Array
from interaudit.support.tally import Tally
from interaudit.text.phrases import number


def moderator_groups(study: Study, atoms: Term, count: int = 3) -> Factor:
    """A factor's own levels, or a number's values cut into groups of about equal size."""
    value = study.value(atoms[0])
    if isinstance(value, Factor):
        return value
    smoothed = study.variables.by_name[study.variables.owner[atoms[0]]].values
    values = value.columns[:, 0] if smoothed is None else smoothed
    codes = equal_bins(Tally(values, study.population), count)
    ranges = [
        (values[codes == code].min(), values[codes == code].max())
        for code in range(codes.max() + 1)
    ]
    return Factor(
        codes,
        tuple(
            _short(low) if low == high else f"{_short(low)} to {_short(high)}"
            for low, high in ranges
        ),
    )


def _short(value: float) -> str:
    return f"{value:.0f}" if value == round(value) else number(value)


def equal_bins(values: Tally, count: int) -> Array:
    """Codes of up to `count` bins of about equal size, never parting equal values."""
    distinct, sizes = values.frequencies()
    if len(distinct) > count:
        bins = ((np.cumsum(sizes) - sizes / 2) * count / values.size).astype(int)
        distinct = distinct[np.diff(bins, append=count + 1) > 0]
    return np.asarray(np.searchsorted(distinct, values.values))


def written_name(study: Study, name: str) -> str:
    """A variable's name, or that of its split if only the split is in interactions."""
    atoms = [
        a for a in study.variables.by_name[name].atoms if any(a in t for t in study.interactions)
    ]
    is_split = len(atoms) == 1 and isinstance(study.value(atoms[0]), Factor)
    return str(atoms[0]) if is_split and name in study.lines else name
