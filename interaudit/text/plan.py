"""The sentences of a plan, and of the sizes that would settle a term."""

from collections.abc import Iterator, Mapping

from interaudit.results import Needed, Plan
from interaudit.text.phrases import counted, listing, percent
from interaudit.verdicts.thresholds import USUAL_POWER

ASSUMES = (
    "This assumes straight main effects, further rows like these, and noise of one size. Where "
    "extreme rows are noisier, an audit of the responses can ask for several times as many."
)
# A smaller gain in power is within the simulation's error.
NOTABLE_GAIN = 0.05
INSEPARABLE = (
    "In this pool, curves reproduce {term} entirely, so no number or choice of its rows can tell "
    "the two apart. Add candidates in which the predictors go against their usual relation."
)


def sizes(needed: Needed, rows: int, groups: Mapping[str, int], effect: str) -> str:
    goal = f"To find {effect} four times in five, the adjusted test needs"
    if needed.rows is None and len(groups) > 1:
        return f"{goal} more groups by {listing(groups)} together: one alone cannot do it."
    if needed.rows is None:
        return f"No study of a realistic size could find {effect} with predictors like these."
    helpful = {name: size for name, size in needed.groups.items() if size}
    each = (f"{size:,} groups ({name}; now {groups[name]:,})" for name, size in helpful.items())
    enough = listing(each, "or") or f"{needed.rows:,} such rows (now {rows:,})"
    text = f"{goal} about {enough}{', with noise as uneven as here' * needed.uneven}."
    useless = listing((name for name in groups if name not in helpful), "or")
    return text + f" More groups by {useless} alone cannot do it." * bool(useless)


def assumptions(amounts: Mapping[str, float | None], variances: Mapping[str, float]) -> str:
    named = {**amounts, **{f"variance of {name}": value for name, value in variances.items()}}
    return (
        "; ".join(f"{name} {value:g}" for name, value in named.items() if value is not None) + "."
    )


def findings(plan: Plan) -> Iterator[str]:
    yield (
        f"In these {counted(plan.rows, 'row')}, curves can imitate {percent(plan.overlap)} of "
        f"{plan.term}, and the adjusted test has a power of {percent(plan.power)}."
    )
    yield sizes(plan.needed, plan.rows, plan.groups, "this effect")
    power, verdict = plan.power, "These rows are"
    if chosen := plan.chosen:
        power, verdict, random = chosen.power, "The chosen rows are", chosen.random_power
        yield (
            f"In the {chosen.rows:,} chosen rows, curves can imitate {percent(chosen.overlap)}, "
            f"and the power is {percent(power)}"
            + ("." if random is None else f", against {percent(random)} for a random draw.")
        )
        if random is not None:
            helps = power - random >= NOTABLE_GAIN
            verdict = f"Choosing {'helps' if helps else 'hardly helps'} here. {verdict}"
    enough = "enough" if round(power, 2) >= USUAL_POWER else "too few"
    yield f"Conclusion: {verdict} {enough} to find the effect four times in five."
