"""No result depends on whether dummies were absorbed, expanded, or typed in as columns."""

import numpy as np
import pandas as pd
import pytest

import interaudit
from tests.support import study, t, term

DATA = study().assign(
    k=np.random.default_rng(0).permutation(480) % 70,
    y=lambda d: d.y + 0.5 * d.x * d.z,
    tiny=lambda d: 1e-6 * d.time,
    some=lambda d: d["count"] * (d.k > 3),
)


def numbers(value, path=""):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from numbers(item, f"{path}/{key}")
    elif isinstance(value, float):
        yield path, value


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * z + factor(ruler) + g + u", {}),
        ("y ~ x * z + factor(ruler) + factor(k)", {"cluster": "subject"}),
        ("y ~ x * z + factor(k) + (1 + x|subject)", {"cluster": "school"}),
        ("y ~ x * z + factor(k) + (1|subject)", {}),
        ("some ~ x * z + factor(k)", {"family": "poisson"}),
        ("tiny ~ x * z + factor(ruler)", {"link": "log"}),
    ],
)
def test_absorbed_dummies_equal_expanded_ones(formula, options, monkeypatch):
    def audited():
        item = interaudit.audit(DATA, formula, **options).to_dict()["interactions"][0]
        simulation = item["checks"].pop("simulation")
        rates = [*simulation["null_rejection"].values(), *simulation["power"].values()]
        return (item["verdict"], item["reason"]), dict(numbers(item)), rates

    absorbed = audited()
    monkeypatch.setattr("interaudit.model.fixed_effects.ABSORB_ABOVE", 1000)
    expanded = audited()
    assert absorbed[0] == expanded[0]
    assert absorbed[1] == pytest.approx(expanded[1], rel=2e-3, abs=1e-9)
    assert absorbed[2] == pytest.approx(expanded[2], abs=0.07)  # three Monte Carlo errors


def test_a_maximum_likelihood_does_not_depend_on_it(monkeypatch):
    def likeliest():
        found = interaudit.shape(DATA, "y ~ u + factor(k) + (1|subject)", "u").shape
        return found.fractional_polynomial.table[0].log_likelihood

    absorbed = likeliest()
    monkeypatch.setattr("interaudit.model.fixed_effects.ABSORB_ABOVE", 1000)
    assert absorbed == pytest.approx(likeliest(), abs=1e-4)


def test_dummies_that_were_typed_in_equal_a_factor():
    data = DATA.head(180).assign(id=np.arange(180) // 3)
    dummies = pd.get_dummies(data.id, prefix="d", drop_first=True, dtype=int)
    typed = term(data.join(dummies), f"y ~ x * z + {' + '.join(dummies)}")
    assert t(typed.adjusted) == pytest.approx(t(term(data, "y ~ x * z + factor(id)").adjusted))


def test_the_unit_of_a_response_under_a_log_link_changes_nothing():
    formula = " ~ x * z + factor(ruler)"
    usual, tiny = (term(DATA, name + formula, link="log") for name in ("time", "tiny"))
    assert t(tiny.adjusted) == pytest.approx(t(usual.adjusted), rel=1e-6)


def test_pairs_of_rows_hold_the_level_and_keep_their_power():
    def significant(seed, effect):
        x, z, noise = np.random.default_rng(seed).normal(size=(3, 80))
        data = pd.DataFrame({"x": x, "z": z, "y": effect * x * z + noise, "id": np.arange(80) // 2})
        return term(data, "y ~ x * z + factor(id)").adjusted.p_value < 0.05

    assert sum(significant(seed, 0) for seed in range(100)) <= 11
    assert sum(significant(seed, 0.8) for seed in range(40)) >= 30
