"""The order in which R sorts text in an English locale, which decides a factor's baseline.

It follows the Unicode collation algorithm: spaces, punctuation, symbols, digits, then letters.
Accents break ties, and then case, lower first.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache

# Each class of signs ends where those that are not listed, such as ≥ and €, belong.
SIGNS = "\t\n\r _-‐–—,;:!¡?¿.…·'‘’\"“”«»()[]{}§@*/\\&#%‰`´^°©®+±÷×<=>|~−∞≤≥¢$£¥€"
SIGN_RANKS = {sign: rank for rank, sign in enumerate(SIGNS)}
CLASS_RANKS = {"Z": SIGN_RANKS[" "], "P": SIGN_RANKS["‰"], "S": SIGN_RANKS["≥"]}
# Letters that sort as accented ones, though Unicode does not decompose them.
BASE_LETTERS = str.maketrans(
    {"ł": "l\u0335", "ø": "o\u0338", "đ": "d\u0335", "æ": "a\u0335e", "œ": "o\u0335e"}
)
# Such identifiers sort as their characters do.
PLAIN = re.compile("[0-9a-z]*|[0-9A-Z]*")


def collated(texts: Iterable[str]) -> list[str]:
    distinct = set(texts)
    is_plain = PLAIN.fullmatch("".join(distinct))
    return sorted(distinct, key=None if is_plain else _key)


def _key(text: str) -> tuple[str, str, str]:
    folded = unicodedata.normalize("NFKD", text.casefold()).translate(BASE_LETTERS)
    return "".join(map(_ranked, folded)), folded, text.swapcase()


@cache
def _ranked(sign: str) -> str:
    return "" if unicodedata.combining(sign) else chr(_rank(sign)) + sign


def _rank(sign: str) -> int:
    if sign.isalnum():
        return len(SIGNS)
    return SIGN_RANKS.get(sign, CLASS_RANKS.get(unicodedata.category(sign)[0], 0))
