"""The notes on a model: every decision that was made on the way from the file to the fit."""

from collections.abc import Iterable, Sequence

from interaudit.text.phrases import counted, listing, shell_word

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

OUTSIDE_SUBSET = "outside the subset"
FITTED_PERFECTLY = "fitted perfectly by a fixed effect"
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


def small_table(rows: int, observations: int) -> str:
    return (
        f"The {rows:,} rows are a small table, so the audit takes the {observations:,} "
        "observations that they count as its units."
    )


def dropped_contrasts(atom: object) -> str:
    return (
        f"{atom} has a level with no rows, so as in R its own contrasts give way to the default "
        "ones."
    )


def held_theta(theta: float) -> str:
    return f"The negative binomial's size is held at {theta:.4g} in every fit, and not estimated."


def binary_response(levels: Sequence[str]) -> str:
    return f"The response counts {levels[-1]!r} as 1 and {levels[0]!r} as 0."


def ordered_response(levels: Sequence[str]) -> str:
    return f"The response's categories rise in this order: {', '.join(levels)}."


def panel_errors(first_effect: str | None) -> str:
    column = shell_word(first_effect) if first_effect else "and a column that holds it"
    return (
        "The reported errors take rows to be independent, as fixest does by default. Before its "
        f"version 0.13 it clustered by the first fixed effect; for that, add --cluster {column}."
    )


UNLIKE_FIXEST = (
    "In this family the fixed effects count as dummies, as in glm.nb or clm. The errors of "
    "fixest's fenegbin can differ by a few percent."
)


def indefinite_covariance(as_fixest: bool) -> str:
    remedy = (
        "As in fixest, they are set to zero, which can make reported errors far too small."
        if as_fixest
        else "For a term that has some itself, the larger one-way covariance is reported."
    )
    return (
        "The two-way clustered covariance has negative eigenvalues, as happens with few clusters. "
        f"{remedy}"
    )


def dummies_in_errors(terms: Sequence[str], ratio: float, formula: str | None) -> str:
    spelling = (
        f"write: {formula}"
        if formula
        else "put the fixed effects after a bar, as in y ~ x * z | firm."
    )
    return (
        f"The reported errors count the dummies of {listing(terms)} as parameters, as R's sandwich "
        f"and Stata's regress do. That makes them {ratio:.2f} times those of fixest, xtreg and "
        f"reghdfe. For theirs, {spelling}"
    )


def control_terms(terms: Sequence[str]) -> str:
    return (
        f"Products with fixed effects are controls, and are not audited unless named in --term: "
        f"{listing(terms)}."
    )


def imputations(column: str, count: int, originals: int) -> str:
    left_out = f" The {counted(originals, 'row')} numbered 0, from before imputing, are not used."
    return (
        f"{column} numbers {counted(count, 'imputation')}. An audit pools its tests of "
        "interactions by Rubin's rules; counts of rows, figures and curves are those of the first."
        + left_out
        * (originals > 0)
    )


def in_first_imputation(message: str) -> str:
    return f"{message} (First imputation only.)"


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


def kind(family: str, link: str, mixed: bool, inflated: bool, correlation: str | None) -> str:
    linear = (family, link) == ("gaussian", "identity")
    name = family.title() if family in ("cox", "poisson", "gaussian") else family
    parts = [f"{'an' if link[0] == 'i' else 'a'} {link} link"] * (not linear and family != "cox")
    parts += [f"{correlation} correlation".replace("ar1", "AR(1)")] * bool(correlation)
    model = f"{'zero-inflated ' * inflated}{'linear' if linear else name} {'mixed ' * mixed}model"
    return model + f" with {listing(parts)}" * bool(parts)


def reported_errors(clusters: Sequence[str], robust: bool) -> str:
    if clusters:
        return f"standard errors clustered by {listing(clusters)}"
    return "robust standard errors" if robust else "model-based standard errors"


