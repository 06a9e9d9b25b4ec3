"""The tables and sentences of `interaudit shape`, for the terminal and for HTML."""

from interaudit.curves.fractional import Candidate
from interaudit.curves.people import STRAIGHT_EDF
from interaudit.curves.survey import Shape
from interaudit.text.phrases import counted, number, p_number, percent
from interaudit.text.tables import Grid

BEST_FORMULA = "The recommended model, for lme4 or interaudit check:"
SOURCES = (
    "The table of powers follows the paper Fitting the Fractional Polynomial Model to Non-Gaussian "
    "Longitudinal Data, with Burnham and Anderson's grades: a difference up to 2 is substantial "
    "support, 4 to 7 considerably less, and over 10 essentially none. AICc and BIC do not count "
    "the powers as parameters; the likelihood-ratio tests do."
)


def _name(candidate: Candidate) -> str:
    if candidate.powers == (1.0,):
        return "straight line"
    return (
        f"powers {', '.join(f'{p:g}' for p in candidate.powers)}"
        if candidate.powers
        else f"polynomial of degree {candidate.degree}"
    )


def summary(shape: Shape) -> str:
    powers = shape.fractional_polynomial
    best = shape.recommended
    shifted = (
        f", after adding {powers.shift:g} to make it positive"
        if powers.shift and best.powers
        else ""
    )
    advice = f"The recommended form has {_name(best)}{shifted}."
    if best.degree:
        advice = f"The recommended form is a {_name(best)}."
    if best.powers == (1.0,):
        advice = "A straight line is recommended: no curve fits significantly better."
    return (
        f"The spline for {shape.variable} uses {shape.spline.edf:.1f} effective degrees of "
        f"freedom (a straight line has 1). {advice}"
    )


def smoothers_table(shape: Shape) -> Grid:
    rows = [
        (
            c.title,
            "–" if c.edf is None else f"{c.edf:.2f}",
            number(c.gcv, 5),
            "; ".join(filter(None, (c.setting, c.note))),
        )
        for c in shape.smoothers
    ]
    return Grid(("Smoother", "edf", "GCV", "Settings"), rows, (1, 2))


def powers_table(shape: Shape, most: int | None = None) -> Grid:
    """The recommended form, the best by BIC, the line and the best ordinary polynomial."""
    table = shape.fractional_polynomial.table
    chosen = dict.fromkeys(
        [
            shape.recommended,
            *table[:most],
            *(c for c in table if c.powers == (1.0,)),
            *shape.polynomials[:1],
        ]
    )
    rows = [
        (_name(c), "–", "–", "–", "–", "–", f"failed: {c.error}")
        if c.error
        else (
            _name(c),
            f"{c.log_likelihood:.1f}",
            f"{c.aicc:.1f}",
            f"{c.delta_aicc:.1f}",
            f"{c.bic:.1f}",
            f"{c.delta_bic:.1f}",
            c.support_bic,
        )
        for c in chosen
    ]
    return Grid(
        ("Model", "logLik", "AICc", "ΔAICc", "BIC", "ΔBIC", "Support (BIC)"),
        rows,
        (1, 2, 3, 4, 5),
        (0,),
    )


def tests_table(shape: Shape) -> Grid:
    rows = [
        (f"{t.richer} against {t.simpler}", f"{t.chi_square:.2f}", str(t.df), p_number(t.p_value))
        for t in shape.fractional_polynomial.tests
    ]
    return Grid(("Likelihood-ratio test", "χ²", "df", "p"), rows, (1, 2, 3))


def curves_note(level: str) -> str:
    return (
        "Fitted without interactions, with the other terms at their averages and pointwise "
        f"{level} bands. A smaller GCV predicts better."
    )


def people_summary(shape: Shape) -> str:
    crowd = shape.crowd
    fitted, skipped = crowd.fitted, crowd.unfitted
    left_out = f" {skipped:,} could not be fitted; the JSON says why." if skipped else ""
    if not fitted:
        return f"No level of {shape.by} has enough rows and values for a curve."
    low, middle, high = crowd.quartiles
    return (
        f"Of {counted(len(fitted), 'curve')}, one for each {shape.by}, "
        f"{percent(shape.share_straight or 0)} are straight (edf below {STRAIGHT_EDF}). "
        f"The median edf is {middle:.1f}, the middle half {low:.1f} to {high:.1f}, and the "
        f"largest {fitted[-1].edf:.1f}.{left_out}"
    )
