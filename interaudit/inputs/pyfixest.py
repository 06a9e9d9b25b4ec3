"""A fitted pyfixest model, as a ModelSpec. It keeps only the rows that it used."""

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


def is_pyfixest(value: object) -> bool:
    return type(value).__module__.startswith("pyfixest.")


def specify_pyfixest(model: Any, options: dict[str, Any]) -> tuple[ModelSpec, Options]:
    """The model, and the user's options with those that it brings."""
    kind = type(model).__name__
    if kind not in MODELS:
        raise InputError(
            f"pyfixest's {kind} is not supported. Pass one model from feols, fepois or feglm, "
            "without instruments."
        )
    if not len(getattr(model, "_data", ())):
        raise InputError("The model has no data. Fit it again without lean or store_data=False.")
    if not getattr(model, "convergence", True):
        raise InputError(
            f"The fit did not converge, so its estimates are not the model's. {INSTEAD}"
        )
    refuse_inherited(options, "cluster")
    family, link = MODELS[kind]
    frame = in_python_order(pd.DataFrame(model._data).reset_index(drop=True), model._fml)
    left = model.resid() if kind == "Feols" else model._u_hat_response
    response = (np.ravel(model._Y_hat_response) + np.ravel(left)).round(9)
    if kind == "Fepois" and not (response % 1).any():
        family = "poisson"
    brought = {"family": family, "link": link, **_errors(model)}
    if model._weights_name:
        counted = counts_answers(brought, frame[model._weights_name].to_numpy(float), response)
        usual = "frequency" if counted else WEIGHT_TYPES[model._weights_type]
        meaning = options.get("weight_type") or usual
        brought.update(weights=model._weights_name, weight_type=meaning)
    predictors, bar, effects = model._fml.partition("|")
    if offset := getattr(model, "_offset_name", None):
        predictors += f" + offset({quote_name(offset)})"
    freedom = float(model._df_t) if kind == "Feols" else np.inf
    estimate = Estimate(model.coef().to_numpy(), np.asarray(model._vcov), freedom)
    settled = Options.of({**options, **brought})
    columns = model._model_spec["second_stage"].rhs.get_model_matrix(model._data)
    own = OwnFit(
        np.arange(len(frame)),
        columns[list(model._coefnames)].to_numpy(float),
        estimate,
        response,
        np.asarray(model._Y_hat_link).ravel(),
        error_factor=np.inf if settled.model.robust else 1.5,
    )
    return specify(frame, predictors + bar + effects, settled, own_fit=own), settled


def _errors(model: Any) -> dict[str, Any]:
    if model._vcov_type == "CRV":
        names = list(model._clustervar)
        if not model._cluster_df[names].equals(model._data[names]):
            raise InputError("The clusters have changed since the model was fitted. Fit it again.")
        return {"cluster": names}
    if model._vcov_type not in ("iid", "hetero"):
        raise InputError(
            f"The adjusted test has no counterpart of vcov={model._vcov_type_detail!r}. Use "
            "clusters, 'hetero' or 'iid'."
        )
    return {"robust_errors": model._vcov_type == "hetero"}
