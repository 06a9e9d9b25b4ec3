"""A model bound to its data, ready to be fitted in any of the audit's ways."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from interaudit.engine.fit import Fit, Outcome
from interaudit.engine.inference import Estimate, conventional_robust, model_based
from interaudit.engine.linalg import Orthonormal, independent_columns, orthonormalize
from interaudit.engine.row_covariance import GroupedCovariance
from interaudit.errors import InputError
from interaudit.formula.design import Design, build_design, term_columns
from interaudit.formula.terms import Formula, Term, expand, label, parse_model
from interaudit.formula.values import Factor
from interaudit.inputs.files.columns import read_column
from interaudit.inputs.files.read import read_table
from interaudit.inputs.options import Options
from interaudit.model.outcome import absorbed_terms, build_outcome, without_random_effects
from interaudit.model.sample import Sample, draw_sample, option_columns, reading_of
from interaudit.model.thinplate import MAX_KNOTS, ThinPlate, Values
from interaudit.model.variables import Variables, find_variables
from interaudit.support import limits
from interaudit.support.arrays import Array, Columns, renumbered
from interaudit.text.phrases import listing

SPARE_ROWS = 6
LARGE_ROWS = 200_000
Ranks = Mapping[str, int]


@dataclass(frozen=True)
class Study:
    text: str
    formula: Formula
    options: Options
    sample: Sample
    outcome: Outcome
    design: Design
    basis: Orthonormal
    absorbed: tuple[Term, ...]
    variables: Variables
    notes: tuple[str, ...]
    _splines: dict[tuple[str, int, int], ThinPlate] = field(default_factory=dict, repr=False)

    @property
    def rows(self) -> int:
        return len(self.outcome.values)

    @cached_property
    def interactions(self) -> list[Term]:
        return [term for term in self.formula.fixed.terms if self.variables.is_interaction(term)]

    @property
    def large(self) -> bool:
        """Whether columns as long as the data are worth saving memory on."""
        return self.rows > LARGE_ROWS

    @cached_property
    def interacting(self) -> set[str]:
        return {name for term in self.interactions for name in self.variables.of_term(term)}

    @property
    def curve_note(self) -> str:
        """What to say of products, such as x:I(x^2), that are no interactions."""
        curves = [
            label(t) for t in self.formula.fixed.terms if len(t) > 1 and t not in self.interactions
        ]
        return (
            f"{listing(curves)} involves one variable only. That is a curve, and is not audited."
            if curves
            else ""
        )

    @property
    def wants_robust_errors(self) -> bool:
        options = self.options
        return (
            options.robust_errors
            or options.cluster is not None
            or options.weight_type == "sampling"
        )

    def users_estimate(self, fit: Fit, contrasts: Array) -> Estimate:
        """An estimate with the kind of errors that the reported model has."""
        return (conventional_robust if self.wants_robust_errors else model_based)(fit, contrasts)

    @cached_property
    def fixed_outcome(self) -> Outcome:
        return without_random_effects(self.outcome)

    @property
    def first_ranks(self) -> dict[str, int]:
        return {
            name: min(self.options.k, self.variables.by_name[name].distinct)
            for name in self.variables.smoothed
        }

    def columns_of(self, term: Term) -> Array:
        """A term's columns with every factor coded by contrasts."""
        return term_columns(term, self.sample.evaluator.value)[0]

    @cached_property
    def lines(self) -> dict[str, Array]:
        """Each smoothed variable as one standardized column: the straight part of its curve."""
        return {
            name: ((x - x.mean()) / x.std())[:, None] for name, x in self.variables.smoothed.items()
        }

    @cached_property
    def sorted_values(self) -> dict[str, Values]:
        return {
            name: v.ordered
            for name, v in self.variables.by_name.items()
            if v.ordered and v.values is not None
        }

    @cached_property
    def distinct_points(self) -> int:
        """How many combinations the smoothed variables take. Repeated rows add none."""
        codes, count = np.zeros(self.rows, dtype=np.intp), 1
        for values in sorted(self.sorted_values.values(), key=lambda values: -len(values.distinct)):
            if count > 4 * limits.BASIS_SIZE:  # enough for any rank
                break
            codes = renumbered(codes * len(values.distinct) + values.position)
            count = int(codes.max()) + 1
        return count

    def spline(self, name: str, rank: int, knots: int = MAX_KNOTS) -> ThinPlate:
        key = name, rank, min(knots, self.variables.by_name[name].distinct)
        if key not in self._splines:
            self._splines[key] = ThinPlate(self.sorted_values[name], rank, knots)
        return self._splines[key]

    def keep_splines(self, ranks: Ranks) -> None:
        """Forget the splines of other ranks: each is as long as the data."""
        for key in [key for key in self._splines if key[1] != ranks[key[0]]]:
            del self._splines[key]

    def curves(self, ranks: Ranks) -> dict[str, Array]:
        return {name: self.spline(name, rank).columns for name, rank in ranks.items()}

    def contrasts(self, term: Term) -> tuple[Array, list[str]]:
        return self.design.contrasts(term, self.basis)


