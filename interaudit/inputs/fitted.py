"""A fitted statsmodels formula model, as a ModelSpec.

As in R's model frame, weights, offsets and groups that are no column of the data become columns.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from interaudit.engine.covariance.estimate import Estimate
from interaudit.errors import InputError
from interaudit.formula.syntax import quote_name
from interaudit.inputs.files.formats import is_polars
from interaudit.inputs.files.read import read_table
from interaudit.inputs.options import Options
from interaudit.inputs.own_fit import INSTEAD, OwnFit, counts_answers, refuse_inherited
from interaudit.inputs.spec import ModelSpec, specify
from interaudit.inputs.stand_ins import EXACT, Part, find_stand_ins
from interaudit.support.arrays import Array

DISCRETE = {
    "Logit": ("binomial", "logit"),
    "Probit": ("binomial", "probit"),
    "Poisson": ("poisson", "log"),
}
# Each one's family, the option for its further columns, and where it keeps them.
TWO_PARTS = {
    "BetaModel": ("beta", "dispersion", "exog_precision"),
    "ZeroInflatedPoisson": ("poisson", "zero_inflation", "exog_infl"),
    "ZeroInflatedNegativeBinomialP": ("negative-binomial", "zero_inflation", "exog_infl"),
}
LINKS = {
    "inversepower": "inverse",
    "inverse_power": "inverse",
    "inversesquared": "inverse-squared",
    "inverse_squared": "inverse-squared",
}
SUPPORTED = ("OLS", "WLS", "GLM", "GEE", "MixedLM", "OrderedModel", "PHReg", *DISCRETE, *TWO_PARTS)
ORDINAL_LINKS = {"logistic": "logit", "norm": "probit", "gumbel_l": "cloglog"}
WORKING_CORRELATIONS = {"Independence": "independence", "Autoregressive": "ar1"}


def is_fitted(value: object) -> bool:
    return (
        not isinstance(value, pd.DataFrame) and hasattr(value, "model") and hasattr(value, "params")
    )


@dataclass
class _Restated:
    result: Any
    frame: pd.DataFrame
    used: Array
    formula: str
    options: dict[str, Any]

    def add_column(self, name: str, values: Any) -> str:
        """Add values of the rows in use under a name that is free, and return the name."""
        while name in self.frame.columns:
            name += "_"
        self.frame[name] = pd.Series(np.asarray(values), index=self.used).reindex(self.frame.index)
        return name

    def column_for(self, name: str, values: Any, numeric: bool = False) -> str:
        """The column that already holds these values, or a new one."""
        for column in self.frame.columns:
            with suppress(TypeError, ValueError):  # cells of other kinds cannot be compared
                if np.array_equal(self.frame[column].to_numpy()[self.used], np.asarray(values)):
                    return str(column)
        return self.add_column(name, values if numeric else pd.factorize(np.asarray(values))[0])


def specify_fitted(result: Any, options: dict[str, Any]) -> tuple[ModelSpec, Options]:
    """The model, and the user's options with those that it brings."""
    model, kind = result.model, type(result.model).__name__
    if kind not in SUPPORTED:
        raise InputError(
            f"{kind} results are not supported; these are: {', '.join(SUPPORTED)}. {INSTEAD}"
        )
    _refuse_unusable(result)
    refuse_inherited(options)
    data = model.data.frame
    data = (
        read_table(data, EXACT).frame.reset_index(drop=True)
        if is_polars(data)
        else pd.DataFrame(data)
    )
    frame = in_python_order(data.reset_index(drop=True), model.formula)
    missing = getattr(model.data, "missing_row_idx", None)
    used = np.setdiff1d(np.arange(len(frame)), [] if missing is None else missing)
    width = frame.shape[1]
    restated = _Restated(result, frame, used, model.formula, dict(options))
    if len(used) != len(model.endog):
        raise InputError(
            f"The data have changed since the model was fitted. Fit it again. {INSTEAD}"
        )
    _family(restated, kind)
    structure = _working_correlation(restated) if kind == "GEE" else None
    if kind != "GEE":
        _errors(restated)
    _weights(restated, kind)
    offsets = [
        values
        for name in ("offset", "exposure")
        if (values := getattr(model, name, None)) is not None
    ]
    if offsets:  # statsmodels keeps the exposure as its logarithm
        restated.formula += f" + offset({restated.add_column('offset', sum(offsets))})"
    if kind == "MixedLM":
        _random_effects(restated)
        restated.options["ml"] = not result.reml
    settled = Options.of(restated.options)
    table, text, stand_ins = find_stand_ins(
        read_table(frame, EXACT), restated.formula, _parts(model, used, len(frame)), used
    )
    # statsmodels keeps no record of a subset but the index, which then has gaps.
    whole = data.index.equals(pd.RangeIndex(len(frame)))
    own = replace(
        _own_fit(result, used, settled),
        stand_ins=stand_ins,
        structure=structure,
        restatable=whole and frame.shape[1] == width and not stand_ins.nodes,
    )
    return specify(table, text, settled, own_fit=own), settled


