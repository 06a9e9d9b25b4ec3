"""The headings and paragraphs that the report formats share."""

from collections.abc import Iterable, Mapping

from interaudit.errors import FINDING, PASSED
from interaudit.results import Interaction, Model, Run, Status, Verdict
from interaudit.text.phrases import counted, listing

CITATION = "Matuschek and Kliegl (2018), Behavior Research Methods 50, 1882–1894"
# A mark, a tone and a meaning: color is never the only sign.
VERDICT_STYLES = {
    Verdict.REVERSED: (
        "✗",
        "bad",
        "With curves allowed, the interaction is significant in the opposite direction.",
    ),
    Verdict.AMBIGUOUS: (
        "?",
        "bad",
        "The data allow another reading, most often a curved main effect.",
    ),
    Verdict.FRAGILE: (
        "!",
        "warn",
        "The result is lost for the reason that its sentence gives.",
    ),
    Verdict.NOT_AUDITABLE: ("×", "warn", "The term could not be tested."),
    Verdict.MASKED: ("+", "info", "Curves were hiding an interaction that the model did not show."),
    Verdict.ROBUST: (
        "✓",
        "good",
        "The interaction survives curved main effects and the other checks.",
    ),
    Verdict.NOT_APPLICABLE: (
        "✓",
        "good",
        "The model has only categories, and the interaction survives the checks.",
    ),
    Verdict.NOT_DETECTED: ("–", "quiet", "The model itself shows no significant interaction."),
}
LIMITS = (
    "Whether an interaction exists. Where covariates depend on each other, only experimental "
    "control can settle that.",
    "Whether the result holds on every scale. Only a crossover does; for the rest, the audit "
    "tries the scale that the data favor.",
    "Whether an unmeasured variable produces the term, or dependence that no column shows.",
    "Whether the term was planned. Alpha applies to each term alone, with no allowance for other "
    "analyses that were tried.",
)
INTRODUCTION = (
    "When predictors depend on each other, a curved effect of one of them can pass for an "
    "interaction. This report sets each interaction as reported beside the same term in a model "
    "that allows for such curves, and for other causes that the data show."
)
CREDITS = (
    "The two-step test, k-doubling, residualization and the idea of simulating data without the "
    f"interaction come from {CITATION}. The adjusted test, the shift test, the overlap, the other "
    "checks and the verdicts are interaudit's own."
)
SAVE_DATA_FIRST = "The data came from Python. Save them as data.csv first."
FIRST_IMPUTATION = "From the first imputation alone. The tests above are pooled."
POSIX_ONLY = "The quotes in this command are for Linux and macOS. On Windows, use Git Bash."
FROM_FIT = (
    "The audit was made from a fitted model, which holds more than a command or a script could "
    "say. To repeat it, pass the same fit to interaudit again."
)
FROM_FRAME = (
    "No command is given: the data came from Python, with factors whose levels a CSV file would "
    "lose. Pass the same data frame to interaudit again."
)
NO_SCRIPT = "No R script is given: R has no short way to fit this model as it was audited."
SCRIPT_PURPOSE = "This R script checks the numbers without interaudit."


def settings_line(model: Model, run: Run) -> str:
    fits = "All fits converged." if model.converged else "A fit did not converge."
    return f"Alpha {run.alpha}, seed {run.seed}. {fits}"


def verdict_title(item: Interaction) -> str:
    return title_of(item.verdict)


def short_title(item: Interaction) -> str:
    return title_of(item.verdict).partition(" (")[0]


def title_of(verdict: Verdict) -> str:
    name = "passed (curves not applicable)" if verdict is Verdict.NOT_APPLICABLE else verdict
    return f"{VERDICT_STYLES[verdict][0]} {name.replace('_', ' ').capitalize()}"


def tone(item: Interaction) -> str:
    return VERDICT_STYLES[item.verdict][1]


def findings_first(interactions: Iterable[Interaction]) -> list[Interaction]:
    return sorted(interactions, key=lambda item: list(Verdict).index(item.verdict))


def is_quiet(item: Interaction) -> bool:
    """A term with nothing to say."""
    return (
        item.verdict is Verdict.NOT_DETECTED
        and item.checks["tensor"].status is not Status.FLAGGED
        and not item.stands_elsewhere
        and not (item.effects and item.effects.response and item.effects.response.disagrees)
    )


def headline(interactions: Iterable[Interaction]) -> str:
    verdicts = [item.verdict for item in findings_first(interactions)]
    counts = ", ".join(
        f"{verdicts.count(name)} {title_of(name)[2:].lower()}" for name in dict.fromkeys(verdicts)
    )
    return f"{counted(len(verdicts), 'interaction')}: {counts}"


def formula_line(model: Model) -> str:
    return " ".join(model.formula.split())


def dropped_rows(because: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in because.items())
    return f"{sum(because.values()):,} dropped ({reasons})" if because else "none dropped"


def sample_line(model: Model) -> str:
    parts = [f"{counted(model.rows_used, 'row')} used"]
    parts.append(dropped_rows(model.dropped_because))
    if model.groups:
        parts.append(
            "groups: " + ", ".join(f"{count:,} {name}" for name, count in model.groups.items())
        )
    if model.weights:
        parts.append(model.weights)
    if model.clusters:
        parts.append(counted(model.clusters, "cluster"))
    if (model.family, model.link) != ("gaussian", "identity"):
        parts.append(f"{model.family} family, {model.link} link")
    return "; ".join(parts) + "."


def parted(text: str, item: Interaction) -> tuple[str, str, str]:
    """Advice as its words, the formula to copy if it has one, and what follows that."""
    formulas = [own.formula for own in (item.corrected, item.deciding) if own]
    for formula in sorted(formulas, key=len, reverse=True):
        before, found, after = text.partition(f": {formula}")
        if found:
            return f"{before}:", formula, after.removeprefix(", ")
    return text, "", ""


def outcome(code: int) -> tuple[str, str]:
    """A model's or a whole report's exit code in words, with its tone."""
    if code == PASSED:
        return "✓ Passes", "good"
    return ("✗ Fails", "bad") if code == FINDING else ("× Could not be audited", "warn")


def overall(codes: Mapping[str, int]) -> str:
    failing = [name for name, code in codes.items() if code != PASSED]
    passing = len(codes) - len(failing)
    text = f"{passing} of {counted(len(codes), 'model')} {'passes' if passing == 1 else 'pass'}."
    return text + f" Not passing: {listing(failing)}." * bool(failing)


def page_title(subjects: Iterable[str]) -> str:
    return f"{', '.join(' '.join(own.split()) for own in subjects)[:120]} – interaction audit"


def acknowledgment(item: Interaction) -> str | None:
    return item.acknowledged and f"Acknowledged, so it does not fail the check: {item.acknowledged}"
