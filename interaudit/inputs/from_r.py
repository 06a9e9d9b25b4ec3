"""A model that was fitted in R, as `interaudit.R` hands it over: its data, and a description."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from interaudit.engine.covariance.estimate import Estimate
from interaudit.errors import InputError
from interaudit.formula.contrasts import Numbers
from interaudit.formula.syntax import parse, quote_name
from interaudit.formula.terms import expand, parse_model
from interaudit.formula.values import Factor
from interaudit.inputs.fitted import INHERITED
from interaudit.inputs.options import Options
from interaudit.inputs.spec import ModelSpec, OwnFit, specify

OWN_ERRORS = ("cluster", "robust_errors")


@dataclass(frozen=True)
class RFit:
    folder: Path
    description: Mapping[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "RFit":
        try:
            return cls(folder, json.loads((folder / "fit.json").read_bytes()))
        except (OSError, ValueError) as error:
            raise InputError(
                'interaudit r takes no argument. In R, run: source(pipe("interaudit r"))'
            ) from error

    def mapping(self, key: str) -> dict[str, Any]:
        """R writes an empty list as an array."""
        return dict(self.description.get(key) or {})


def specify_r_fit(fit: RFit, given: Mapping[str, Any]) -> tuple[ModelSpec, Options]:
    """The model, and the user's options with those that it brings."""
    described, brought = fit.description, {k: v for k, v in fit.mapping("options").items() if v}
    has_errors = any(name in brought for name in OWN_ERRORS)
    settled = {*INHERITED, "cluster"} - (set() if has_errors else set(OWN_ERRORS))
    if twice := [name for name in given if name in settled]:
        raise InputError(f"A fitted model brings its own {twice[0]}. Leave that option out.")
    options = Options.of({**brought, **given})
    text = described["formula"]
    if offset := described.get("offset"):
        text = expand(parse_model(text)).adding([f"offset({quote_name(offset)})"])
    # R's robust errors are no part of the fit, so a user who asks for them gets ours.
    restated = any(given.get(name) for name in (*OWN_ERRORS, "weight_type"))
    own = OwnFit(
        np.sort(described["rows"]) - 1,
        None,
        None,
        Estimate(
            np.array(described["values"], dtype=float),
            np.array(described["covariance"], dtype=float),
            np.nan if described["df"] == "NA" else float(described["df"]),
        ),
        names=described["names"],
        tolerance=float(described["tolerance"]),
        reported=not restated,
        codings={parse(own["variable"]): _factor(own) for own in described.get("codings") or ()},
    )
    if not np.isfinite(own.estimate.covariance).all():
        raise InputError("The fit has no standard errors, so it did not converge. Fit it again.")
    spec = specify(fit.folder / "data.rds", text, options, own_fit=own)
    source = replace(spec.table.source, name=None, sha256=None, kind="r")
    return replace(spec, table=replace(spec.table, source=source)), options


def _factor(coding: Mapping[str, Any]) -> Factor:
    matrix = Numbers(np.array(coding["matrix"], dtype=float), tuple(coding["suffixes"]))
    return Factor(np.array(0), tuple(coding["levels"]), coding=matrix)
