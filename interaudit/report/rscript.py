"""A short R script that reproduces the reported and two-step numbers, for a skeptic."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from interaudit.engine.families.likelihood import Support
from interaudit.formula.calls import Role
from interaudit.formula.functions import FUNCTIONS, arguments, column_names, function_of, role_of
from interaudit.formula.syntax import Node, quote_name, quote_text
from interaudit.formula.terms import Predictors, Term, label
from interaudit.formula.values import Column, Factor
from interaudit.inputs.files.missing import MISSING, declared_missing
from interaudit.model.sample import subset_columns
from interaudit.model.study import Study
from interaudit.procedures.two_step import TwoStep, unsmoothed_atoms
from interaudit.support import limits

MOST_DUMMIES = 500
READERS = {
    "sav": "haven::zap_labels(haven::read_sav({}))",
    "dta": "haven::zap_labels(haven::read_dta({}))",
    "sas7bdat": "haven::read_sas({})",
    "xpt": "haven::read_xpt({})",
    "rds": "readRDS({})",
    "parquet": "arrow::read_parquet({})",
    "feather": "arrow::read_feather({})",
}


def in_r(node: Node, study: Study) -> Node:
    """The node without Python's spellings, and with summaries that skip missing
    values as ours do."""
    if node.is_call("C"):
        given = arguments(node)
        order = [given["levels"]] if "levels" in given else []
        factor = Node(
            "call", "factor", (in_r(given["x"], study), *order), (None,) * (1 + len(order))
        )
        return Node(
            "call",
            "C",
            (factor, Node("constant", _contrast(study.sample.evaluator.factor(node)))),
            (None, None),
        )
    node = replace(node, children=tuple(in_r(child, study) for child in node.children))
    if node.kind == "call":
        node = replace(node, value=function_of(node))
    if role_of(node) is Role.SUMMARIZES and "na.rm" not in node.keywords:
        node = replace(
            node,
            children=(*node.children, Node("constant", "TRUE")),
            keywords=(*node.keywords, "na.rm"),
        )
    return node


def _contrast(factor: Factor) -> str:
    if factor.baseline is not None and factor.coding != "poly":
        return f"contr.treatment, base = {factor.levels.index(factor.baseline) + 1}"
    return (
        "MASS::contr.sdif"
        if factor.coding not in ("sum", "helmert", "poly")
        else f"contr.{factor.coding}"
    )


def r_script(two_step: TwoStep) -> str:
    """Empty where no short script gives the reported numbers."""
    study, ordinal = two_step.study, two_step.study.outcome.family.support is Support.ORDERED
    if study.imputations > 1 or (ordinal and _is_fixest(study)):
        return ""
    lines = [*_preamble(study), *_read(study), *_clean(study), ""]
    lines += (
        _by_fixest(study) if _is_fixest(study) and not study.outcome.mixed else _reported(study)
    )
    dummies = sum(effect.count for effect in study.groups_of(study.formula.absorbed))
    if ordinal or _uses(study, "i") or dummies > MOST_DUMMIES:
        lines += ["", "# mgcv cannot fit this model's two-step test"]
    else:
        lines += ["", *_two_step(study, two_step)]
    return "\n".join(lines) + "\n"


def _uses(study: Study, function: str) -> bool:
    return any(node.is_call(function) for node in study.formula.tree.walk())


def _is_fixest(study: Study) -> bool:
    return bool(study.formula.absorbed) or _uses(study, "i")


def _by_fixest(study: Study) -> Iterator[str]:
    family, clusters = study.outcome.family, study.spec.options.clusters
    errors = '"hetero"' if study.covariance.robust else '"iid"'
    if clusters:
        errors = f"~ {' + '.join(map(quote_name, clusters))}"
    function = "feols" if family.linear else "fenegbin" if family.shape.size else "feglm"
    yield "# The reported model"
    yield f"reported <- {function}({in_r(study.formula.tree, study)}, d, vcov = {errors}" + (
        ", weights = ~ .w" * (function != "fenegbin")
        + f", family = {family.r_source}" * (function == "feglm")
        + ")"
    )
    yield "print(coeftable(reported)); d$.used <- seq_len(nrow(d)) %in% obs(reported)"


def _term(term: Term, study: Study) -> str:
    return label(tuple(in_r(atom, study) for atom in term))


def _terms(predictors: Predictors, study: Study) -> list[str]:
    return [str(int(predictors.intercept)), *(_term(term, study) for term in predictors.terms)]


def _preamble(study: Study) -> Iterator[str]:
    yield (
        "library(mgcv)"
        + "; library(lme4)" * study.outcome.mixed
        + "; library(fixest)" * _is_fixest(study)
    )
    used = {function_of(node) for node in study.formula.tree.walk()}
    for name, function in FUNCTIONS.items():
        if function.r_source and name in used:
            yield f"{name} <- {function.r_source}"
    if study.spec.options.contrasts == "sum":
        yield 'options(contrasts = c("contr.sum", "contr.poly"))'


def _texts(items: Iterable[str]) -> str:
    return f"c({', '.join(map(quote_text, items))})"


def _read(study: Study) -> Iterator[str]:
    source, options = study.sample.table.source, study.spec.reading
    path = quote_text("data.csv" if source.name in (None, "-") else str(source.name))
    if source.member:
        path = f"unzip({path}, {quote_text(source.member)}, exdir = tempdir())"
    missing = _texts(["NA", ""] if source.typed else sorted(MISSING - set(options.not_na)))
    if source.kind == "xlsx":
        where = f"{path}, {quote_text(source.sheet or '')}, skip = {source.skipped_lines}"
        yield f"d <- as.data.frame(readxl::read_excel({where}, na = {missing}))"
    elif source.kind == "rdata":
        yield f"load({path}, saved <- new.env())"
        yield f"d <- as.data.frame(saved[[{quote_text(source.sheet or '')}]])"
    elif source.kind in READERS:
        yield f"d <- as.data.frame({READERS[source.kind].format(path)})"
    else:
        separator = {"\t": r'"\t"', " ": '""'}.get(source.delimiter, quote_text(source.delimiter))
        encoding = "UTF-8-BOM" if source.encoding.lower() in ("utf-8", "utf8") else source.encoding
        yield f"d <- read.csv({path}, sep = {separator}, skip = {source.skipped_lines},"
        yield '  colClasses = "character", check.names = FALSE, strip.white = TRUE,'
        yield f"  fileEncoding = {quote_text(encoding)}, na.strings = {missing})"
    if source.extra_headers:
        yield f"d <- d[-(1:{source.extra_headers}), ]"
    yield "names(d) <- trimws(names(d))"


def _column(study: Study, name: str, column: Column, is_predictor: bool) -> Iterator[str]:
    """Give a column the type and the missing values that it has here."""
    table, cell = study.sample.table, f"d[[{quote_text(name)}]]"
    from_r, declared = table.source.kind in ("rds", "rdata"), table.declared(name)
    if not isinstance(column, Factor) and not from_r:
        numerals = cell
        if table.source.kind == "text" or table.frame[name].dtype == object:
            commas = (
                study.spec.reading.decimal
                or table.source.decimal
                or {";": ","}.get(table.source.delimiter)
            ) == ","
            numerals = (
                f'chartr(",", ".", gsub("[. ]", "", {cell}))'
                if commas
                else f'gsub("[, ]", "", {cell})'
            )
        yield f"{cell} <- suppressWarnings(as.numeric({numerals}))"
    if codes := declared_missing(table, name, study.spec.reading):
        yield f"{cell}[{cell} %in% {_texts(sorted(codes))}] <- NA"
    if not isinstance(column, Factor) or from_r:
        return
    if column.levels == ("FALSE", "TRUE"):
        yield f"{cell} <- as.logical({cell})"
    elif len(column.levels) <= limits.LISTED_LEVELS and is_predictor and not declared.labels:
        yield f"{cell} <- factor({cell}, {_texts(column.levels)})"
    else:
        yield f"{cell} <- factor({cell})"


def _clean(study: Study) -> Iterator[str]:
    options, sample, formula = study.spec.options, study.sample, study.formula
    columns = subset_columns(study.spec) | sample.columns
    yield f"d <- d[{_texts(columns)}]"
    predictors = {
        name for node in (formula.response, *formula.atoms) for name in column_names(node)
    }
    for name, column in columns.items():
        yield from _column(study, name, column, name in predictors)
    subset = study.spec.subset and f"with(d, {in_r(study.spec.subset, study)}) %in% TRUE"
    if subset and _is_fixest(study):
        yield f"d <- d[{subset}, ]"
    polynomials = [node for node in formula.tree.walk() if node.is_call("poly")]
    for name in sorted({name for node in polynomials for name in column_names(node)}):
        if sample.dropped:
            yield f"d <- d[!is.na(d[[{quote_text(name)}]]), ]"  # poly() refuses missing values
    yield f"d$.w <- d[[{quote_text(options.weights)}]]" if options.weights else "d$.w <- 1"
    if options.weight_type == "frequency":
        yield "d <- d[rep(seq_len(nrow(d)), ifelse(is.na(d$.w), 0, d$.w)), ]; d$.w <- 1"
    parts = dict.fromkeys(
        str(in_r(node, study)) for node, _ in study.spec.parts if column_names(node)
    )
    yield f"d$.used <- with(d, complete.cases({', '.join(parts)})) & d$.w > 0"
    if subset and not _is_fixest(study):
        yield f"d$.used <- d$.used & {subset}"


def _fixed(study: Study) -> str:
    return " + ".join(_terms(study.formula.fixed, study))


def _offsets(study: Study) -> list[str]:
    return [f"offset({in_r(node, study)})" for node in study.formula.offsets]


def _show(model: str, study: Study, robust: bool = False) -> str:
    family, mixed = study.outcome.family, study.outcome.mixed
    known = (
        ", dispersion = 1"
        if family.support is Support.COUNTS
        and len(family.shape)
        and not (mixed and model == "reported")
        else ""
    )
    if not robust:
        return f"print(coef(summary({model}{known})))"
    cluster = (
        f"d[d$.used, {_texts(study.spec.options.clusters)}]"
        if study.spec.options.clusters
        else "seq_len(sum(d$.used))"
    )
    return (
        f'se <- sqrt(diag(sandwich::vcovCL({model}, {cluster}, type = "HC1"))); b <- '
        f"coef({model})[names(se)]\nprint(cbind(b, se, t = b / se))"
    )


def _reported(study: Study) -> Iterator[str]:
    formula, family, mixed = study.formula, study.outcome.family, study.outcome.mixed
    random = [
        f"({' + '.join(_terms(r.effects, study))} {'|' if r.correlated else '||'} "
        f"{_term(r.group, study)})"
        for r in formula.random
    ]
    ordinal, robust = family.support is Support.ORDERED, study.covariance.robust
    response, more = str(in_r(formula.response, study)), ", REML = FALSE" * study.spec.options.ml
    if ordinal:
        function, response = "ordinal::clm" + "m" * mixed, f"ordered({response})"
        more = f", link = {quote_text(family.link)}"
    elif family.linear:
        function = "lmer" if mixed else "lm"
    else:
        function, more = "glmer" if mixed else "glm", f", family = {family.r_source}"
    lacking = robust and (mixed or ordinal)
    yield (
        "# The reported model"
        + " (R lacks these errors for it, so compare the estimates)" * lacking
    )
    right = " + ".join([_fixed(study), *_offsets(study), *random])
    if _uses(study, "i"):
        right = str(in_r(formula.tree.children[1], study))
    yield f"reported <- {function}({response} ~ {right},"
    yield f"  data = d, subset = .used, weights = .w{more})"
    yield _show("reported", study, robust and not lacking)


def _two_step(study: Study, two_step: TwoStep) -> Iterator[str]:
    family, terms = study.outcome.family, []
    yield "# Step one: smooths and main effects, no interactions"
    if not family.linear or any(
        np.tril(factor.free, -1).any()
        for factor in (study.outcome.grouping.factors if study.outcome.grouping else ())
    ):
        yield (
            "# mgcv fits other families and correlated slopes a little differently: expect "
            "close, not equal"
        )
    columns = {".y": in_r(study.formula.response, study)}
    for number, (name, rank) in enumerate(two_step.smooths.ranks.items(), 1):
        columns[f".s{number}"] = in_r(study.variables.by_name[name].node, study)
        terms.append(f"s(.s{number}, k = {rank})")
    for number, atom in enumerate(
        (atom for v in study.variables.by_name.values() for atom in unsmoothed_atoms(study, v)), 1
    ):
        columns[f".m{number}"] = in_r(atom, study)
        terms.append(f".m{number}")
    yield from (f"d${name} <- with(d, {node})" for name, node in columns.items())
    effects = {f".f{number}": term for number, term in enumerate(study.formula.absorbed, 1)}
    for name, term in effects.items():
        atoms = ", ".join(str(in_r(atom, study)) for atom in term)
        yield f"d${name} <- with(d, interaction({atoms}, drop = TRUE))"
    terms += effects
    for number, random in enumerate(study.formula.random, 1):
        yield (
            f"d$.g{number} <- with(d, "
            f"interaction({', '.join(str(in_r(atom, study)) for atom in random.group)}, drop = "
            "TRUE))"
        )
        terms += [f's(.g{number}, bs = "re")'] * random.effects.intercept
        for index, term in enumerate(random.effects.terms, 1):
            yield f"slopes <- model.matrix.lm(~ {_term(term, study)}, d, na.action = na.pass)"
            for column in range(1, study.block_of(term).width + 1):
                yield f"d$.r{number}.{index}.{column} <- slopes[, {column + 1}]"
                terms.append(f's(.g{number}, .r{number}.{index}.{column}, bs = "re")')
    function, method = (
        ("bam", "discrete = TRUE") if study.outcome.mixed and terms else ("gam", 'method = "REML"')
    )
    yield (
        f"one <- {function}(.y ~ {' + '.join([*terms, *_offsets(study)])}, data = "
        "droplevels(d[d$.used, ]), weights = .w,"
    )
    yield f"  family = {family.mgcv_source}, {method})"
    yield "# Step two: the whole fixed formula on what step one leaves"
    yield "d$.one <- NA; d$.one[d$.used] <- one$linear.predictors"
    yield (
        f"two <- {'lm' if family.linear else 'glm'}(.y ~ {' + '.join([_fixed(study), *effects])} + "
        "offset(.one), data = d, subset = .used, weights = "
        f".w{f', family = {study.outcome.family.r_source}' * (not family.linear)})"
    )
    yield _show("two", study)
