"""What the user fitted. Files, data frames and fitted models all end in one of these."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from interaudit.engine.families.cox import Cox
from interaudit.errors import InputError
from interaudit.formula.calls import Role
from interaudit.formula.functions import Use, role_of
from interaudit.formula.survival import response_parts, without_cluster
from interaudit.formula.syntax import Node, name_node, parse
from interaudit.formula.terms import Formula, Predictors, Term, expand, parse_model, with_constants
from interaudit.inputs.files.read import read_table
from interaudit.inputs.files.table import Reading, Table
from interaudit.inputs.options import ONE_STRATUM, ModelOptions, Options, cluster_term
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
        """A survey's are numbered within its strata."""
        return [(*self.survey_strata, *self._groups(text)) for text in self.options.clusters]

    @property
    def survey_strata(self) -> Term:
        text = self.options.strata
        return self._groups(text) if text and text != ONE_STRATUM else ()

    @property
    def replicates(self) -> list[str]:
        """The columns of replicate weights."""
        if not (start := self.options.replicate_weights):
            return []
        names = [n for n in self.table.names if n.startswith(start) and n[len(start) :].isdigit()]
        if len(names) < 2:
            raise InputError(
                f"--replicate-weights takes how their names begin, and the data have no columns "
                f"such as {start}1 and {start}2."
            )
        return names

    @property
    def submodel(self) -> Predictors | None:
        """That of the zeros or of the dispersion. As in glmmTMB, a dot is the model's own."""
        if (tree := _submodel(self.options)) is None:
            return None
        if str(tree.children[1]) == ".":
            return self.formula.fixed
        found = expand(tree, self.table.names)
        if found.random or found.offsets or found.absorbed or found.fixed == Predictors((), False):
            raise InputError(
                "The model of the zeros or of the dispersion takes plain predictors, as in ~ 1 or "
                "~ age, and no random effects or offsets."
            )
        return found.fixed

    @property
    def series(self) -> Term:
        """As the option gives them."""
        return self._groups(self.options.series) if self.options.series else ()

    def _groups(self, text: str) -> Term:
        return (name_node(text),) if text in self.table.names else cluster_term(text)

    @property
    def parts(self) -> list[tuple[Node, Use]]:
        """Everything that a row needs in order to be used, as R's model frame has it."""
        formula, further = self.formula, self.submodel
        numbers = [
            *response_parts(formula.response),
            *(*formula.atoms, *formula.removed, *formula.offsets, *formula.slopes),
            *(atom for term in (further.terms if further else ()) for atom in term),
            *map(name_node, self.replicates),
        ]
        effects = [atom for term in formula.absorbed for atom in term]
        labels = [
            *formula.groups,
            *effects,
            *self.survey_strata,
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
    if tree.children[0].is_call("Surv"):
        text, tree, model = _as_cox(text, tree, model)
    subset = None if model.subset is None else parse(model.subset)
    trees = filter(None, [tree, subset, _submodel(model)])
    holders = [
        node.children[-1] if node.kind == "binary" else node
        for node in tree.walk()
        if node.is_binary("|", "||") or role_of(node) is Role.LABELS
    ]
    reading = Reading(
        **vars(options.file),
        wanted=list(
            dict.fromkeys([*(n for own in trees for n in _names(own)), *model.columns, *labels])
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


def _as_cox(text: str, tree: Node, model: ModelOptions) -> tuple[str, Node, ModelOptions]:
    """Surv() needs no --family, and cluster(id) is --cluster id."""
    model = replace(model, family=Cox.name) if model.family == ModelOptions.family else model
    tree, groups = without_cluster(tree)
    if groups is None:
        return text, tree, model
    name = groups.value if groups.kind == "name" else str(groups)
    if model.cluster not in (None, name):
        raise InputError("The formula has cluster() already. Leave --cluster out.")
    return str(tree), tree, replace(model, cluster=name)


def _submodel(options: ModelOptions) -> Node | None:
    text = options.zero_inflation or options.dispersion
    return parse_model(f"0 ~ {text.strip().removeprefix('~')}") if text else None


def _reserved(options: ModelOptions, table: Table) -> list[str]:
    return [*options.columns, *filter(IMPUTATION_COLUMN.fullmatch, table.names)]


def _subset(options: ModelOptions, table: Table) -> Node | None:
    return None if options.subset is None else with_constants(parse(options.subset), table.names)


def _parsed(text: str, own_fit: OwnFit | None) -> Node:
    return own_fit.stand_ins.put_into(parse_model(text)) if own_fit else parse_model(text)


def _names(node: Node) -> list[str]:
    return [part.value for part in node.walk() if part.kind == "name"]
