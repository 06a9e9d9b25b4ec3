"""What the user fitted. Files, data frames and fitted models all end in one of these."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from interaudit.formula.calls import Role
from interaudit.formula.functions import Use, role_of
from interaudit.formula.syntax import Node, name_node, parse
from interaudit.formula.terms import Formula, Term, expand, parse_model, with_constants
from interaudit.inputs.files.read import read_table
from interaudit.inputs.files.table import Reading, Table
from interaudit.inputs.options import ModelOptions, Options, cluster_term
from interaudit.inputs.own_fit import OwnFit

# What SPSS, SAS (whose transport files cut it short), mice and Stata call the column that numbers
# imputations. R's readers put an X before an underscore.
IMPUTATION_COLUMN = re.compile(r"Imputation_|X?_Imputat(ion_)?|\.imp|X?_mi_m|X?_mj", re.IGNORECASE)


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
    # Whether the audit has changed it, so that it is no longer the model of `own_fit`.
    edited: bool = False

    def restated(self, text: str, options: ModelOptions) -> "ModelSpec":
        """Another model of the same data."""
        formula = expand(
            _parsed(text, self.own_fit), self.table.names, _reserved(options, self.table)
        )
        subset = _subset(options, self.table)
        own_fit = self.own_fit and replace(self.own_fit, sequential=False, table={})
        return replace(
            self,
            text=text,
            formula=formula,
            options=options,
            subset=subset,
            own_fit=own_fit,
            edited=True,
        )

    @property
    def clusters(self) -> list[Term]:
        return list(map(self._groups, self.options.clusters))

    @property
    def series(self) -> Term:
        """As the option gives them."""
        return self._groups(self.options.series) if self.options.series else ()

    def _groups(self, text: str) -> Term:
        return (name_node(text),) if text in self.table.names else cluster_term(text)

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
            *(atom for term in (*self.clusters, self.series, *formula.strata) for atom in term),
            *map(name_node, self.labels),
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
    tree, model = _parsed(text, own_fit), options.model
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
            {*(n for holder in holders for n in _names(holder)), *labels, *model.cluster_names}
        ),
        exact=own_fit is not None,
    )
    table = data if isinstance(data, Table) else read_table(data, reading)
    formula = expand(tree, table.names, _reserved(model, table))
    return ModelSpec(
        text, formula, model, table, reading, tuple(labels), own_fit, _subset(model, table)
    )


def _reserved(options: ModelOptions, table: Table) -> list[str]:
    return [*options.columns, *filter(IMPUTATION_COLUMN.fullmatch, table.names)]


def _subset(options: ModelOptions, table: Table) -> Node | None:
    return None if options.subset is None else with_constants(parse(options.subset), table.names)


def _parsed(text: str, own_fit: OwnFit | None) -> Node:
    return own_fit.stand_ins.put_into(parse_model(text)) if own_fit else parse_model(text)


def _names(node: Node) -> list[str]:
    return [part.value for part in node.walk() if part.kind == "name"]
