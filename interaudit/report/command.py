"""The shell command that repeats an audit."""

import shlex
from collections.abc import Mapping

from interaudit.results import Model, Run


def command(model: Model, run: Run) -> str:
    """A shell command that repeats the audit."""
    data = run.data or "data.csv"
    words = [
        "interaudit",
        "check",
        f"./{data}" if data.startswith("-") and data != "-" else data,
        "--formula",
        model.formula.replace("\t", " ").replace("\r", ""),
    ]
    for name, value in run.options.items():
        flag = "--term" if name == "terms" else f"--{name.replace('_', '-')}"
        words += (
            [flag]
            if value is True
            else [word for text in _option_texts(name, value) for word in (flag, text)]
        )
    return shlex.join(words)


def _option_texts(name: str, value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    if not isinstance(value, tuple):
        return [str(value)]
    return [",".join(value) or "none"] if name == "checks" else list(value)
