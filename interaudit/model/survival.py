"""A Surv() response, checked: its events, and who is at risk of each."""

import numpy as np

from interaudit.engine.risk_sets import RiskSets
from interaudit.errors import cell
from interaudit.formula.evaluate import Evaluator
from interaudit.formula.functions import column_names
from interaudit.formula.survival import hazard_strata, surv_parts
from interaudit.formula.syntax import Node, quote_text
from interaudit.formula.values import TRUTH, Factor
from interaudit.inputs.spec import ModelSpec
from interaudit.model.codes import group_codes
from interaudit.support.arrays import Array
from interaudit.text import notes


def events_of(response: Node, evaluator: Evaluator, remarks: list[str]) -> Array:
    if (node := surv_parts(response)[2]) is None:
        return np.ones(len(evaluator.rows))
    whole = evaluator.column(node)
    if isinstance(whole, Factor) and whole.levels != tuple(TRUTH):
        raise node.error(
            f"The event {node} holds text ({cell(', '.join(whole.levels[:4]))}). Say which value "
            f"is the event, as in {node} == {cell(quote_text(whole.levels[-1]))}."
        )
    values, codes = evaluator.numbers(node), np.unique(evaluator.numeric(node))
    codes = codes[~np.isnan(codes)]
    if codes[-1] == 2 and np.isin(codes, (1, 2)).all():
        remarks.append(notes.events_as_two(node))
        values = values - 1
    elif not np.isin(values, (0, 1)).all():
        listed = cell(", ".join(f"{code:g}" for code in codes[:5]))
        raise node.error(
            f"The event {node} has the values {listed}, and must be 0 or 1. Say which value is the "
            f"event, as in {node} == {codes[-1]:g}; all others then count as censored."
        )
    if not values.any():
        raise node.error(f"No row has an event, since {node} is 0 in all. Check the column.")
    return values


def risk_sets(spec: ModelSpec, evaluator: Evaluator, events: Array) -> RiskSets:
    entry, exit, _ = surv_parts(spec.formula.response)
    stop = evaluator.numbers(exit)
    start = evaluator.numbers(entry) if entry else np.full(len(stop), -np.inf)
    if not entry and not spec.own_fit and (stop < 0).any():
        raise exit.error(
            f"The time {exit} is negative in {evaluator.place(evaluator.rows[stop < 0])}. Correct "
            f"it or, if that marks missing values, add --na {column_names(exit)[0]}=CODE."
        )
    if (empty := evaluator.rows[stop <= start]).size:
        raise exit.error(
            f"{exit} is no later than {entry} in {evaluator.place(empty)}. Correct the times, or "
            f'leave those rows out, as R does, with --subset "{exit} > {entry}".'
        )
    atoms = sum(hazard_strata(spec.formula), ())
    strata = group_codes(atoms, evaluator) if atoms else np.zeros(len(stop), dtype=np.intp)
    return RiskSets.of(start, stop, events, strata, efron=spec.options.ties != "breslow")
