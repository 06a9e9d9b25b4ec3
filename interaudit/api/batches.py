"""audit_all(), assert_unambiguous(), and the result for several models."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import pandas as pd

from interaudit.api.audits import AuditResult, audit, audited
from interaudit.api.reports import Reports
from interaudit.auditing.pipeline import Caller, Progress
from interaudit.errors import NOT_AUDITED, PASSED, InputError, NoInteraction, described
from interaudit.inputs.fitted import is_fitted
from interaudit.inputs.options import require_known
from interaudit.inputs.pyfixest import is_pyfixest, models_of
from interaudit.report.entry import Batch, Entry, Wanted
from interaudit.report.frames import batch_frame
from interaudit.results import FINDINGS
from interaudit.support.parallel import each, on_all_cores, on_calling_thread

DEEPEST = 20


@dataclass(frozen=True, repr=False)
class AuditResults(Reports, Mapping[str, AuditResult]):
    """The audited models by name, with the `errors` of the rest and those with nothing to audit."""

    _outcomes: Mapping[str, AuditResult | InputError]
    without_interaction: tuple[str, ...]
    _inputs: tuple[str, ...] = field(compare=False, default=())

    @property
    def errors(self) -> dict[str, InputError]:
        return {n: own for n, own in self._outcomes.items() if isinstance(own, InputError)}

    def __getitem__(self, name: str) -> AuditResult:
        if isinstance(found := self._outcomes[str(name)], InputError):
            raise KeyError(f"{name} was not audited. {found}")
        return found

    def __iter__(self) -> Iterator[str]:
        return (name for name, own in self._outcomes.items() if isinstance(own, AuditResult))

    def __len__(self) -> int:
        return len(self._outcomes) - len(self.errors)

    def exit_code(self, fail_on: Sequence[str] = FINDINGS) -> int:
        codes = [result.exit_code(fail_on) for result in self.values()]
        return NOT_AUDITED if self.errors or not codes else max(codes)

    def to_frame(self) -> pd.DataFrame:
        """One row per term, and one for each model that could not be audited."""
        return batch_frame(self._batch(Wanted()))

    def _batch(self, wanted: Wanted) -> Batch:
        entries = [
            Entry.failed(name, own)
            if isinstance(own, InputError)
            else own.entry(name, replace(wanted, number=number, models=len(self)))
            for number, (name, own) in enumerate(self._outcomes.items())
        ]
        return Batch(entries, self.without_interaction)


def holds_several(value: object) -> bool:
    return isinstance(value, list | tuple | Mapping) or models_of(value) is not None


def _named(fits: Any, outer: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    if not holds_several(fits):
        yield outer or "model 1", fits
        return
    if depth > DEEPEST:
        raise InputError(f"The fits are nested over {DEEPEST} deep. Give a flat list of them.")
    fits = models_of(fits) or fits
    for key, own in fits.items() if isinstance(fits, Mapping) else enumerate(fits):
        plain = str(key) if isinstance(fits, Mapping) else f"model {key + 1}"
        yield from _named(own, f"{outer}[{key!r}]" if outer else plain, depth + 1)


def audit_all(fits: Any, *, progress: Progress | None = None, **options: Any) -> AuditResults:
    """Audit a list or a dictionary of fitted models, or of their AuditResults.

    The options apply to each. A model that cannot be audited costs no other its result.
    `progress` is called with each finished model's name, its number and the number of models.
    """
    named = list(_named(fits))
    require_known(options)
    if not named:
        raise InputError("There are no fits to audit. Give a list or a dictionary of them.")
    if twice := [name for name, times in Counter(n for n, _ in named).items() if times > 1]:
        raise InputError(f"Two fits have the name {twice[0]!r}. Give each its own.")
    if options and any(isinstance(fit, AuditResult) for _, fit in named):
        raise _already_done(next(iter(options)))
    done = count()

    def outcome(pair: tuple[str, Any]) -> AuditResult | InputError:
        found = _outcome(pair[1], options)
        if progress is not None:
            on_calling_thread(lambda: progress(pair[0], next(done), len(named)))
        return found

    with on_all_cores():
        found = dict(zip((name for name, _ in named), each(outcome, named), strict=True))
    without = tuple(name for name, own in found.items() if isinstance(own, NoInteraction))
    inputs = (
        path for own in found.values() if isinstance(own, AuditResult) for path in own._inputs
    )
    outcomes = {name: own for name, own in found.items() if name not in without}
    return AuditResults(outcomes, without, tuple(inputs))


def _outcome(fit: Any, options: dict[str, Any]) -> AuditResult | InputError:
    if isinstance(fit, AuditResult):
        return fit
    if not (is_fitted(fit) or is_pyfixest(fit)):
        return InputError(
            f"A {type(fit).__name__} is no fit of statsmodels or pyfixest. For data and a formula, "
            "pass the result of audit()."
        )
    try:
        return audited(fit, None, dict(options), Caller(), "python")
    except Exception as error:
        return described(error).with_traceback(None)  # whose frames would keep the fits alive


def _already_done(option: str) -> InputError:
    return InputError(
        f"The audit is already done, so {option} would have no effect. Give it to audit()."
    )


def assert_unambiguous(
    data: Any, formula: str | None = None, *, fail_on: Sequence[str] = FINDINGS, **options: Any
) -> AuditResult | AuditResults:
    """Audit one model or several, or take the result. Raise AssertionError unless all pass."""
    __tracebackhide__ = True
    result: AuditResult | AuditResults
    if isinstance(data, AuditResult | AuditResults):
        if ignored := [*options, *(["formula"] if formula else [])]:
            raise _already_done(ignored[0])
        result = data
    elif holds_several(data) and formula is None:
        result = audit_all(data, **options)
    else:
        result = audit(data, formula, **options)
    if result.exit_code(fail_on) != PASSED:
        raise AssertionError(f"The interaction audit did not pass.\n{result!r}")
    return result
