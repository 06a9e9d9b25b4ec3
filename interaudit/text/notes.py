"""The notes on a model: every decision that was made on the way from the file to the fit."""

from collections.abc import Iterable, Sequence

from interaudit.text.phrases import counted, listing

# How the file was read.


def assumed_encoding(encoding: str) -> str:
    return (
        f"The file is not in UTF-8, and was read as {encoding}. If names or levels look garbled, "
        "give its encoding with --encoding."
    )


def extra_headers(count: int) -> str:
    return f"Qualtrics' {counted(count, 'further header row')} did not count as data."


def labeled_categories(name: str, quoted: str) -> str:
    return (
        f"The file marks {name} as labeled categories, so it is a factor. as.numeric({quoted}) "
        "would use its codes."
    )


def labeled_numbers(name: str, quoted: str) -> str:
    return (
        f"{name} has value labels and is used as a number. factor({quoted}) would make it "
        "categories."
    )


def dates(name: str, unit: str) -> str:
    return f"{name} holds dates or times, which count as {unit}."


def possible_codes(
    name: str, codes: Sequence[str], rows: int, others: tuple[float, float], option: str
) -> str:
    return (
        f"{name} has {listing(codes)} in {counted(rows, 'row')}, apart from its other values "
        f"({others[0]:g} to {others[1]:g}). If that marks missing values, add --na {option}."
    )


def lookalike_levels(name: str, place: str) -> str:
    return (
        f"Levels of {name} that differ only in case, spaces or leading zeros count as different, "
        f"as in {place}."
    )


def blank_level(name: str, level: str, option: str) -> str:
    return (
        f"{name} has the text {level!r}, which the data do not mark as missing, so it is a level. "
        f"--na {option} would drop its rows."
    )


def digits_as_text(name: str, quoted: str) -> str:
    return (
        f"{name} is stored as text, so it is a factor. as.numeric({quoted}) would use its numbers."
    )


# Why rows were dropped.

NOT_FITTED = "left out of the fit"
NO_WEIGHT = "with a weight of zero"
NO_TRIALS = "with no trials"


def missing(name: str) -> str:
    return f"missing {name}"


def undefined(part: object) -> str:
    return f"where {part} is undefined"


# How the formula was understood.


def frequencies(rows: int, observations: int) -> str:
    return f"Frequency weights make the {rows:,} rows stand for {observations:,} observations."


def dropped_contrasts(atom: object) -> str:
    return (
        f"{atom} has a level with no rows, so as in R its own contrasts give way to the default "
        "ones."
    )


def binary_response(levels: Sequence[str]) -> str:
    return f"The response counts {levels[-1]!r} as 1 and {levels[0]!r} as 0."


def aliased(columns: Sequence[str], crowded_terms: Sequence[str]) -> str:
    names = [*columns, *(f"some of {term}" for term in crowded_terms)]
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return (
        "Columns that repeat earlier ones were dropped, as R drops them: "
        f"{', '.join(names[:5])}{more}."
    )


def absorbed(term: str) -> str:
    return f"The dummies of {term} are absorbed: they are in every fit, but not listed."


def typed_product(atom: object, factors: Iterable[object]) -> str:
    return f"{atom} is the product of {listing(factors)}, so it counts as their interaction."


def typed_power(atom: object, base: object) -> str:
    return f"{atom} is a power of {base}, so it counts as part of that variable's curve."


def composite(atom: object, columns: Sequence[str]) -> str:
    return (
        f"{atom} combines {listing(columns)}, and counts as one variable, not as their interaction."
    )


def split(atom: object, factor: str, column: str) -> str:
    return (
        f"{atom} is a split of {column}, so the curve goes on {column}. --split-from {factor}= "
        "turns this off."
    )


def filled_source(column: str, rows: int) -> str:
    return f"For that curve, {counted(rows, 'row')} without {column} got the median of their level."


def curves_not_audited(terms: Sequence[str]) -> str:
    return f"{listing(terms)} involves one variable only. That is a curve, and is not audited."


# How the fit went.

SINGULAR = (
    "The fit is singular: a random effect has no variance, or two are perfectly correlated. All "
    "stay in the model, as in lme4."
)
QUASI_LIKELIHOOD = (
    "The reported model is fitted by Laplace's approximation; fits with curves use penalized "
    "quasi-likelihood, whose estimates run smaller in small groups."
)


def overdispersed(family: str, ratio: float, counts: bool) -> str:
    remedy = "--family negative-binomial" if counts else "a random effect for each row"
    return (
        f"Overdispersion: the variance is {ratio:.1f} times the {family} one, so the reported "
        f"errors are too small. Consider {remedy}."
    )


def separated(places: Sequence[str], rows: int) -> str:
    return (
        f"The outcome is predicted perfectly {listing(places)} (separation). Those "
        f"{counted(rows, 'row')} say nothing about the other coefficients, here as in R."
    )


def in_cell(levels: Iterable[tuple[object, str]]) -> str:
    return f"where {listing(f'{atom} is {level}' for atom, level in levels)}"


def in_unnamed_cells(atoms: Sequence[object], count: int, others_named: bool) -> str:
    noun = ("more " if others_named else "") + ("level" if len(atoms) == 1 else "cell")
    return f"in {counted(count, noun)} of {':'.join(map(str, atoms))}"


def for_some_values(atoms: Iterable[object]) -> str:
    return f"for some values of {listing(atoms, 'or') or 'a predictor'}"


# Acknowledgments that no longer apply.


def unmatched_acknowledgment(term: str, reason: str) -> str:
    return f"The acknowledgment of {term} matches no audited term. Its reason was: {reason}"


def lapsed_acknowledgment(term: str, then: str, now: str) -> str:
    return f"The acknowledgment of {term} as {then} has lapsed: the verdict is now {now}."
