"""Writing reports: checked before the work starts, and whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Mapping
from pathlib import Path

from interaudit.errors import InputError, is_disk_full

PathLike = str | os.PathLike[str]
# A report replaces only a file with a suffix of its own format, or with none.
SUFFIXES = {
    "html": (".html", ".htm"),
    "json": (".json",),
    "markdown": (".md", ".markdown"),
    "csv": (".csv",),
    "captions": (".txt",),
    "pdf": (".pdf",),
    "png": (".png",),
}


def check_destinations(paths: Mapping[str, PathLike], inputs: Iterable[PathLike]) -> None:
    """`paths` are by format."""
    sources, seen = [Path(os.path.expanduser(source)) for source in inputs], set()
    for kind, given in paths.items():
        path = Path(os.path.expanduser(given))
        if (resolved := Path(os.path.realpath(path))) in seen:
            raise InputError(
                f"Two reports would go to {'standard output' if str(given) == '-' else given}. "
                "Give each its own path."
            )
        seen.add(resolved)
        if str(given) == "-":
            continue
        try:
            if path.is_file() and any(_is_same(path, source) for source in sources):
                raise InputError(
                    f"{given} is an input of this audit, and a report would overwrite it. Choose "
                    "another path."
                )
            suffixes = {path.suffix.lower(), resolved.suffix.lower()}
            if path.is_file() and path.stat().st_size and not suffixes <= {"", *SUFFIXES[kind]}:
                raise InputError(
                    f"{given} is a file of another format, and a report would overwrite it. Choose "
                    f"a name that ends in {SUFFIXES[kind][0]}, or remove that file first."
                )
            if path.is_dir() or str(given).endswith(("/", os.sep)):
                raise InputError(f"{given} is a folder. Give a file name.")
            if path.is_file() or not path.exists():
                (probe := _beside(resolved)).touch(exist_ok=False)
                probe.unlink()
        except OSError as error:
            raise _unwritable(given, error) from error


def captions_in(folder: PathLike | None) -> dict[str, Path]:
    """Among the destinations, a folder of figures is known by this file. It is made if need be."""
    return {"captions": make_folder(folder) / "captions.txt"} if folder else {}


def make_folder(given: PathLike) -> Path:
    try:
        (path := Path(os.path.expanduser(given))).mkdir(exist_ok=True)
    except OSError as error:
        raise _unwritable(given, error) from error
    return path


def _is_same(path: Path, source: Path) -> bool:
    if str(source) == "-":
        return os.path.samestat(path.stat(), os.fstat(0))
    return source.exists() and path.samefile(source)


def write_whole(given: PathLike, content: str | bytes) -> None:
    raw = content.encode() if isinstance(content, str) else content
    path = Path(os.path.expanduser(given))
    target = Path(os.path.realpath(path))
    partial = _beside(target)
    try:
        if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
            path.write_bytes(raw)
            return
        try:
            partial.write_bytes(raw)
            if target.exists():
                partial.chmod(target.stat().st_mode)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(given, error) from error


def _beside(path: Path) -> Path:
    return path.with_name(f".interaudit-{secrets.token_hex(6)}.part")


def _unwritable(path: PathLike, error: OSError) -> InputError:
    if is_disk_full(error):
        return InputError(
            f"Cannot write {path}: the disk is full. Free some space, or use another."
        )
    return InputError(
        f"Cannot write {path}: {error.strerror}. Create its folder, or choose another path."
    )
