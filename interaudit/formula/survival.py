"""The survival package's Surv(), strata() and cluster()."""

from dataclasses import replace

from interaudit.formula.syntax import Node
from interaudit.formula.terms import Formula, Term, add_up, summands

SURV_TYPES = ("right", "counting")


def surv_parts(response: Node) -> tuple[Node | None, Node, Node | None]:
    """The start, the stop and the event. Without an event, no row is censored."""
    pairs = list(zip(response.keywords, response.children, strict=True))
    given = {keyword: child for keyword, child in pairs if keyword}
    kind = given.pop("type", None)
    free = [name for name in ("time", "time2", "event") if name not in given]
    given.update(zip(free, (child for keyword, child in pairs if not keyword), strict=False))
    known = "time" in given and set(given) <= {"time", "time2", "event"}
    if not known or len(given) + bool(kind) < len(pairs) or (kind and kind.value not in SURV_TYPES):
        raise response.error(
            "Write Surv(time, event) or Surv(start, stop, event). Left and interval censoring are "
            "not supported."
        )
    if len(given) == 3:
        return given["time"], given["time2"], given["event"]
    return None, given["time"], given.get("event", given.get("time2"))


def response_parts(response: Node) -> list[Node]:
    """The expressions that a response is made of."""
    if response.is_call("Surv"):
        return list(filter(None, surv_parts(response)))
    return list(response.children) if response.is_call("cbind") else [response]


def hazard_strata(formula: Formula) -> list[Term]:
    return [(atom,) for atom in formula.atoms if atom.is_call("strata")]


def without_cluster(tree: Node) -> tuple[Node, Node | None]:
    """The model less any cluster(id), and that id."""
    parts = summands(tree.children[1])
    found = [part for part in parts if part.is_call("cluster") and len(part.children) == 1]
    if len(found) != 1 or len(parts) == 1:
        return tree, None
    right = add_up([part for part in parts if part is not found[0]])
    return replace(tree, children=(tree.children[0], right)), found[0].children[0]
