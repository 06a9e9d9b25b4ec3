"""An audit's tables as data frames."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from interaudit.results import Interaction, TermTest
from interaudit.text.tables import tests_of


def terms_frame(items: Sequence[Interaction]) -> pd.DataFrame:
    rows = []
    for item in items:
        row: dict[str, Any] = {
            "term": item.term,
            "verdict": str(item.verdict),
            "reason": str(item.reason),
        }
        tests = {
            name: getattr(item, name) for name in ("reported", "two_step", "adjusted", "averaged")
        }
        for name, found in (*tests.items(), ("deciding", item.deciding and item.deciding.test)):
            test = found or TermTest()
            for key in ("estimate", "std_error", "statistic"):
                row[f"{name}_{key}"] = (
                    getattr(test.coefficients[0], key) if len(test.coefficients) == 1 else np.nan
                )
            row[f"{name}_p_value"] = np.nan if test.p_value is None else test.p_value
        rows.append(
            {
                **row,
                "shift_p_value": item.shift.p_value,
                "overlap": item.overlap,
                "sentence": item.sentence,
            }
        )
    return pd.DataFrame(rows)


def effects_frame(items: Sequence[Interaction]) -> pd.DataFrame:
    rows = []
    for item in items:
        for effect in item.effects.at if item.effects else ():
            assert item.effects is not None
            row: dict[str, Any] = {"term": item.term, "of": item.effects.of, "by": item.effects.by}
            row |= {"value": effect.value, "contrast": effect.contrast}
            row |= {f"within_{name}": value for name, value in effect.within.items()}
            for name in ("reported", "adjusted", "reported_ratio", "adjusted_ratio", "flexible"):
                interval = getattr(effect, name)
                row |= {f"{name}_{k}": v for k, v in vars(interval).items()} if interval else {}
            rows.append(row)
    return pd.DataFrame(rows)


def coefficients_frame(items: Sequence[Interaction]) -> pd.DataFrame:
    return pd.DataFrame(
        {"term": item.term, "test": name, **vars(coefficient), "term_p_value": test.p_value}
        for item in items
        for name, test in tests_of(item).items()
        for coefficient in test.coefficients
    )


def checks_frame(items: Sequence[Interaction]) -> pd.DataFrame:
    return pd.DataFrame(
        {"term": item.term, "check": name, "status": str(check.status), "message": check.message}
        for item in items
        for name, check in item.checks.items()
    )
