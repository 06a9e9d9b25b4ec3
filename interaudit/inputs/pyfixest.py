"""A fitted pyfixest model, as a ModelSpec. It keeps only the rows that it used."""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from interaudit.engine.covariance.estimate import Estimate
from interaudit.errors import InputError
from interaudit.formula.syntax import quote_name
from interaudit.inputs.fitted import in_python_order
from interaudit.inputs.options import Options
from interaudit.inputs.own_fit import INSTEAD, OwnFit, counts_answers, refuse_inherited
from interaudit.inputs.spec import ModelSpec, specify

MODELS = {
    "Feols": ("gaussian", "identity"),
    "Fepois": ("quasipoisson", "log"),
    "Felogit": ("binomial", "logit"),
    "Feprobit": ("binomial", "probit"),
    "Fegaussian": ("gaussian", "identity"),
}
WEIGHT_TYPES = {"aweights": "precision", "fweights": "frequency"}
# Where a model keeps each part from pyfixest 0.70 on, and before that.
PARTS = {
    "formula": ("model.formula", "_fml"),
    "specification": ("model.model_spec", "_model_spec"),
    "weights": ("options.weights", "_weights_name"),
    "weight type": ("options.weights_type", "_weights_type"),
    "offset": ("options.offset", "_offset_name"),
    "predictor": ("fitted_values.link", "_Y_hat_link"),
    "mean": ("fitted_values.response", "_Y_hat_response"),
    "residuals": ("working_state.response_residuals", "_u_hat_response"),
    "covariance": ("variance_covariance.vcov", "_vcov"),
    "freedom": ("variance_covariance.df_t", "_df_t"),
    "errors": ("variance_covariance.spec.vcov_type", "_vcov_type"),
    "name of errors": ("variance_covariance.spec.vcov_type_detail", "_vcov_type_detail"),
    "clusters": ("variance_covariance.spec.clustervar", "_clustervar"),
}


def _part(model: Any, name: str) -> Any:
    new, old = PARTS[name]
    return attrgetter(new)(model) if hasattr(model, "fitted_values") else getattr(model, old, None)


def is_pyfixest(value: object) -> bool:
    return type(value).__module__.startswith("pyfixest.")


def models_of(value: Any) -> Mapping[str, Any] | None:
    """Those of a multiple estimation, by their names."""
    several = is_pyfixest(value) and type(value).__name__ == "FixestMulti"
    return value.all_fitted_models if several else None


def specify_pyfixest(model: Any, options: dict[str, Any]) -> tuple[ModelSpec, Options]:
    """The model, and the user's options with those that it brings."""
    kind = type(model).__name__
    if kind not in MODELS:
        raise InputError(
            f"pyfixest's {kind} is not supported. Pass one model from feols, fepois or feglm, "
            "without instruments. audit_all() takes a multiple estimation."
        )
    if not len(getattr(model, "_data", ())):
        raise InputError("The model has no data. Fit it again without lean or store_data=False.")
    if not getattr(model, "convergence", True):
        raise InputError(
            f"The fit did not converge, so its estimates are not the model's. {INSTEAD}"
        )
    refuse_inherited(options, "cluster")
    family, link = MODELS[kind]
    frame = in_python_order(
        pd.DataFrame(model._data).reset_index(drop=True), _part(model, "formula")
    )
    left = model.resid() if kind == "Feols" else _part(model, "residuals")
    response = (np.ravel(_part(model, "mean")) + np.ravel(left)).round(9)
    if kind == "Fepois" and not (response % 1).any():
        family = "poisson"
    brought = {"family": family, "link": link, **_errors(model)}
    if weights := _part(model, "weights"):
        counted = counts_answers(brought, frame[weights].to_numpy(float), response)
        usual = "frequency" if counted else WEIGHT_TYPES[_part(model, "weight type")]
        meaning = options.get("weight_type") or usual
        brought.update(weights=weights, weight_type=meaning)
    predictors, bar, effects = _part(model, "formula").partition("|")
    if offset := _part(model, "offset"):
        predictors += f" + offset({quote_name(offset)})"
    freedom = float(_part(model, "freedom")) if kind == "Feols" else np.inf
    estimate = Estimate(model.coef().to_numpy(), np.asarray(_part(model, "covariance")), freedom)
    settled = Options.of({**options, **brought})
    columns = _part(model, "specification")["second_stage"].rhs.get_model_matrix(model._data)
    own = OwnFit(
        np.arange(len(frame)),
        columns[list(model._coefnames)].to_numpy(float),
        estimate,
        response,
        np.asarray(_part(model, "predictor")).ravel(),
        error_factor=np.inf if settled.model.robust else 1.5,
    )
    return specify(frame, predictors + bar + effects, settled, own_fit=own), settled


def _errors(model: Any) -> dict[str, Any]:
    if _part(model, "errors") == "CRV":
        names = list(_part(model, "clusters"))
        kept = getattr(model, "_cluster_df", model._data)[names]
        counted = kept.nunique().min() == _part(model, "freedom") + 1
        if not (counted and kept.equals(model._data[names])):
            raise InputError("The clusters have changed since the model was fitted. Fit it again.")
        return {"cluster": names}
    if _part(model, "errors") not in ("iid", "hetero"):
        raise InputError(
            f"The adjusted test has no counterpart of vcov={_part(model, 'name of errors')!r}. Use "
            "clusters, 'hetero' or 'iid'."
        )
    return {"robust_errors": _part(model, "errors") == "hetero"}
