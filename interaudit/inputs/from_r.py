"""A model that was fitted in R, as `interaudit.R` hands it over: its data, and a description.

Refused there are: in glmmTMB, a dispformula outside beta_family, random effects in it or in
ziformula, priors, map, and structures other than diag; fixest's errors other than iid, hetero and
clustered; clm's scale and nominal effects and structured thresholds; afex's types other than 3 and
its parametric bootstrap; plm's models other than within and pooling; coxph's tt() and several
states; two-phase designs; zeroinfl's geometric distribution; betareg's responses of 0 or 1.

The interactions' estimates must agree to 0.02 standard errors in exact models and 0.3 under
Laplace's approximation, and model-based errors to 2% and 50%. Fits with another nAGQ are not
compared in their estimates.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from interaudit.engine.covariance.estimate import Estimate
from interaudit.errors import InputError
from interaudit.formula.contrasts import Numbers
from interaudit.formula.syntax import Node, quote_name
from interaudit.formula.terms import parse_model, with_terms
from interaudit.formula.values import Factor
from interaudit.inputs.files.read import read_table
from interaudit.inputs.files.table import Table
from interaudit.inputs.options import Options
from interaudit.inputs.own_fit import OwnFit, PrintedTest, counts_answers, refuse_inherited
from interaudit.inputs.spec import ModelSpec, specify
from interaudit.inputs.stand_ins import EXACT, Part, find_stand_ins, node_of
from interaudit.support.arrays import Array

OWN_ERRORS = ("cluster", "robust_errors")


def read_request(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "request.json").read_bytes()))
    except (OSError, ValueError) as error:
        raise InputError(
            'interaudit r takes no argument. In R, run: source(pipe("interaudit r"))'
        ) from error


@lru_cache(maxsize=2)
def _shared_table(path: Path) -> Table:
    return read_table(path, EXACT)


@dataclass(frozen=True)
class RFit:
    folder: Path
    description: Mapping[str, Any]

    @classmethod
    def read(cls, folder: Path) -> "RFit":
        return cls(folder, json.loads((folder / "fit.json").read_bytes()))

    def mapping(self, key: str) -> dict[str, Any]:
        """R writes an empty list as an array."""
        return dict(self.description.get(key) or {})

    def numbers(self, name: str) -> Array | None:
        """What the fit has for each row that it used."""
        if not (path := self.folder / name).exists():
            return None
        values = np.fromfile(path).reshape(-1, len(self.description["rows"])).T
        return np.asarray(values[np.argsort(self.description["rows"])])

    def column(self, name: str) -> Array | None:
        return None if (values := self.numbers(name)) is None else values[:, 0]


def specify_r_fit(fit: RFit, given: Mapping[str, Any]) -> tuple[ModelSpec, Options]:
    """The model, and the user's options with those that it brings."""
    described, brought = fit.description, {k: v for k, v in fit.mapping("options").items() if v}
    # R's robust errors are no part of the fit, so a user who asks for them gets ours.
    asked = {name: given[name] for name in (*OWN_ERRORS, "weight_type") if given.get(name)}
    if any(name in brought for name in OWN_ERRORS):
        refuse_inherited(given, "cluster")
    refuse_inherited({name: value for name, value in given.items() if name not in asked})
    rows, response = np.sort(described["rows"]) - 1, fit.column("response")
    table, parts = _table_and_parts(fit)
    if "weights" in brought and "weight_type" not in brought:
        weights = table.series(brought["weights"]).to_numpy(float)[rows]
        counted = counts_answers(brought | asked, weights, response)
        brought["weight_type"] = "frequency" if counted else "precision"
    if brought.get("correlation") == "ar1":  # even the order of its rows is part of the model
        refuse_inherited(given, "time")
    if "dependence" not in given.get("checks", ["dependence"]):
        brought.pop("place", None)
    options = Options.of({**brought, **given})
    table, text, stand_ins = find_stand_ins(table, described["formula"], parts, rows)
    if offset := described.get("offset"):
        text = with_terms(parse_model(text), [f"offset({quote_name(offset)})"])
    estimate, columns = None, fit.numbers("columns")
    if columns is not None:
        estimate = Estimate(
            np.array(described["values"], dtype=float),
            np.array(described["covariance"], dtype=float),
            np.nan if described["df"] == "NA" else float(described["df"]),
        )
    own = OwnFit(
        rows,
        np.empty((len(rows), 0)) if columns is None else columns,
        estimate,
        response,
        fit.column("predictor"),
        described["variances"],
        float(described["tolerance"] or 0),
        np.inf if asked else float(described["error_factor"] or 1),
        has_slopes=described["has_slopes"],
        reported=not asked,
        sequential=described["sequential"],
        table={
            frozenset(map(stand_ins.put_into, _atoms(node_of(row["term"])))): _printed(row)
            for row in described["table"] or ()
            if not asked
        },
        imputed=described.get("imputed", False),
        averaged=described["averaged"],
        structure=described["structure"],
        codings={
            stand_ins.put_into(node_of(coding["variable"])): _factor(coding)
            for coding in described["codings"]
        },
        stand_ins=stand_ins,
    )
    return specify(table, text, options, own_fit=own), options


def _atoms(term: Node) -> list[Node]:
    return [a for part in term.children for a in _atoms(part)] if term.is_binary(":") else [term]


def _printed(row: Mapping[str, Any]) -> PrintedTest:
    statistic, freedom, sphericity = (float(row[n]) for n in ("statistic", "freedom", "sphericity"))
    generalized = row.get("generalized")
    return PrintedTest(
        statistic, freedom, sphericity, generalized if isinstance(generalized, float) else None
    )


def _table_and_parts(fit: RFit) -> tuple[Table, list[Part]]:
    """Fits share their data. Each has further columns of its own, such as its formula's parts."""
    shared, own = fit.description.get("shared"), fit.folder / "own.rds"
    tables = [_shared_table(fit.folder.parent / shared)] if shared else []
    tables += [read_table(own, EXACT)] if own.exists() else []
    whole = Table(
        pd.concat([table.frame for table in tables], axis=1),
        tables[0].source,
        {name: own for table in tables for name, own in table.declarations.items()},
    )
    parts = []
    for part in fit.description["parts"]:
        pairs = dict(zip(part["suffixes"], part["columns"], strict=True))
        frame = whole.frame[list(pairs.values())].set_axis(list(pairs), axis=1)
        declared = {suffix: whole.declared(name) for suffix, name in pairs.items()}
        parts.append(Part(part["text"], Table(frame, whole.source, declared)))
    frame = whole.frame.drop(columns=[n for p in fit.description["parts"] for n in p["columns"]])
    source = replace(whole.source, name=None, sha256=None, kind="r")
    return Table(frame, source, whole.declarations), parts


def _factor(coding: Mapping[str, Any]) -> Factor:
    matrix = Numbers(np.array(coding["matrix"], dtype=float), tuple(coding["suffixes"]))
    return Factor(np.array(0), tuple(coding["levels"]), coding=matrix)
