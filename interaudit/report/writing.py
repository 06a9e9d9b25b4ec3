"""Writing reports: checked before the work starts, and whole or not at all."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from interaudit.errors import InputError
from interaudit.inputs.files.suffixes import COMPRESSED, KINDS

PathLike = str | os.PathLike[str]
DATA_SUFFIXES = {*KINDS, *COMPRESSED, ".toml"} - {".txt"}


def check_destinations(paths: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    sources, seen = [Path(os.path.expanduser(source)) for source in inputs], set()
    for given in paths:
        path = Path(os.path.expanduser(given))
        if (resolved := os.path.realpath(path)) in seen:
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
            if path.is_file() and path.suffix.lower() in DATA_SUFFIXES:
                raise InputError(
                    f"{given} looks like a data file, and a report would overwrite it. Choose "
                    "another path."
                )
            if path.is_dir() or str(given).endswith(("/", os.sep)):
                raise InputError(f"{given} is a folder. Give a file name.")
            if path.is_file() or not path.exists():
                (probe := _beside(Path(resolved))).touch(exist_ok=False)
                probe.unlink()
        except OSError as error:
            raise _unwritable(given, error) from error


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
    return InputError(
        f"Cannot write {path}: {error.strerror}. Create its folder, or choose another path."
    )
