"""What the user fitted. Files, data frames and fitted models all end in one of these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from interaudit.engine.covariance.estimate import Estimate
from interaudit.formula.calls import Role
from interaudit.formula.functions import Use, role_of
from interaudit.formula.syntax import Node, name_node, parse
from interaudit.formula.terms import Formula, expand, parse_model, with_constants
from interaudit.formula.values import Factor
from interaudit.inputs.files.read import read_table
from interaudit.inputs.files.table import Reading, Table
from interaudit.inputs.options import ModelOptions, Options
from interaudit.support.arrays import Array

# What SPSS, mice and Stata call the column that numbers imputations.
IMPUTATION_COLUMNS = ("Imputation_", ".imp", "_mi_m", "_mj")


@dataclass(frozen=True)
class OwnFit:
    """A fit that the user has made: the table's `rows` that it used, and its numbers for them."""

    rows: Array
    response: Array | None
    # None where they are not at hand. The estimates are then matched to ours by name or value.
    columns: Array | None
    estimate: Estimate
    # The estimates' names, if they are R's, and how many errors a refit's may differ from them by.
    names: Sequence[str] = ()
    tolerance: float = 0.01
    # False where the estimates only confirm that the model is the same.
    reported: bool = True
    # The levels and contrasts that the fit gave its factors.
    codings: Mapping[Node, Factor] = field(default_factory=dict)
    # Whether the user's own data and the options say all that it was fitted with.
    restatable: bool = False


@dataclass(frozen=True)
class ModelSpec:
    """`text` is the formula as given. `labels` are further columns that a command groups by."""

    text: str
    formula: Formula
    options: ModelOptions
    table: Table
    reading: Reading
    labels: tuple[str, ...] = ()
    own_fit: OwnFit | None = None
    subset: Node | None = None

    @property
    def parts(self) -> list[tuple[Node, Use]]:
        """Everything that a row needs in order to be used, as R's model frame has it."""
        formula, response = self.formula, self.formula.response
        counts = response.children if response.is_call("cbind") else (response,)
        numbers = [*counts, *formula.atoms, *formula.removed, *formula.offsets, *formula.slopes]
        effects = [atom for term in formula.absorbed for atom in term]
        labels = [
            *formula.groups,
            *effects,
            *map(name_node, (*self.options.clusters, *self.labels)),
        ]
        weights = [name_node(self.options.weights)] if self.options.weights else []
        return [
            *((node, Use.AS_IT_IS) for node in numbers),
            *((node, Use.AS_LABELS) for node in labels),
            *((node, Use.AS_IT_IS) for node in weights),
        ]


def specify(
    data: object,
    text: str,
    options: Options,
    labels: Sequence[str] = (),
    own_fit: OwnFit | None = None,
) -> ModelSpec:
    """Read a file or a data frame for a formula."""
    tree, model = parse_model(text), options.model
    subset = None if model.subset is None else parse(model.subset)
    holders = [
        node.children[-1] if node.kind == "binary" else node
        for node in tree.walk()
        if node.is_binary("|", "||") or role_of(node) is Role.LABELS
    ]
    reading = Reading(
        **vars(options.file),
        wanted=list(
            dict.fromkeys(
                [*_names(tree), *(_names(subset) if subset else ()), *model.columns, *labels]
            )
        ),
        labels=frozenset(
            {*(n for holder in holders for n in _names(holder)), *labels, *model.clusters}
        ),
        exact=own_fit is not None,
    )
    table = read_table(data, reading)
    formula = expand(tree, table.names, [*model.columns, *IMPUTATION_COLUMNS])
    subset = subset and with_constants(subset, table.names)
    return ModelSpec(text, formula, model, table, reading, tuple(labels), own_fit, subset)


def _names(node: Node) -> list[str]:
    return [part.value for part in node.walk() if part.kind == "name"]
