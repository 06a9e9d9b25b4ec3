"""What the formula itself says about the variable behind each of its parts."""

from interaudit.formula.functions import (
    FACTOR_MAKERS,
    SUMMARIES,
    arguments,
    column_names,
    function_of,
)
from interaudit.formula.syntax import COMPARISONS, Node

TRANSPARENT = ("I", "scale", "center", "standardize", "poly", "square", "cut", "median_split")


def _is_constant(node: Node) -> bool:
    if function_of(node) in SUMMARIES or not column_names(node):
        return True
    return bool(node.children) and all(_is_constant(child) for child in node.children)


def carrier(node: Node) -> Node:
    """What is left of an atom without rescaling, whole powers and cuts: log(x) stays, x^2 is x."""
    if node.kind in ("brackets", "prefix"):
        return carrier(node.children[0])
    if function_of(node) in TRANSPARENT:
        return carrier(arguments(node)["x"])
    if function_of(node) in FACTOR_MAKERS and _is_cut(inner := arguments(node)["x"]):
        return carrier(inner)
    if function_of(node) == "ifelse" and all(
        _is_constant(arguments(node)[name]) for name in ("yes", "no")
    ):
        return carrier(arguments(node)["test"])
    if node.kind == "binary" or function_of(node) == "power":
        left, right = node.children
        if node.value == "^" or node.kind == "call":
            return (
                carrier(left)
                if right.kind == "number" and float(right.value).is_integer()
                else node
            )
        if _is_constant(right) and right.kind != "text":
            return carrier(left)
        if _is_constant(left) and node.value != "/":
            return carrier(right)
    return node


def _is_cut(node: Node) -> bool:
    return any(
        part.is_binary(*COMPARISONS) or part.is_call("cut", "median_split") for part in node.walk()
    )


def written_factors(node: Node) -> tuple[Node, ...]:
    """The factors of a product written as I(x * z)."""
    inner = node
    while inner.kind == "brackets" or inner.is_call("I", "scale", "center"):
        inner = inner.children[0]
    if inner.is_binary("*"):
        parts = tuple(
            part
            for child in inner.children
            if not _is_constant(child)
            for part in written_factors(child)
        )
        if len({source_of(part) for part in parts}) > 1:
            return tuple(
                part
                if part.kind in ("name", "call")
                else Node(
                    "call", "I", (part.children[0] if part.kind == "brackets" else part,), (None,)
                )
                for part in parts
            )
    return (node,)


def source_of(node: Node) -> str:
    names = column_names(node)
    return names[0] if len(names) == 1 else str(carrier(node))