def _parts(model: Any, used: Array, count: int) -> list[Part]:
    """The numbers that calls gave, as far as the response and the main effects show them."""
    found: dict[str, dict[str, Array]] = {}
    response = [(model.endog_names, model.endog)] * isinstance(model.endog_names, str)
    for name, values in (*response, *zip(model.exog_names, model.exog.T, strict=False)):
        call = re.fullmatch(r"([\w.]+\((?:(?!\):).)*\))(\[\d+\])?", name)
        if call and call[1] in model.formula and not name.startswith(("C(", "Q(")):
            found.setdefault(call[1], {})[call[2] or ""] = values
    return [
        Part(text, read_table(pd.DataFrame(columns, used).reindex(range(count)), EXACT))
        for text, columns in found.items()
    ]


def in_python_order(frame: pd.DataFrame, formula: str) -> pd.DataFrame:
    """Python sorts the levels of text in another way than R."""
    for name in frame.columns:
        if (
            str(name) in formula
            and frame[name].ndim == 1
            and pd.api.types.infer_dtype(frame[name]) == "string"
        ):
            frame[name] = pd.Categorical(frame[name])
    return frame


def _own_fit(result: Any, rows: Array, options: Options) -> OwnFit:
    model, kind = result.model, type(result.model).__name__
    columns = np.asarray(model.exog)
    first = getattr(model, "k_inflate", 0)
    fixed = slice(first, first + columns.shape[1])
    freedom = getattr(result, "df_resid_inference", result.df_resid) if result.use_t else np.inf
    values, covariance = np.asarray(result.params), np.asarray(result.cov_params())
    estimate = Estimate(values[fixed], covariance[fixed, fixed], float(freedom))
    own = OwnFit(rows, columns, estimate, np.asarray(getattr(model, "status", model.endog)))
    rescaled = getattr(model, "scaletype", None) not in (None, "X2", "x2")
    # The small-sample factor, or the scale, may then be any.
    if options.model.robust or options.model.theta or rescaled:
        own = replace(own, error_factor=np.inf)
    elif kind not in ("OLS", "WLS", "GLM", "Logit", "Poisson"):
        own = replace(own, error_factor=1.5)
    if kind == "GEE":  # it estimates the working correlation in other ways than geepack
        return replace(
            own, tolerance=0.02 if options.model.correlation == "independence" else np.inf
        )
    if kind == "MixedLM":
        variances = int(np.tril(_free_covariances(result)).sum()) + model.k_vc
        return replace(own, tolerance=0.3, variances=variances)
    return replace(own, tolerance=0.3) if kind in ("OrderedModel", *TWO_PARTS) else own


def _free_covariances(result: Any) -> Array:
    """Which of the random effects' variances and covariances were estimated."""
    size, free = result.model.k_re, result.freepat
    if free is None:
        return np.ones((size, size), dtype=bool)
    pattern = np.tril(np.asarray(free.cov_re) != 0)
    pattern |= pattern.T
    in_blocks = (pattern @ pattern == pattern).all() and pattern.diagonal().all()
    if not (in_blocks and np.all(free.fe_params) and np.all(free.vcomp)):
        raise InputError(
            "The fit holds parameters at their starting values, which no formula can say. Only "
            "correlations between whole sets of random effects may be held at zero."
        )
    return np.asarray(pattern)


