"""A study's thin-plate splines, at one choice of ranks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from weakref import WeakValueDictionary

from interaudit.engine.blocks import Block
from interaudit.errors import InputError
from interaudit.model.points import Points
from interaudit.model.thinplate import MAX_KNOTS, ThinPlate
from interaudit.model.variables import Variables
from interaudit.support import limits
from interaudit.support.arrays import Array, share

Ranks = Mapping[str, int]

# Edits of a model read the same values anew, and would build the same splines.
_in_use: WeakValueDictionary[tuple[bytes, str, int, int], Block] = WeakValueDictionary()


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

    def for_other(self, variables: Variables, k: int) -> "Smooths":
        """The same ranks for other values."""
        ranks = {
            name: min(self.ranks.get(name, k), variables.by_name[name].distinct)
            for name in variables.smoothed
        }
        return Smooths(variables, ranks)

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
            if (block := _in_use.get(alike := (values.digest, *key))) is None:
                spline = ThinPlate(values, self.ranks[name], knots)
                share(spline.columns)
                recipe = partial(_spline_at, spline, name)
                block = _in_use.setdefault(alike, Block.of(name, spline.columns, recipe))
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
