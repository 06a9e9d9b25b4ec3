"""The one table of functions that a formula may use, and what can be read from a call to one."""

from collections.abc import Iterator
from enum import Enum, auto

from interaudit.formula.calls import Role
from interaudit.formula.factor_functions import FACTOR_FUNCTIONS
from interaudit.formula.given import GIVEN_FUNCTIONS
from interaudit.formula.numeric_functions import NUMERIC_FUNCTIONS
from interaudit.formula.row_functions import ROW_FUNCTIONS
from interaudit.formula.splines import SPLINE_FUNCTIONS
from interaudit.formula.syntax import Node

TYPED_FUNCTIONS = NUMERIC_FUNCTIONS | FACTOR_FUNCTIONS | SPLINE_FUNCTIONS | ROW_FUNCTIONS
FUNCTIONS = TYPED_FUNCTIONS | GIVEN_FUNCTIONS
NUMPY_NAMES = {"minimum": "pmin", "maximum": "pmax", "ceil": "ceiling", "arcsinh": "asinh"}
LISTS = ("c", "seq")
CONTAINERS = ("cbind", "Surv", "offset", *LISTS)
SMOOTHERS = ("s", "te", "ti", "t2", "cr", "cc")
SURVIVAL_TERMS = {
    "frailty": "For rows that share a frailty, use --cluster or strata().",
    "tt": "strata(x) lets the effect of x change over time.",
    "pspline": "Use ns(), or the plain variable: the audit adds its own smooths.",
}


class Use(Enum):
    """How a formula reads a column. Saying so settles doubts about the column's cells."""

    AS_IT_IS = auto()
    AS_LABELS = auto()
    AS_NUMBERS = auto()


def function_of(node: Node) -> str:
    if node.kind != "call":
        return ""
    module, _, name = node.value.partition(".")
    return NUMPY_NAMES.get(name, name) if module in ("np", "numpy") else node.value


def role_of(node: Node) -> Role | None:
    function = FUNCTIONS.get(function_of(node))
    return function.role if function else None


def arguments(node: Node) -> dict[str, Node]:
    """A call's arguments by parameter name. Unknown functions and arguments are refused."""
    name = function_of(node)
    if name in SMOOTHERS:
        raise node.error(
            f"{node.value}() is not supported. Give the model as it was reported, with plain, "
            "poly(), ns(), bs() or rcs() terms: the audit adds its own smooths."
        )
    if name in SURVIVAL_TERMS:
        raise node.error(f"{node.value}() is not supported. {SURVIVAL_TERMS[name]}")
    if name not in FUNCTIONS:
        raise node.error(
            f"{node.value}() is not supported. Compute it as a column of the data, or use one of: "
            f"{', '.join(sorted(TYPED_FUNCTIONS, key=str.lower))}."
        )
    function, pairs = FUNCTIONS[name], list(zip(node.keywords, node.children, strict=True))
    given = {keyword: child for keyword, child in pairs if keyword}
    free = [parameter for parameter in function.parameters if parameter not in given]
    given.update(zip(free, (child for keyword, child in pairs if not keyword), strict=False))
    required = set(function.parameters[: function.required])
    if len(given) != len(pairs) or not required <= set(given) <= set(function.parameters):
        raise node.error(
            f"{node.value}() takes these arguments here: {', '.join(function.parameters)}."
        )
    return given


def column_uses(node: Node, use: Use = Use.AS_IT_IS) -> Iterator[tuple[Node, Use]]:
    """Each column that an expression reads, and how."""
    if node.kind == "name":
        yield node, use
    elif node.kind == "call" and node.value not in CONTAINERS:
        uses = {Role.LABELS: Use.AS_LABELS, Role.CONVERTS: Use.AS_NUMBERS, None: Use.AS_IT_IS}
        for name, child in arguments(node).items():
            if name in FUNCTIONS[function_of(node)].labels:
                yield from column_uses(child, Use.AS_LABELS)
            elif name != "contr":
                yield from column_uses(child, uses.get(role_of(node), Use.AS_IT_IS))
    else:
        compares_text = node.is_binary("==", "!=", "%in%") and any(
            part.kind == "text" for part in (*node.children, *node.children[1].children)
        )
        for child in node.children:
            yield from column_uses(child, Use.AS_LABELS if compares_text else Use.AS_IT_IS)


def column_names(node: Node) -> list[str]:
    return list(dict.fromkeys(column.value for column, _ in column_uses(node)))
