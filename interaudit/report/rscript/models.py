"""R code that fits the reported model and the two steps."""

from collections.abc import Iterator

import numpy as np

from interaudit.engine.families.binomial import Binomial
from interaudit.engine.families.likelihood import Support
from interaudit.engine.families.negative_binomial import NegativeBinomial
from interaudit.formula.syntax import Node, quote_name, quote_text
from interaudit.formula.terms import Predictors, Term, label
from interaudit.model.hypothesis import hypothesis_of
from interaudit.model.study import Study
from interaudit.procedures.two_step import TwoStep, unsmoothed_atoms
from interaudit.report.rscript.spelling import in_r, is_fixest, texts, uses
from interaudit.text.phrases import visible

MOST_WEIGHTS = 200


def by_fixest(study: Study, name: str) -> Iterator[str]:
    family, clusters = study.outcome.family, study.spec.clusters
    errors = '"hetero"' if study.covariance.robust else '"iid"'
    if clusters:
        errors = f"~ {' + '.join('^'.join(map(str, term)) for term in clusters)}"
    function = "feols" if family.linear else "fenegbin" if family.shape.size else "feglm"
    yield f"# The {name} model"
    yield f"{name} <- {function}({in_r(study.formula.tree, study)}, d, vcov = {errors}" + (
        ", weights = ~ .w" * (function != "fenegbin")
        + f", family = {family.r_source}" * (function == "feglm")
        + ")"
    )
    yield f"print(coeftable({name})); d$.used <- seq_len(nrow(d)) %in% obs({name})"
    yield from _averaged(name, study)


def term_in_r(term: Term, study: Study) -> str:
    return label(tuple(in_r(atom, study) for atom in term))


def groups_in_r(term: Term, study: Study) -> str:
    return f"with(d, interaction({', '.join(str(in_r(a, study)) for a in term)}, drop = TRUE))"


def terms_in_r(predictors: Predictors, study: Study) -> list[str]:
    return [str(int(predictors.intercept)), *(term_in_r(term, study) for term in predictors.terms)]


def fixed_in_r(study: Study) -> str:
    return " + ".join(terms_in_r(study.formula.fixed, study))


def offsets_in_r(study: Study) -> list[str]:
    return [f"offset({in_r(node, study)})" for node in study.formula.offsets]


def _show(model: str, study: Study, robust: bool = False) -> str:
    family, mixed = study.outcome.family, study.outcome.mixed
    known = (
        ", dispersion = 1"
        if family.support is Support.COUNTS
        and isinstance(family, NegativeBinomial)
        and not (mixed and model != "two")
        else ""
    )
    if not robust:
        return f"print(coef(summary({model}{known})))"
    groups = ", ".join(groups_in_r(term, study) for term in study.spec.clusters)
    cluster = f"droplevels(data.frame({groups})[d$.used, ])" if groups else "seq_len(sum(d$.used))"
    return (
        f'se <- sqrt(diag(sandwich::vcovCL({model}, {cluster}, type = "HC1"))); b <- '
        f"coef({model})[names(se)]\nprint(cbind(b, se, t = b / se))"
    )


def random_in_r(study: Study) -> list[str]:
    def column(atom: Node) -> str:
        return quote_name(str(atom)) if atom.kind == "call" else term_in_r((atom,), study)

    return [
        f"{'diag' * r.diagonal}({' + '.join(terms_in_r(r.effects, study))} "
        f"{'|' if r.correlated or r.diagonal else '||'} {':'.join(map(column, r.group))})"
        for r in study.formula.random
    ]


def reported_lines(study: Study, name: str) -> Iterator[str]:
    formula, family, mixed = study.formula, study.outcome.family, study.outcome.mixed
    ordinal, robust = family.support is Support.ORDERED, study.covariance.robust
    response, more = str(in_r(formula.response, study)), ", REML = FALSE" * study.spec.options.ml
    if ordinal:
        function, response = "ordinal::clm" + "m" * mixed, f"ordered({response})"
        swapped = mixed and family.link == "cloglog"  # clmm has the two log-log links' names so
        more = f", link = {quote_text('loglog' if swapped else family.link)}"
    elif family.linear:
        function = "lmer" if mixed else "lm"
    else:
        function, more = "glmer" if mixed else "glm", f", family = {family.r_source}"
        if isinstance(family, Binomial) and family.link in ("identity", "log"):
            more += f", mustart = rep({np.average(study.outcome.values):.3g}, nrow(d))"
    lacking = robust and (mixed or ordinal)
    yield (
        f"# The {name} model" + " (R lacks these errors for it, so compare the estimates)" * lacking
    )
    right = " + ".join([fixed_in_r(study), *offsets_in_r(study), *random_in_r(study)])
    if uses(study, "i"):
        right = str(in_r(formula.tree.children[1], study))
    yield f"{name} <- {function}({response} ~ {right},"
    yield f"  data = d, subset = .used, weights = .w{more})"
    yield _show(name, study, robust and not lacking)
    yield from _averaged(name, study)


