"""Functions of one column that only the user's program knows, given by their values at the data."""

from dataclasses import dataclass

import numpy as np

from interaudit.formula.calls import Call, Function, Role
from interaudit.formula.contrasts import Numbers
from interaudit.formula.values import Column
from interaudit.support.arrays import Array


@dataclass(frozen=True)
class Given:
    """`values` has a row for each of the rising `arguments`."""

    arguments: Array
    values: Numbers

    @property
    def function(self) -> str:
        """Its name in GIVEN_FUNCTIONS, which no formula can spell."""
        columns = self.values.columns
        if columns.shape[1] > 1:
            return f"<{Role.RESHAPES.name}>"
        line = np.interp(self.arguments, self.arguments[[0, -1]], columns[[0, -1], 0])
        straight = np.allclose(line, columns[:, 0], 0, 1e-9 * np.ptp(columns))
        return f"<{(Role.RESCALES if straight else Role.BENDS).name}>"


def _between_known_values(call: Call) -> Column | Numbers:
    given: Given = call.learn("given", lambda: NotImplemented)
    columns = [np.interp(call.numbers(), given.arguments, own) for own in given.values.columns.T]
    if len(columns) == 1:
        return np.asarray(columns[0])
    return Numbers(np.column_stack(columns), given.values.suffixes)


GIVEN_FUNCTIONS = {
    f"<{role.name}>": Function(_between_known_values, role)
    for role in (Role.RESCALES, Role.RESHAPES, Role.BENDS)
}
