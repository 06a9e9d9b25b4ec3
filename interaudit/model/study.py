"""A model bound to its rows, ready to be fitted in any of the audit's ways."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from interaudit.engine.blocks import Block
from interaudit.engine.covariance.by_strata import ByStrata
from interaudit.engine.covariance.kinds import (
    ByDesign,
    ByLevels,
    ByObservedInformation,
    Covariance,
    ModelBased,
    PanelModelBased,
    PanelSandwich,
    PlainSandwich,
    Sandwich,
)
from interaudit.engine.families.likelihood import Support
from interaudit.engine.linalg import Orthonormal
from interaudit.engine.outcome import Outcome
from interaudit.engine.sparse_absorption import row_covariance
from interaudit.engine.strata import Strata
from interaudit.engine.units import Clusters
from interaudit.errors import InputError
from interaudit.formula.design import Design, build_design, term_columns
from interaudit.formula.functions import column_names
from interaudit.formula.row_functions import is_neighborhood
from interaudit.formula.syntax import Node, name_node
from interaudit.formula.terms import (
    Formula,
    Predictors,
    Term,
    as_columns,
    label,
)
from interaudit.formula.values import Column, Factor, Value
from interaudit.inputs.spec import ModelSpec
from interaudit.model import fixed_effects
from interaudit.model.codes import group_codes
from interaudit.model.panels import counted_dummies
from interaudit.model.points import Points
from interaudit.model.sample import Sample
from interaudit.model.series import freedoms_by_level
from interaudit.model.strata import is_anova
from interaudit.model.variables import Variables
from interaudit.support.arrays import Array, constant_within
from interaudit.support.caching import cached_property
from interaudit.support.parallel import WORTH_THREADS
from interaudit.support.tally import Tally

LARGE_ROWS = 200_000
TYPICAL_RANK = 10
# A product with a factor of more levels than this, such as years, is a control, not a hypothesis.
MOST_LEVELS_OF_A_HYPOTHESIS = 12


@dataclass(frozen=True, eq=False)
class Study:
    spec: ModelSpec
    sample: Sample
    outcome: Outcome
    # The fixed part as R would build it, less the absorbed terms, and the same made orthonormal.
    design: Design
    orthonormal: Orthonormal
    absorbed: tuple[Term, ...]
    variables: Variables
    notes: tuple[str, ...]
    # How many imputations there are, of which this is one.
    imputations: int = 1

    @property
    def formula(self) -> Formula:
        return self.spec.formula

    @property
    def rows(self) -> int:
        return len(self.outcome.values)

    @property
    def counts(self) -> Array | None:
        """How many observations each row stands for, under frequency weights."""
        return self.outcome.counts

    @cached_property
    def population(self) -> Array | None:
        """What each row counts for in percentiles and means: `counts`, or sampling weights."""
        options = self.spec.options
        if options.weights is None or options.weight_type != "sampling":
            return self.counts
        weights = self.sample.evaluator.numbers(name_node(options.weights))
        return np.asarray(weights / weights.mean())

    @property
    def observations(self) -> int:
        return self.outcome.observations

    @property
    def large(self) -> bool:
        """Whether columns as long as the data are worth saving memory on."""
        return self.rows > LARGE_ROWS

    @property
    def worth_threads(self) -> bool:
        """Whether fits are long enough to gain by threads, and small enough to be held at once."""
        grouping = self.outcome.grouping
        cells = self.rows * (self.fixed.width + TYPICAL_RANK * len(self.lines))
        cells += grouping.arrangement.entries if grouping else 0
        return cells > WORTH_THREADS and not self.large

    @cached_property
    def interactions(self) -> list[Term]:
        return [term for term in self.formula.fixed.terms if self.variables.is_interaction(term)]

    @cached_property
    def interacting(self) -> set[str]:
        return {name for term in self.interactions for name in self.variables.of_term(term)}

    @property
    def curve_terms(self) -> list[str]:
        """Products, such as x:I(x^2), that are no interactions."""
        terms = self.formula.fixed.terms
        return [label(term) for term in terms if len(term) > 1 and term not in self.interactions]

    @cached_property
    def fixed_effects(self) -> list[Term]:
        """Control factors whose many levels are groups of rows, be they absorbed or not."""
        evaluator = self.sample.evaluator
        lone = fixed_effects.lone_factors(self.formula, evaluator, fixed_effects.MANY_LEVELS)
        return [*self.formula.absorbed, *lone]

    @cached_property
    def unit_effects(self) -> list[Term]:
        """Fixed effects, and other control factors with levels enough to be units or periods."""
        evaluator = self.sample.evaluator
        lone = fixed_effects.lone_factors(self.formula, evaluator, fixed_effects.LEAST_UNITS - 1)
        return [*self.formula.absorbed, *lone]

    @property
    def random_groups(self) -> list[Clusters]:
        random = self.outcome.grouping.random if self.outcome.grouping else []
        return [Clusters(factor.name, factor.codes) for factor in random if not factor.stand_in]

    @property
    def random_terms(self) -> list[Term]:
        """The same, as the formula names them."""
        groups = dict.fromkeys(random.group for random in self.formula.random)
        return [term for term in groups if not is_neighborhood(term)]

    def varying_within(self, term: Term, codes: Array) -> dict[str, Term]:
        """The term's variables that are not constant within those groups."""
        return {
            name: atoms
            for name, atoms in self.variables.of_term(term).items()
            if not constant_within(codes, self.block_of(atoms).columns).all()
        }

    @cached_property
    def control_terms(self) -> list[Term]:
        """Products with fixed effects. They are no hypotheses, unless the model has no others."""
        effects = {
            name for term in self.formula.absorbed for atom in term for name in column_names(atom)
        }

        def is_effect(atom: Node) -> bool:
            value = self.value(atom)
            return isinstance(value, Factor) and (
                len(value.levels) > MOST_LEVELS_OF_A_HYPOTHESIS
                or (len(value.levels) > 2 and not effects.isdisjoint(column_names(atom)))
            )

        def is_grid(term: Term) -> bool:
            """Such as region by year, in a panel."""
            widths = [
                len(v.levels) - 1 if isinstance(v := self.value(a), Factor) else 0 for a in term
            ]
            wide = math.prod(widths) > MOST_LEVELS_OF_A_HYPOTHESIS
            return bool(self.fixed_effects) and min(widths) > 1 and wide

        controls = [t for t in self.interactions if any(map(is_effect, t)) or is_grid(t)]
        return controls if len(controls) < len(self.interactions) else []

    def groups_of(self, terms: Iterable[Term]) -> list[Clusters]:
        return [
            Clusters(label(as_columns(term)), group_codes(term, self.sample.evaluator))
            for term in terms
        ]

    def dummies_of(self, terms: Iterable[Term]) -> int:
        """How many columns those factors would take beside an intercept."""
        return sum(groups.count - 1 for groups in self.groups_of(terms))

    @property
    def sequential(self) -> bool:
        """Whether the user's table tests each term beyond the earlier ones alone, as aov's does."""
        if self.strata:
            return not self.spec.options.sphericity
        return bool(self.spec.own_fit and self.spec.own_fit.sequential)

    @property
    def is_gee(self) -> bool:
        options = self.spec.options
        return bool(options.correlation and options.clusters and not self.outcome.mixed)

    @cached_property
    def strata(self) -> Strata | None:
        """Those of Error(), if the model is an analysis of variance and nothing more."""
        if not is_anova(self.spec):
            return None
        return Strata(self.groups_of(self.random_terms), self.rows)

    @cached_property
    def covariance(self) -> Covariance:
        """The kind of errors that the reported model has."""
        robust = self.spec.options.robust
        if self.strata:
            return ByStrata(strata=self.strata)
        if self.outcome.units.survey:
            return ByDesign()
        if self.is_gee or (robust and self.outcome.family.support is Support.EVENTS):
            return PlainSandwich()
        if not (self.outcome.family.concave or robust):
            return ByObservedInformation()
        if self.spec.options.correlation and not robust:
            freedoms = freedoms_by_level(self.design, self.orthonormal.kept, self.random_groups)
            if freedoms is not None:
                return ByLevels(listed=self.orthonormal.to_original.T, freedoms=freedoms)
        if not self.formula.absorbed:
            return Sandwich() if robust else ModelBased()
        dummies = counted_dummies(
            self.groups_of(self.formula.absorbed), self.outcome.units.clusters
        )
        # fixest would expand any other factor.
        dummies += self.dummies_of(self.absorbed[len(self.formula.absorbed) :])
        return PanelSandwich(dummies) if robust else PanelModelBased(dummies)

    def value(self, atom: Node) -> Value:
        return self.sample.evaluator.value(atom)

    def contrasts(self, term: Term) -> tuple[Array, list[str]]:
        """The map from coefficients on `fixed` to those printed for the term, and their names."""
        return self.design.contrasts(term, self.orthonormal)

    @cached_property
    def hypotheses(self) -> dict[Term, Any]:
        """Those that `hypothesis_of` has found."""
        return {}

    @cached_property
    def coordinates(self) -> tuple[Array, Array]:
        """`fixed` and the design in a few rows that have the weighted data's cross-products."""
        rows = row_covariance(self.outcome.weights, self.outcome.without_random_effects().grouping)
        solved = rows.solve(self.fixed.columns)
        sizes, directions = np.linalg.eigh(self.fixed.columns.T @ solved)
        useful = sizes > 1e-10 * sizes[-1]
        of_fixed = (directions[:, useful] * np.sqrt(sizes[useful])).T
        return of_fixed, (of_fixed / sizes[useful, None]) @ (solved.T @ self.design.matrix)

    def interacting_variable(self, option: str, given: str) -> str:
        """The variable that an option names."""
        for name in sorted(self.interacting):
            if self.variables.is_called(name, given):
                return name
        raise InputError(
            f"{option} names {given!r}, which is in no interaction. Choose from: "
            f"{', '.join(sorted(self.interacting))}."
        )

    def points(
        self, rows: Array, changes: Mapping[str, Column], scaled: Mapping[str, Array] | None = None
    ) -> Points:
        return Points(self.sample.evaluator, self.variables, rows, changes, scaled or {})

    @cached_property
    def design_block(self) -> Block:
        recipe = partial(_design_at, self.formula.fixed, self.absorbed)
        return Block.of("the model", self.design.matrix, recipe)

    @cached_property
    def submodel(self) -> Block | None:
        """The columns of the zeros' or the precision's model, as its family has them."""
        if (own := self.spec.submodel) is None:
            return None
        matrix = build_design(own, self.value, self.rows).matrix
        return Block.of("the submodel", matrix, partial(_design_at, own, ())).orthonormal()

    @cached_property
    def fixed(self) -> Block:
        """The user's fixed part, as it is fitted."""
        return self.design_block.rebased(self.orthonormal)

    def block_of(self, term: Term) -> Block:
        """A term's columns with every factor coded by contrasts."""
        return Block.of(label(term), term_columns(term, self.value)[0], partial(_term_at, term))

    @cached_property
    def lines(self) -> dict[str, Block]:
        """Each smoothed variable as one standardized column: the straight part of its curve."""
        lines = {}
        for name, x in self.variables.smoothed.items():
            tally = Tally(x, self.counts)
            center, spread = tally.mean(), tally.deviation()
            recipe = partial(_line_at, name, center, spread)
            lines[name] = Block.of(name, (x - center) / spread, recipe)
        return lines


def _design_at(predictors: Predictors, absorbed: tuple[Term, ...], points: Points) -> Array:
    return build_design(predictors, points.value, len(points), absorbed).matrix


def _term_at(term: Term, points: Points) -> Array:
    return term_columns(term, points.value)[0]


def _line_at(name: str, center: float, spread: float, points: Points) -> Array:
    return ((points.smoothed(name) - center) / spread)[:, None]
