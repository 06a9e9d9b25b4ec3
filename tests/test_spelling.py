import ast

import pytest

from interaudit.api.spelling import respelled
from interaudit.inputs.options import Options
from interaudit.text.phrases import shell_word


@pytest.mark.parametrize(
    ("text", "python", "r"),
    [
        ("add --own-scale.", "add own_scale=True.", "add own_scale = TRUE."),
        ("(raise --max-k)", "(raise max_k)", "(raise max_k)"),
        (
            "with --cluster a --cluster b^c",
            'with cluster=["a", "b^c"]',
            'with cluster = c("a", "b^c")',
        ),
        ("--split-from X= turns it off", 'split_from={"X": ""} turns it off', None),
        ("--asymptote 0.5 --link logit.", 'asymptote=0.5, link="logit".', None),
    ],
)
def test_options_become_arguments(text, python, r):
    text = text.replace("b^c", shell_word("b^c"))
    assert respelled(text, "shell") == text
    assert respelled(text, "python") == python
    assert r is None or respelled(text, "r") == r


@pytest.mark.parametrize("value", ["g != 'a b'", 'g != "it\'s"', "x > 0.5"])
def test_the_arguments_give_the_option_back(value):
    call = (
        ast.parse(f"f({respelled(f'--subset {shell_word(value)} --k 5', 'python')})").body[0].value
    )
    given = Options.of({own.arg: ast.literal_eval(own.value) for own in call.keywords})
    assert (given.model.subset, given.audit.k) == (value, 5)
