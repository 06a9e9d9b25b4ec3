"""An edit, applied to what the user specified."""

from dataclasses import replace

from interaudit.formula.syntax import Node, parse
from interaudit.formula.terms import add_up, summands, with_terms
from interaudit.inputs.spec import ModelSpec
from interaudit.model.strata import is_anova
from interaudit.verdicts.evidence import Edit


def with_edit(spec: ModelSpec, edit: Edit) -> ModelSpec:
    tree, terms = spec.formula.tree, list(edit.terms)
    for slope, group in edit.slopes:
        if widened := _with_slope(tree, slope, group):
            tree = widened
        else:
            terms.append(f"(0 + {slope} | {group})")
    options = replace(spec.options, **edit.options)
    if edit.condition:
        before = f"({options.subset}) & " if options.subset else ""
        options = replace(options, subset=before + edit.condition)
    changed = terms or edit.slopes or edit.response
    found = spec.restated(with_terms(tree, terms, edit.response) if changed else spec.text, options)
    if options.sphericity and (edit.condition or not is_anova(found)):  # no longer that table
        return found.restated(found.text, replace(options, sphericity=None))
    return found


def _with_slope(tree: Node, slope: str, group: str) -> Node | None:
    """Correlated with the group's intercept, so that its coding does not matter, if that can be."""
    parts = summands(tree.children[1])
    for index, part in enumerate(parts):
        bar = part.children[0] if part.kind == "brackets" else part
        if not bar.is_binary("|") or str(bar.children[1]) != group:
            continue
        if "0" not in map(str, summands(bar.children[0])):
            effects = add_up([bar.children[0], parse(slope)])
            parts[index] = replace(
                part, children=(replace(bar, children=(effects, bar.children[1])),)
            )
            return replace(tree, children=(tree.children[0], add_up(parts)))
    return None
