"""Formula text to a tree, with R's grammar and operator precedence. Nothing is evaluated."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from interaudit.errors import InputError
from interaudit.support import limits

NAME = r"(?:[^\W\d]|\.(?!\d))[\w.\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e]*"
TOKEN = re.compile(
    rf"""(?P<space>\s+|\#[^\n]*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>{NAME}|`(?:[^`\\]|\\.)+`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<symbol>\*\*|\|\||::|%in%|%%|%/%|[<>=!]=|[-+*/:^~|&!<>=(),\[\]])""",
    re.VERBOSE,
)
BINDING = {
    "~": 1,
    "|": 2,
    "||": 2,
    "&": 3,
    "+": 6,
    "-": 6,
    "*": 7,
    "/": 7,
    "%in%": 8,
    "%%": 8,
    "%/%": 8,
    ":": 9,
    "^": 11,
}
COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
BINDING.update(dict.fromkeys(COMPARISONS, 5))
PREFIX_BINDING = {"-": 10, "+": 10, "!": 4}
TIGHT = ("^", ":", "/", "%%", "%/%")
LOGICALS = ("TRUE", "True", "FALSE", "False")
# Apart from the logicals, each of these yields to a column of its name.
CONSTANTS: dict[str, float] = {
    "TRUE": True,
    "FALSE": False,
    "T": True,
    "F": False,
    "NA": math.nan,
    "Inf": math.inf,
    "pi": math.pi,
}
RESERVED = {
    "if",
    "else",
    "for",
    "in",
    "while",
    "repeat",
    "function",
    "next",
    "break",
    "NULL",
    "NA",
    "Inf",
    "NaN",
}
LOOKALIKES = str.maketrans("∼˜～−–×∗“”‘’", "~~~--**\"\"''")


@dataclass(frozen=True)
class Node:
    """kind is name, number, text, constant, call, brackets, prefix or binary."""

    kind: str
    value: str
    children: tuple["Node", ...] = ()
    keywords: tuple[str | None, ...] = ()
    # The text of the part that this node stands in for.
    spelled: str = ""
    source: str = field(default="", compare=False, repr=False)
    span: tuple[int, int] = field(default=(0, 0), compare=False, repr=False)
    depth: int = field(default=0, compare=False, repr=False)

    def __str__(self) -> str:
        """The text as R deparses it, which is how R names terms."""
        if self.spelled:
            return self.spelled
        parts = [str(child) for child in self.children]
        if self.kind == "name":
            return quote_name(self.value)
        if self.kind == "text":
            return quote_text(self.value)
        if self.kind == "number":
            return format_number(float(self.value))
        if self.kind == "call":
            named = [
                f"{quote_name(k)} = {p}" if k else p
                for k, p in zip(self.keywords, parts, strict=True)
            ]
            return f"{self.value}({', '.join(named)})"
        if self.kind == "brackets":
            return f"({parts[0]})"
        if self.kind == "binary":
            return (self.value if self.value in TIGHT else f" {self.value} ").join(parts)
        return self.value + "".join(parts)

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending.extend(reversed(node.children))

    def is_binary(self, *operators: str) -> bool:
        return self.kind == "binary" and self.value in operators

    def is_call(self, *functions: str) -> bool:
        return self.kind == "call" and self.value in functions

    def error(self, message: str) -> InputError:
        return pointing_error(message, self.source, *self.span)


def pointing_error(message: str, source: str, start: int, end: int) -> InputError:
    first = max(0, start - 40)
    shown = re.sub(r"\s", " ", source[first : first + 76])
    carets = " " * (start - first) + "^" * max(1, min(end, first + 76) - start)
    return InputError(f"{message}\n  {shown}\n  {carets}" if source else message)


def _escaped(text: str, quote: str) -> str:
    return (
        quote
        + text.replace("\\", "\\\\")
        .replace(quote, "\\" + quote)
        .replace("\n", "\\n")
        .replace("\r", "\\r")
        + quote
    )


def quote_name(name: str) -> str:
    plain = (
        re.fullmatch(NAME, name)
        and name[0] != "_"
        and name not in RESERVED
        and name not in LOGICALS
    )
    return name if plain else _escaped(name, "`")


def quote_text(text: str) -> str:
    return _escaped(text, '"')


def format_number(value: float) -> str:
    return f"{value:.15g}"


def name_node(name: str) -> Node:
    return Node("name", name)


@dataclass(frozen=True)
class _Token:
    kind: str
    text: str
    span: tuple[int, int]


def _tokens(source: str) -> Iterator[_Token]:
    position, plain = 0, source.translate(LOOKALIKES)
    while position < len(source):
        found = TOKEN.match(source, position) or TOKEN.match(plain, position)
        if found is None:
            character = source[position]
            advice = {
                "$": "Write the column's name alone, without the data frame's.",
            }.get(character, "Put a column name with unusual characters in `backticks`.")
            problem = (
                "This quote is never closed."
                if character in "`'\""
                else f"{character!r} is not supported here. {advice}"
            )
            raise pointing_error(problem, source, position, position + 1)
        if found.lastgroup != "space":
            yield _Token(
                found.lastgroup or "",
                found.group().replace("**", "^") if found.lastgroup == "symbol" else found.group(),
                found.span(),
            )
        position = found.end()
    yield _Token("end", "", (position, position + 1))


