"""What a function of the formula language is, and what it is handed when called."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol, TypeVar

import numpy as np

from interaudit.formula.contrasts import Numbers
from interaudit.formula.syntax import Node
from interaudit.formula.values import Column, Factor
from interaudit.support.arrays import Array
from interaudit.support.tally import Tally

State = TypeVar("State")


class Role(Enum):
    """What a function does to the variable in its first argument."""

    RESCALES = auto()  # a straight-line function of it
    RESHAPES = auto()  # powers or steps of it, so that its smooth stays on the variable itself
    BENDS = auto()  # another scale, on which the smooth then goes
    CONVERTS = auto()  # its text or levels as numbers
    LABELS = auto()  # its values as categories
    SUMMARIZES = auto()  # one number, or a few, for the whole column


@dataclass(frozen=True)
class Function:
    """The first `required` parameters must be given. `r_source` defines one that R lacks."""

    apply: Callable[["Call"], Column | Numbers]
    role: Role = Role.BENDS
    parameters: tuple[str, ...] = ("x",)
    required: int = 1
    r_source: str | None = None
    # The parameters that name groups.
    labels: tuple[str, ...] = ()


class Scope(Protocol):
    @property
    def counts(self) -> Array | None: ...

    def column(self, node: Node) -> Column: ...

    def numeric(self, node: Node) -> Array: ...

    def items(self, node: Node) -> list[Column]: ...

    def learned(self, key: object, compute: Callable[[], State]) -> State: ...


@dataclass(frozen=True)
class Call:
    """A call's arguments by parameter name, evaluated on demand."""

    node: Node
    given: Mapping[str, Node]
    scope: Scope

    def column(self, name: str = "x") -> Column:
        return self.scope.column(self.given[name])

    def numbers(self, name: str = "x") -> Array:
        return self.scope.numeric(self.given[name])

    def present(self) -> Tally:
        """The values of x that are not missing."""
        values, counts = np.atleast_1d(self.numbers()), self.scope.counts
        if counts is None or len(counts) != len(values):
            counts = None
        present = ~np.isnan(values) if counts is None else ~np.isnan(values) & (counts > 0)
        if not present.any():
            raise self.node.error(f"{self.given['x']} is missing or undefined in every row.")
        return Tally(values, counts).where(present)

    def constant(self, name: str, default: float) -> float:
        if name not in self.given:
            return default
        if (value := self.numbers(name)).ndim or np.isnan(value):
            raise self.given[name].error("A single number is needed here.")
        return float(value)

    def constants(self, name: str) -> Array:
        items = self.scope.items(self.given[name])
        if any(isinstance(item, Factor) or np.isnan(item) for item in items):
            raise self.given[name].error("Numbers are needed here, such as c(0, 5, 10).")
        return np.array(items)

    def flag(self, name: str, default: bool) -> bool:
        return bool(self.constant(name, default))

    def learn(self, what: str, compute: Callable[[], State]) -> State:
        """What the call takes from the data, such as a mean. New rows get the same."""
        return self.scope.learned((self.node, what), compute)
