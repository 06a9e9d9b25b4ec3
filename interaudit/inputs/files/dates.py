"""Dates and times as the numbers that R makes of them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from interaudit.formula.numeric_functions import TIME_OF_DAY, days_since_1970
from interaudit.support.arrays import Array

INFERRED_TYPES = ("date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period")
DAY = 86_400
MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sept?(?:ember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
# Between a day and a year, a word is a month in any language.
NAMED_DATE = re.compile(
    rf"(?:[^\W\d]+,? )?(?:\d\d?(?:st|nd|rd|th)?\W*(?:de )?[^\W\d_]{{3,10}}"
    rf"\W*(?:de )?(?:\d\d){{1,2}}\b"
    rf"|{MONTH}\W*\d|\d+\W*{MONTH}(?![a-z])|Q[1-4]\W*\d{{4}}$|\d{{4}}\W?[qmw]\d\d?$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Times:
    values: Array
    unit: str


def as_times(series: "pd.Series") -> Times | None:
    """None for a column of anything else."""
    kind = pd.api.types.infer_dtype(series) if series.dtype.kind in "OmM" else None
    if kind not in INFERRED_TYPES:
        return None
    if kind in ("time", "timedelta", "timedelta64"):
        spans = series.map(str, na_action="ignore") if kind == "time" else series
        return Times(pd.to_timedelta(spans).dt.total_seconds().to_numpy(dtype=float), "seconds")
    moments = series.dt.to_timestamp() if kind == "period" else series
    moments = pd.to_datetime(moments, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    seconds = (moments - np.datetime64("1970-01-01")) / np.timedelta64(1, "s")
    if (seconds % DAY > 0).any():
        return Times(seconds, "seconds since 1970")
    return Times(seconds / DAY, "days since 1970")


def is_date(text: str) -> bool:
    """Whether it has a month's name or a quarter. Dates of digits alone pass for odd numbers."""
    return bool(NAMED_DATE.match(text))


def date_formats(texts: Sequence[str]) -> list[str]:
    """The formats of as.Date() that read all these texts."""
    pieces = re.split(r"(\d+|[A-Za-z]+)", TIME_OF_DAY.sub("", texts[0]))
    fields = [
        ("%b", "%B", "%a", "%A") if p.isalpha() else ("%Y", "%d", "%m", "%y") for p in pieces[1::2]
    ]
    found = []
    for chosen in product(*fields) if len(fields) <= 4 else ():
        order = "".join(chosen).translate(str.maketrans("bB", "mm", "%aA"))
        if order in ("dmY", "dmy", "mdY", "mdy", "Ymd"):
            pieces[1::2] = chosen
            with suppress(ValueError):
                days_since_1970(texts, "".join(pieces))
                found.append("".join(pieces))
    return found
