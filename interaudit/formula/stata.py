"""A Stata command as a formula and options, for the message that refuses it.

Conditions keep Stata's rule that a missing number is larger than any other.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import product

from interaudit.errors import InputError
from interaudit.text.phrases import shell_word

NOTATION = re.compile(r"\w##?[\w(]|^[^~]*\b(?:c|i|ib\d+)\.\w[^~]*$")
LOGIT, PROBIT = ("--family", "binomial"), ("--family", "binomial", "--link", "probit")
POISSON, ORDINAL = ("--family", "poisson"), ("--family", "ordinal")
COMMANDS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("reg", "regr", "regress", "areg", "reghdfe", "xtreg", "anova", "glm"), ()),
    **dict.fromkeys(("mixed", "xtmixed"), ("--ml",)),
    **dict.fromkeys(("logit", "logistic", "melogit"), LOGIT),
    **dict.fromkeys(("probit", "meprobit"), PROBIT),
    **dict.fromkeys(("poisson", "mepoisson"), POISSON),
    **dict.fromkeys(("ologit", "meologit"), ORDINAL),
    **dict.fromkeys(("oprobit", "meoprobit"), (*ORDINAL, "--link", "probit")),
    **dict.fromkeys(("nbreg", "menbreg"), ("--family", "negative-binomial")),
    "cloglog": ("--family", "binomial", "--link", "cloglog"),
    "ppmlhdfe": (*POISSON, "--robust-errors"),
}
FAMILIES = {"gaussian": "gaussian", "normal": "gaussian", "binomial": "binomial", "gamma": "gamma"}
FAMILIES |= {"poisson": "poisson", "igaussian": "inverse-gaussian"}
WEIGHT_TYPES = {"p": "sampling", "a": "precision", "f": "frequency"}
# These change only what Stata prints.
DISPLAY = (
    "or",
    "irr",
    "eform",
    "beta",
    "nolog",
    "noheader",
    "baselevels",
    "allbaselevels",
    "vsquish",
)
# A factor or number in a product: its prefix, and its column.
Atom = tuple[str, str]


class _Untranslatable(Exception):
    """With the part, and perhaps what to do about it."""


def looks_like_stata(text: str) -> bool:
    plain = re.sub(r"`[^`]*`|\"[^\"]*\"|'[^']*'", "name", text)
    words = plain.split()
    is_command = len(words) > 2 and words[0] in COMMANDS and "~" not in plain.replace("~=", "")
    return is_command or bool(NOTATION.search(plain))


def refusal(text: str) -> InputError:
    try:
        formula, options = translated(text)
    except _Untranslatable as error:
        part, *advice = error.args
        return InputError(
            f"This is Stata's notation, and {part!r} has no translation. "
            + "".join(advice or ["Write the model as a formula, such as y ~ x * factor(g)."])
        )
    further = f"\nAdd these options: {' '.join(map(shell_word, options))}" * bool(options)
    return InputError(f"This is Stata's notation. As a formula, it is: {formula}{further}")


@dataclass
class _Command:
    command: str
    terms: list[str] = field(default_factory=list)
    absorbed: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    # For xtreg: whether it has fixed effects, and the column of its panels.
    within: bool = False
    panel: str | None = None


def translated(text: str) -> tuple[str, list[str]]:
    text = re.sub(r"\s*(##?)\s*", r"\1", re.sub(r"///.*\n", " ", text)).strip()
    text = re.sub(r"^(?:(?:qui\w*|xi|eststo(?: \w+(?=\s*:))?)\b\s*:?\s*)+", "", text)
    if prefix := re.match(r"[^|#\"]*?:", text):
        raise _Untranslatable(prefix[0])
    fixed, *levels = text.split("||")
    fixed, settings = _split_options(fixed)
    weights = re.search(r"\[(.*)\]", fixed)
    fixed, _, condition = re.sub(r"\[.*\]", " ", fixed).partition(" if ")
    if rows := re.search(r" in \S+\s*$", f"{fixed} {condition}"):
        raise _Untranslatable(rows[0].strip(), "Choose the rows by a condition, with --subset.")
    words = _words(fixed.replace("~", " ").replace("+", " "))
    command = words.pop(0) if words[0] in COMMANDS and len(words) > 2 else ""
    if not command and "~" not in fixed and len(words) > 2 and not NOTATION.search(words[1]):
        raise _Untranslatable(words[0], "If that is the response, write regress before it.")
    response = "y" if "#" in words[0] else _column(words.pop(0))
    model = _Command(command, options=list(COMMANDS.get(command, ())))
    model.terms += [term for word in words for term in _terms(word, command == "anova")]
    outer: list[str] = []
    for level in levels:
        settings += _random_effects(model, level, outer)
    if weights:
        _weights(model, weights[1])
    for setting in settings:
        _setting(model, *re.fullmatch(r"([^(]*)\(?(.*?)\)?", setting).groups())  # type: ignore[union-attr]
    _panel(model)
    if condition.strip():
        model.options += ["--subset", _condition(condition.strip())]
    bar = f" | {' + '.join(model.absorbed)}" * bool(model.absorbed)
    return f"{response} ~ {' + '.join(dict.fromkeys(model.terms))}{bar}", model.options


def _words(text: str) -> list[str]:
    return re.findall(r"(?:\((?:[^()]|\([^()]*\))*\)|[^\s()])+", text)


def _split_options(text: str) -> tuple[str, list[str]]:
    """At the first comma outside brackets and quotes."""
    start = re.match(r'(?:"[^"]*"|\((?:[^()]|\([^()]*\))*\)|[^,])*', text)[0]  # type: ignore[index]
    return start, _words(re.sub(r"\s+\(", "(", text[len(start) + 1 :]))


def _column(word: str) -> str:
    if not re.fullmatch(r"[^\W\d]\w*", word):
        raise _Untranslatable(word, "Name each column, and compute lags or indicators as columns.")
    return f"`{word}`" if word.startswith("_") else word


def _terms(word: str, categorical: bool) -> list[str]:
    """In a product, Stata takes a variable without a prefix to be a factor."""
    parts, signs = re.split(r"##?(?![^(]*\))", word), re.findall(r"##?(?![^(]*\))", word)
    sets = [_atoms(part, "i" if signs or categorical else "c") for part in parts]
    atoms = [atom for own in sets for atom in own]
    if len(set(atoms)) == len(atoms) and len(set(signs)) <= 1:
        spelled = [" + ".join(_spelled([atom]) for atom in own) for own in sets]
        grouped = [f"({text})" if " + " in text and signs else text for text in spelled]
        return [(" * " if "##" in signs else ":").join(grouped)]
    # A single sign binds more tightly, and a number that meets itself is squared.
    chains: list[list[tuple[Atom, ...]]] = [list(product(sets[0]))]
    for sign, own in zip(signs, sets[1:], strict=True):
        joined = [(*left, atom) for left in chains[-1] for atom in own]
        chains = [*chains, list(product(own))] if sign == "##" else [*chains[:-1], joined]
    found = [sum(chosen, ()) for chosen in product(*([(), *chain] for chain in chains))]
    ordered = (
        sorted(own, key=atoms.index)
        for own in sorted(
            found[1:],
            key=lambda own: (len(set(own)), [*map(atoms.index, dict.fromkeys(own))], len(own)),
        )
    )
    return list(dict.fromkeys(map(_spelled, ordered)))


def _atoms(word: str, usual: str) -> list[Atom]:
    prefix, name = re.fullmatch(r"(?:(c|i|i?b\d+)\.)?(.*)", word).groups()  # type: ignore[union-attr]
    if name.startswith("(") and "#" not in name:
        return [atom for own in name[1:-1].split() for atom in _atoms(own, prefix or usual)]
    return [(prefix or usual, _column(name))]


def _spelled(atoms: list[Atom]) -> str:
    def one(prefix: str, name: str, power: int) -> str:
        if prefix == "c":
            return name if power == 1 else f"I({name}^{power})"
        base = prefix.lstrip("ib")
        return f"relevel(factor({name}), '{base}')" if base else f"factor({name})"

    return ":".join(one(*atom, power) for atom, power in Counter(atoms).items())


def _random_effects(model: _Command, level: str, outer: list[str]) -> list[str]:
    """Each level is nested in those before it. Options of the whole command are returned."""
    effects, settings = _split_options(level)
    name, _, slopes = (part.strip() for part in effects.partition(":"))
    if name == "_all" and re.fullmatch(r"[Rr]\.\w+", slopes):
        model.terms.append(f"(1 | {_column(slopes[2:])})")
        return settings
    outer.append(_column(name))
    own = [s for s in settings if re.fullmatch(r"nocons\w*|cov\w*\((un|ind)\w*\)", s)]
    terms = [term for word in _words(slopes) for term in _terms(word, False)]
    inside = " + ".join(["0" if any(s.startswith("no") for s in own) else "1", *terms])
    bar = "|" if not terms or any("(un" in setting for setting in own) else "||"
    diagonal = bar == "||" and "factor(" in inside
    group = ":".join(outer)
    model.terms.append(f"diag({inside} | {group})" if diagonal else f"({inside} {bar} {group})")
    return [setting for setting in settings if setting not in own]


def _weights(model: _Command, text: str) -> None:
    found = re.fullmatch(r"\s*([paf])w\w*\s*=\s*(\w+)\s*", text)
    if not found:
        raise _Untranslatable(f"[{text}]", "Give a column with --weights, and --weight-type.")
    model.options += ["--weights", found[2], "--weight-type", WEIGHT_TYPES[found[1]]]


def _setting(model: _Command, name: str, inside: str) -> None:
    def short_for(word: str, least: int) -> bool:
        return len(name) >= least and word.startswith(name)

    whole, words = f"{name}({inside})" if inside else name, inside.split()
    if name == "vce" and words:
        _setting(model, words[0], " ".join(words[1:]))
    elif short_for("cluster", 2) and 0 < len(words) <= 2:
        model.options = [own for own in model.options if own != "--robust-errors"]
        model.options += [w for own in words for w in ("--cluster", _combination(own))]
    elif short_for("robust", 1) and not any(" |" in term for term in model.terms):
        model.options += ["--robust-errors"] * ("--robust-errors" not in model.options)
    elif short_for("absorb", 1) and model.command == "areg":  # its errors count every dummy
        model.terms += [f"factor({_column(own.removeprefix('i.'))})" for own in words]
    elif short_for("absorb", 1):
        model.absorbed += map(_combination, words)
    elif short_for("noconstant", 5):
        model.terms.insert(0, "0")
    elif short_for("offset", 3) or short_for("exposure", 1):
        model.terms.append(
            f"offset({'log({})' if name[0] == 'e' else '{}'})".format(_column(inside))
        )
    elif (
        short_for("family", 1) and len(known := [f for f in FAMILIES if f.startswith(inside)]) == 1
    ):
        model.options += ["--family", FAMILIES[known[0]]]
    elif short_for("level", 3) and inside.isdigit():
        model.options += ["--alpha", f"{1 - int(inside) / 100:.6g}"]
    elif short_for("link", 1) and inside in ("identity", "log", "logit", "probit", "cloglog"):
        model.options += ["--link", inside]
    elif name == "reml" and "--ml" in model.options:
        model.options.remove("--ml")
    elif model.command == "xtreg" and name in ("fe", "i"):
        model.within, model.panel = model.within or name == "fe", inside or model.panel
    elif (
        name not in (*DISPLAY, "ml", "mle", "ols", "oim", "unadjusted")
        or model.command + name == "xtregmle"
    ):
        raise _Untranslatable(whole, "Leave it out if it does not change the model.")


def _combination(word: str) -> str:
    if "##" in word or "c." in word:
        raise _Untranslatable(word, "Write a slope for each group as i(group, x).")
    return "^".join(_column(own.removeprefix("i.")) for own in word.split("#"))


def _panel(model: _Command) -> None:
    if model.command != "xtreg":
        return
    if not model.within:
        raise _Untranslatable("xtreg without fe", "Its nearest kin is y ~ x * z + (1 | id).")
    if model.panel is None:
        raise _Untranslatable(
            "fe", "The command does not say which column xtset declared. Add i(COLUMN) after fe."
        )
    model.absorbed.append(_column(model.panel))
    if "--robust-errors" in model.options:  # here Stata clusters them
        model.options.remove("--robust-errors")
        model.options += ["--cluster", model.panel]


def _condition(text: str) -> str:
    """Stata takes a missing number to be larger than any other."""
    name, number = r"\b([^\W\d]\w*)", r"(-?\.?\d[\d.]*)"
    text = re.sub(r"\b(?:missing|mi)\((\w+)\)", r"is.na(\1)", text.replace("~", "!"))
    text = re.sub(rf"{name}\s*(?:<|!=)\s*\.(?!\d)", r"!is.na(\1)", text)
    text = re.sub(rf"{name}\s*(?:==|>=)\s*\.(?!\d)", r"is.na(\1)", text)
    text = re.sub(rf"{name}\s*(>=?|!=)\s*{number}", r"(\1 \2 \3 | is.na(\1))", text)
    text = re.sub(r"\binrange\((\w+),\s*([^,()]+),\s*([^,()]+)\)", r"(\1 >= \2 & \1 <= \3)", text)
    text = re.sub(r"\binlist\((\w+),\s*([^()]+)\)", r"(\1 %in% c(\2))", text)
    if other := re.search(r"\b(?!na\(|c\()\w+\([^()]*\)?|\b_[nN]\b", text):
        raise _Untranslatable(other[0], "Give the condition to --subset, in R's notation.")
    text = re.sub(
        rf"(^|[&|]\s*)(!?){name}(?=\s*(?:[&|]|$))",
        lambda f: f"{f[1]}{f[3]} == 0" if f[2] else f"{f[1]}({f[3]} != 0 | is.na({f[3]}))",
        text,
    )
    return (text[1:-1] if re.fullmatch(r"\([^&()]*(\(\w+\))?\)", text) else text).replace('"', "'")
