"""Dates and times as the numbers that R makes of them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from interaudit.support.arrays import Array

INFERRED_TYPES = ("date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period")
DAY = 86_400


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
