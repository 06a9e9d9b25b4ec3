"""A response whose rows beyond a floor or a ceiling were removed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from interaudit.auditing.case import Fits, whole_model
from interaudit.engine.families.truncated import Truncated
from interaudit.engine.fitted import Fit
from interaudit.errors import FitError
from interaudit.procedures import responses


@dataclass(frozen=True)
class Truncation:
    fit: Fit
    bounds: Mapping[str, float]
    # How far it lowers the deviance.
    gain: float


def find_truncation(fits: Fits) -> Truncation | None:
    """Whether rows were cut off is a matter of the response, so one fit decides for all terms."""
    normal = fits.once(whole_model)
    if not (bounds := responses.cut_off(normal)):
        return None
    outcome, unit = normal.outcome, np.sqrt(normal.scale)
    center = outcome.values.mean()
    standard = {name: (bound - center) / unit for name, bound in bounds.items()}
    family = Truncated(
        "identity", 1.0, standard.get("floor", -np.inf), standard.get("ceiling", np.inf)
    )
    scaled = replace(outcome, values=(outcome.values - center) / unit)
    try:
        # From further away than an ordinary fit, the first step in the precision overshoots.
        truncated = fits.whole(replace(scaled, family=family), fits.whole(scaled, normal))
    except FitError:  # a skewed response can look cut off, and then has no such fit
        return None
    variance = np.average(normal.residuals**2, weights=outcome.weights) / normal.scale
    deviance = outcome.weights.sum() * (1 + np.log(2 * np.pi * variance))
    return Truncation(truncated, bounds, float(deviance - truncated.deviance))
