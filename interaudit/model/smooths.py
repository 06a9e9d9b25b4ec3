"""A study's thin-plate splines, at one choice of ranks."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import partial

from interaudit.engine.blocks import Block
from interaudit.errors import InputError
from interaudit.model.points import Points
from interaudit.model.thinplate import MAX_KNOTS, ThinPlate
from interaudit.model.variables import Variables
from interaudit.support import limits
from interaudit.support.arrays import Array

Ranks = Mapping[str, int]


@dataclass(frozen=True)
class Smooths:
    """Splines are built on first use. Each is as long as the data, and lives as long as this."""

    variables: Variables
    ranks: Ranks
    _built: dict[tuple[str, int, int], Block] = field(default_factory=dict, repr=False)

    @classmethod
    def first(cls, variables: Variables, k: int) -> "Smooths":
        ranks = {name: min(k, variables.by_name[name].distinct) for name in variables.smoothed}
        return cls(variables, ranks)

    def for_other(
        self, variables: Variables, k: int, changed: Collection[str] | None = None
    ) -> "Smooths":
        """The same ranks for other values, of all variables or of those `changed`."""
        ranks = {
            name: min(self.ranks.get(name, k), variables.by_name[name].distinct)
            for name in variables.smoothed
        }
        kept = {
            key: b
            for key, b in self._built.copy().items()
            if changed is not None and key[0] not in changed
        }
        return Smooths(variables, ranks, kept)

    def with_ranks(self, ranks: Ranks, *others: "Smooths") -> "Smooths":
        """Other ranks, with any splines that this or the others have already built for them."""
        built = {key: block for one in (self, *others) for key, block in one._built.copy().items()}
        wanted = {key: block for key, block in built.items() if ranks.get(key[0]) == key[1]}
        return Smooths(self.variables, ranks, wanted)

    def curve(self, name: str, knots: int = MAX_KNOTS) -> Block:
        """The curved part of a variable's spline, smoothest column first."""
        values = self.variables.by_name[name].ordered
        assert values is not None
        key = name, self.ranks[name], min(knots, len(values.distinct))
        if key not in self._built:
            spline = ThinPlate(values, self.ranks[name], knots)
            block = Block.of(name, spline.columns, partial(_spline_at, spline, name))
            self._built.setdefault(key, block)
        return self._built[key]

    @property
    def curves(self) -> dict[str, Block]:
        return {name: self.curve(name) for name in self.ranks}


def _spline_at(spline: ThinPlate, name: str, points: Points) -> Array:
    return spline.at(points.smoothed(name))


def refuse_if_too_wide(width: int, rows: int) -> None:
    if width > limits.SPLINE_COLUMNS or width * rows > limits.DESIGN_CELLS:
        raise InputError(
            f"The splines need {width:,} columns, past the limit of {limits.SPLINE_COLUMNS:,} "
            f"columns and {limits.DESIGN_CELLS:,} cells. Lower --k or --max-k, or drop numeric "
            "controls."
        )
