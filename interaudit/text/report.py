"""The headings, tables and paragraphs that all report formats share.

Everything here is plain text.
"""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from interaudit.inputs.options import VERDICTS
from interaudit.results import Check, Interaction, Model, Run, TermTest
from interaudit.text.phrases import counted, listing, number, p_number, p_text, percent

WIDEST_SHARE = 4  # past this, an interval for a share says only that nothing is known
CITATION = "Matuschek and Kliegl (2018), Behavior Research Methods 50, 1882–1894"
# A mark, a tone and a meaning: color is never the only sign.
VERDICT_STYLES = {
    "reversed": (
        "✗",
        "bad",
        "With curves allowed, the interaction is significant in the opposite direction.",
    ),
    "ambiguous": ("?", "bad", "A curved main effect could produce the same result."),
    "fragile": ("!", "warn", "The result rests on something other than curves: see its sentence."),
    "not_auditable": ("×", "warn", "The term could not be tested."),
    "masked": ("+", "info", "Curves were hiding an interaction that the model did not show."),
    "robust": ("✓", "good", "The interaction survives curved main effects and the other checks."),
    "not_applicable": ("–", "quiet", "There is no numeric variable whose effect could curve."),
    "not_detected": ("–", "quiet", "The model itself shows no significant interaction."),
}
CHECK_TITLES = {
    "basis": "k-doubling",
    "residualization": "residualization",
    "simulation": "simulated null",
    "smoothers": "other smoothers",
    "moderation": "omitted moderation",
    "slopes": "random slopes",
    "influence": "influence and support",
    "scale": "response scale",
    "tensor": "non-product shape",
}
TEST_TITLES = {
    "reported": ("Reported", "your model"),
    "two_step": ("Two-step", "published test; its estimate is shrunken, not an effect size"),
    "two_step_mixed": ("Two-step, mixed", "the same, with random effects in step two"),
    "two_step_robust": ("Two-step, robust", "the same, with your robust errors"),
    "adjusted": ("Adjusted", "curves allowed, robust errors; decides the verdict"),
}
LIMITS = (
    "Whether an interaction exists. Where covariates depend on each other, only experimental "
    "control can settle that.",
    "Whether the result holds on another scale. A verdict is about additivity on the response's "
    "given scale.",
    "Whether an unmeasured variable, or measurement error in a covariate, produces the term. "
    "Splines remove neither.",
    "Whether the term was planned. Alpha applies to each term alone, with no allowance for other "
    "analyses that were tried.",
)


@dataclass(frozen=True)
class Table:
    """`numeric` columns align to the right, and `strong` rows stand out."""

    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    numeric: tuple[int, ...] = ()
    strong: tuple[int, ...] = ()


def verdict_title(item: Interaction) -> str:
    return f"{VERDICT_STYLES[item.verdict][0]} {item.verdict.replace('_', ' ').capitalize()}"


def tone(item: Interaction) -> str:
    return VERDICT_STYLES[item.verdict][1]


def findings_first(interactions: Iterable[Interaction]) -> list[Interaction]:
    return sorted(interactions, key=lambda item: VERDICTS.index(item.verdict))


def is_quiet(item: Interaction) -> bool:
    """A term with nothing to say."""
    return item.verdict == "not_detected" and item.checks["tensor"].status != "flagged"


def headline(interactions: Iterable[Interaction]) -> str:
    verdicts = [item.verdict for item in findings_first(interactions)]
    counts = ", ".join(
        f"{verdicts.count(name)} {name.replace('_', ' ')}" for name in dict.fromkeys(verdicts)
    )
    return f"{counted(len(verdicts), 'interaction')}: {counts}"


def formula_line(model: Model) -> str:
    return " ".join(model.formula.split())


def sample_line(model: Model) -> str:
    parts = [f"{counted(model.rows_used, 'row')} used"]
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in model.dropped_because.items())
    parts.append(
        f"{model.rows_dropped:,} dropped ({reasons})" if model.rows_dropped else "none dropped"
    )
    if model.groups:
        parts.append(
            "groups: " + ", ".join(f"{count:,} {name}" for name, count in model.groups.items())
        )
    if model.clusters:
        parts.append(counted(model.clusters, "cluster"))
    if (model.family, model.link) != ("gaussian", "identity"):
        parts.append(f"{model.family} family, {model.link} link")
    return "; ".join(parts) + "."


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


def overlap_line(item: Interaction) -> str | None:
    if item.overlap is None or item.overlap_by_chance is None or item.verdict == "not_applicable":
        return None
    text = (
        f"Curves reproduce {percent(item.overlap)} of the term "
        f"({percent(item.overlap_by_chance)} by chance)."
    )
    shift = item.shift
    if (
        shift.explained is not None
        and shift.explained_low is not None
        and shift.explained_high is not None
        and shift.explained_high - shift.explained_low < WIDEST_SHARE
    ):
        text += (
            f" They explain {_signed(shift.explained) if shift.explained > 0.005 else 'none'} of "
            f"its estimate (interval {_signed(shift.explained_low)} to "
            f"{_signed(shift.explained_high)}; shift test {p_text(shift.p_value)})."
        )
    else:
        text += f" Shift test: {p_text(shift.p_value)}."
    if len(item.detectable_effect) == 1:
        text += (
            " The adjusted test finds an effect of "
            f"{number(next(iter(item.detectable_effect.values())))} four times in five."
        )
    return text