def _refuse_unusable(result: Any) -> None:
    inner = getattr(result, "_results", result)
    penalized = re.search("Regularized|^L1", type(inner).__name__) or getattr(
        inner, "regularized", False
    )
    if penalized:
        raise InputError(
            "A regularized fit has no test of its terms to audit. Fit the model with fit()."
        )
    if getattr(inner, "constraints", None) is not None:
        raise InputError(
            "A constrained fit is not supported. Write the constraint into the formula, as an "
            "offset or a sum of columns."
        )
    if not isinstance(getattr(result.model, "formula", None), str):
        raise InputError(
            "The result must come from a fit of a formula, as in smf.ols('y ~ x * z', "
            f"data).fit(). {INSTEAD}"
        )
    if result.model.exog is None or getattr(result.model.data, "frame", None) is None:
        raise InputError(
            "The result's data were removed, by remove_data() or on saving it. Fit it again."
        )
    optimizer = getattr(inner, "mle_retvals", None) or {}
    if not (getattr(inner, "converged", True) and optimizer.get("converged", True)):
        raise InputError(
            "The fit did not converge, so its estimates are not the model's. Fit it again with "
            f"more iterations or another method. {INSTEAD}"
        )


def _family(restated: _Restated, kind: str) -> None:
    model = restated.result.model
    if kind in DISCRETE:
        restated.options["family"], restated.options["link"] = DISCRETE[kind]
    elif kind == "PHReg":
        _survival(restated)
    elif kind in TWO_PARTS:
        _two_parts(restated, *TWO_PARTS[kind])
    elif kind == "OrderedModel":
        link = ORDINAL_LINKS.get(model.distr.name, model.distr.name)
        restated.options.update(family="ordinal", link=link)
    elif kind in ("GLM", "GEE"):
        family, link = type(model.family).__name__, type(model.family.link).__name__.lower()
        if family in ("Poisson", "Binomial") and restated.result.scale != 1:
            family = f"quasi{family}"
        restated.options.update(family=family, link=LINKS.get(link, link))
        if family == "NegativeBinomial":
            restated.options["theta"] = 1 / model.family.alpha
        if (pair := np.asarray(model.data.orig_endog)).shape[1:] == (2,):
            hits, misses = (
                restated.add_column("successes", pair[:, 0]),
                restated.add_column("failures", pair[:, 1]),
            )
            restated.formula = f"cbind({hits}, {misses}) ~{restated.formula.partition('~')[2]}"


def _survival(restated: _Restated) -> None:
    model = restated.result.model
    time, _, right = restated.formula.partition("~")
    parts = [time.strip(), quote_name(restated.column_for("event", model.status, numeric=True))]
    if model.entry is not None and np.any(model.entry):
        # There a row is at risk at the very time of its entry.
        tied = np.isin(model.entry, model.endog).any()
        start = model.entry - tied * 1e-8 * np.abs(model.endog).max()
        parts.insert(0, quote_name(restated.column_for("entry", start, numeric=True)))
    if model.strata is not None:
        right += f" + strata({quote_name(restated.column_for('stratum', model.strata))})"
    restated.formula = f"Surv({', '.join(parts)}) ~{right}"
    restated.options.update(family="cox", ties=model.ties)
    if (groups := getattr(model, "groups", None)) is not None:
        restated.options["cluster"] = restated.column_for("cluster", groups)


def _two_parts(restated: _Restated, family: str, option: str, attribute: str) -> None:
    model = restated.result.model
    columns = np.asarray(getattr(model, attribute)).reshape(len(model.endog), -1)
    varying = np.ptp(columns, axis=0) > 0
    names = [quote_name(restated.column_for(option, own, True)) for own in columns.T[varying]]
    if family == "beta":
        restated.options["link"] = type(model.link).__name__.lower()
    elif model.inflation != "logit" or getattr(model.model_main, "parameterization", 2) != 2:
        raise InputError("Zero inflation is supported with inflation='logit' and p=2.")
    restated.options["family"] = family
    if names or family != "beta":
        restated.options[option] = f"~ {' + '.join([str(int(not varying.all())), *names])}"


