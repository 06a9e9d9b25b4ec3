"""A formula's tree to its terms, in R's order, with lme4's random effects."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from interaudit.errors import InputError
from interaudit.formula.stata import looks_like_stata, refusal
from interaudit.formula.syntax import COMPARISONS, CONSTANTS, Node, name_node, parse
from interaudit.support import limits

Term = tuple[Node, ...]
# Those of lme4 and glmmTMB, apart from us() and diag().
STRUCTURES = ("ar1", "cs", "toep", "homdiag", "homcs", "hetar1", "ou", "exp", "gau", "mat", "rr")


def label(term: Term) -> str:
    return ":".join(str(atom) for atom in term)


def as_columns(groups: Term) -> Term:
    """A grouping without the factor() around its columns."""
    return tuple(
        a.children[0] if a.is_call("factor") and len(a.children) == 1 else a for a in groups
    )


@dataclass(frozen=True)
class Predictors:
    terms: tuple[Term, ...]
    intercept: bool

    def __str__(self) -> str:
        return " + ".join(["1" if self.intercept else "0", *map(label, self.terms)])


INTERCEPT = Predictors((), True)


@dataclass(frozen=True)
class RandomTerm:
    effects: Predictors
    group: Term
    correlated: bool
    # Whether even a factor's columns are independent of each other.
    diagonal: bool = False

    def __str__(self) -> str:
        bar = "|" if self.correlated or self.diagonal else "||"
        return f"{'diag' * self.diagonal}({self.effects} {bar} {label(self.group)})"


@dataclass(frozen=True)
class Formula:
    tree: Node
    response: Node
    fixed: Predictors
    random: tuple[RandomTerm, ...]
    offsets: tuple[Node, ...]
    # Terms that were taken out with a minus, whose missing values still cost R their rows.
    removed: tuple[Node, ...] = ()
    # The fixed effects after fixest's bar, each a combination of columns.
    absorbed: tuple[Term, ...] = ()
    # Those of Error(). Each is also a random intercept, unless it has a level for every row.
    strata: tuple[Term, ...] = ()

    @property
    def atoms(self) -> list[Node]:
        return list(dict.fromkeys(atom for term in self.fixed.terms for atom in term))

    @property
    def slopes(self) -> list[Node]:
        return [atom for random in self.random for term in random.effects.terms for atom in term]

    @property
    def groups(self) -> list[Node]:
        return [atom for random in self.random for atom in random.group]


def with_terms(tree: Node, additions: Sequence[str], response: str | None = None) -> str:
    """A model's text with further terms, and perhaps another response."""
    left, right = response or tree.children[0], tree.children[1]
    added = "".join(f" + {term}" for term in dict.fromkeys(additions))
    if right.is_binary("|"):
        return f"{left} ~ {right.children[0]}{added} | {right.children[1]}"
    return f"{left} ~ {right}{added}"


def parse_model(text: str) -> Node:
    if looks_like_stata(text):
        raise refusal(text)
    tree = parse(text)
    if tree.kind == "call" and (
        inner := [child for child in tree.children if child.is_binary("~")]
    ):
        raise tree.error(
            f"Give the formula alone, without {tree.value}(): {inner[0]}. A family or weights go "
            "in their own options."
        )
    if not tree.is_binary("~"):
        raise InputError(
            "The formula needs a ~ between the response and the predictors, as in y ~ x * z."
        )
    for node in tree.walk():
        if node.is_binary("~") and node is not tree:
            raise tree.error("A formula has only one ~. Instrumental variables are not supported.")
    return tree


def expand(tree: Node, columns: Sequence[str] = (), reserved: Sequence[str] = ()) -> Formula:
    """Expand a parsed model. A dot stands for the columns not `reserved` or in the response."""
    tree = with_constants(tree, columns)
    response, right = tree.children
    taken = {*reserved, *(node.value for node in response.walk() if node.kind == "name")}
    absorbed = _absorbed(right) if right.is_binary("|") else ()
    taken |= {node.value for term in absorbed for atom in term for node in atom.walk()}
    dot = [name_node(name) for name in columns if name not in taken]
    tree = replace(tree, children=(response, _without_dot(right, dot)))
    expander = _Expander()
    fixed = expander.predictors(
        tree.children[1].children[0] if right.is_binary("|") else tree.children[1]
    )
    if absorbed and expander.random:
        raise right.error(
            "Fixed effects after a bar do not go with random effects. Write them as factor(firm)."
        )
    fixed = replace(fixed, intercept=True) if absorbed else fixed
    if any(response in term for term in fixed.terms):
        raise response.error("The response also stands among the predictors. Remove it there.")
    removed = [atom for atom in expander.order if not any(atom in term for term in fixed.terms)]
    random, offsets = tuple(dict.fromkeys(expander.random)), tuple(dict.fromkeys(expander.offsets))
    strata = tuple(expander.strata)
    return Formula(tree, response, fixed, random, offsets, tuple(removed), absorbed, strata)


