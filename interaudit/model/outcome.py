"""The response, weights, offset and groups of a model, checked against its family."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from interaudit.engine.families.cox import Cox
from interaudit.engine.families.likelihood import Likelihood, Support
from interaudit.engine.families.positive_counts import PositiveCounts
from interaudit.engine.families.submodels import WithSubmodels
from interaudit.engine.families.truncated import Truncated
from interaudit.engine.grouping import GroupFactor, Grouping
from interaudit.engine.linalg import orthonormalize
from interaudit.engine.outcome import Outcome
from interaudit.engine.units import Clusters, Units
from interaudit.errors import InputError, cell
from interaudit.formula.design import build_design
from interaudit.formula.evaluate import Evaluator
from interaudit.formula.row_functions import is_neighborhood
from interaudit.formula.survival import hazard_strata
from interaudit.formula.syntax import Node, name_node, quote_text
from interaudit.formula.terms import Predictors, RandomTerm, Term, label
from interaudit.formula.values import Factor, Kind
from interaudit.inputs.options import ModelOptions
from interaudit.inputs.spec import ModelSpec
from interaudit.model.codes import group_codes
from interaudit.model.series import correlation_of
from interaudit.model.surveys import survey_of
from interaudit.model.survival import events_of, risk_sets
from interaudit.support import limits
from interaudit.support.arrays import Array, nested_in, same_groups
from interaudit.text import notes

LEAST_CLUSTERS = 4


def build_outcome(
    spec: ModelSpec, evaluator: Evaluator, absorbed: Sequence[Term], remarks: list[str]
) -> Outcome:
    formula, options = spec.formula, spec.options
    family, rows = options.likelihood, len(evaluator.rows)
    _require_family(spec)
    weights = np.ones(rows)
    if options.weights and options.weight_type != "frequency":
        weights = evaluator.numbers(name_node(options.weights))
    if options.weight_type == "sampling" and formula.random:
        raise InputError(
            "Sampling weights do not go with random effects. Drop the random effects and use "
            "--cluster."
        )
    if options.robust_errors and formula.random and not options.clusters:
        raise InputError("With random effects, robust errors need clusters. Use --cluster instead.")
    values, trials = response_of(formula.response, evaluator, family, weights, remarks)
    counts = frequencies(options, evaluator)
    if counts is not None:
        weights = counts
    elif options.weight_type == "sampling" or (family.linear and options.weights):
        weights = weights / weights.mean()  # their unit has no meaning here
    if formula.random and not (family.is_likelihood or options.asymptote):
        raise InputError(
            f"The {family.name} family does not go with random effects, here as in lme4. Use its "
            "plain family with a random effect for each row, or --cluster."
        )
    if options.ml and not (formula.random or (options.correlation and not options.clusters)):
        raise InputError("--ml applies only to models with random effects. Remove it.")
    offset = sum((evaluator.numbers(node) for node in formula.offsets), np.zeros(rows))

    factors = random_factors(formula.random, evaluator, family, counts)
    clusters = tuple(_clusters(term, evaluator) for term in spec.clusters)
    units = Units(clusters, survey_of(spec, evaluator))
    _require_nesting(factors, units.clusters)
    if isinstance(family, Cox):
        family = replace(family, sets=risk_sets(spec, evaluator, values))
        absorbed = [sum(absorbed, ())] * bool(absorbed)  # each combination has its own baseline
    if isinstance(family, WithSubmodels) and (further := spec.submodel):
        design = build_design(further, evaluator.value, rows)
        family = replace(family, columns=orthonormalize(design.matrix).columns)
    factors += [GroupFactor.of_dummies(label(t), group_codes(t, evaluator)) for t in absorbed]
    correlation, units = correlation_of(spec, evaluator, factors, units, remarks)
    series = correlation.series.codes if correlation else None
    grouping = Grouping(factors, series=series) if factors else None
    if options.theta:
        remarks.append(notes.held_theta(options.theta))
    if isinstance(family, Truncated):
        values = (values - values.mean()) / values.std()
        remarks.append(notes.TRUNCATED)
    family = family.suited_to(values, weights)
    return Outcome(
        values,
        weights * trials,
        offset,
        family,
        grouping,
        units,
        counts=counts,
        correlation=correlation,
    )


def _require_family(spec: ModelSpec) -> None:
    formula, options, family = spec.formula, spec.options, spec.options.likelihood
    is_cox = isinstance(family, Cox)
    if is_cox != formula.response.is_call("Surv") or (
        not is_cox and (options.ties or hazard_strata(formula))
    ):
        raise InputError(
            "Surv(), strata() and --ties belong to a Cox model, as in Surv(time, event) ~ x * z + "
            "strata(site), which needs no --family."
        )
    if is_cox and (formula.random or formula.absorbed or options.correlation):
        raise InputError(
            "A Cox model takes no random effects, bar or --correlation here. For groups of rows, "
            "use strata(site) or --cluster site."
        )
    if formula.absorbed and not family.concave:
        raise InputError(
            f"Fixed effects after a bar do not go with the {family.name} family. Write them as "
            "factor(firm). The predictors of the zeros go in --zero-inflation, and those of the "
            "precision in --dispersion."
        )


def frequencies(options: ModelOptions, evaluator: Evaluator) -> Array | None:
    if options.weights is None or options.weight_type != "frequency":
        return None
    counts = evaluator.numbers(name_node(options.weights))
    if (counts % 1).any():
        raise InputError(
            "Frequency weights must be whole numbers. For survey weights use --weight-type "
            "sampling."
        )
    return counts


def _categories(node: Node, evaluator: Evaluator, remarks: list[str]) -> Array:
    value, factor = evaluator.value(node), evaluator.factor(node)
    if isinstance(value, Factor):
        if value.kind is Kind.PLAIN and value.numbers is None:
            listed = cell(", ".join(map(quote_text, value.levels[:8])))
            raise node.error(
                f"The response holds text ({listed}), which has no order. List all its levels in "
                f'their order, as in ordered({node}, levels = c("lowest", "next", "highest")).'
            )
        remarks.append(notes.ordered_response(value.levels))
    if len(factor.levels) > limits.CATEGORIES:
        raise node.error(
            f"The response has {len(factor.levels):,} different values, and an ordinal one can "
            f"have {limits.CATEGORIES}. Use another family, or cut() it."
        )
    return factor.codes.astype(float)


def response_of(
    node: Node, evaluator: Evaluator, family: Likelihood, weights: Array, remarks: list[str]
) -> tuple[Array, Array | float]:
    trials: Array | float = 1.0
    if node.is_call("Surv"):
        return events_of(node, evaluator, remarks), trials
    if node.is_call("cbind"):
        if family.support not in (Support.SHARES, Support.FRACTIONS) or len(node.children) != 2:
            raise node.error(
                "cbind(successes, failures) takes two columns and needs --family binomial."
            )
        hits, misses = (evaluator.numbers(child) for child in node.children)
        _require(
            node,
            evaluator,
            _is_count(hits) & _is_count(misses),
            "must hold whole numbers of 0 or more",
        )
        values, trials = hits / (hits + misses), hits + misses
    elif family.support is Support.ORDERED:
        values = _categories(node, evaluator, remarks)
    elif isinstance(value := evaluator.value(node), Factor):
        if len(value.levels) > 2 or (
            len(value.levels) == 2
            and family.support not in (Support.SHARES, Support.FRACTIONS)
            and "TRUE" not in value.levels
        ):
            shown = cell(", ".join(value.levels[:4]))
            raise node.error(
                f"The response holds text ({shown}). It must be numbers or, with --family "
                "binomial, have two levels. For ordered categories, use --family ordinal."
            )
        remarks.append(notes.binary_response(value.levels))
        values = value.codes.astype(float)
    else:
        values = evaluator.numbers(node)
    if np.ptp(values) == 0:
        raise node.error(
            f"The response {node} is constant, so there is nothing to explain. Check the column."
        )
    if family.support is Support.SHARES:
        counted = (
            (values >= 0)
            & (values <= 1)
            & ((values == values.round()) | _is_count(values * trials * weights, 0.01))
        )
        _require(
            node,
            evaluator,
            counted,
            "must be 0 or 1 for the binomial family (for counts, write cbind(successes, failures))",
        )
    elif isinstance(family, PositiveCounts):
        rule = "must be a count above 0 for this family (leave out the zeros with --subset)"
        _require(node, evaluator, _is_count(values - 1), rule)
    elif family.support is Support.COUNTS:
        _require(
            node,
            evaluator,
            _is_count(values),
            f"must be a count for the {family.name} family (for a rate, add "
            "offset(log(exposure)), or use quasipoisson)",
        )
    elif family.support is Support.FRACTIONS:
        _require(node, evaluator, (values >= 0) & (values <= 1), "must lie from 0 to 1")
    elif family.support is Support.PROPORTIONS:
        rule = (
            "must lie above 0 and below 1 for the beta family (divide percentages by 100; if there "
            "are exact zeros or ones, use --family quasibinomial with --robust-errors)"
        )
        _require(node, evaluator, (values > 0) & (values < 1), rule)
    elif family.support is Support.RATES:
        _require(node, evaluator, values >= 0, "must be 0 or more")
    elif family.support is Support.POSITIVE:
        _require(node, evaluator, values > 0, f"must be above 0 for the {family.name} family")
    return values, trials


def _is_count(values: Array, tolerance: float = 1e-8) -> Array:
    return np.asarray((values >= 0) & (np.abs(values - values.round()) <= tolerance))


def _require(node: Node, evaluator: Evaluator, holds: Array, rule: str) -> None:
    if not holds.all():
        raise node.error(f"The response {rule}. See {evaluator.place(evaluator.rows[~holds])}.")


def random_factors(
    terms: Sequence[RandomTerm], evaluator: Evaluator, family: Likelihood, counts: Array | None
) -> list[GroupFactor]:
    """One factor per grouping, with its terms as independent blocks of well-scaled effects."""
    factors, rows = [], len(evaluator.rows) if counts is None else int(counts.sum())
    for group in dict.fromkeys(term.group for term in terms):
        name, codes = label(group), group_codes(group, evaluator)
        blocks = [
            block for term in terms if term.group == group for block in _blocks(term, evaluator)
        ]
        if (width := sum(block.shape[1] for block in blocks)) > limits.RANDOM_COLUMNS_PER_GROUP:
            raise InputError(
                f"{name} has {width} random effects per level; the limit is "
                f"{limits.RANDOM_COLUMNS_PER_GROUP}. Drop some slopes."
            )
        blocks = [orthonormalize(block).columns for block in blocks]
        if not all(block.size for block in blocks):
            raise InputError(f"A random slope of {name} is zero in every row. Remove it.")
        if codes.max() == 0:
            raise InputError(
                f"The grouping factor {name} has only one level. Remove its random effect."
            )
        if (
            family.has_scale
            and (count := (codes.max() + 1) * max(b.shape[1] for b in blocks)) >= rows
        ):
            raise InputError(
                f"{name} has {count:,} random effects for {rows:,} rows, so they cannot be told "
                "from the noise. Remove its random slopes, or the random effect itself."
            )
        factor = GroupFactor.of_blocks(name, codes, blocks)
        factors.append(replace(factor, stand_in=is_neighborhood(group)))
    return factors


def _blocks(term: RandomTerm, evaluator: Evaluator) -> list[Array]:
    """As in lme4, || makes each term a block of its own, a factor with a dummy for every level."""
    parts = [term.effects]
    if term.diagonal:
        columns = build_design(term.effects, evaluator.value, len(evaluator.rows)).matrix
        return np.hsplit(columns, columns.shape[1])
    if not term.correlated:
        parts = [Predictors((), True)] * term.effects.intercept + [
            Predictors((part,), False) for part in term.effects.terms
        ]
    return [build_design(part, evaluator.value, len(evaluator.rows)).matrix for part in parts]


def _clusters(term: Term, evaluator: Evaluator) -> Clusters:
    name = "^".join(atom.value if atom.kind == "name" else str(atom) for atom in term)
    codes = group_codes(term, evaluator)
    if codes.max() + 1 < LEAST_CLUSTERS:
        dummies = " * ".join(f"factor({atom})" for atom in term)
        raise InputError(
            f"{name} has {codes.max() + 1} clusters, and cluster-robust errors need at least "
            f"{LEAST_CLUSTERS}. Add {dummies} to the model instead."
        )
    return Clusters(name, codes, is_neighborhood(term))


def _require_nesting(factors: Sequence[GroupFactor], clusters: Sequence[Clusters]) -> None:
    for factor in factors if clusters else ():
        if not factor.stand_in and not any(nested_in(factor.codes, own.codes) for own in clusters):
            name, codes = clusters[0].name, clusters[0].codes
            is_random = any(same_groups(own.codes, codes) for own in factors)
            remedy = (
                "." if is_random else f" and add (1 | {name.replace('^', ':')}) to the formula."
            )
            raise InputError(
                f"The groups of {factor.name} cross the clusters of {name}. Drop --cluster{remedy}"
            )
