"""The options of an audit, checked once for the command line, the config file and Python.

docs/command-line.md describes each.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from interaudit.engine.families import FAMILIES
from interaudit.engine.families.beta import Beta
from interaudit.engine.families.guessing import GUESSING
from interaudit.engine.families.likelihood import Likelihood
from interaudit.engine.families.negative_binomial import HeldNegativeBinomial, NegativeBinomial
from interaudit.engine.families.zero_inflated import ZERO_INFLATED
from interaudit.errors import InputError
from interaudit.formula.syntax import format_number, name_node, parse
from interaudit.formula.terms import Term, combined
from interaudit.inputs.choices import names_among, one_of, texts
from interaudit.results import CheckName
from interaudit.support import limits

WEIGHT_TYPES = ("precision", "frequency", "sampling")
CORRELATIONS = ("ar1", "exchangeable", "independence")
SPHERICITIES = ("none", "greenhouse-geisser", "huynh-feldt")
SPELLINGS = {"gg": "greenhouse-geisser", "hf": "huynh-feldt", "ar(1)": "ar1", "cs": "exchangeable"}
ONE_STRATUM = "1"
DEFAULT_MAX_K = 80
AUDIT_ONLY = (
    "cluster",
    "robust_errors",
    "ml",
    "correlation",
    "series",
    "sphericity",
    "ties",
    "strata",
    "replicate_weights",
    "replicate_scale",
    "zero_inflation",
    "dispersion",
    "terms",
    "split_from",
    "max_k",
    "simulations",
    "seed",
    "checks",
    "time",
    "place",
    "focal",
    "at",
    "chance",
    "own_scale",
    "reliability",
)
OPTIONS_OF_CHECKS = {
    "place": "dependence",
    "chance": "scale",
    "reliability": "reliability",
}


@dataclass(frozen=True)
class FileOptions:
    """How the data are read."""

    na: tuple[str, ...] = ()
    not_na: tuple[str, ...] = ()
    decimal: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    keep_summaries: bool = False

    def __post_init__(self) -> None:
        one_of("decimal mark", self.decimal or ".", (".", ","))
        try:
            b" ".decode(self.encoding or "utf-8", "ignore")
        except (LookupError, ValueError) as error:
            raise InputError(
                f"Unknown encoding: {self.encoding!r}. Give a name such as utf-8, windows-1250 or "
                "shift-jis."
            ) from error


@dataclass(frozen=True)
class ModelOptions:
    """What the user fitted, beyond the formula."""

    family: str = "gaussian"
    link: str | None = None
    theta: float | None = None
    asymptote: float | None = None
    cluster: str | tuple[str, ...] | None = None
    weights: str | None = None
    weight_type: str | None = None
    robust_errors: bool = False
    contrasts: str = "treatment"
    split_from: Mapping[str, str] = field(default_factory=dict)
    subset: str | None = None
    ml: bool = False
    correlation: str | None = None
    # The groups within which residuals are correlated, and the column that orders their rows.
    series: str | None = None
    time: str | None = None
    sphericity: str | None = None
    ties: str | None = None
    # A survey's design: its strata, or how the names of its replicate weights begin.
    strata: str | None = None
    replicate_weights: str | None = None
    replicate_scale: float | None = None
    # The right-hand side of a formula for the family's further parameter.
    zero_inflation: str | None = None
    dispersion: str | None = None
    # An empty name says that the data are not stacked imputations, whatever they look like.
    imputations: str | None = None
    at: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.family not in FAMILIES:  # no guess: a near spelling may be quite another model
            raise InputError(
                f"The family {self.family!r} is not supported. These are: {', '.join(FAMILIES)}."
            )
        if self.theta is not None and not (
            self.family == NegativeBinomial.name and isinstance(self.theta, Real) and self.theta > 0
        ):
            raise InputError(
                "--theta takes a number above 0, and needs --family negative-binomial."
            )
        _require_rate("asymptote", self.asymptote)
        if self.asymptote and self.family not in GUESSING:
            raise InputError("--asymptote needs --family binomial or quasibinomial.")
        if self.zero_inflation and (self.family not in ZERO_INFLATED or self.theta):
            raise InputError(
                "--zero-inflation needs --family poisson or negative-binomial, and no --theta."
            )
        if self.dispersion and self.family != Beta.name:
            raise InputError("--dispersion needs --family beta.")
        one_of("method for ties", self.ties or "efron", ("efron", "breslow"))
        one_of(f"link for the {self.family} family", self.likelihood.link, self.likelihood.links)
        one_of("contrasts", self.contrasts, ("treatment", "sum"))
        one_of("correlation", self.correlation or "ar1", CORRELATIONS)
        one_of("sphericity correction", self.sphericity or "none", SPHERICITIES)
        if self.series and not self.correlation:
            raise InputError("--series needs --correlation. Add that, or leave it out.")
        if len(self.clusters) > 2 or len(set(self.clusters)) < len(self.clusters):
            raise InputError("Give one or two different columns to cluster by.")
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
        if self.is_survey or self.replicate_scale:
            self._require_design()

    def _require_design(self) -> None:
        if self.weight_type not in (None, "sampling") or self.correlation or self.clusters[1:]:
            raise InputError(
                "A survey's design takes sampling weights, no --correlation, and one --cluster at "
                "most: the primary sampling units."
            )
        scale = self.replicate_scale
        whole = self.replicate_weights and self.weights and isinstance(scale, Real) and scale > 0
        if (self.replicate_weights or scale) and (not whole or self.strata or self.clusters):
            raise InputError(
                "--replicate-weights stands in for --strata and --cluster. It needs --weights, and "
                "--replicate-scale: the survey's factor for the sum of squared differences, such "
                "as 0.05 for the ACS."
            )

    @property
    def is_survey(self) -> bool:
        return bool(self.strata or self.replicate_weights)

    @property
    def likelihood(self) -> Likelihood:
        family = FAMILIES[self.family]
        if self.theta:
            return HeldNegativeBinomial(self.link or family.links[0], 1 / self.theta)
        if self.asymptote:
            return GUESSING[self.family](self.link or family.links[0], floor=self.asymptote)
        family = ZERO_INFLATED[self.family] if self.zero_inflation else family
        return family(self.link or family.links[0])

    @property
    def clusters(self) -> tuple[str, ...]:
        if isinstance(self.cluster, tuple):
            return self.cluster
        return (self.cluster,) if self.cluster else ()

    @property
    def robust(self) -> bool:
        sampled = self.weight_type == "sampling" or self.is_survey
        return bool(self.robust_errors or self.clusters or sampled)

    @property
    def cluster_names(self) -> list[str]:
        """The columns that the clusters, the series and the strata may mean."""
        strata = None if self.strata == ONE_STRATUM else self.strata
        names = [*self.clusters, *filter(None, [self.series, strata])]
        for text in list(names):
            with suppress(InputError):  # a column's own name may have any signs
                nodes = (node for atom in cluster_term(text) for node in atom.walk())
                names += [node.value for node in nodes if node.kind == "name"]
        return names

    @property
    def columns(self) -> list[str]:
        """Those that the options name."""
        named = (*self.cluster_names, self.weights, self.imputations, *self.split_from.values())
        return [name for name in named if name]


@dataclass(frozen=True)
class AuditOptions:
    """How the model is audited."""

    terms: tuple[str, ...] = ()
    alpha: float = 0.05
    k: int = 10
    max_k: int | None = None
    simulations: int = 999
    seed: int = 1
    checks: tuple[CheckName, ...] = tuple(CheckName)
    place: tuple[str, ...] = ()
    focal: str | None = None
    chance: float | None = None
    own_scale: bool = False
    reliability: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.alpha, Real) or not 1e-12 <= self.alpha < 0.5:
            raise InputError(f"alpha must be a number from 1e-12 to below 0.5, not {self.alpha!r}.")
        _whole("k", self.k, 3, limits.BASIS_SIZE)
        if self.max_k is not None:
            _whole("max-k", self.max_k, self.k, limits.BASIS_SIZE)
        _whole("simulations", self.simulations, 0, limits.SIMULATIONS)
        _whole("seed", self.seed, 0, 2**63 - 1)
        _require_rate("chance", self.chance)
        if len(set(self.place)) != len(self.place) or len(self.place) not in (0, 2):
            raise InputError("Give --place twice, once for each of two columns of coordinates.")
        for name, check in OPTIONS_OF_CHECKS.items():
            if getattr(self, name) and check not in self.checks:
                raise InputError(f"--{name} needs the {check} check. Add it to --checks.")

    @property
    def k_cap(self) -> int:
        return self.max_k or max(DEFAULT_MAX_K, self.k)


GROUPS = (ModelOptions, AuditOptions, FileOptions)
OPTION_TYPES = {item.name: item.type for group in GROUPS for item in fields(group)}


@dataclass(frozen=True)
class Options:
    model: ModelOptions = field(default_factory=ModelOptions)
    audit: AuditOptions = field(default_factory=AuditOptions)
    file: FileOptions = field(default_factory=FileOptions)

    def __post_init__(self) -> None:
        if self.model.time and not (self.model.correlation or "dependence" in self.audit.checks):
            raise InputError("--time needs the dependence check. Add it to --checks.")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """From users' names and values, where None stands for the default."""
        values = {
            one_of("option", name, OPTION_TYPES): _converted(name, value)
            for name, value in given.items()
            if value is not None
        }

        def own(group: type) -> dict[str, Any]:
            return {item.name: values[item.name] for item in fields(group) if item.name in values}

        return cls(
            ModelOptions(**own(ModelOptions)),
            AuditOptions(**own(AuditOptions)),
            FileOptions(**own(FileOptions)),
        )

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {
            name: value
            for group in (self.model, self.audit, self.file)
            for name, value in vars(group).items()
            if value != getattr(type(group)(), name)
        }