def _absorbed(bar: Node) -> tuple[Term, ...]:
    """What follows the bar in fixest's y ~ x | firm + region^year."""
    before = summands(bar.children[0])
    if bar.children[0].is_binary("|") or any(part.kind == "number" for part in before[1:]):
        raise bar.error("A random effect needs its own brackets, as in (1 | subject).")

    effects = [part for part in summands(bar.children[1]) if str(part) != "0"]
    return tuple(dict.fromkeys(map(combined, effects)))


def combined(node: Node) -> Term:
    """The columns of a grouping such as a:b, or fixest's a^b."""
    if node.is_binary("^", ":"):
        return (*combined(node.children[0]), *combined(node.children[1]))
    if node.kind not in ("name", "call"):
        raise node.error("Groups are columns, or columns combined by ^.")
    return (node,)


def summands(node: Node) -> list[Node]:
    parts = []
    while node.is_binary("+"):
        node, last = node.children
        parts.append(last)
    return [node, *reversed(parts)]


def as_product(call: Node) -> Node:
    """fixest's i(f, x, ref) as the product i(f, ref):x."""
    pairs = list(zip(call.keywords, call.children, strict=True))
    free = (name for name in ("factor_var", "var", "ref") if name not in call.keywords)
    given = {keyword or next(free, "more"): child for keyword, child in pairs}
    if "factor_var" not in given or not set(given) <= {"factor_var", "var", "ref"}:
        raise call.error("i() takes these arguments here: a factor, a variable, and ref.")
    factor = replace(call, children=(given["factor_var"],), keywords=(None,))
    if "ref" in given:
        factor = replace(call, children=(given["factor_var"], given["ref"]), keywords=(None, "ref"))
    if (variable := given.get("var")) is None:
        return factor
    if variable.kind == "name" and variable.value.startswith("i."):
        variable = replace(
            call, children=(replace(variable, value=variable.value[2:]),), keywords=(None,)
        )
    elif variable.kind not in ("name", "call"):
        variable = Node("call", "I", (variable,), (None,))
    return Node("binary", ":", (factor, variable))


def with_constants(node: Node, columns: Collection[str], is_setting: bool = False) -> Node:
    """T, F, NA, Inf and pi as R's constants, unless they name columns where data could stand."""
    if node.kind == "name" and node.value in CONSTANTS:
        return replace(node, kind="constant") if is_setting or node.value not in columns else node
    keywords = node.keywords or [None] * len(node.children)
    children = [
        with_constants(child, columns, keyword not in (None, "x", "test", "yes", "no"))
        for keyword, child in zip(keywords, node.children, strict=True)
    ]
    return replace(node, children=tuple(children)) if children else node


def add_up(nodes: Sequence[Node]) -> Node:
    return reduce(lambda left, right: Node("binary", "+", (left, right)), nodes)


def _without_dot(node: Node, columns: Sequence[Node]) -> Node:
    if node == name_node("."):
        if not 0 < len(columns) <= limits.FORMULA_OPERATORS:
            raise node.error(
                f"The dot stands for {len(columns):,} columns; it can take 1 to "
                f"{limits.FORMULA_OPERATORS}. Name the ones that you need."
            )
        return Node("brackets", "", (add_up(columns),))
    if node.kind == "call" or not node.children:
        return node
    return replace(node, children=tuple([_without_dot(child, columns) for child in node.children]))


_Set = frozenset[Node]


