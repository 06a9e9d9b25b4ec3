"""Totals, means and other summaries among a table's rows, found by their arithmetic.

Each row is set against the statistics of blocks of other rows: all the others, all but a few at one
end, those since the last summary, and the groups of a column. A match counts by how rarely an
observation would come so close in all of the model's columns, and by how many were tried.

Only a total shows in a single column. Past SEARCHED_ROWS, the first and last half of that many are
searched, and the rows with the largest values.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
from scipy.special import gammainc

from interaudit.support.arrays import Array, group_sums

# How often a table of observations may seem to hold summaries, by any one way of looking.
CHANCE = 1e-5
LEAST_BLOCK, MOST_AT_AN_END, MOST_ROUNDS, MOST_COLUMNS = 3, 12, 20, 8
# Of a longer table, only its ends and its largest values are candidates.
SEARCHED_ROWS = 6_000


@dataclass(frozen=True)
class _Way:
    """`rows` with their `blocks`, as (3, rows, c) counts, sums and sums of squares."""

    rows: Array
    blocks: Array
    # How many comparisons each of these stands for.
    tries: float
    # How many of the rows would be summaries, at the least and at the most.
    expected: tuple[int, int] = (1, 1)
    # Given at an end of the table, where the rows beside a summary are no observations either.
    order_statistics: Array | None = None


def find_summaries(model: Mapping[str, Array], frame: pd.DataFrame) -> Array:
    """The positions of such rows, from the model's numeric columns, the response first."""
    others = (own for name, own in frame.items() if name not in model and own.dtype.kind in "iuf")
    columns = list(model.values())[:MOST_COLUMNS]
    modeled, rows = len(columns), np.arange(len(frame))
    columns += [own.to_numpy(float, na_value=np.nan) for own in islice(others, MOST_COLUMNS // 2)]
    if len(rows) > SEARCHED_ROWS:
        largest = [np.nan_to_num(np.abs(column)).argmax() for column in columns]
        rows = np.unique([*rows[: SEARCHED_ROWS // 2], *largest, *rows[-SEARCHED_ROWS // 2 :]])
    values = np.column_stack([column[rows] for column in columns])
    values[~(np.abs(values) < 1e100)] = np.nan
    center = np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0).clip(1)
    unseen = np.column_stack(
        [
            _moments(np.delete(own, rows) - at).sum(1)
            for own, at in zip(columns, center, strict=True)
        ]
    )
    groupings, left = list(_groupings(frame.iloc[rows])), np.isfinite(values).any(axis=1)
    candidates = left.copy()
    for _ in range(MOST_ROUNDS):
        if left.sum() <= 2 * LEAST_BLOCK:
            break
        search = _SummarySearch(
            values[left], center, _moments(values[left] - center), unseen, modeled
        )
        cuts = np.cumsum(left)[candidates & ~left]
        if not len(found := search.best([codes[left] for codes in groupings], cuts)):
            break
        left[np.flatnonzero(left)[found]] = False
    return np.asarray(rows[candidates & ~left])


def _moments(values: Array) -> Array:
    known = np.abs(values) < 1e100
    values = np.where(known, values, 0)
    return np.stack([known, values, values**2])


def _groupings(frame: pd.DataFrame) -> Iterator[Array]:
    found = 0
    for _, cells in frame.iloc[:, : 5 * MOST_COLUMNS].items():
        with suppress(TypeError):  # lists are no labels
            codes, labels = pd.factorize(cells)
            if 1 < len(labels) <= len(frame) / LEAST_BLOCK and (found := found + 1) <= MOST_COLUMNS:
                yield codes + 1


@dataclass(frozen=True)
class _SummarySearch:
    values: Array
    # The moments are of the values less this: each row's own, and those of rows not searched.
    center: Array
    singles: Array
    unseen: Array
    # The first columns are the model's. The others can only speak against a match.
    modeled: int

    def best(self, groupings: Sequence[Array], cuts: Array) -> Array:
        """The rows of the most telling way. Earlier rounds found summaries before the `cuts`."""
        ways = [*self._ends(), *self._runs(cuts), *map(self._groups, groupings)]
        rows = np.concatenate([way.rows for way in ways])
        ends = [way.order_statistics for way in ways if way.order_statistics is not None]
        further = np.full((3, len(rows), len(self.center)), np.nan)
        further[:, : sum(len(own[0]) for own in ends)] = np.hstack([further[:, :0], *ends])
        chances = self._chances(rows, np.hstack([way.blocks for way in ways]), further)
        least, found = CHANCE * (100 if len(cuts) else 1), rows[:0]  # they seldom come alone
        for way, own in zip(
            ways, np.split(chances, np.cumsum([len(w.rows) for w in ways])), strict=False
        ):
            order = np.flatnonzero(own < 1)[np.argsort(own[own < 1])][: way.expected[1]]
            # Matches by chance arrive at the rate of the weakest one that is counted.
            together = gammainc(np.arange(1, len(order) + 1), own[order] * way.tries)
            together[: way.expected[0] - 1] = 1
            if (own < 1).sum() > len(self.values) / (LEAST_BLOCK + 2) + MOST_AT_AN_END:
                continue  # so many are a pattern of the design
            if together.min(initial=1) < least:
                least, matched = together.min(), way.rows[order[: together.argmin() + 1]]
                found = matched if way.order_statistics is None else way.rows
        return found

    @property
    def _whole(self) -> Array:
        return np.asarray(self.singles.sum(axis=1) + self.unseen)[:, None]

    def _ends(self) -> Iterator[_Way]:
        count, whole, columns = len(self.values), self._whole, range(len(self.center))
        for width in range(1, min(MOST_AT_AN_END, count // 2) + 1):
            for rows in (np.arange(width), np.arange(count - width, count)):
                block = whole - self.singles[:, rows].sum(axis=1, keepdims=True)
                rest = np.sort(np.delete(self.values, rows, axis=0), axis=0)
                last = (np.isfinite(rest).sum(axis=0) - 1).clip(0)
                median = (rest[last // 2, columns] + rest[(last + 1) // 2, columns]) / 2
                ordered = np.array([median, rest[0], rest[last, columns]])[:, None]
                yield _Way(
                    rows, block.repeat(width, 1), width**2 / 4, (1, width), ordered.repeat(width, 1)
                )

    def _runs(self, cuts: Array) -> Iterator[_Way]:
        count = len(self.values)
        rows, bounds = np.arange(count), np.unique([0, *cuts, count])
        running = np.cumsum(np.hstack([0 * self.singles[:, :1], self.singles]), axis=1)
        part = np.searchsorted(bounds, rows, side="right")
        yield _Way(rows, self._whole - self.singles, count)
        yield _Way(rows, running[:, rows] - running[:, bounds[part - 1]], count)
        yield _Way(rows, running[:, bounds[part]] - running[:, rows + 1], count)

    def _groups(self, codes: Array) -> _Way:
        """Each row against the rest of its group, and the last rows against a few other groups."""
        groups = np.stack([group_sums(codes, own) for own in self.singles])
        count, others = len(codes), groups.shape[1] * (groups.shape[1] <= MOST_ROUNDS)
        back, group = np.indices((min(2 * MOST_ROUNDS, count), others)).reshape(2, -1)
        outside = (codes[count - 1 - back] != group) & (groups[0, group, 0] > 2 * LEAST_BLOCK)
        rows = np.r_[np.arange(count), count - 1 - back[outside]]
        blocks = np.hstack([groups[:, codes] - self.singles, groups[:, group[outside]]])
        present = len(np.unique(codes))
        return _Way(rows, blocks, len(rows), (present // 2 + 1, 2 * present))

    @np.errstate(all="ignore")
    def _chances(self, rows: Array, blocks: Array, further: Array) -> Array:
        """How likely each row's best match would be for an observation; 1 where it has none."""
        (count, total, squares), digits = blocks, _last_digits(self.values)
        mean = self.center + total / count
        spread = np.sqrt((squares - total**2 / count).clip(0) / (count - 1))
        cells, shown, model = self.values[rows], digits[rows], slice(0, self.modeled)
        filled = np.isfinite(cells) & (count >= LEAST_BLOCK) & (spread > 1e-7 * np.abs(mean))
        # A summary may have been computed before the observations were rounded.
        slack = np.quantile(np.where(np.abs(self.values) > 0, digits, 1), 0.1, 0) * np.sqrt(count)

        def gaps(statistic: Array, rounding: Array | float = 0) -> Array:
            distance = np.abs(cells - statistic)
            return np.where(filled & (distance <= 0.501 * shown + rounding), distance, np.inf)

        # A row may total some columns, average others, and give a rate in the rest.
        of_totals, needed = gaps(mean * count, slack), filled[:, model].sum(axis=1)
        tried = [np.minimum(of_totals, gaps(mean, slack / count)), gaps(spread, slack / count)]
        tried += map(gaps, (spread**2, spread / np.sqrt(count), count, *further))
        # More than two values went into these, so none is a copy of one that stands among zeros.
        totals = np.isfinite(of_totals) & (cells**2 > 2 * count * (mean**2 + spread**2))
        chances = np.ones(len(rows))
        for kind, found in enumerate(tried):
            hits = np.isfinite(found)
            # Where a design is evenly spaced, its middle rows are means, and whole numbers.
            # One column alone equals its mean wherever that was filled in for a missing value.
            matches = (hits[:, model].sum(axis=1) == needed) & (needed > 1) & filled[:, 0]
            matches &= (hits & (shown < 1))[:, model].any(axis=1) | (kind > 0) | (count[:, 0] > 50)
            matches &= 3 * (filled & ~hits).sum(axis=1) <= hits.sum(axis=1) + 1
            matches |= (kind == 0) & (2 * totals[:, model].sum(axis=1) > needed)
            if len(own := np.flatnonzero(matches)):
                width = np.maximum(2 * found[own], shown[own])
                each = self._closeness(rows[own], digits, width, mean[own], spread[own])
                each = np.where(totals[own], each, each.clip(10 * CHANCE))
                chance = np.where(hits[own], each, 1)[:, model].prod(axis=1)
                if kind >= len(tried) - 2:  # sorted data often begin or end with all their extremes
                    chance = chance.clip(100 * CHANCE / len(tried))
                chances[own] = np.minimum(chances[own], chance * (len(tried) if kind else 1))
        repeated = pd.DataFrame(self.values[:, model]).duplicated(keep=False).to_numpy()
        return np.where(repeated[rows], 1, chances)

    def _closeness(
        self, rows: Array, digits: Array, width: Array, mean: Array, spread: Array
    ) -> Array:
        """How often an observation's cell lies within that width, and has as many digits."""
        below, equal = _shares(self.values, rows)
        distance = np.abs(self.values[rows] - mean) + spread
        outside = np.maximum(np.minimum(below + equal, 1 - below), spread / distance)
        close = outside * width / (2 * distance) * _shares(digits, rows)[1]
        return np.asarray(np.maximum(close, equal - 1 / len(digits)).clip(max=1))


def _shares(values: Array, rows: Array) -> tuple[Array, Array]:
    """The shares of each column that lie below the rows' cells, and that equal them."""
    pairs = list(zip(np.sort(values, axis=0).T, values[rows].T, strict=True))
    below, up_to = (
        np.column_stack([np.searchsorted(ordered, own, side) for ordered, own in pairs])
        for side in ("left", "right")
    )
    return below / len(values), (up_to - below) / len(values)


def _last_digits(values: Array) -> Array:
    """The unit of each value's last digit, from 1 down to where computers begin to disagree."""
    found = np.zeros(values.shape)
    for unit in 10.0 ** np.arange(-9, 1):
        found[np.abs(values - np.round(values / unit) * unit) <= 4e-16 * np.abs(values)] = unit
    return np.asarray(
        np.maximum(found, 10 ** np.ceil(np.log10(np.nan_to_num(np.abs(values)) + 1e-99) - 10))
    )
