"""What fixest does with the effects after a formula's bar: which rows go, and what they cost."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from interaudit.engine.families.likelihood import Support
from interaudit.engine.units import Clusters
from interaudit.formula.syntax import Node
from interaudit.formula.terms import Formula, Term, add_up, summands
from interaudit.support.arrays import Array, nested_in


def fitted_perfectly(
    groups: Sequence[Array], response: Array, support: Support, counts: Array
) -> Array:
    """Rows alone in a group, or in one whose outcomes are all at a bound, until none are left."""
    bounds = {
        Support.COUNTS: (0,),
        Support.RATES: (0,),
        Support.SHARES: (0, 1),
        Support.FRACTIONS: (0, 1),
    }
    gone = np.zeros(len(response), dtype=bool)
    while True:
        before = gone.sum()
        for codes in groups:
            lost = np.bincount(codes, counts * ~gone) == 1
            for bound in bounds.get(support, ()):
                lost |= np.bincount(codes, (response != bound) & ~gone) == 0
            gone |= lost[codes]
        if gone.sum() == before:
            return gone


def counted_dummies(effects: Sequence[Clusters], clusters: Sequence[Clusters]) -> int:
    """The parameters that fixest counts for fixed effects: none for those nested in clusters.

    Where every cluster is itself a fixed effect, fixest looks for no others inside them.
    """
    nested = {outer.name for outer in clusters}
    if not nested <= {effect.name for effect in effects}:
        nested = {
            effect.name
            for effect in effects
            if any(nested_in(effect.codes, c.codes) for c in clusters)
        }
    return 1 + sum(effect.count - 1 for effect in effects if effect.name not in nested)


def behind_bar(formula: Formula, terms: Sequence[Term]) -> str | None:
    """The formula with lone factors moved after a bar, if they stand there as plain summands."""
    atoms, parts = [term[0] for term in terms], summands(formula.tree.children[1])
    columns = [atom.children[0] if len(atom.children) == 1 else atom for atom in atoms]
    left = [part for part in parts if part not in atoms]
    if not left or len(left) + len(atoms) != len(parts) or any(c.kind != "name" for c in columns):
        return None
    right = Node("binary", "|", (add_up(left), add_up(columns)))
    return str(replace(formula.tree, children=(formula.response, right)))
