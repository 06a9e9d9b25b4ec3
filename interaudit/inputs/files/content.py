"""A file's bytes, which can be read again without being held in memory."""

import io
from collections.abc import Callable
from functools import partial

from interaudit.errors import InputError
from interaudit.support import limits

Content = Callable[[], io.BufferedReader | io.BytesIO]


def in_memory(raw: bytes) -> Content:
    return partial(io.BytesIO, raw)


def whole(content: Content) -> bytes:
    with content() as stream:
        return stream.read()


def starts_with(content: Content, signatures: bytes | tuple[bytes, ...]) -> bool:
    with content() as stream:
        return stream.read(16).startswith(signatures)


def refuse_if_too_large(size: int) -> None:
    if size > limits.UNPACKED_BYTES:
        raise InputError(
            f"The file unpacks to more than {limits.UNPACKED_BYTES:,} bytes. Keep only the "
            "columns that the model needs."
        )
