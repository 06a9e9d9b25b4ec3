"""The functions that a formula may use, their other spellings, and their arguments."""

from collections.abc import Iterator

from interaudit.formula.syntax import Node

SPELLINGS = {
    **{
        f"{module}.{name}": name
        for module in ("np", "numpy")
        for name in ("log", "log2", "log10", "log1p", "sqrt", "exp", "abs", "mean", "median")
    },
    "np.power": "power",
    "np.square": "square",
    "as.factor": "factor",
    "as.ordered": "ordered",
    "as.character": "factor",
}
PARAMETERS = {
    **dict.fromkeys(
        ("I", "log2", "log10", "log1p", "sqrt", "exp", "abs", "square", "center", "standardize"),
        ("x",),
    ),
    **dict.fromkeys(("as.numeric", "as.integer", "median_split", "ordered"), ("x",)),
    **dict.fromkeys(("mean", "median", "sd", "min", "max"), ("x", "na.rm")),
    "log": ("x", "base"),
    "power": ("x", "y"),
    "scale": ("x", "center", "scale"),
    "poly": ("x", "degree", "raw"),
    "factor": ("x", "levels", "labels", "ordered"),
    "relevel": ("x", "ref"),
    "C": ("x", "contr", "levels"),
    "cut": ("x", "breaks", "labels", "include.lowest", "right"),
    "ifelse": ("test", "yes", "no"),
}
FACTOR_MAKERS = ("factor", "relevel", "C", "ordered")
SUMMARIES = ("mean", "median", "sd", "min", "max")
SMOOTHERS = ("s", "te", "ti", "t2", "bs", "ns", "cr", "rcs")


def function_of(node: Node) -> str:
    return SPELLINGS.get(node.value, node.value) if node.kind == "call" else ""


def arguments(node: Node) -> dict[str, Node]:
    """A call's arguments by parameter name. Unknown functions and arguments are refused."""
    function = function_of(node)
    if function in SMOOTHERS:
        raise node.error(
            f"{node.value}() is not supported. Give the model as it was reported, with plain or "
            "poly() terms: the audit adds the splines."
        )
    if function == "Error":
        raise node.error(
            "Error() is not supported. Write the strata as random effects, as in (1 | subject)."
        )
    if function not in PARAMETERS:
        raise node.error(
            f"{node.value}() is not supported. Compute it as a column of the data, or use one of: "
            f"{', '.join(sorted(PARAMETERS, key=str.lower))}."
        )
    names = PARAMETERS[function]
    given = {key: child for key, child in zip(node.keywords, node.children, strict=True) if key}
    unnamed = [child for key, child in zip(node.keywords, node.children, strict=True) if not key]
    free = [name for name in names if name not in given]
    given.update(zip(free, unnamed, strict=False))
    required = (
        names if function in ("power", "ifelse", "relevel") else names[: 1 + (function == "cut")]
    )
    if len(given) != len(node.children) or not set(required) <= set(given) <= set(names):
        raise node.error(f"{node.value}() takes these arguments here: {', '.join(names)}.")
    return given


def column_nodes(node: Node, as_labels: bool = False) -> Iterator[tuple[Node, bool]]:
    """Each column that an expression reads, and whether its values serve only as labels."""
    if node.kind == "name":
        if node.value != "Inf":
            yield node, as_labels
    elif node.kind == "call" and node.value not in ("cbind", "c", "offset"):
        function = function_of(node)
        for name, child in arguments(node).items():
            if name in ("x", "y", "test", "yes", "no"):
                yield from column_nodes(child, function in FACTOR_MAKERS)
    else:
        compares_text = node.is_binary("%in%") or any(
            child.kind == "text" for child in node.children
        )
        for child in node.children:
            yield from column_nodes(child, compares_text)


def column_names(node: Node) -> list[str]:
    return list(dict.fromkeys(column.value for column, _ in column_nodes(node)))
