"""Does the term stand in for an effect that changes over time?

Where the moderator predicts how long people last, its groups see that effect at different times.
"""

import numpy as np

from interaudit.auditing.case import Case
from interaudit.engine.covariance.estimate import Estimate
from interaudit.engine.risk_sets import RiskCovariance
from interaudit.formula.terms import label
from interaudit.procedures.adjusted import TermFit
from interaudit.procedures.two_step import main_effects
from interaudit.results import Reason, Status
from interaudit.support.arrays import Array
from interaudit.text.checks.hazards import HazardsFinding
from interaudit.verdicts.evidence import Alternative, Edit, Finding

MOST_RANGES, EVENTS_PER_RANGE = 10, 20


def run(case: Case) -> Finding:
    model = case.fits[0]
    if not isinstance(rows := model.fit.row_covariance, RiskCovariance):
        return HazardsFinding(status=Status.NOT_RUN, details={})
    effects, p_values, falls = main_effects(case.study), dict[str, float](), dict[str, float]()
    changes = _Changes(model, rows)
    for name, blocks in effects.items():
        p_values[name], falls[name] = changes.of(blocks[0].columns)
    suspects = [name for name in effects if p_values[name] < case.alpha and falls[name] > 0]
    if not suspects:
        return HazardsFinding(details={"p_values": p_values})
    name = max(suspects, key=falls.__getitem__)
    variable = case.study.variables.by_name[name]
    groups = label(variable.atoms[:1])
    if name in case.study.lines:
        count = int(np.clip(len(rows.sets.events) // EVENTS_PER_RANGE, 2, MOST_RANGES))
        groups = f"ranges({variable.node}, {count})" if variable.distinct > count else groups
    return HazardsFinding(
        details={"p_values": p_values, "variable": name},
        alternative=Alternative(Reason.CHANGING_EFFECT, [Edit((f"strata({groups})",))]),
    )


class _Changes:
    """Grambsch and Therneau's score test of an effect's trend in the rank of time."""

    def __init__(self, model: TermFit, rows: RiskCovariance) -> None:
        times = rows.sets.stop[rows.sets.events]
        ranks = np.searchsorted(np.sort(times), times) / len(times)
        self._model, self._rows, self._trend = model, rows, ranks - ranks.mean()
        self._term = rows.lifted(model.shares[:, None])[:, 0]

    def of(self, columns: Array) -> tuple[float, float]:
        """Its p-value, and the share of the term's estimate that the trend would take."""
        fit, rows = self._model.fit, self._rows
        score, image = rows.emphasized(columns, self._trend)
        shared = fit.solution.root.T @ fit.columns.cross(image)
        information = columns.T @ rows.emphasized(columns, self._trend**2)[1] - shared.T @ shared
        # Strata leave only rounding of what is constant within them.
        if np.trace(information) < 1e-9 * (rows.weights @ columns**2).sum():
            return 1.0, 0.0
        test = Estimate(score, information, np.inf)
        return test.p_value, float(self._term @ image @ test.whitener.T @ test.whitener @ score)
