"""Tests and estimates as the cells of tables, in every report format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from interaudit.results import Interaction, Run, TermTest
from interaudit.text.phrases import number, p_number

TEST_TITLES = {
    "reported": ("Reported", "your model"),
    "two_step": ("Two-step", "published test; its estimate is shrunken, not an effect size"),
    "two_step_mixed": ("Two-step, mixed", "the same, with random effects in step two"),
    "two_step_robust": ("Two-step, robust", "the same, with your robust errors"),
    "adjusted": ("Adjusted", "curves allowed, robust errors; decides the verdict"),
}
# The same in a terminal's width.
SHORT_MEANINGS = {
    "Reported": "your model",
    "Two-step": "published; shrunken",
    "Adjusted": "decides the verdict",
}


@dataclass(frozen=True)
class Table:
    """`numeric` columns align to the right, and `strong` rows stand out."""

    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    numeric: tuple[int, ...] = ()
    strong: tuple[int, ...] = ()


def level(run: Run) -> str:
    return f"{100 * (1 - run.alpha):g}%"


def estimate_text(test: TermTest) -> str:
    """An estimate with its interval or, for several coefficients, their joint test."""
    if len(test.coefficients) != 1:
        return f"{test.df} jointly" if test.coefficients else "not estimable"
    one = test.coefficients[0]
    return f"{number(one.estimate)} [{number(one.low)}, {number(one.high)}]"


def estimate_lines(test: TermTest) -> list[str]:
    """Each coefficient of a term with only a few, and otherwise the joint test."""
    if not 1 < len(test.coefficients) <= 3:
        return [estimate_text(test)]
    return [estimate_text(replace(test, coefficients=(one,))) for one in test.coefficients]


def statistic_text(test: TermTest) -> str:
    if len(test.coefficients) != 1:
        return f"F = {test.f_statistic:.2f}" if test.f_statistic is not None else "–"
    return f"{'t' if test.df_denominator else 'z'} = {test.coefficients[0].statistic:.2f}"


def tests_of(item: Interaction) -> dict[str, TermTest]:
    return {name: test for name in TEST_TITLES if (test := getattr(item, name)) is not None}


def tests_table(item: Interaction, run: Run) -> Table:
    rows: list[tuple[str, ...]] = [
        (
            TEST_TITLES[name][0],
            estimate_text(test),
            statistic_text(test),
            p_number(test.p_value),
            TEST_TITLES[name][1],
        )
        for name, test in tests_of(item).items()
    ]
    return Table(
        ("Test", f"Estimate [{level(run)} interval]", "Statistic", "p", "What it is"),
        rows,
        (1, 2, 3),
        (len(rows) - 1,),
    )


def coefficients_table(item: Interaction) -> Table | None:
    tests = {
        name: test
        for name, test in tests_of(item).items()
        if name in ("reported", "two_step", "adjusted")
    }
    if all(len(test.coefficients) <= 1 for test in tests.values()):
        return None
    cells = [
        {c.name: f"{number(c.estimate)} ({c.statistic:.2f})" for c in test.coefficients}
        for test in tests.values()
    ]
    names = dict.fromkeys(name for column in cells for name in column)
    return Table(
        ("Coefficient (t)", *(TEST_TITLES[name][0] for name in tests)),
        [(name, *(column.get(name, "–") for column in cells)) for name in names],
        (1, 2, 3),
    )