def _unquoted(text: str) -> str:
    return re.sub(
        r"\\(.)",
        lambda found: {"n": "\n", "r": "\r", "t": "\t"}.get(found[1], found[1]),
        text[1:-1],
    )


class _Parser:
    def __init__(self, source: str) -> None:
        self.source, self.tokens, self.position, self.nesting = source, list(_tokens(source)), 0, 0

    def peek(self, ahead: int = 0) -> _Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def take(self) -> _Token:
        token = self.peek()
        self.position += 1
        return token

    def fail(self, message: str, token: _Token) -> InputError:
        return pointing_error(message, self.source, *token.span)

    def node(
        self,
        kind: str,
        value: str,
        token: _Token,
        *children: Node,
        keywords: tuple[str | None, ...] = (),
    ) -> Node:
        depth = 1 + max((child.depth for child in children), default=0)
        if depth > limits.FORMULA_OPERATORS:
            raise self.fail(
                f"The formula chains more than {limits.FORMULA_OPERATORS} operators. Shorten it.",
                token,
            )
        return Node(kind, value, children, keywords, "", self.source, token.span, depth)

    def expression(self, floor: int = 0) -> Node:
        self.nesting += 1
        if self.nesting > limits.FORMULA_NESTING:
            raise self.fail(
                f"The formula nests more than {limits.FORMULA_NESTING} levels deep. Remove some "
                "brackets.",
                self.peek(),
            )
        left = self.operand()
        while (token := self.peek()).kind == "symbol" and BINDING.get(token.text, 0) > floor:
            self.take()
            right = self.expression(BINDING[token.text] - (token.text == "^"))
            left = self.node("binary", token.text, token, left, right)
        self.nesting -= 1
        return left

    def close(self, opening: _Token, closing: str = ")") -> None:
        if self.peek().kind == "end":
            raise self.fail("This bracket is never closed.", opening)
        if self.peek().text != closing:
            raise self.unexpected()
        self.take()

    def unexpected(self) -> InputError:
        token = self.peek()
        if token.text == "[":
            return self.fail(
                "Indexing is not supported. Select rows with --subset. For fixest's varying "
                "slopes, write i(firm, x) before the bar.",
                token,
            )
        if token.text in (")", "]"):
            return self.fail("This bracket closes nothing.", token)
        if token.text in (",", "="):
            return self.fail(
                f"{token.text!r} does not belong here. Give the formula alone, as in y ~ x * z, "
                "and compare with ==.",
                token,
            )
        return self.fail(
            f"An operator is missing before {token.text}. Put a column name with spaces in "
            "`backticks`.",
            token,
        )

    def operand(self) -> Node:
        token = self.take()
        if token.kind == "number":
            return self.node("number", token.text.rstrip("L"), token)
        if token.kind == "text":
            return self.node("text", _unquoted(token.text), token)
        if token.kind == "name":
            return self.named(token)
        if token.text == "(":
            inside = self.expression()
            self.close(token)
            return self.node("brackets", "", token, inside)
        if token.text == "[":  # a Python list
            return self.call(replace(token, text="c"), token, "]")
        if token.text in PREFIX_BINDING:
            return self.node(
                "prefix", token.text, token, self.expression(PREFIX_BINDING[token.text])
            )
        if token.text == "~":
            raise self.fail("The formula needs a response before the ~, as in y ~ x * z.", token)
        raise self.fail(
            "A column name is expected here." if token.text else "The formula ends too early.",
            token,
        )

    def named(self, token: _Token) -> Node:
        if token.text.startswith("`"):
            return self.node("name", _unquoted(token.text), token)
        if self.peek().text == "::" and self.peek(1).kind == "name":
            self.take()
            token = self.take()
        if self.peek().text != "(":
            if token.text in LOGICALS:
                return self.node("constant", token.text.upper(), token)
            return self.node("name", token.text, token)
        return self.call(token, self.take(), ")")

    def call(self, token: _Token, opening: _Token, closing: str) -> Node:
        arguments, keywords = list[Node](), list[str | None]()
        while self.peek().text != closing and self.peek().kind != "end":
            keywords.append(
                self.take().text
                if self.peek().kind == "name" and self.peek(1).text == "="
                else None
            )
            if keywords[-1]:
                self.take()
            arguments.append(self.expression())
            if self.peek().text != ",":
                break
            self.take()
        self.close(opening, closing)
        if token.text == "Q" and [argument.kind for argument in arguments] == ["text"]:
            return self.node("name", arguments[0].value, token)
        return self.node("call", token.text, token, *arguments, keywords=tuple(keywords))


def parse(text: str) -> Node:
    if len(text) > limits.FORMULA_CHARACTERS:
        raise InputError(
            f"The formula is longer than {limits.FORMULA_CHARACTERS:,} characters. Shorten it."
        )
    parser = _Parser(unicodedata.normalize("NFC", text))
    tree = parser.expression()
    if parser.peek().kind != "end":
        raise parser.unexpected()
    return tree