def require_known(given: Mapping[str, Any]) -> None:
    """What is wrong for every model is said once, before any is audited."""
    for name in given:
        one_of("option", name, OPTION_TYPES)
    Options.of({name: given[name] for name in vars(AuditOptions()) if name in given})


def as_words(options: Mapping[str, Any]) -> list[str]:
    """Options as the words of a command."""
    words = []
    for name, value in options.items():
        flag = "--term" if name == "terms" else f"--{name.replace('_', '-')}"
        if isinstance(value, Mapping):
            value = tuple(
                f"{key}={','.join(own) if isinstance(own, tuple) else own}"
                for key, own in value.items()
            )
        elif name == "checks":
            value = ",".join(value) or "none"
        for text in value if isinstance(value, tuple) else [value]:
            words += [flag] if text is True else [flag, str(text)]
    return words


def cluster_term(text: str) -> Term:
    """Columns combined by ^. With brackets or backticks, they are written as in a formula."""
    if "(" in text or "`" in text:
        return combined(parse(text))
    return tuple(name_node(name.strip()) for name in text.split("^"))


def _converted(name: str, value: object) -> object:
    kind = OPTION_TYPES[name]
    if name == "checks":
        return names_among("check", texts(name, value), CheckName)
    if name == "cluster":
        columns = texts(name, value)
        return columns[0] if len(columns) == 1 else columns or None
    if name == "split_from":
        return pairs(name, value, "FACTOR=COLUMN, such as age_group=age")
    if name == "at":
        return _places(value)
    if name == "reliability":
        given = pairs(name, value, "COLUMN=NUMBER, such as anxiety=0.8")
        return {column: _reliability(column, text) for column, text in given.items()}
    if kind == tuple[str, ...]:
        return texts(name, value)
    if kind is bool and not isinstance(value, bool):
        raise InputError(f"The option {name} must be true or false.")
    if kind not in (str, str | None):
        return value
    if not isinstance(value, str | int):
        raise InputError(f"The option {name} must be a name, given as text.")
    if name == "family":
        return _family_named(str(value))
    if name in ("correlation", "sphericity", "ties"):
        spelled = re.sub(r"[\s_–]+", "-", str(value).lower())
        return SPELLINGS.get(spelled, spelled)
    if name == "link":
        return re.sub(r"[_.]", "-", str(value).lower().replace("1/mu^2", "inverse-squared"))
    return str(value)


