"""Tests and estimates as the cells of tables, in every report format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from interaudit.results import Coefficient, Interaction, Interval, Reason, Run, TermTest
from interaudit.text.phrases import listing, number, p_number, p_text

TEST_TITLES = {
    "reported": ("Reported", "the model as given"),
    "averaged": ("Averaged", "the same model"),
    "two_step": ("Two-step", "the published test; shrunken, not an effect size"),
    "two_step_mixed": ("Two-step, mixed", "the same, with random effects in step two"),
    "two_step_robust": ("Two-step, robust", "the same, with the reported kind of errors"),
    "two_step_averaged": ("Two-step, judged", "the same, where the verdict takes the term"),
    "adjusted": ("Adjusted", "curves allowed"),
    "deciding": ("Deciding", "the same, in the model that the data support"),
    "corrected": ("Corrected", "the model to report"),
}
DECIDES = "decides the verdict"


@dataclass(frozen=True)
class Grid:
    """`numeric` columns align to the right, and `strong` rows stand out."""

    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    numeric: tuple[int, ...] = ()
    strong: tuple[int, ...] = ()


def level(run: Run) -> str:
    return f"{100 * (1 - run.alpha):g}%"


def interval_text(one: Coefficient | Interval) -> str:
    return f"{number(one.estimate)} [{number(one.low)}, {number(one.high)}]"


def estimate_text(test: TermTest) -> str:
    """An estimate with its interval or, for several coefficients, their joint test."""
    if len(test.coefficients) != 1:
        return f"{len(test.coefficients)} jointly" if test.coefficients else "not estimable"
    return interval_text(test.coefficients[0])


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
    tests = {
        name: test
        for name in TEST_TITLES
        if isinstance(test := getattr(item, name, None), TermTest)
        and (name != "averaged" or item.stands_elsewhere)
    }
    if item.deciding and item.deciding.test != item.adjusted:
        tests["deciding"] = item.deciding.test
    return tests | ({"corrected": item.corrected.judged} if item.corrected else {})


def audited_tests(item: Interaction) -> list[tuple[str, TermTest]]:
    """The adjusted test, and the deciding one if that is another."""
    other = tests_of(item).get("deciding")
    return [("", item.adjusted), *([("in the deciding model", other)] if other else [])]


def title_of(item: Interaction, name: str) -> str:
    where = item.standpoint.averaged if item.standpoint else ""
    return "Judged" if name == "averaged" and "averaged" not in where else TEST_TITLES[name][0]


def given_tests(item: Interaction) -> list[tuple[str, TermTest]]:
    """The tests in the user's model, each with where it stands if there are two."""
    if not (item.standpoint and item.standpoint.reported):
        return [("", item.reported)]
    return [(item.standpoint.reported, item.reported), (item.standpoint.averaged, item.given)]


def deciding_test(item: Interaction) -> str:
    if item.reason is Reason.NOT_SIGNIFICANT:
        return "averaged" if item.stands_elsewhere else "reported"
    return "deciding" if "deciding" in tests_of(item) else "adjusted"


def tests_table(item: Interaction, run: Run, brief: bool = False) -> Grid:
    tests, deciding = tests_of(item), deciding_test(item)
    tests = {n: test for n, test in tests.items() if not (brief and n.startswith("two_step"))}

    def meaning(name: str) -> str:
        text = TEST_TITLES[name][1]
        if name in ("reported", "averaged") and item.stands_elsewhere:
            text = f"{text}, {getattr(item.standpoint, name)}"
        if name == "adjusted" and not item.checks["basis"]["k"]:
            text = "with the audit's errors"
        if name == "adjusted" and item.checks["dependence"]["found"]:
            text = (
                "curves and dependent rows allowed"
                if item.checks["basis"]["k"]
                else "dependent rows allowed"
            )
        if name == "adjusted" and item.added:
            text = f"beyond {listing(item.added)}"
        return f"{text}; {DECIDES}" if name == deciding else text

    rows: list[tuple[str, ...]] = [
        (
            title_of(item, name),
            estimate_text(test),
            statistic_text(test),
            p_number(test.p_value),
            meaning(name),
        )
        for name, test in tests.items()
    ]
    header = ("Test", f"Estimate [{level(run)} interval]", "Statistic", "p", "What it is")
    return Grid(header, rows, (1, 2, 3), (list(tests).index(deciding),))


def coefficients_table(item: Interaction) -> Grid | None:
    tests = {
        name: test
        for name, test in tests_of(item).items()
        if name in ("reported", "averaged", "two_step", "adjusted")
    }
    if all(len(test.coefficients) <= 1 for test in tests.values()):
        return None
    cells = [
        {c.name: f"{number(c.estimate)} ({c.statistic:.2f})" for c in test.coefficients}
        for test in tests.values()
    ]
    if item.added:  # the same names then stand for other quantities
        cells[-1] = {
            f"{name}, beyond {listing(item.added)}": text for name, text in cells[-1].items()
        }
    names = dict.fromkeys(name for column in cells for name in column)
    return Grid(
        ("Coefficient (t)", *(title_of(item, name) for name in tests)),
        [(name, *(column.get(name, "–") for column in cells)) for name in names],
        tuple(range(1, len(tests) + 1)),
    )


def test_text(test: TermTest) -> str:
    if test.f_statistic is None or test.df is None:
        return "no estimate"
    freedom = (
        test.df_denominator
        and f"{test.df_denominator:.{1 if test.df_denominator < 100 else 0}f}".removesuffix(".0")
    )
    if len(test.coefficients) == 1:
        name, value = f"t({freedom})" if freedom else "z", test.coefficients[0].statistic
    elif freedom:
        name, value = f"F({round(test.df, 2):g}, {freedom})", test.f_statistic
    else:
        name, value = f"χ²({test.df})", test.df * test.f_statistic
    return f"{name} = {value:.2f}, {p_text(test.p_value)}"


def eta_text(sizes: Mapping[str, float]) -> str:
    return ", ".join(f"{kind} η² = {size:.3f}".replace(" 0.", " .") for kind, size in sizes.items())
