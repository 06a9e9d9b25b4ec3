"""Numbers and lists as they read in a sentence."""

import math
import re
import shlex
from collections.abc import Iterable

# What some shell expands even between double quotes.
SHELL_SIGNS = re.compile(r'["$`\\%\n]|!(?!=)')
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: object) -> str:
    """Text with control characters spelled out, so that data cannot steer a terminal or a page."""
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def visible_lines(text: object) -> str:
    return "\n".join(map(visible, str(text).split("\n")))


def shell_word(text: str) -> str:
    """One word of a command. Double quotes serve every shell, where they can be used."""
    if re.fullmatch(r"[\w+=:./-]+", text):
        return text
    return shlex.quote(text) if SHELL_SIGNS.search(text) else f'"{text}"'


def needs_posix(command: str) -> bool:
    """Whether a command has single-quoted words, which Windows' shells read differently."""
    return "'" in re.sub(r'(?<= )"[^"]*"', "", command)


def number(value: float | None, digits: int = 3) -> str:
    if value is None or not math.isfinite(value):
        return "–"
    rounded = float(f"{value:.{digits}g}")
    if not 1e-10 <= abs(rounded) < 1e12:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(rounded))))}f}"


def p_number(p: float | None) -> str:
    if p is None:
        return "–"
    return (
        "< .001"
        if p < 0.001
        else "1.00"
        if p > 0.995
        else f"{p:.{3 if p < 0.1 else 2}f}".lstrip("0")
    )


def p_text(p: float | None) -> str:
    if p is None:
        return "not estimable"
    text = p_number(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 or share <= 1e-9 else "under 1%"


def listing(items: Iterable[object], last: str = "and") -> str:
    texts = [str(item) for item in items]
    return f"{', '.join(texts[:-1])} {last} {texts[-1]}" if len(texts) > 1 else "".join(texts)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def time_left(seconds: float) -> str:
    if seconds < 90:
        return f"About {max(5, 5 * round(seconds / 5))} s left"
    return f"About {round(seconds / 60):,} min left"