def adjusted_errors(clusters: Sequence[str], even: bool, lone: str | None, sparse: bool) -> str:
    if lone:
        return f"standard errors from the same contrast in each other {lone}"
    kind = "model-based standard errors" if even else "robust (HC3) standard errors"
    if clusters:
        kind = f"jackknife standard errors clustered by {listing(clusters)}"
    return kind + ", rescaled to the likelihood ratio because a cell is sparse" * sparse


SINGULAR = (
    "The fit is singular: a random effect has no variance, or two are perfectly correlated. All "
    "stay in the model, as in lme4."
)
MAXIMUM_LIKELIHOOD = "The reported model is fitted by maximum likelihood, and the others by REML."


def overdispersed(family: str, ratio: float, counts: bool) -> str:
    remedy = "--family negative-binomial" if counts else "a random effect for each row"
    return (
        f"Overdispersion: the variance is {ratio:.1f} times the {family} one, so the reported "
        f"errors are too small. Consider {remedy}."
    )


def separated(places: Sequence[str], rows: int, eventless: bool) -> str:
    fact = f"The outcome is predicted perfectly {listing(places)} (separation)."
    return (
        f"{f'There are no events {listing(places)}.' if eventless else fact} Those "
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


TRUNCATED = (
    "The response is taken to be cut off at its lowest and highest values. Coefficients are those "
    "of the standardized response's latent mean, divided by its latent variance."
)
WITHOUT_RANDOM_EFFECTS = "Fitted to the response with the random effects removed."
PERSON_TOO_SMALL = "too few rows or distinct values"
PERSON_CONSTANT = "the response never varies"
PERSON_NOT_CONVERGED = "the fit did not converge"


def not_run(error: Exception) -> str:
    return f"Not run. {error}"


IN_ROW_ORDER = "Without --time, the rows of each series are taken to follow each other in time."
STRATA_AS_INTERCEPTS = (
    "The model has more than aov allows, so the strata of Error() are random intercepts in it."
)


def correlated(
    kind: str, value: float, series: str, time: str | None, step: float, is_gee: bool
) -> str:
    where = f" within {series}" * bool(series) + f" along {time}" * bool(time)
    apart = f" at a distance of {step:g}" * (step != 1)
    opening = (
        "The model is a GEE, with a working correlation"
        if is_gee
        else "The residuals have a correlation"
    )
    return f"{opening}{where} ({kind.replace('ar1', 'AR(1)')}, ρ = {value:.2f}{apart})."


def approximated(structure: str) -> str:
    return (
        f"The reported numbers are the fit's own, under {structure}. The audit's other fits only "
        "approximate that, so their numbers can differ for that reason too."
    )


def by_strata(correction: str | None) -> str:
    corrected = correction not in (None, "none")
    return (
        "the errors of each term's stratum"
        + f", with the {str(correction).title()} correction" * corrected
    )


OWN_COLUMNS = (
    "The fit's data were changed or removed afterward, so the audit has only the columns that the "
    "fit kept. It could not look for groups, time or splits among any others."
)


def also_named(names: Sequence[str]) -> str:
    return f"The same fit is also named {listing(names)}."


CELL_MEANS = "The rows are afex's: each cell's mean, for the subjects who have all cells."


def events_as_two(event: object) -> str:
    return f"{event} is coded 1 and 2. As in R, 2 is the event and 1 is censored."


def past_bounds(link: str) -> str:
    return (
        f"Under the {link} link some fitted risks reach 0 or 1, where glm stops or warns. The "
        "reported fit lets them pass, and holds their variance."
    )


def events(count: int, ties: str | None) -> str:
    method = f" Tied ones are handled by {str(ties).title()}'s method." * bool(ties)
    return f"The rows have {counted(count, 'event')}.{method}"


BY_DESIGN = "standard errors from the survey's design"


def survey(freedom: int, replicates: int) -> str:
    by = f"{replicates:,} replicate weights" if replicates else "strata and sampling units"
    return f"The errors follow the survey's {by}, which give {freedom:,} degrees of freedom."


def submodel(predictors: str, of_zeros: bool) -> str:
    what, audited = ("excess zeros", "counts") if of_zeros else ("precision", "mean")
    return f"The model of the {what} is ~ {predictors}. The verdicts are about the {audited}."
