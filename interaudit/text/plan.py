"""The sentences of a plan, and of the sizes that would settle a term."""

from collections.abc import Iterator, Mapping

from interaudit.results import Needed, Plan
from interaudit.text.phrases import counted, listing, percent

ASSUMES = (
    "The figures assume straight main effects, noise of one size, and further rows like these. "
    "They are for the adjusted test, which allows for curves all the same."
)

INSEPARABLE = (
    "In this pool, curves reproduce {term} entirely, so no number or choice of its rows can tell "
    "the two apart. Add candidates in which the predictors go against their usual relation."
)


def sizes(needed: Needed, rows: int, groups: Mapping[str, int], effect: str) -> str:
    goal = f"To find {effect} four times in five, the adjusted test needs"
    if needed.rows is None and len(groups) > 1:
        return f"{goal} more levels of {listing(groups)} together: more of one alone cannot do it."
    if needed.rows is None:
        return f"No study of a realistic size could find {effect} with predictors like these."
    if not groups:
        return f"{goal} about {needed.rows:,} such rows (now {rows:,})."
    helpful = {name: size for name, size in needed.groups.items() if size}
    enough = listing(
        (f"{size:,} levels of {name} (now {groups[name]:,})" for name, size in helpful.items()),
        "or",
    )
    if not (useless := listing((name for name in groups if name not in helpful), "or")):
        return f"{goal} about {enough}."
    return (
        f"{goal} about {enough}. More levels of {useless} cannot help, because the term varies "
        f"between those of {listing(helpful)}."
    )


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
    if chosen := plan.chosen:
        random = (
            ""
            if chosen.random_power is None
            else f", against {percent(chosen.random_power)} for as many drawn at random"
        )
        yield (
            f"In the {chosen.rows:,} chosen rows, curves can imitate {percent(chosen.overlap)}, "
            f"and the power is {percent(chosen.power)}{random}."
        )