def _averaged(model: str, study: Study) -> Iterator[str]:
    """The estimates of each term that lies inside a higher-order one, as the audit judges it."""
    if uses(study, "i") or any(in_r(atom, study) != atom for atom in study.formula.atoms):
        return  # R would name the coefficients otherwise
    table = f"coeftable({model})" if is_fixest(study) else f"coef(summary({model}))"
    for term in study.interactions:
        tested = hypothesis_of(study, term)
        used = study.orthonormal.kept & (np.abs(tested.on_design) > 1e-9).any(axis=1)
        weights = tested.on_design[used].round(10).ravel()
        if used.sum() > len(tested.names) and len(weights) <= MOST_WEIGHTS:
            names, listed = np.array(study.design.names)[used], (f"{w + 0:.10g}" for w in weights)
            yield (
                f"print(matrix(c({', '.join(listed)}), {len(tested.names)}) %*% "
                f"{table}[{texts(names)}, 1])  # {visible(label(term))}, averaged"
            )


def additive_columns(study: Study, two_step: TwoStep, terms: list[str]) -> Iterator[str]:
    """Lines that make the response and the main effects, whose terms are added to `terms`."""
    columns: dict[str, object] = {".y": in_r(study.formula.response, study)}
    for number, (name, rank) in enumerate(two_step.smooths.ranks.items(), 1):
        columns[f".s{number}"] = f"as.numeric({in_r(study.variables.by_name[name].node, study)})"
        terms.append(f"s(.s{number}, k = {rank})")
    for number, atom in enumerate(
        (atom for v in study.variables.by_name.values() for atom in unsmoothed_atoms(study, v)), 1
    ):
        columns[f".m{number}"] = in_r(atom, study)
        terms.append(f".m{number}")
    yield from (f"d${name} <- with(d, {node})" for name, node in columns.items())


def two_step_lines(study: Study, two_step: TwoStep) -> Iterator[str]:
    family, terms = study.outcome.family, list[str]()
    yield "# Step one: smooths and main effects, no interactions"
    if not family.linear or any(
        np.tril(factor.free, -1).any()
        for factor in (study.outcome.grouping.factors if study.outcome.grouping else ())
    ):
        yield (
            "# mgcv fits other families and correlated slopes a little differently: expect "
            "close, not equal"
        )
    yield from additive_columns(study, two_step, terms)
    effects = {f".f{number}": term for number, term in enumerate(study.formula.absorbed, 1)}
    yield from (f"d${name} <- {groups_in_r(term, study)}" for name, term in effects.items())
    terms += effects
    for number, random in enumerate(study.formula.random, 1):
        yield f"d$.g{number} <- {groups_in_r(random.group, study)}"
        terms += [f's(.g{number}, bs = "re")'] * random.effects.intercept
        for index, term in enumerate(random.effects.terms, 1):
            yield f"slopes <- model.matrix.lm(~ {term_in_r(term, study)}, d, na.action = na.pass)"
            for column in range(1, study.block_of(term).width + 1):
                yield f"d$.r{number}.{index}.{column} <- slopes[, {column + 1}]"
                terms.append(f's(.g{number}, .r{number}.{index}.{column}, bs = "re")')
    function, method = (
        ("bam", "discrete = TRUE") if study.outcome.mixed and terms else ("gam", 'method = "REML"')
    )
    yield (
        f"one <- {function}(.y ~ {' + '.join([*terms, *offsets_in_r(study)])}, "
        "data = droplevels(d[d$.used, ]), weights = .w,"
    )
    yield f"  family = {family.mgcv_source}, {method})"
    yield "# Step two: the whole fixed formula on what step one leaves"
    yield "d$.one <- NA; d$.one[d$.used] <- one$linear.predictors"
    yield (
        f"two <- {'lm' if family.linear else 'glm'}(.y ~ "
        f"{' + '.join([fixed_in_r(study), *effects])} + offset(.one), "
        "data = d, subset = .used, weights = "
        f".w{f', family = {study.outcome.family.r_source}' * (not family.linear)})"
    )
    yield _show("two", study)
