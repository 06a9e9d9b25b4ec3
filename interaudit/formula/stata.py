"""Stata's factor-variable notation, put into R's, for the message that refuses it."""

import re

NOTATION = re.compile(r"\w##?[\w(]|^[^~]*\b(?:c|i|ib\d+)\.\w[^~]*$")
COMMANDS = ("reg", "regress", "logit", "probit", "poisson", "xtreg", "reghdfe", "areg", "ologit")


def looks_like_stata(text: str) -> bool:
    return bool(NOTATION.search(re.sub(r"`[^`]*`|\"[^\"]*\"|'[^']*'", "name", text)))


def translated(text: str) -> str:
    model = re.sub(r"\s*(##?)\s*", r"\1", text.partition(",")[0])
    words = re.findall(r"(?:\([^()]*\)|[^\s+~()])+", model)
    response, *terms = words[1:] if words[0] in COMMANDS and len(words) > 2 else words
    if "#" in response:
        response, terms = "y", [response, *terms]
    return f"{response} ~ {' + '.join(map(_term, terms))}"


def _term(word: str) -> str:
    first, *others = parts = re.split(r"##?", word)
    if others == [first] and first.startswith("c."):
        square = f"I({first[2:]}^2)"
        return f"{first[2:]} + {square}" if "##" in word else square
    operators = [" * " if sign == "##" else ":" for sign in re.findall(r"##?", word)]
    variables = [_variable(part, in_product=bool(others)) for part in parts]
    return "".join(
        name + operator for name, operator in zip(variables, [*operators, ""], strict=True)
    )


def _variable(word: str, in_product: bool) -> str:
    """In a product, Stata takes a variable without a prefix to be a factor."""
    prefix, name = re.fullmatch(r"(?:(c|i|ib\d+)\.)?(.*)", word).groups()  # type: ignore[union-attr]
    if name.startswith("("):
        inner = (f"{prefix}.{one}" if prefix else one for one in re.findall(r"[^\s()+]+", name))
        return f"({' + '.join(_variable(one, in_product) for one in inner)})"
    if prefix == "c" or not (prefix or in_product):
        return name
    if prefix and prefix.startswith("ib"):
        return f'relevel(factor({name}), "{prefix[2:]}")'
    return f"factor({name})"
