"""The functions that let a check's alternative be typed, beside pandas and their sources in R."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import interaudit
from interaudit.formula.row_functions import ROW_FUNCTIONS
from tests.support import bound

RNG = np.random.default_rng(0)
DATA = pd.DataFrame(RNG.normal(size=(96, 4)), columns=["y", "x", "u", "v"]).assign(
    day=RNG.permutation(96) // 4 * 7,
    person=RNG.integers(0, 3, 96),
    piled=lambda d: d.u.clip(-0.5, 0.5),
    gaps=lambda d: d.person.mask(d.index % 9 == 0),
)
HALF = DATA.u > DATA.u.median()
GROUPS = {
    "seq_along(y)": DATA.index,
    "I(person == nth(person, 3))": DATA.person == DATA.person[2],
    "apart(gaps)": DATA.gaps.fillna(DATA.index.to_series() + 10),
    "stretch(day, 6)": DATA.day // 42,
    "stretch(day, 2, person)": 100 * DATA.person
    + (DATA.groupby("person").day.rank("dense") - 1) // 2,
    "tile(u, v, 4)": 2 * HALF + (DATA.v > DATA.v.groupby(HALF).transform("median")),
    "ranges(u, 8)": pd.qcut(DATA.u, 8),
    "ranges(piled, 2)": DATA.piled > DATA.piled.median(),
    "ranges(piled, 4)": 2 * (DATA.piled > DATA.piled.median()) + (DATA.piled.abs() == 0.5),
}


def partition(values):
    return pd.factorize(pd.Series(values))[0].tolist()


@pytest.mark.parametrize("text", GROUPS)
def test_groups_are_those_made_by_hand(text):
    study = bound(DATA, f"y ~ x + as.numeric({text})")
    assert partition(study.design.matrix[:, -1]) == partition(GROUPS[text])


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_their_sources_in_r_give_the_same_groups(tmp_path):
    DATA.to_csv(tmp_path / "d.csv", index=False)
    lines = [f"{name} <- {own.r_source}" for name, own in ROW_FUNCTIONS.items() if own.r_source]
    lines += [
        f"g <- with(read.csv('d.csv'), {text}); cat(match(g, unique(g)) - 1, '\\n')"
        for text in GROUPS
    ]
    done = subprocess.run(
        ["Rscript", "-"], input="\n".join(lines), cwd=tmp_path, capture_output=True, text=True
    )
    found = [list(map(int, line.split())) for line in done.stdout.splitlines()]
    assert found == list(map(partition, GROUPS.values())), done.stderr


@pytest.mark.parametrize(
    "text", ["ranges(u, 0)", "tile(u, v, 2.5)", "stretch(day, -1)", "nth(u, 97)", "apart(3)"]
)
def test_arguments_that_make_no_groups_are_refused(text):
    with pytest.raises(interaudit.InputError, match="is needed here"):
        bound(DATA, f"y ~ x + {text}")
