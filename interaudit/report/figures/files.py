"""An audit's figures as files for a paper."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from interaudit.auditing.pipeline import Audit
from interaudit.report.figures.easel import Picture, easel
from interaudit.report.figures.gallery import galleries
from interaudit.report.writing import (
    PathLike,
    captions_in,
    check_destinations,
    make_folder,
    write_whole,
)
from interaudit.results import Run
from interaudit.text.phrases import visible

DOTS_PER_INCH = 600
# Without a date, the same audit gives the same files.
METADATA = {"pdf": {"CreationDate": None}, "png": {}}


@dataclass(frozen=True)
class FigureFiles:
    """`contents` are by format."""

    title: str
    caption: str
    contents: Mapping[str, bytes]


def as_files(picture: Picture, name: str | None, term: str, note: str = "") -> FigureFiles:
    assert picture.figure
    legend, contents = picture.legend, {}
    for kind, metadata in METADATA.items():
        buffer = io.BytesIO()
        picture.figure.savefig(
            buffer, format=kind, dpi=DOTS_PER_INCH, bbox_inches="tight", metadata=metadata
        )
        contents[kind] = buffer.getvalue()
    caption = f"{term}. {legend.title}. {legend.caption} {note}".strip()
    return FigureFiles(f"{name or ''} {term} {legend.title}", caption, contents)


def figure_files(audit: Audit, run: Run, name: str | None) -> list[FigureFiles]:
    with easel(keeps_figures=True) as painter:
        return [
            as_files(picture, name, term, gallery.note * (picture in gallery.rivals))
            for term, gallery in galleries(audit, run, painter).items()
            for picture in gallery.pictures
        ]


def save_figures(
    figures: Sequence[FigureFiles], folder: PathLike, inputs: Sequence[PathLike]
) -> list[Path]:
    check_destinations(captions_in(folder), inputs)
    place, paths, captions = make_folder(folder), [], []
    for number, figure in enumerate(figures, 1):
        words = re.findall(r"\w+", figure.title.lower())
        stem = f"{number:02}-{'-'.join(words)[:60].strip('-')}"
        captions.append(visible(f"{stem}: {figure.caption}"))
        for kind, content in figure.contents.items():
            paths.append(place / f"{stem}.{kind}")
            check_destinations({kind: paths[-1]}, inputs)
            write_whole(paths[-1], content)
    write_whole(place / "captions.txt", "\n\n".join(captions) + "\n")
    return [*paths, place / "captions.txt"]