def _weights(restated: _Restated, kind: str) -> None:
    model = restated.result.model
    sources = {
        "WLS": {"weights": "precision"},
        "GEE": {"weights": "precision"},
        "GLM": {"var_weights": "precision", "freq_weights": "frequency"},
    }.get(kind, {})
    found = [
        (getattr(model, name), meaning)
        for name, meaning in sources.items()
        if getattr(model, name) is not None and np.any(getattr(model, name) != 1)
    ]
    if len(found) > 1:
        raise InputError(
            "A model with both frequency and variance weights is not supported. Expand the rows, "
            "and fit it again."
        )
    for values, meaning in found:
        if counts_answers(restated.options, values, model.endog):
            meaning = "frequency"
        stated = restated.options.get("weight_type") or meaning
        if stated not in (meaning, "sampling"):
            raise InputError(f"The model was fitted with {meaning} weights. Leave weight_type out.")
        restated.options["weights"] = restated.column_for("weights", values, numeric=True)
        restated.options["weight_type"] = stated


def _working_correlation(restated: _Restated) -> str | None:
    """The name of a GEE's, if ours only approximates it."""
    model, name = restated.result.model, type(restated.result.model.cov_struct).__name__
    refuse_inherited({n: restated.options.get(n) for n in ("cluster", "time")}, "cluster", "time")
    restated.options["cluster"] = restated.column_for("cluster", model.groups)
    restated.options["correlation"] = WORKING_CORRELATIONS.get(name, "exchangeable")
    if name == "Autoregressive" and not model.cov_struct.grid:
        time = np.asarray(model.time).reshape(len(model.endog), -1)[:, 0]
        if (time != pd.Series(time).groupby(np.asarray(model.groups)).cumcount()).any():
            restated.options["time"] = restated.column_for("time", time, numeric=True)
    return None if name in ("Independence", "Exchangeable") else f"statsmodels' {name} structure"


def _errors(restated: _Restated) -> None:
    kind = getattr(restated.result, "cov_type", "nonrobust")
    if kind.lower() == "cluster":
        if restated.options.get("cluster") is not None:
            raise InputError("A clustered fit brings its own cluster. Leave that option out.")
        groups = np.asarray(restated.result.cov_kwds["groups"]).reshape(len(restated.used), -1)
        restated.options["cluster"] = [restated.column_for("cluster", own) for own in groups.T]
    elif kind.upper() in ("HC0", "HC1", "HC2", "HC3"):
        restated.options["robust_errors"] = True
    elif kind != "nonrobust":
        raise InputError(
            f"The adjusted test has no counterpart of cov_type={kind!r}. Use 'cluster', an HC "
            "type or the default."
        )


def _random_effects(restated: _Restated) -> None:
    model = restated.result.model

    def effect(name: str, values: Array) -> str:
        if name in restated.frame and np.array_equal(
            restated.frame[name].to_numpy()[restated.used], values
        ):
            return quote_name(name)
        return quote_name(restated.add_column(name, values))

    if model.k_re:
        group = quote_name(restated.column_for("group", model.groups))
        constant = (model.exog_re == 1).all(axis=0)
        for block in np.unique(_free_covariances(restated.result), axis=0)[::-1]:
            slopes = [
                effect(model.data.exog_re_names[index], model.exog_re[:, index])
                for index in np.flatnonzero(block & ~constant)
            ]
            effects = " + ".join([str(int(constant[block].any())), *slopes])
            restated.formula += f" + ({effects} | {group})"
    for name, matrices in zip(model.exog_vc.names, model.exog_vc.mats, strict=True):
        codes, values, used = np.zeros(len(model.endog), dtype=int), np.zeros(len(model.endog)), 0
        for group, stored in zip(model.group_labels, matrices, strict=True):
            matrix, rows = (
                stored.toarray() if hasattr(stored, "toarray") else np.asarray(stored),
                model.row_indices[group],
            )
            if ((matrix != 0).sum(axis=1) > 1).any():
                raise InputError(
                    f"The variance component {name!r} has no equivalent in lme4's formulas. "
                    f"{INSTEAD}"
                )
            codes[rows], values[rows], used = (
                used + np.abs(matrix).argmax(axis=1),
                matrix.sum(axis=1),
                used + matrix.shape[1],
            )
        inside = "1" if (values == 1).all() else f"0 + {effect(f'{name}_slope', values)}"
        restated.formula += (
            f" + ({inside} | {quote_name(restated.add_column(f'{name}_level', codes))})"
        )
