"""A model's formula with one variable entering through other terms."""

from collections.abc import Collection, Sequence

from interaudit.formula.syntax import Node
from interaudit.formula.terms import Formula, Predictors, label


def _rewritten(
    predictors: Predictors, atoms: Collection[Node], replacements: Sequence[str]
) -> list[str]:
    terms = []
    for term in predictors.terms:
        if not any(atom in atoms for atom in term):
            terms.append(label(term))
            continue
        for replacement in replacements:
            terms.append(
                ":".join(
                    dict.fromkeys(replacement if atom in atoms else str(atom) for atom in term)
                )
            )
    return list(dict.fromkeys(terms))


def rewrite(
    formula: Formula, atoms: Collection[Node], fixed: Sequence[str], slopes: Sequence[str]
) -> str:
    """Replace the atoms by the `fixed` terms, and by `slopes` inside random effects."""
    parts = ["0"] * (not formula.fixed.intercept) + _rewritten(formula.fixed, atoms, fixed)
    parts += [f"offset({node})" for node in formula.offsets]
    for random in formula.random:
        effects = " + ".join(
            [str(int(random.effects.intercept)), *_rewritten(random.effects, atoms, slopes)]
        )
        parts.append(f"({effects} {'|' if random.correlated else '||'} {label(random.group)})")
    return f"{formula.response} ~ {' + '.join(parts)}"
