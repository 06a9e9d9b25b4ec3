"""An audit's figures as files for a paper."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

from interaudit.report.entry import Entry
from interaudit.report.figures.easel import easel
from interaudit.report.figures.gallery import galleries
from interaudit.report.writing import (
    PathLike,
    captions_in,
    check_destinations,
    make_folder,
    write_whole,
)
from interaudit.text.phrases import visible

DOTS_PER_INCH = 600
# Without a date, the same audit gives the same files.
METADATA = {"pdf": {"CreationDate": None}, "png": {}}


def save_figures(
    entries: Sequence[Entry], folder: PathLike, inputs: Sequence[PathLike]
) -> list[Path]:
    check_destinations(captions_in(folder), inputs)
    place, paths, captions = make_folder(folder), [], list[str]()
    with easel() as painter:
        for entry in entries:
            found = galleries(entry.audit, entry.run, painter) if entry.audit and entry.run else {}
            for term, gallery in found.items():
                for picture in gallery.pictures:
                    legend = picture.legend
                    words = re.findall(r"\w+", f"{entry.name or ''} {term} {legend.title}".lower())
                    stem = f"{len(captions) + 1:02}-{'-'.join(words)[:60].strip('-')}"
                    note = f" {gallery.note}" if picture in gallery.rivals else ""
                    captions.append(
                        visible(f"{stem}: {term}. {legend.title}. {legend.caption}{note}")
                    )
                    for kind, metadata in METADATA.items():
                        picture.figure.savefig(
                            buffer := io.BytesIO(),
                            format=kind,
                            dpi=DOTS_PER_INCH,
                            bbox_inches="tight",
                            metadata=metadata,
                        )
                        paths.append(place / f"{stem}.{kind}")
                        check_destinations({kind: paths[-1]}, inputs)
                        write_whole(paths[-1], buffer.getvalue())
    write_whole(place / "captions.txt", "\n\n".join(captions) + "\n")
    return [*paths, place / "captions.txt"]
