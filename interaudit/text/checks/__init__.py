"""The sentences of each check, in a module of its name.

Each has a `TITLE`, its Finding with the type of what joins the JSON, and `word(finding)`.
 One with tables to show also has `section(check)`.
"""

from importlib import import_module

from interaudit.results import Check, CheckName, Interaction, Status
from interaudit.text.checks.parts import Section, Wording
from interaudit.verdicts.evidence import Failed, Finding, Skip, Skipped

MODULES = {str(name): import_module(f"{__name__}.{name}") for name in CheckName}
SKIPS = {
    Skip.NOT_CHOSEN: "Not among the chosen checks.",
    Skip.NOT_AUDITED: "The term could not be audited.",
    Skip.NOT_ESTIMABLE: "The adjusted test could not be estimated.",
    Skip.ALREADY_AGAINST: "The verdict is already against the term.",
    Skip.NOTHING_TO_LOSE: "The term is not significant, so there is nothing to lose.",
    Skip.NO_NUMERIC_VARIABLE: "The term has no numeric variable.",
    Skip.BY_DESIGN: "The survey's design gives the errors.",
}


def word(name: CheckName, finding: Finding) -> Wording:
    if isinstance(finding, Skipped):
        return Wording(SKIPS[finding.why])
    if isinstance(finding, Failed):
        return Wording(f"Its refit failed. {finding.error}")
    return MODULES[name].word(finding)


def by_title(item: Interaction, status: Status) -> dict[str, Check]:
    return {
        MODULES[name].TITLE: check for name, check in item.checks.items() if check.status == status
    }


def sections(item: Interaction) -> list[Section]:
    """The simulation comes first: it is the one that readers ask about."""
    ran = [name for name, check in item.checks.items() if check.status is not Status.NOT_RUN]
    return [
        MODULES[name].section(item.checks[name])
        for name in sorted(ran, key=lambda name: name != CheckName.SIMULATION)
        if hasattr(MODULES[name], "section")
    ]
