"""The options of an audit, checked once for the command line, the config file and Python."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from interaudit.errors import InputError
from interaudit.support import limits

FAMILY_LINKS = {
    "gaussian": ("identity", "log", "inverse"),
    "binomial": ("logit", "probit", "cloglog", "log"),
    "poisson": ("log", "identity", "sqrt"),
    "gamma": ("inverse", "log", "identity"),
    "inverse-gaussian": ("inverse-squared", "inverse", "log", "identity"),
    "negative-binomial": ("log", "identity", "sqrt"),
}
WEIGHT_TYPES = ("precision", "frequency", "sampling")
CHECKS = (
    "basis",
    "residualization",
    "simulation",
    "smoothers",
    "moderation",
    "slopes",
    "influence",
    "scale",
    "tensor",
)
VERDICTS = (
    "reversed",
    "ambiguous",
    "fragile",
    "not_auditable",
    "masked",
    "robust",
    "not_applicable",
    "not_detected",
)
FINDINGS = ("ambiguous", "reversed", "fragile")
DEFAULT_MAX_K = 80
AUDIT_ONLY = (
    "cluster",
    "robust_errors",
    "terms",
    "split_from",
    "max_k",
    "simulations",
    "seed",
    "checks",
)
# What R, Stata and statsmodels call them, in lower case and without punctuation.
FAMILY_SPELLINGS = {
    **{name.replace("-", ""): name for name in FAMILY_LINKS},
    **dict.fromkeys(("normal", "linear", "ols", "lm"), "gaussian"),
    **dict.fromkeys(("logistic", "logit", "bernoulli", "binary"), "binomial"),
    **dict.fromkeys(
        ("nb", "nb2", "negbin", "nbinom", "nbinom2", "negbinomial"), "negative-binomial"
    ),
    **dict.fromkeys(("igaussian", "invgauss"), "inverse-gaussian"),
}


@dataclass(frozen=True)
class Options:
    """docs/command-line.md describes each. Build one with `Options.of`."""

    family: str = "gaussian"
    link: str | None = None
    cluster: str | None = None
    weights: str | None = None
    weight_type: str | None = None
    robust_errors: bool = False
    contrasts: str = "treatment"
    terms: tuple[str, ...] = ()
    split_from: Mapping[str, str] = field(default_factory=dict)
    alpha: float = 0.05
    k: int = 10
    max_k: int | None = None
    simulations: int = 999
    seed: int = 1
    checks: tuple[str, ...] = CHECKS
    na: tuple[str, ...] = ()
    not_na: tuple[str, ...] = ()
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None

    @property
    def link_name(self) -> str:
        return self.link or FAMILY_LINKS[self.family][0]

    @property
    def k_cap(self) -> int:
        return self.max_k or max(DEFAULT_MAX_K, self.k)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        values = {name: value for name, value in given.items() if value is not None}
        for name in values:
            one_of("option", name, [item.name for item in fields(cls)])
        for name in ("terms", "checks", "na", "not_na"):
            if name in values:
                values[name] = texts(name, values[name])
        for name in {
            "family",
            "link",
            "cluster",
            "weights",
            "weight_type",
            "contrasts",
            "decimal",
            "sheet",
            "encoding",
        } & set(values):
            if not isinstance(values[name], str | int):
                raise InputError(f"The option {name} must be a name, given as text.")
            values[name] = str(values[name])
        if "family" in values:
            spelled = re.sub(r"[\W_]", "", values["family"].lower())
            values["family"] = FAMILY_SPELLINGS.get(spelled, values["family"])
        if "link" in values:
            link = values["link"].lower().replace("1/mu^2", "inverse-squared")
            values["link"] = re.sub(r"[_.]", "-", link)
        if "checks" in values:
            values["checks"] = names_among("check", values["checks"], CHECKS)
        if "split_from" in values:
            values["split_from"] = _splits(values["split_from"])
        options = cls(**values)
        options._validate()
        return options

    def _validate(self) -> None:
        if self.family not in FAMILY_LINKS:  # a near spelling may be quite another model
            raise InputError(
                f"The family {self.family!r} is not supported. These are: "
                f"{', '.join(FAMILY_LINKS)}."
            )
        try:
            b" ".decode(self.encoding or "utf-8", "ignore")
        except (LookupError, ValueError) as error:
            raise InputError(
                f"Unknown encoding: {self.encoding!r}. Give a name such as utf-8, windows-1250 "
                "or shift-jis."
            ) from error
        one_of(f"link for the {self.family} family", self.link_name, FAMILY_LINKS[self.family])
        one_of("contrasts", self.contrasts, ("treatment", "sum"))
        one_of("decimal mark", self.decimal or ".", (".", ","))
        if not isinstance(self.robust_errors, bool):
            raise InputError("The option robust_errors must be true or false.")
        if self.weights and not self.weight_type:
            raise InputError(
                "Weights need --weight-type: precision (inverse variances, as in lm), frequency "
                "(how many identical rows each stands for) or sampling (survey weights). Each "
                "gives other errors."
            )
        if self.weight_type:
            one_of("weight type", self.weight_type, WEIGHT_TYPES)
            if not self.weights:
                raise InputError("--weight-type needs --weights, the column that holds them.")
        if not isinstance(self.alpha, Real) or not 1e-12 <= self.alpha < 0.5:
            raise InputError(f"alpha must be a number from 1e-12 to below 0.5, not {self.alpha!r}.")
        _whole("k", self.k, 3, limits.BASIS_SIZE)
        if self.max_k is not None:
            _whole("max-k", self.max_k, self.k, limits.BASIS_SIZE)
        _whole("simulations", self.simulations, 0, limits.SIMULATIONS)
        _whole("seed", self.seed, 0, 2**63 - 1)

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        usual = Options()
        return {
            f.name: getattr(self, f.name)
            for f in fields(self)
            if getattr(self, f.name) != getattr(usual, f.name)
        }


def one_of(what: str, value: str, allowed: Iterable[str]) -> str:
    choices = list(allowed)
    if value not in choices:
        close = difflib.get_close_matches(value, choices, n=1)
        hint = (
            f"Did you mean {close[0]!r}?"
            if close
            else f"Choose from: {', '.join(map(repr, choices))}."
        )
        raise InputError(f"Unknown {what}: {value!r}. {hint}")
    return value


def texts(name: str, value: object) -> tuple[str, ...]:
    items = list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
    if not all(isinstance(item, str | Real) for item in items):
        raise InputError(f"The option {name} must be text or a list of texts.")
    return tuple(map(str, items))


def names_among(what: str, given: Sequence[str], allowed: Sequence[str]) -> tuple[str, ...]:
    """Names that may also be joined by commas, or be "all" or "none"."""
    names = [
        name.strip().replace("-", "_") for item in given for name in item.split(",") if name.strip()
    ]
    if (given and not names) or ("none" in names and len(names) > 1):
        raise InputError(f"Name at least one {what}, or give none alone.")
    chosen = {one_of(what, name, [*allowed, "all", "none"]) for name in names}
    return tuple(name for name in allowed if name in chosen or "all" in chosen)


def _splits(value: object) -> dict[str, str]:
    pairs = (
        [f"{k}={v}" for k, v in value.items()]
        if isinstance(value, Mapping)
        else texts("split_from", value)
    )
    if any("=" not in pair for pair in pairs):
        raise InputError("--split-from takes FACTOR=COLUMN, such as age_group=age.")
    splits = {pair.partition("=")[0].strip(): pair.partition("=")[2].strip() for pair in pairs}
    if len(splits) < len(pairs):
        raise InputError("--split-from names one factor twice. Give each its one source.")
    return splits


def _whole(name: str, value: object, least: int, most: int) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(
            f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}."
        )