def _family_named(text: str) -> str:
    spelled = re.sub(r"[\W_]", "", text.lower())
    for name, family in FAMILIES.items():
        if spelled in (name.replace("-", ""), *family.spellings):
            return name
    return text


def pairs(name: str, value: object, form: str) -> dict[str, str]:
    flag = f"--{name.replace('_', '-')}"
    if isinstance(value, Mapping):
        return {str(key).strip(): str(item).strip() for key, item in value.items()}
    parts = [pair.partition("=") for pair in texts(name, value)]
    if not all(sign for _, sign, _ in parts):
        raise InputError(f"{flag} takes {form}.")
    found = {key.strip(): item.strip() for key, _, item in parts}
    if len(found) < len(parts):
        raise InputError(f"{flag} names one column twice. Give each once.")
    return found


def _places(value: object) -> dict[str, tuple[str, ...]]:
    if not isinstance(value, Mapping):
        given = pairs("at", value, "VARIABLE=VALUE, or several values joined by commas")
        return {name: tuple(text.split(",")) for name, text in given.items()}

    def spelled(item: object) -> object:
        if isinstance(item, bool):
            return str(item).upper()
        return format_number(float(item)) if isinstance(item, Real) else item

    listed = {
        n: v if isinstance(v, Iterable) and not isinstance(v, str) else [v]
        for n, v in value.items()
    }
    return {str(name).strip(): texts("at", [*map(spelled, own)]) for name, own in listed.items()}


def _reliability(column: str, text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= 1:
            return float(text)
    raise InputError(
        f"The reliability of {column} must be a number above 0 and up to 1, such as 0.8, not "
        f"{text!r}."
    )


def _require_rate(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, Real) and 0 < float(value) < 1):
        raise InputError(
            f"{name} must lie between 0 and 1, such as 0.5 for two choices, not {value!r}."
        )


def _whole(name: str, value: object, least: int, most: int) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(
            f"{name} must be a whole number from {least:,} to {most:,}, not {value!r}."
        )
