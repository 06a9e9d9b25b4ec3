"""Tests and estimates as the cells of tables, in every report format."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from interaudit.results import Coefficient, Interaction, Interval, Reason, Run, TermTest
from interaudit.text.phrases import listing, number, p_number, p_text, percent

TEST_TITLES = {
    "reported": ("Reported", "the model as given"),
    "averaged": ("Averaged", "the same model"),
    "two_step": ("Two-step", "the published test; shrunken, not an effect size"),
    "two_step_mixed": ("Two-step, mixed", "the same, with random effects in step two"),
    "two_step_robust": ("Two-step, robust", "the same, with the reported kind of errors"),
    "two_step_averaged": ("Two-step, judged", "the same, where the verdict takes the term"),
    "straight": ("Straight", "the audit's errors, and no curves"),
    "adjusted": ("Adjusted", "curves allowed"),
    "deciding": ("Deciding", "the adjusted test"),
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
        return f"{len(test.coefficients)} coefficients" if test.coefficients else "not estimable"
    return interval_text(test.coefficients[0])


def estimate_lines(test: TermTest) -> list[str]:
    """Each coefficient of a term with only a few, and otherwise the joint test."""
    if not 1 < len(test.coefficients) <= 3:
        return [estimate_text(test)]
    return [f"{one.name}: {interval_text(one)}" for one in test.coefficients]


def on_scale(scale: str | None) -> str:
    return f" on the {scale} scale" if scale else ""


def statistic_text(test: TermTest, with_freedom: bool = False) -> str:
    if test.f_statistic is None or test.df is None:
        return "–"
    left = test.df_denominator
    freedom = left and f"{left:.{1 if left < 100 else 0}f}".removesuffix(".0")
    if len(test.coefficients) == 1:
        name, value = f"t({freedom})" if freedom else "z", test.coefficients[0].statistic
    elif freedom:
        name, value = f"F({round(test.df, 2):g}, {freedom})", test.f_statistic
    else:
        name, value = f"χ²({test.df})", test.df * test.f_statistic
    return f"{name if with_freedom else name.partition('(')[0]} = {value:.2f}"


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
    """The test in the deciding model, with its scale if that is another."""
    return [(on_scale(item.deciding.scale if item.deciding else None).strip(), item.decisive)]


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


def _meaning(item: Interaction, name: str, brief: bool) -> str:
    text, dependent = TEST_TITLES[name][1], item.checks["dependence"]["found"]
    if name in ("reported", "averaged") and item.stands_elsewhere:
        text = f"{text}, {getattr(item.standpoint, name)}"
    if name == "adjusted":
        allowed = ["curves"] * item.has_curves + ["dependent rows"] * bool(dependent)
        text = f"{listing(allowed)} allowed" if allowed else "with the audit's errors"
        text += f", beyond {listing(item.added)}" * bool(item.added)
    if name == "deciding":
        changes = listing(step.change for step in item.steps if step.adopted)
        text += " in the model that the data call for" if brief else f" {changes}"
    if name == "corrected" and item.corrected:
        text += on_scale(item.corrected.scale)
    return f"{text}; {DECIDES}" if name == deciding_test(item) else text


def tests_table(item: Interaction, run: Run, brief: bool = False) -> Grid:
    """In brief, a lesser test has a row only if the verdict's sentence cites it."""
    found = []
    for name, test in tests_of(item).items():
        if (item.has_curves and not brief) or not name.startswith("two_step"):
            found.append((name, title_of(item, name), test, _meaning(item, name, brief)))
        for step in item.steps if name == "adjusted" else ():
            how = f"{'as above, and' if step.adjusted else 'the reported test'} {step.change}"
            found += [("step", "Tried", step.test, how)] * (step.test != item.decisive)
    lesser = ("straight", "step")
    main = {p_text(test.p_value) for name, _, test, _ in found if not name.startswith(lesser)}
    cited = set(re.findall(r"p [<=] [\d.]*\d", item.sentence)) - main
    found = [
        own
        for own in found
        if not (brief and own[0].startswith(lesser)) or p_text(own[2].p_value) in cited
    ]
    rows: list[tuple[str, ...]] = [
        (
            title,
            estimate_text(test),
            statistic_text(test, not brief),
            p_number(test.p_value),
            meaning,
        )
        for _, title, test, meaning in found
    ]
    header = ("Test", f"Estimate [{level(run)} interval]", "Statistic", "p", "What it is")
    return Grid(header, rows, (1, 2, 3), ([own[0] for own in found].index(deciding_test(item)),))


def coefficients_table(item: Interaction) -> Grid | None:
    shown = ("reported", "averaged", "adjusted", "deciding")
    tests = {name: test for name, test in tests_of(item).items() if name in shown}
    if all(len(test.coefficients) <= 1 for test in tests.values()):
        return None
    # With lower-order terms added, the same names stand for other quantities.
    beyond = f", beyond {listing(item.added)}" * bool(item.added)
    cells = [
        {c.name + beyond * (name in shown[2:]): interval_text(c) for c in test.coefficients}
        for name, test in tests.items()
    ]
    names = dict.fromkeys(name for column in cells for name in column)
    return Grid(
        ("Coefficient", *(title_of(item, name) for name in tests)),
        [(name, *(column.get(name, "–") for column in cells)) for name in names],
        tuple(range(1, len(tests) + 1)),
    )


def measures_table(item: Interaction, terms: int) -> Grid | None:
    sizes, curved = list(item.detectable_effect.values()), item.has_curves
    chance, shift, holm = item.overlap_by_chance, item.shift.p_value, item.holm_p_value
    counts = (item.needed.groups or {"rows": item.needed.rows}) if item.needed else {}
    needed = [f"{count:,} ({name})" for name, count in counts.items() if count]
    rows = {
        "Curves can imitate": curved and item.overlap is not None and percent(item.overlap),
        "By chance they would imitate": curved and chance is not None and percent(chance),
        "Test of how far they move the estimate": curved and shift is not None and p_text(shift),
        "Size that the adjusted test finds four times in five": len(sizes) == 1
        and number(sizes[0]),
        "Added to R²": item.r_squared_change is not None and number(item.r_squared_change),
        "Effect size as reported": item.eta_squared and eta_text(item.eta_squared),
        "Needed to find the reported size four times in five": listing(needed, "or"),
        f"Adjusted test with Holm's correction for {terms} terms": terms > 1 and p_text(holm),
    }
    found: list[tuple[str, ...]] = [(title, text) for title, text in rows.items() if text]
    return Grid(("For information", "Value"), found, (1,)) if found else None


def test_text(test: TermTest) -> str:
    found = test.f_statistic is not None
    return f"{statistic_text(test, True)}, {p_text(test.p_value)}" if found else "no estimate"


def eta_text(sizes: Mapping[str, float]) -> str:
    return ", ".join(f"{kind} η² = {size:.3f}".replace(" 0.", " .") for kind, size in sizes.items())
