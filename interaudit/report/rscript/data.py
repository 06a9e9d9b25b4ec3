"""R code that reads the file and gives its columns the types that they have here."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from interaudit.formula.functions import column_names
from interaudit.formula.syntax import quote_text
from interaudit.formula.values import Column, Factor
from interaudit.inputs.files.dates import as_times
from interaudit.inputs.files.missing import MISSING, declared_missing
from interaudit.model.sample import subset_columns
from interaudit.model.study import Study
from interaudit.report.rscript.spelling import in_r, is_fixest, texts
from interaudit.support import limits
from interaudit.support.arrays import Array

READERS = {
    "sav": "haven::zap_labels(labeled <- haven::read_sav({}))",
    "dta": "haven::zap_labels(labeled <- haven::read_dta({}))",
    "sas7bdat": "haven::read_sas({})",
    "xpt": "haven::read_xpt({})",
    "rds": "readRDS({})",
    "parquet": "arrow::read_parquet({})",
    "feather": "arrow::read_feather({})",
}


def reading(study: Study, given: str | None = None) -> Iterator[str]:
    source, options = study.sample.table.source, study.spec.reading
    path = quote_text("data.csv" if source.name in (None, "-") else given or str(source.name))
    if source.member:
        path = f"unzip({path}, {quote_text(source.member)}, exdir = tempdir())"
    missing = texts(["NA", ""] if source.typed else sorted(MISSING - set(options.not_na)))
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
    named = f"haven::as_factor(labeled[[{quote_text(name)}]])"
    if declared.from_haven:
        yield f"labeled <- d; {cell} <- haven::zap_labels({cell})"
        from_r = False
    if not isinstance(column, Factor):
        yield from _as_numbers(study, name, column, cell, from_r)
    if codes := declared_missing(table, name, study.spec.reading):
        yield f"{cell}[{cell} %in% {texts(sorted(codes))}] <- NA"
    if not isinstance(column, Factor) or from_r:
        return
    if column.levels == ("FALSE", "TRUE"):
        yield f"{cell} <- as.logical({cell})"
    elif declared.labels:
        yield f"{cell} <- factor(replace({named}, is.na({cell}), NA))"
    elif len(column.levels) <= limits.LISTED_LEVELS and is_predictor:
        yield f"{cell} <- factor({cell}, {texts(column.levels)})"
    else:
        yield f"{cell} <- factor({cell})"


def _as_numbers(study: Study, name: str, column: Array, cell: str, from_r: bool) -> Iterator[str]:
    table = study.sample.table
    times = as_times(table.series(name))
    if times and times.unit == "seconds":
        yield f'{cell} <- as.numeric({cell}, units = "secs")'
    elif times:
        days = " / 86400" * times.unit.startswith("days")
        yield f'{cell} <- as.numeric(as.POSIXct({cell}, tz = "UTC")){days}'
    elif not from_r:
        is_text = table.source.kind == "text" or table.frame[name].dtype == object
        numerals = _numerals(cell, _decimal_mark(study, name, column)) if is_text else cell
        yield f"{cell} <- suppressWarnings(as.numeric({numerals}))"


def _decimal_mark(study: Study, name: str, column: Array) -> str:
    """The one under which the column's cells give the numbers that the audit used."""
    table = study.sample.table
    cells = table.series(name)
    for cell, value in zip(cells, column, strict=True) if cells.dtype.kind == "O" else ():
        if isinstance(cell, str) and np.isfinite(value) and re.search("[.,]", cell):
            digits = re.sub(r"[^\d.eE+-]", "", cell.replace("\u2212", "-"))
            return "." if digits.count(".") < 2 and np.isclose(float(digits), value) else ","
    source = table.source
    return study.spec.reading.decimal or source.decimal or {";": ","}.get(source.delimiter, ".")


def _numerals(cell: str, mark: str) -> str:
    grouping = {".": ",", ",": "."}[mark] + r" '\u2019\u202f\u00a0"
    return rf'chartr("{mark}\u2212", ".-", gsub("[{grouping}]", "", {cell}))'


def cleaning(studies: Sequence[Study]) -> Iterator[str]:
    """The studies differ only in the further columns that they read."""
    study = studies[0]
    options, sample, formula = study.spec.options, study.sample, study.formula
    columns = subset_columns(study.spec) | {
        n: c for own in studies for n, c in own.sample.columns.items()
    }
    times = [own.spec.options.time for own in studies if own.spec.options.correlation == "ar1"]
    yield f"d <- d[{texts(dict.fromkeys([*columns, *filter(None, times)]))}]"
    predictors = {
        name for node in (formula.response, *formula.atoms) for name in column_names(node)
    }
    for name, column in columns.items():
        yield from _column(study, name, column, name in predictors)
    subset = study.spec.subset and f"with(d, {in_r(study.spec.subset, study)}) %in% TRUE"
    if subset and is_fixest(study):
        yield f"d <- d[{subset}, ]"
    polynomials = [node for node in formula.tree.walk() if node.is_call("poly")]
    for name in sorted({name for node in polynomials for name in column_names(node)}):
        if sample.dropped:
            yield f"d <- d[!is.na(d[[{quote_text(name)}]]), ]"  # poly() refuses missing values
    yield f"d$.w <- d[[{quote_text(options.weights)}]]" if options.weights else "d$.w <- 1"
    # Efron's method takes a weighted event for one, and its copies for ties.
    if options.weight_type == "frequency" and not formula.response.is_call("Surv"):
        yield "d <- d[rep(seq_len(nrow(d)), ifelse(is.na(d$.w), 0, d$.w)), ]; d$.w <- 1"
    # lme4 looks for groups among the columns, and cannot compute them.
    for own in studies:
        for atom in (a for r in own.formula.random for a in r.group if a.kind == "call"):
            yield f"d[[{quote_text(str(atom))}]] <- with(d, {in_r(atom, own)})"
    parts = dict.fromkeys(
        str(in_r(node, study)) for node, _ in study.spec.parts if column_names(node)
    )
    yield f"d$.used <- with(d, complete.cases({', '.join(parts)})) & d$.w > 0"
    if subset and not is_fixest(study):
        yield f"d$.used <- d$.used & {subset}"
    if options.weight_type == "sampling":  # glm() can go astray under weights in the thousands
        yield "d$.w <- d$.w / mean(d$.w[which(d$.used)])"
