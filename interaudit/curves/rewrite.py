"""A model's formula with one variable entering through other terms, in the user's own layout."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from interaudit.formula.syntax import Node, parse
from interaudit.formula.terms import Formula, add_up, as_product, summands


def rewrite(
    formula: Formula, atoms: Collection[Node], fixed: Sequence[str], slopes: Sequence[str]
) -> str:
    """Replace the atoms by the `fixed` terms, and by `slopes` inside random effects."""

    def rewritten(node: Node, terms: Sequence[str], in_sum: bool) -> Node:
        if node in atoms:
            total = add_up([parse(term) for term in terms])
            return total if in_sum or len(terms) == 1 else Node("brackets", "", (total,))
        if node.is_binary("|", "||"):
            own = fixed if node is formula.tree.children[1] else slopes
            return replace(
                node, children=(rewritten(node.children[0], own, True), node.children[1])
            )
        if node.is_call("i") and any(child in atoms for child in node.children):
            return rewritten(as_product(node), terms, in_sum)
        if node.kind == "call":
            return node
        children = tuple(
            rewritten(child, terms, node.is_binary("+") or node.kind == "brackets")
            for child in node.children
        )
        if node.is_binary("+"):  # x + I(x^2) would otherwise bring the terms in twice
            return add_up(
                list(dict.fromkeys(part for child in children for part in summands(child)))
            )
        return (
            children[0]
            if node.is_binary("*", ":") and children[0] == children[1]
            else replace(node, children=children)
        )

    return f"{formula.response} ~ {rewritten(formula.tree.children[1], fixed, True)}"
