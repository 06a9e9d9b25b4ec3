"""A term in the table of an analysis of variance with strata: its test, sphericity and size."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from interaudit.engine.covariance.by_strata import LEAST_FREEDOM, StrataErrors
from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.linalg import orthonormalize
from interaudit.engine.units import Clusters
from interaudit.errors import FitError, InputError
from interaudit.formula.terms import Term
from interaudit.formula.values import Factor
from interaudit.model.splits import level_codes
from interaudit.model.study import Study
from interaudit.support.arrays import Array, crossed, nested_in, row_squares
from interaudit.support.caching import cached_property

# What is left of a column in a stratum where it does not lie, and of a contrast that a term lacks.
ROUNDING, STRAY = 1e-10, 1e-3
NO_RESIDUALS = (
    "The term's stratum has no residual degrees of freedom, so aov has no test of it either. "
    "Replicate its units, or drop terms that lie in that stratum."
)


@dataclass(frozen=True, eq=False)
class TermInStrata:
    """`estimator` gives the term from the fit that `errors` belong to."""

    study: Study
    term: Term
    errors: StrataErrors
    estimator: Array

    @cached_property
    def stratum(self) -> int:
        return self.errors.strata.holding(self.estimator)

    @cached_property
    def subjects(self) -> Clusters | None:
        """The units whose repeated measures make the term, or between which it lies."""
        groups = self.errors.strata.groups
        uncrossed = [
            own
            for own in groups[: max(self.stratum - 1, 1)]
            if all(nested_in(own.codes, o.codes) or nested_in(o.codes, own.codes) for o in groups)
        ]
        return max(uncrossed, key=lambda own: own.count, default=None)

    @cached_property
    def _greenhouse_geisser(self) -> tuple[float, int]:
        """And the number of contrasts within subjects."""
        if self.subjects is None:
            return 1.0, 1
        varying = self.study.varying_within(self.term, self.subjects.codes).values()
        values = [self.study.value(atoms[0]) for atoms in varying]
        if not values or not all(isinstance(value, Factor) for value in values):
            return 1.0, 1
        cells = reduce(crossed, map(level_codes, values))
        places, width = self.subjects.codes * (cells.max() + 1) + cells, cells.max() + 1
        sums = np.zeros((self.subjects.count * width, 2 + self.estimator.shape[1]))
        parts = [np.ones(len(cells)), self.errors.parts[self.stratum], self.estimator]
        np.add.at(sums, places, np.column_stack(parts))
        weights = sums[:, 2:].reshape(-1, width, self.estimator.shape[1])
        sizes, contrasts = np.linalg.eigh(np.einsum("scd,sed->ce", weights, weights))
        means = (sums[:, 1] / sums[:, 0].clip(1)).reshape(-1, width)
        scores = means @ contrasts[:, sizes > STRAY * sizes[-1]]
        spread = scores.T @ scores
        return float(np.trace(spread) ** 2 / len(spread) / (spread**2).sum()), len(spread)

    def sphericity(self, correction: str | None) -> float:
        """Huynh and Feldt's is in Lecoutre's form, as car and afex have it."""
        estimate, width = self._greenhouse_geisser
        if width == 1 or correction in (None, "none"):
            return 1.0
        if correction == "greenhouse-geisser":
            return estimate
        assert self.subjects is not None
        each = self.errors.strata.ranks[self.stratum] / self.subjects.count
        freedom, kept = self.errors.freedoms[self.stratum] / each, width * estimate
        room = width * (freedom - kept)
        return float(np.clip(((freedom + 1) * kept - 2) / room, estimate, 1)) if room > 0 else 1.0

    def require_residuals(self) -> None:
        if self.errors.freedoms[self.stratum] < LEAST_FREEDOM:
            raise FitError(NO_RESIDUALS)


@dataclass(frozen=True)
class TableRow:
    estimate: Estimate
    names: list[str]
    # The residual sums of squares of all strata.
    noise: float
    mean_square: float

    @property
    def eta_squared(self) -> dict[str, float]:
        """The generalized one takes all factors to be manipulated."""
        ratio, freedom = self.estimate.statistic * self.estimate.rank, self.estimate.freedom
        squares = ratio * self.mean_square
        return {
            "partial": ratio / (ratio + freedom),
            "generalized": squares / (squares + self.noise),
        }


def sequential_row(study: Study, term: Term) -> TableRow:
    """As aov has it: beyond the earlier terms, in the stratum that holds most of what it adds."""
    assert study.strata is not None
    design, values = study.design, study.outcome.values - study.outcome.offset
    own, sizes = design.of_term(term), (design.matrix - design.matrix.mean(0)).var(0) * study.rows
    noise, best, found = 0.0, 0.0, None
    parts = zip(*map(study.strata.split, (design.matrix, values)), study.strata.ranks, strict=True)
    for columns, response, rank in list(parts)[1:]:
        present = np.flatnonzero(row_squares(columns.T) > ROUNDING * sizes.clip(1))
        left, freedom = response, int(rank)
        if len(present):
            basis = orthonormalize(columns[:, present])
            effects, kept = basis.columns.T @ response / study.rows, present[basis.kept]
            left, freedom = response - basis.columns @ effects, freedom - len(kept)
            to_user = basis.to_original[np.ix_(own[kept], own[kept])]
            if (information := (np.diag(to_user) ** -2).sum()) > best:
                square = left @ left / max(freedom, 1)
                covariance = square / study.rows * to_user @ to_user.T
                names = [design.names[index] for index in kept[own[kept]]]
                estimate = Estimate(to_user @ effects[own[kept]], covariance, freedom)
                best, found = information, (estimate, names, square)
        noise += left @ left
    if found is None or not found[0].freedom:
        raise FitError(NO_RESIDUALS)
    return TableRow(found[0], found[1], noise, found[2])


def marginal_row(placed: TermInStrata, estimate: Estimate, names: list[str]) -> TableRow:
    """Of a table of type III. As for a table of the cells' means, their rows' noise is left out."""
    errors, study = placed.errors, placed.study
    squares = [float(part @ part) for part in errors.parts]
    replicated = study.rows > _cells(study).max() + 1
    noise = sum(squares[1 : len(squares) - replicated])
    return TableRow(
        estimate, names, noise, squares[placed.stratum] / errors.freedoms[placed.stratum]
    )


def _cells(study: Study) -> Array:
    """The first stratum's units, by all factors of the model."""
    values = map(study.value, study.formula.atoms)
    factors = [value.codes for value in values if isinstance(value, Factor)]
    return reduce(
        crossed, [*(own.codes for own in study.groups_of(study.formula.strata)), *factors]
    )


def require_whole_subjects(study: Study) -> None:
    """afex would average each cell, and drop the subjects who lack one."""
    cells, subjects = _cells(study), study.groups_of(study.formula.strata)[0]
    counts = np.bincount(subjects.codes[np.unique(cells, return_index=True)[1]])
    if (lacking := counts[subjects.codes] < counts.max()).any():
        raise InputError(
            f"--sphericity needs every {subjects.name} in every condition, and "
            f"{(counts < counts.max()).sum():,} of them lack one: see "
            f"{study.sample.place(np.flatnonzero(lacking))}. Leave them out with --subset, or "
            f"keep them in a mixed model, with (1 | {subjects.name}) in place of Error()."
        )
    if np.ptp(np.bincount(cells)):
        raise InputError(
            f"--sphericity needs equally many rows of each {subjects.name} in each condition. "
            "Average each one's rows first, or leave the option out."
        )
