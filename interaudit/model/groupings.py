"""The groups that a model knows, under names that a formula can use."""

from interaudit.engine.units import Clusters
from interaudit.formula.row_functions import is_neighborhood
from interaudit.formula.syntax import parse
from interaudit.formula.terms import combined
from interaudit.model.study import Study


def model_groups(study: Study) -> list[Clusters]:
    """Those of its random effects, fixed effects, clusters and series."""
    terms = [
        *study.random_terms,
        *study.unit_effects,
        *study.spec.clusters,
        *filter(None, [study.spec.series]),
    ]
    return study.groups_of(dict.fromkeys(term for term in terms if not is_neighborhood(term)))


def as_column(groups: str) -> str:
    """Groups such as a:b, as one expression."""
    atoms = combined(parse(groups))
    return groups if len(atoms) == 1 else f"interaction({', '.join(map(str, atoms))})"


def as_cluster(groups: str) -> str:
    """The same, as --cluster takes them."""
    first, *others = atoms = combined(parse(groups))
    return first.value if first.kind == "name" and not others else "^".join(map(str, atoms))