def _signed(share: float) -> str:
    return f"{round(100 * share):,}%"


def checks_by_status(item: Interaction, status: str) -> dict[str, Check]:
    return {
        CHECK_TITLES[name]: check for name, check in item.checks.items() if check.status == status
    }


def acknowledgment(item: Interaction) -> str | None:
    return item.acknowledged and f"Acknowledged, so it does not fail the check: {item.acknowledged}"


def _ranks(ranks: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {rank}" for name, rank in ranks.items())


def basis_tables(check: Check) -> list[Table]:
    if "tests" not in check.details:
        return []
    trail = [
        (
            s["variable"],
            str(s["k"]),
            str(s["probe_k"]),
            p_number(s["p_value"]),
            "doubled" if s["doubled"] else "kept",
        )
        for s in check["trail"]
    ]
    tests = [
        (
            _ranks(t["k"]),
            p_number(t["two_step"].p_value),
            estimate_text(t["adjusted"]),
            p_number(t["adjusted"].p_value),
        )
        for t in check["tests"]
    ]
    tables = [
        Table(("Smooth", "k", "Tried k", "p for more detail", "Decision"), trail, (1, 2, 3)),
        Table(("k", "Two-step p", "Adjusted estimate", "Adjusted p"), tests, (1, 2, 3)),
    ]
    return [table for table in tables if table.rows]


def residualization_table(check: Check) -> Table | None:
    def dependence(measure: Mapping[str, float] | None) -> str:
        return (
            f"{round(measure['correlation'], 2) + 0:.2f} / {measure['nonlinear']:.2f}"
            if measure
            else "–"
        )

    rows = [
        (
            f"{f['residualized']} on {f['on']}",
            f["method"],
            dependence(f["dependence_before"]),
            dependence(f["dependence_after"]),
            statistic_text(f["test"]),
            p_number(f["test"].p_value),
        )
        for f in check["fits"]
    ]
    return (
        Table(
            (
                "Residualized",
                "Method",
                "Before (r / curved)",
                "After (r / curved)",
                "Statistic",
                "p",
            ),
            rows,
            (2, 3, 4, 5),
        )
        if rows
        else None
    )


def smoothers_table(check: Check) -> Table | None:
    rows = [
        (
            f["title"],
            "; ".join(
                filter(
                    None, [*(f"{name}: {text}" for name, text in f["settings"].items()), f["note"]]
                )
            ),
            statistic_text(f["test"]),
            p_number(f["test"].p_value),
        )
        for f in check["fits"]
    ]
    return (
        Table(("Smoother", "Settings", "Two-step statistic", "p"), rows, (2, 3)) if rows else None
    )


def simulation_table(check: Check) -> Table | None:
    if check.status == "not_run":
        return None

    def rate(kind: str, name: str) -> str:
        return (
            f"{check[kind][name]:.1%} ± {check['monte_carlo_error'][kind][name]:.1%}"
            if name in check[kind]
            else "–"
        )

    rows = [
        (TEST_TITLES[name][0], rate("null_rejection", name), rate("power", name), p_number(p))
        for name, p in check["p_values"].items()
    ]
    return Table(
        ("Test", "Significant with no interaction", "With one of the reported size", "Simulated p"),
        rows,
        (1, 2, 3),
    )


def simulation_note(check: Check) -> str:
    return (
        f"{check['replicates']:,} replicates each, ± one Monte Carlo error; "
        f"{check['failed_refits']:,} refits failed. Noise: {check['noise']}. Held fixed: "
        f"{listing(check['held_fixed'])}. The world without the term absorbs part of any true one, "
        "so a high rate for the reported test shows ambiguity, not absence."
    )


def paragraph(item: Interaction, run: Run) -> str | None:
    """What an author or a reviewer can paste."""
    if item.verdict in ("not_auditable", "not_applicable"):
        return None

    def result(test: TermTest, size: bool = True) -> str:
        one = test.coefficients[0] if len(test.coefficients) == 1 and size else None
        estimate = (
            f"b = {number(one.estimate)}, {level(run)} CI [{number(one.low)}, {number(one.high)}], "
            if one
            else ""
        )
        return (
            f"{estimate}{statistic_text(test)}, {p_text(test.p_value)}"
            if test.coefficients
            else "no estimate"
        )

    return (
        f"We examined whether the {item.term} interaction ({result(item.reported)}) could arise "
        "from nonlinear main effects of dependent covariates. The two-step procedure of "
        f"{CITATION}, which tests the term on the residuals of an additive model, gave "
        f"{result(item.two_step, size=False)}. The adjusted test of interaudit "
        f"{run.versions['interaudit']}, which is not part of that paper and refits the model with "
        f"splines and robust standard errors, gave {result(item.adjusted)}. By interaudit's rules "
        f"the term is {item.verdict.replace('_', ' ')}. {item.sentence}"
    )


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


def cause(error: str | None) -> str:
    """An error's first sentence. The rest can list cells, which a shared report must not hold."""
    return str(error).splitlines()[0].partition(". ")[0].removesuffix(".") + "."
