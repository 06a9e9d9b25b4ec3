"""What the results of one model and of several can both be written as."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from interaudit.api.common import saved
from interaudit.report import formats
from interaudit.report.entry import Batch, Wanted
from interaudit.report.writing import PathLike


class Reports(ABC):
    _inputs: tuple[str, ...]

    @abstractmethod
    def _batch(self, wanted: Wanted) -> Batch: ...

    def _saved(self, kind: str, path: PathLike | None) -> str:
        text = formats.FORMATS[kind](self._batch(Wanted(page=kind == "html")))
        return saved(kind, text, path, self._inputs)

    def to_dict(self) -> dict[str, Any]:
        """What the command's JSON holds."""
        return self._batch(Wanted()).document()

    def to_json(self, path: PathLike | None = None) -> str:
        return self._saved("json", path)

    def to_html(self, path: PathLike | None = None) -> str:
        return self._saved("html", path)

    def to_markdown(self, path: PathLike | None = None) -> str:
        return self._saved("markdown", path)

    def to_csv(self, path: PathLike | None = None) -> str:
        """One row per term."""
        return self._saved("csv", path)

    def save_figures(self, folder: PathLike) -> list[Path]:
        """Write each figure as PDF and PNG, and their captions, and return the paths."""
        from interaudit.report.figures.files import save_figures

        entries = self._batch(Wanted(files=True)).entries
        return save_figures([own for entry in entries for own in entry.files], folder, self._inputs)

    def summary(self, verbose: bool = False) -> str:
        """What the command prints."""
        return formats.summary(self._batch(Wanted()), verbose)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        from interaudit.report.html import audit_page

        return audit_page(self._batch(Wanted(page=True)), fragment=True)
