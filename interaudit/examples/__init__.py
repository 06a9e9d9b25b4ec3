"""Bundled data that between them show the main verdicts."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from interaudit.errors import InputError
from interaudit.inputs.choices import one_of
from interaudit.report.writing import write_whole

SIMULATED = "The data are simulated."


@dataclass(frozen=True)
class Example:
    formula: str
    verdict: str
    description: str
    credit: str = SIMULATED


EXAMPLES = {
    "nlsy": Example(
        "educ ~ motheduc * fatheduc",
        "ambiguous",
        "Years of schooling of 1,230 US men, and of their parents (real data).",
        "Source: NLSY79, US Bureau of Labor Statistics, as selected by Heckman, Tobias and "
        "Vytlacil (2003) and distributed with Wooldridge's Introductory Econometrics.",
    ),
    "reading": Example(
        "rt ~ frequency * skill + (1|reader) + (1|word)",
        "robust",
        "Reading times in which word frequency matters less to skilled readers.",
    ),
    "income": Example(
        "wellbeing ~ income * wealth",
        "reversed",
        "Two saturating effects that hide an interaction of the opposite sign.",
    ),
    "diary": Example(
        "mood ~ stress * anxiety + (1|person)",
        "fragile",
        "A diary study whose model lacks a random slope.",
    ),
    "dose": Example(
        "response ~ dose * age", "masked", "An interaction that a curved effect cancels out."
    ),
}


def write_example(name: str, folder: Path) -> tuple[Path, Example]:
    example = EXAMPLES[one_of("example", name, EXAMPLES)]
    path, text = (
        folder / f"{name}.csv",
        resources.files(__name__).joinpath(f"{name}.csv").read_text(encoding="utf-8"),
    )
    if path.exists() and (not path.is_file() or path.read_bytes() != text.encode()):
        raise InputError(
            f"{path} already exists and holds something else. Move it, or run this in another "
            "folder."
        )
    write_whole(path, text)
    return path, example
