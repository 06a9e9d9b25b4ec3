"""What the formula itself says about the variable behind each of its parts."""

from interaudit.formula.calls import Role
from interaudit.formula.functions import arguments, column_names, function_of, role_of
from interaudit.formula.syntax import COMPARISONS, Node


def _is_constant(node: Node) -> bool:
    if role_of(node) is Role.SUMMARIZES or not column_names(node):
        return True
    return bool(node.children) and all(_is_constant(child) for child in node.children)


def _rescaled(node: Node) -> Node | None:
    """What a node is a straight-line function of, if its outermost step is one."""
    if node.kind == "brackets" or (node.kind == "prefix" and node.value != "!"):
        return node.children[0]
    if role_of(node) is Role.RESCALES:
        return arguments(node)["x"]
    if node.is_binary("+", "-", "*", "/"):
        left, right = node.children
        if _is_constant(right):
            return left
        if _is_constant(left) and node.value != "/":
            return right
    return None


def carrier(node: Node) -> Node:
    """What is left of an atom without rescaling, whole powers and cuts: log(x) stays, x^2 is x."""
    if rescaled := _rescaled(node):
        return carrier(rescaled)
    if node.kind == "prefix":
        return carrier(node.children[0])
    if role_of(node) is Role.RESHAPES:
        return carrier(arguments(node)["x"])
    if role_of(node) in (Role.LABELS, Role.CONVERTS) and _is_cut(inner := arguments(node)["x"]):
        return carrier(inner)
    if function_of(node) == "ifelse" and all(
        _is_constant(arguments(node)[name]) for name in ("yes", "no")
    ):
        return carrier(arguments(node)["test"])
    if node.is_binary("^") or function_of(node) == "power":
        base, power = node.children
        return carrier(base) if power.kind == "number" and float(power.value).is_integer() else node
    if node.is_binary(*COMPARISONS):
        left, right = node.children
        if _is_constant(right) and right.kind != "text":
            return carrier(left)
        if _is_constant(left) and left.kind != "text":
            return carrier(right)
    return node


def _is_cut(node: Node) -> bool:
    return any(
        part.is_binary(*COMPARISONS) or part.is_call("cut", "median_split") for part in node.walk()
    )


def written_factors(node: Node) -> tuple[Node, ...]:
    """The factors of a product such as I(x * z / 100), or else the atom alone."""
    parts = _factors(node)
    if len({source_of(part) for part in parts}) < 2:
        return (node,)
    return tuple(map(_as_atom, parts))


def _factors(node: Node) -> tuple[Node, ...]:
    inner = node
    while deeper := _rescaled(inner) or _converted(inner):
        inner = deeper
    if inner.is_binary("*"):
        return tuple(part for child in inner.children for part in _factors(child))
    if inner.is_binary("/") and len(above := _factors(inner.children[0])) > 1:
        return (*above, Node("binary", "/", (Node("number", "1"), inner.children[1])))
    return (node,)


def _converted(node: Node) -> Node | None:
    return arguments(node)["x"] if role_of(node) is Role.CONVERTS else None


def _as_atom(part: Node) -> Node:
    if part.kind in ("name", "call"):
        return part
    return Node("call", "I", (part.children[0] if part.kind == "brackets" else part,), (None,))


def source_of(node: Node) -> str:
    names = column_names(node)
    return names[0] if len(names) == 1 else str(carrier(node))


def power_of(node: Node) -> int:
    """The whole power to which an atom raises its carrier. 0 if it reshapes it in another way."""
    if inner := _rescaled(node):
        return power_of(inner)
    if carrier(node) == node:
        return 1
    if function_of(node) == "square":
        return 2 * power_of(node.children[0])
    if node.is_binary("^") or function_of(node) == "power":
        return int(float(node.children[1].value)) * power_of(node.children[0])
    return 0