class _Expander:
    def __init__(self, nested: bool = False) -> None:
        self.nested, self.intercept = nested, True
        self.order: dict[Node, None] = {}
        self.random: list[RandomTerm] = []
        self.offsets: list[Node] = []
        self.strata: list[Term] = []

    def predictors(self, node: Node) -> Predictors:
        terms = sorted(self.terms(node, alone=True), key=len)
        return Predictors(
            tuple(tuple(atom for atom in self.order if atom in term) for term in terms),
            self.intercept,
        )

    def terms(self, node: Node, alone: bool, removing: bool = False) -> list[_Set]:
        """`alone` holds while only sums and brackets lie above, where special terms may stand."""
        if node.kind == "brackets":
            if node.children[0].is_binary("|", "||"):
                return self.special(node.children[0], alone and not removing)
            if node.children[0].is_binary(*COMPARISONS):
                return self.terms(replace(node, kind="call", value="I", keywords=(None,)), alone)
            return self.terms(node.children[0], alone, removing)
        if node.kind == "number" and float(node.value) in (0, 1):
            self.intercept = bool(float(node.value)) != removing
            return []
        if node.kind == "prefix" and node.value != "!":
            inside = self.terms(node.children[0], alone, removing != (node.value == "-"))
            return inside if node.value == "+" else []
        if node.is_call("us", "diag") and [c.is_binary("|") for c in node.children] == [True]:
            return self.special(node.children[0], alone and not removing, node.value == "diag")
        if node.is_call(*STRUCTURES) and any(child.is_binary("|") for child in node.children):
            raise node.error(f"The covariance structure {node.value}() is not supported.")
        if node.is_call("offset", "Error"):
            return self.special(node, alone and not removing)
        if node.is_call("i") and (node := as_product(node)).kind == "binary":
            return self.products(node)
        if node.kind in ("name", "call"):
            self.order[node] = None
            return [frozenset([node])]
        if node.is_binary("+", "-"):
            left = self.terms(node.children[0], alone, removing)
            right = self.terms(node.children[1], alone, removing != (node.value == "-"))
            return (
                _distinct(left + right, node)
                if node.value == "+"
                else [t for t in left if t not in right]
            )
        if node.is_binary("*", ":", "/", "%in%", "^"):
            return self.products(node)
        if node.is_binary("|", "||"):
            raise node.error("A random effect needs its own brackets, as in (1 | subject).")
        if node.kind == "constant":
            raise node.error(f"The data have no column {node.value!r}, and a constant is no term.")
        if node.kind == "text":
            raise node.error("Column names take no quotes. Use `backticks` for unusual ones.")
        raise node.error(
            f"{node.value} is not a model term. Put arithmetic and comparisons inside I()."
        )

    def products(self, node: Node) -> list[_Set]:
        left = self.terms(node.children[0], alone=False)
        if node.value == "^":
            power = node.children[1]
            if (
                power.kind != "number"
                or not float(power.value).is_integer()
                or float(power.value) < 1
            ):
                raise node.error(
                    "The power of a sum of terms must be a whole number, as in (a + b + c)^2."
                )
            if len(left) == 1:
                raise node.error(
                    "In a formula, ^ crosses terms and leaves a single one unchanged. For a "
                    f"power, write I({node})."
                )
            crossed = left
            for _ in range(min(int(float(power.value)), len(left)) - 1):
                crossed = _distinct((a | b for a in left for b in crossed), node)
            return crossed
        right = self.terms(node.children[1], alone=False)
        if not left or not right:
            raise node.error(f"{node.value} needs a term on each side. Put arithmetic inside I().")
        if node.value == "/":
            return _distinct([*left, *(term.union(*left) for term in right)], node)
        if node.value == "%in%":
            return _distinct((term.union(*right) for term in left), node)
        crossed = _distinct((a | b for a in left for b in right), node)
        return crossed if node.value == ":" else _distinct(left + right + crossed, node)

    def special(self, node: Node, allowed: bool, diagonal: bool = False) -> list[_Set]:
        if not allowed or self.nested:
            raise node.error(
                "Offsets, random effects and Error() can only be added to the model with +."
            )
        if node.kind == "call":
            if len(node.children) != 1:
                raise node.error(f"{node.value}() takes one argument.")
            if node.value == "Error":
                self.add_strata(node)
            else:
                self.offsets.append(node.children[0])
            return []
        effects = _Expander(nested=True).predictors(node.children[0])
        groups = _Expander(nested=True).predictors(node.children[1]).terms
        if not groups or not (effects.terms or effects.intercept):
            raise node.error(
                "A random effect needs effects and a grouping column, as in (1 | subject)."
            )
        correlated = node.value == "|" and not diagonal
        self.random.extend(RandomTerm(effects, group, correlated, diagonal) for group in groups)
        return []

    def add_strata(self, call: Node) -> None:
        found = _Expander(nested=True).predictors(call.children[0]).terms
        if self.strata or not found:
            raise call.error("Give one Error() with all the strata, as in Error(id/(a * b)).")
        self.strata.extend(found)
        self.random.extend(RandomTerm(INTERCEPT, group, True) for group in found)


def _distinct(terms: Iterable[_Set], node: Node) -> list[_Set]:
    found: dict[_Set, None] = {}
    for term in terms:
        found[term] = None
        if len(found) > limits.TERMS or len(term) > limits.TERM_ORDER:
            raise node.error(
                f"The formula expands past the limit of {limits.TERMS} terms, each of up to "
                f"{limits.TERM_ORDER} variables. Name the terms that you need."
            )
    return list(found)