def load_study(
    data: object,
    text: str,
    options: Options,
    groups: Sequence[str] = (),
    fitted_rows: Array | None = None,
) -> Study:
    """`groups` are further columns that the caller needs as labels.

    `fitted_rows` are the rows of a model that the user has fitted, whose cells count as they are.
    """
    tree = parse_model(text)
    reading = reading_of(tree, options, groups, exact=fitted_rows is not None)
    table = read_table(data, reading)
    formula = expand(tree, table.names, option_columns(options))
    sample = draw_sample(table, reading, formula, options, groups, fitted_rows)
    return bind(text, formula, sample, options)


def with_unnamed_sources(study: Study) -> Study:
    """The study as if the splits that other columns of the file suggest had been declared."""
    sample, sources = study.sample, study.variables.unnamed_sources
    options = replace(study.options, split_from={**study.options.split_from, **sources})
    columns = {name: read_column(sample.table, name, sample.reading) for name in sources.values()}
    sample = replace(sample, columns={**sample.columns, **columns})
    return bind(study.text, study.formula, sample, options)


def bind(text: str, formula: Formula, sample: Sample, options: Options) -> Study:
    evaluator, rows, notes = sample.evaluator, len(sample.rows), list(sample.notes)
    _require_rows(sample, len(formula.fixed.terms) + formula.fixed.intercept)
    if not formula.fixed.terms:
        raise InputError("The formula has no predictors. Add some, as in y ~ x * z.")
    for atom in formula.atoms:
        value = evaluator.value(atom)
        if (
            len(value.levels) < 2
            if isinstance(value, Factor)
            else not np.ptp(value.columns, axis=0).all()
        ):
            raise atom.error(
                f"{atom} is constant in the {sample.rows_used:,} complete rows, so it can have no "
                "effect. Remove it from the formula."
            )
    absorbed = absorbed_terms(formula, evaluator, options)
    outcome = build_outcome(formula, evaluator, options, absorbed, notes)
    design = build_design(formula.fixed, evaluator.value, rows, absorbed)
    if not design.names:
        raise InputError("The formula needs a predictor beside its many-level factor. Add one.")
    basis = orthonormalize(design.matrix)
    if absorbed:
        basis = _without_absorbed(design, basis, without_random_effects(outcome))
    _require_rows(
        sample,
        int(basis.kept.sum())
        + max((len(evaluator.factor(term[0]).levels) - 1 for term in absorbed), default=0),
    )
    if aliased := _aliased_names(design, basis):
        more = f" and {len(aliased) - 5} more" if len(aliased) > 5 else ""
        notes.append(
            "Columns that repeat earlier ones were dropped, as R drops them: "
            f"{', '.join(aliased[:5])}{more}."
        )
    notes += [
        f"The dummies of {label(term)} are absorbed: they are in every fit, but not listed."
        for term in absorbed
    ]
    variables = find_variables(formula, sample, options, notes)
    return Study(
        text,
        formula,
        options,
        sample,
        outcome,
        design,
        basis,
        tuple(absorbed),
        variables,
        tuple(notes),
    )


def _aliased_names(design: Design, basis: Orthonormal) -> list[str]:
    """Columns by name, or by their term if its levels are so many that they could be people."""
    names = [
        name if design.terms.count(term) < limits.LISTED_LEVELS else f"some of {label(term)}"
        for name, term, kept in zip(design.names, design.terms, basis.kept, strict=True)
        if not kept
    ]
    return list(dict.fromkeys(names))


def _without_absorbed(design: Design, basis: Orthonormal, outcome: Outcome) -> Orthonormal:
    """Drop the columns, other than the intercept, that the absorbed dummies already hold."""
    assert outcome.grouping is not None
    metric = GroupedCovariance(np.ones(len(outcome.values)), outcome.grouping, np.empty(0))
    kept = basis.kept.copy()
    kept[kept] = independent_columns(*metric.grams(Columns([basis.columns])))
    kept |= design.of_term(())
    if not kept.any():
        raise InputError(
            "The factor with many levels determines every other predictor. Make it a random "
            "effect, as in (1 | g)."
        )
    return replace(orthonormalize(design.matrix[:, kept]), kept=kept)


def _require_rows(sample: Sample, coefficients: int) -> None:
    if len(sample.rows) < coefficients + SPARE_ROWS:
        lost = f" ({sum(sample.dropped.values()):,} more were incomplete)" if sample.dropped else ""
        raise InputError(
            f"Too few rows: {len(sample.rows):,}{lost} for {coefficients:,} coefficients. The "
            f"audit needs at least {coefficients + SPARE_ROWS:,}. Add data, or drop terms."
        )
