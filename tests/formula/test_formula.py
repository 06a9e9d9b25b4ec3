import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import interaudit
from interaudit import InputError
from interaudit.formula.syntax import name_node, parse
from interaudit.formula.terms import expand, label, parse_model
from interaudit.inputs.options import Options
from tests.support import study, t, term

DATA = study().head(80)


@pytest.mark.parametrize(
    ("right", "terms"),
    [
        ("a * b * c", "a b c a:b a:c b:c a:b:c"),
        ("(a + b + c)^2 - a:b", "a b c a:c b:c"),
        ("b:a + a", "a b:a"),
        ("a / b / c", "a a:b a:b:c"),
        ("a + b %in% a", "a a:b"),
        (".^2", "a b a:b"),
        ("a.b * é\n + `x y`", "a.b é `x_y` a.b:é"),
        ("I(a**2) + I(a/2)", "I(a^2) I(a/2)"),
    ],
)
def test_terms_and_their_order_follow_r(right, terms):
    formula = expand(parse_model(f"y ~ {right}"), ["y", "a", "b"])
    assert " ".join(label(found).replace(" ", "_") for found in formula.fixed.terms) == terms


@pytest.mark.parametrize(
    ("right", "intercept"),
    [("a", True), ("a - 1", False), ("-1 + a", False), ("0 + a", False), ("a - 0", True)],
)
def test_intercept(right, intercept):
    assert expand(parse_model(f"y ~ {right}")).fixed.intercept is intercept


def test_random_terms():
    formula = expand(parse_model("y ~ x + (1|a/b) + (x||g) + (0 + x|a:g)"))
    assert list(map(str, formula.random)) == [
        "(1 | a)",
        "(1 | a:b)",
        "(1 + x || g)",
        "(0 + x | a:g)",
    ]


@pytest.mark.parametrize(
    ("python", "r"),
    [
        ("y ~ np.log(u) * C(h) + I(u**2)", "y ~ log(u) * factor(h) + I(u^2)"),
        ("y ~ x * C(g, Treatment(reference='low'))", "y ~ x * relevel(as.factor(g), 'low')"),
        ("y ~ center(x) * Q('z')", "y ~ scale(x, scale = FALSE) * `z`"),
        ("y ~ x * C(g, Sum)", "y ~ x * C(g, contr.sum)"),
        ("y ~ x * C(h, levels=['b', 'a'])", "y ~ x * (h == 'a')"),
        ("y ~ x * I(g %in% c('low', 'Mid'))", "y ~ x * ifelse(g != 'high', 'yes', 'no')"),
        ("y ~ x * as.integer(u)", "y ~ x * cut(u, c(0, 1, 2, 3, 4), labels = FALSE)"),
        ("y ~ median_split(x) * z", "y ~ I(x > median(x)) * z"),
    ],
)
def test_spellings_agree(python, r):
    assert t(term(DATA, python).reported) == pytest.approx(t(term(DATA, r).reported))


@pytest.mark.parametrize(
    ("formula", "cause", "token"),
    [
        ("y ~ s(x) * z", "s() is not supported", "s"),
        ("y ~ x * system('ls')", "system() is not supported", "system"),
        ("y ~ x * subjekt", "Did you mean 'subject'", "subjekt"),
        ("y ~ x * z)", "closes nothing", ")"),
        ("y ~ (x * z", "never closed", "("),
        ("y ~ x * z + x^2", "I(x^2)", "^"),
        ("y ~ x * z + 1|subject", "own brackets", "|"),
        ("y ~ d$x * z", "without the data frame", "$"),
        ("y ~ x * log(z - min(z))", "above 0", "log"),
        ("y ~ x * log(g)", "holds text", "g"),
    ],
)
def test_refusals_name_the_cause_and_point_at_the_token(formula, cause, token):
    with pytest.raises(InputError) as caught:
        term(DATA, formula)
    message, shown, carets = str(caught.value).splitlines()
    assert cause in message
    assert shown[carets.index("^") : len(carets)] == token


@pytest.mark.parametrize(
    "right",
    [
        "(" * 5000 + "x" + ")" * 4000,
        "x + " * 2000 + "z",
        "x" * 20_000,
        "-" * 3000 + "x",
        "*".join("abcdefghijklmnopqrst"),
        "(" + "+".join(f"v{i}" for i in range(99)) + ")^9",
    ],
)
def test_oversized_formulas_are_refused(right):
    with pytest.raises(InputError, match=r"more than|longer than|limit"):
        expand(parse_model(f"y ~ {right}"))


@given(st.text(min_size=1, max_size=12).filter(lambda name: name.isprintable()))
def test_any_name_survives_being_written_and_parsed(name):
    import unicodedata

    name = unicodedata.normalize("NFC", name)
    assert parse(str(name_node(name))) == name_node(name)


def result_or_clear_error(formula):
    try:
        return len(interaudit.audit(DATA, formula, checks=[]).interactions) > 0
    except InputError as error:
        return bool(str(error))


@given(st.text(max_size=40))
def test_arbitrary_text_gives_a_result_or_a_clear_error(text):
    assert result_or_clear_error(text) and result_or_clear_error(f"y ~ x * z + {text}")


LEAVES = st.sampled_from(
    ["x", "z", "u", "g", "h", "item", "0", "1", "2", "1e9", "'a'", "TRUE", ".", "Inf"]
)
FUNCTIONS = [
    "I",
    "log",
    "scale",
    "poly",
    "factor",
    "cut",
    "C",
    "relevel",
    "offset",
    "exp",
    "mean",
    "c",
    "median_split",
    "as.numeric",
    "ifelse",
    "-",
    "!",
    "",
]
EXPRESSIONS = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from([*"+-*/:^|>&", "==", "||"]), inner)
        | st.builds(
            lambda name, parts: f"{name}({', '.join(parts)})",
            st.sampled_from(FUNCTIONS),
            st.lists(inner, max_size=3),
        )
    ),
    max_leaves=6,
)


@given(EXPRESSIONS)
@example("x ^ item")
@example("x * u")
@example("ave(1, subject)")
def test_arbitrary_expressions_give_a_result_or_a_clear_error(text):
    for formula in (
        f"y ~ x * z + {text}",
        f"y ~ z * I({text})",
        f"{text} ~ v * w",
        f"y ~ x * z + ({text} | subject)",
    ):
        assert result_or_clear_error(formula)


@pytest.mark.parametrize("name", ["nbinom2", "negbin", "Negative Binomial", "negative.binomial"])
def test_other_spellings_of_a_family(name):
    assert Options.of({"family": name}).model.family == "negative-binomial"


def test_rows_that_a_transformation_leaves_undefined_are_counted():
    model = interaudit.audit(DATA, "y ~ x * sqrt(z)", checks=[]).model
    assert model.dropped_because == {"where sqrt(z) is undefined": (DATA.z < 0).sum()}
