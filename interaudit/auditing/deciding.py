"""The third stage: each check proposes an alternative, and the supported ones make one model."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

from interaudit.auditing.case import Case
from interaudit.auditing.checks import failed, run_check
from interaudit.auditing.variants import REFIT_ERRORS
from interaudit.procedures.summary import opposes
from interaudit.results import CheckName, Status, TermTest, Verdict
from interaudit.support.parallel import each
from interaudit.support.workers import forked
from interaudit.verdicts import rules
from interaudit.verdicts.evidence import Fate, Finding, Skip, Skipped, Trial

# The checks that speak of all imputations.
POOLED = (CheckName.DEPENDENCE, *rules.OVERTURNING)


@dataclass(frozen=True)
class Tried:
    """The deciding model's `case` and `test`, and the findings that led to it."""

    case: Case
    test: TermTest
    findings: dict[CheckName, Finding]


def run_checks(
    case: Case, verdict: Verdict, announce: Callable[[CheckName], object], may_fork: bool
) -> Tried:
    """Those that only inform run beside the others, on the first imputation."""
    others = [name for name in case.model.options.checks if name not in rules.OVERTURNING]

    def informing(index: int, announce: Callable[[CheckName], object]) -> Tried:
        announce(name := others[index])
        finding = run_check(name, case if name in POOLED else case.each[0])
        return Tried(case, case.test, {name: finding})

    trying = partial(_try_alternatives, case, verdict, announce)
    if may_fork and case.study.large and others:  # threads would hold all their fits at once
        with forked(partial(informing, announce=len), len(others), [case], most=1) as informed:
            results = [trying()]
            for name in others:
                announce(name)
                results.append(next(informed))
    else:
        jobs = [trying, *(partial(informing, index, announce) for index in range(len(others)))]
        results = each(lambda job: job(), jobs, case.study.worth_threads)
    found = {name: own for result in results for name, own in result.findings.items()}
    findings = {name: found.get(name, Skipped(Skip.NOT_CHOSEN)) for name in CheckName}
    return replace(results[0], findings=findings)


def _try_alternatives(
    case: Case, verdict: Verdict, announce: Callable[[CheckName], object]
) -> Tried:
    """Each check sees the model with the alternatives before it, until the term is lost."""
    findings, test, claimed = dict[CheckName, Finding](), case.test, rules.is_claim(verdict)
    # Of a term that is lost already, it remains to ask what it stands in for.
    asked: Collection[CheckName] = rules.OVERTURNING if claimed else [CheckName.MODERATION]
    absent = verdict is Verdict.NOT_DETECTED
    for name in (name for name in rules.OVERTURNING if name in case.model.options.checks):
        announce(name)
        if case.circular and name is CheckName.BASELINE:
            findings[name] = run_check(name, case)
        elif case.adjusted is None:
            findings[name] = Skipped(Skip.NOT_ESTIMABLE)
        elif absent or name not in asked:
            findings[name] = Skipped(Skip.NOTHING_TO_LOSE if absent else Skip.ALREADY_AGAINST)
        else:
            findings[name], other = _tried(case, run_check(name, case), claimed)
            if findings[name].adopted and (trial := findings[name].trial):
                case, test = other, trial.after if claimed else other.test
                asked = () if findings[name].overturns else asked
    return Tried(case, test, findings)


def _tried(case: Case, finding: Finding, claimed: bool) -> tuple[Finding, Case]:
    """A claim rests on the adjusted test. For a lost term, only the reported one is left."""
    if (alternative := finding.alternative) is None or finding.trial:
        return finding, case
    for edit in alternative.edits:
        try:
            other = case.under(edit, alternative.plainer)
            before, after = (own.test if claimed else own.reported for own in (case, other))
        except REFIT_ERRORS as error:
            finding = failed(error) if edit is alternative.edits[-1] else finding
            continue
        fate = rules.fate(before, after, claimed and opposes(before, other.fits), case.alpha)
        if not (claimed or fate is Fate.LOST):
            break
        trial = Trial(edit, other.formula_alone, before, after, fate, ordinary=not claimed)
        status = finding.status if fate is Fate.HOLDS else Status.FLAGGED
        return replace(finding, status=status, trial=trial), other
    return finding, case
