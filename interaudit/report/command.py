"""The shell command that repeats an audit."""

from interaudit.formula.collation import collated
from interaudit.formula.values import TRUTH, Factor
from interaudit.inputs.options import as_words
from interaudit.model.study import Study
from interaudit.results import Model, Run
from interaudit.text.phrases import shell_word


def command(model: Model, run: Run) -> str:
    data = run.data or "data.csv"
    words = [
        "interaudit",
        "check",
        f"./{data}" if data.startswith("-") and data != "-" else data,
        "--formula",
        _single_quoted(model.formula.replace("\t", " ").replace("\r", "")),
    ]
    options = {n: _single_quoted(own) if n == "subset" else own for n, own in run.options.items()}
    words += as_words(options)
    return " ".join(map(shell_word, words))


def _single_quoted(expression: str) -> str:
    """Texts in a formula take either kind of quotes, and only single ones pass every shell."""
    plain = not set(expression) & set("'`\\#")
    return expression.replace('"', "'") if plain else expression


def survives_csv(study: Study) -> bool:
    """Whether a data frame's factors would come back as they are from a CSV file."""
    if study.sample.table.source.kind != "frame":
        return True
    return all(
        column.levels == tuple(TRUTH)
        or (list(column.levels) == collated(column.levels) and not _are_numbers(column))
        for name, column in study.sample.columns.items()
        if isinstance(column, Factor) and name not in study.spec.reading.labels
    )


def _are_numbers(column: Factor) -> bool:
    return all(level.lstrip("-").replace(".", "", 1).isdigit() for level in column.levels)
