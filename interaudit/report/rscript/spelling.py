"""Formulas and texts, as R spells them."""

from collections.abc import Iterable
from dataclasses import replace

from interaudit.formula.calls import Role
from interaudit.formula.functions import arguments, function_of, role_of
from interaudit.formula.syntax import Node, quote_text
from interaudit.formula.values import Factor
from interaudit.model.study import Study


def in_r(node: Node, study: Study) -> Node:
    """The node without Python's spellings, and with summaries that skip missing
    values as ours do."""
    if node.is_call("C"):
        given = arguments(node)
        order = [given["levels"]] if "levels" in given else []
        factor = Node(
            "call", "factor", (in_r(given["x"], study), *order), (None,) * (1 + len(order))
        )
        return Node(
            "call",
            "C",
            (factor, Node("constant", _contrast(study.sample.evaluator.factor(node)))),
            (None, None),
        )
    node = replace(node, children=tuple(in_r(child, study) for child in node.children))
    if node.kind == "call":
        node = replace(node, value=function_of(node))
    if role_of(node) is Role.SUMMARIZES and "na.rm" not in node.keywords:
        node = replace(
            node,
            children=(*node.children, Node("constant", "TRUE")),
            keywords=(*node.keywords, "na.rm"),
        )
    return node


def _contrast(factor: Factor) -> str:
    if factor.baseline is not None and factor.coding != "poly":
        return f"contr.treatment, base = {factor.levels.index(factor.baseline) + 1}"
    return (
        "MASS::contr.sdif"
        if factor.coding not in ("sum", "helmert", "poly")
        else f"contr.{factor.coding}"
    )


def texts(items: Iterable[str]) -> str:
    return f"c({', '.join(map(quote_text, items))})"


def uses(study: Study, function: str) -> bool:
    return any(node.is_call(function) for node in study.formula.tree.walk())


def is_fixest(study: Study) -> bool:
    return bool(study.formula.absorbed) or uses(study, "i")
