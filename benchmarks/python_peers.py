"""The Python peers. Each fits a table, in its own process, and gives the number to compare.

python python_peers.py PEER DATA.csv FORMULA FAMILY
"""

import re
import sys
import time
import warnings

import numpy as np
import pandas as pd


def best_time(work):
    """The best of up to five runs, and the last answer."""
    times = []
    while len(times) < 5 and sum(times) < 1.5:
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
    return min(times), answer


def read(path):
    """As R reads it: a word such as "null" is no missing value."""
    return pd.read_csv(path, keep_default_na=False, na_values=["", "NA"])


def split(formula):
    return re.sub(r" \+ \(.*", "", formula), re.findall(r"\(1 ?\| ?(\w+)\)", formula)


def pygam_peer(data, formula, family):
    import pygam

    x = data[["x", "z"]].to_numpy()
    return lambda: np.std(
        data.y
        - pygam.LinearGAM(pygam.s(0) + pygam.s(1)).gridsearch(x, data.y, progress=False).predict(x)
    )


def statsmodels_peer(data, formula, family):
    import statsmodels.formula.api as smf

    fixed, (group,) = split(formula)
    return lambda: smf.mixedlm(fixed, data, groups=group).fit().tvalues.iloc[-2]


def mixedlm_peer(data, formula, family):
    import mixedlm

    def work():
        families = {"binomial": mixedlm.families.Binomial, "gamma": mixedlm.families.Gamma}
        result = (
            mixedlm.lmer(formula, data)
            if family == "gaussian"
            else mixedlm.glmer(formula, data, families[family]())
        )
        return result.beta[-1] / np.sqrt(np.diag(result.vcov())[-1])

    return work


def gpboost_peer(data, formula, family):
    import gpboost
    import patsy

    fixed, groups = split(formula)

    def work():
        y, x = patsy.dmatrices(fixed.replace("log(", "np.log("), data)
        model = gpboost.GPModel(
            group_data=data[groups], likelihood={"binomial": "bernoulli_logit"}.get(family, family)
        )
        model.fit(np.asarray(y)[:, 0], np.asarray(x))
        estimate, error = model.get_coef(std_err=True, format_pandas=False)[:, -1]
        return estimate / error

    return work


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    peer, path, formula, family = sys.argv[1:]
    print(*best_time(globals()[f"{peer}_peer"](read(path), formula, family)))
