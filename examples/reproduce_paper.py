"""Tables 2 and 3 of Matuschek and Kliegl (2018), rerun through interaudit beside the
published values.

The error is the Monte Carlo error of the difference. Rows 3, 4 and 7 use the paper's bare product
(Eq. 10).

| Mean t of the interaction | Published | interaudit | Error |
|---|---|---|---|
| Table 2, linear model | 15.02 | 13.40 | 0.93 |
| Table 3, row 1 | 3.84 | 3.90 | 0.13 |
| Row 2 | 0.10 | 0.01 | 0.13 |
| Row 3 | 0.12 | 0.15 | 0.12 |
| Row 4 | 3.46 | 3.24 | 0.08 |
| Row 5 | −0.07 | −0.05 | 0.13 |
| Row 6 | 4.14 | 4.04 | 0.15 |
| Row 7 | 0.34 | 0.27 | 0.03 |
"""

import numpy as np
import pandas as pd
from scipy.stats import linregress

import interaudit

QUADRATIC_CONTROL = "y ~ x + I(x^2) + x:z"
# Row: generating process, curved dependence, model, test, published mean t of 100 data sets.
TABLE_3 = {
    1: ("x^2", False, "y ~ x * z", "reported", 3.84),
    2: ("x^2", False, QUADRATIC_CONTROL, "reported", 0.10),
    3: ("x^2", False, "y ~ x * z", "two_step", 0.12),
    4: ("x*z", False, "y ~ x * z", "two_step", 3.46),
    5: ("x^3", False, QUADRATIC_CONTROL, "reported", -0.069),
    6: ("x^3", True, QUADRATIC_CONTROL, "reported", 4.14),
    7: ("x^3", True, "y ~ x * z", "two_step", 0.34),
}
PUBLISHED_RUNS = 100


def draw(rng, process, rows=1000, curved=False, share=1 / 3):
    x, u = rng.uniform(-1, 1, (2, rows))
    z = 4 * x**2 + u if curved else share * x + (1 - share) * u
    mean = {"x^2": x**2, "x^3": x**3, "x*z": x * z}[process]
    return pd.DataFrame({"x": x, "z": z, "y": mean + rng.normal(size=rows)})


def coefficient(data, formula, test):
    return getattr(interaudit.audit(data, formula, checks=[])["x:z"], test).coefficients[0]


def statistic(data, formula, test):
    """Table 3 tests the bare product on the residuals (Eq. 10). interaudit reports Eq. 15, with the
    whole formula, because the bare product depends on centering."""
    if test == "reported":
        return coefficient(data, formula, test).statistic
    residuals = interaudit.audit(data, formula, checks=[]).step_one_residuals()
    line = linregress(data.x * data.z, residuals.to_numpy())
    return line.slope / line.stderr


def table_2(runs=20, seed=1):
    """The paper shows one data set of 5,000 rows, so the comparison is with our spread over
    several.
    """
    rng = np.random.default_rng(seed)
    found = [
        coefficient(draw(rng, "x^2", 5000, share=1 / 2), "y ~ x * z", "reported")
        for _ in range(runs)
    ]
    values = pd.DataFrame(
        {"estimate": [c.estimate for c in found], "t": [c.statistic for c in found]}
    )
    return pd.DataFrame(
        {
            "published": {"estimate": 0.955, "t": 15.02},
            "ours": values.mean(),
            "monte_carlo_error": values.std() * np.sqrt(1 + 1 / runs),
        }
    )


def table_3(runs=100, seed=1):
    """The error is that of the difference between two means, ours and the paper's."""
    rng, rows = np.random.default_rng(seed), {}
    for row, (process, curved, formula, test, published) in TABLE_3.items():
        t = [statistic(draw(rng, process, curved=curved), formula, test) for _ in range(runs)]
        error = np.std(t, ddof=1) * np.sqrt(1 / runs + 1 / PUBLISHED_RUNS)
        rows[row] = {
            "process": process,
            "model": formula,
            "test": test,
            "published": published,
            "ours": np.mean(t),
            "monte_carlo_error": error,
        }
    return pd.DataFrame.from_dict(rows, orient="index")


if __name__ == "__main__":
    print("Table 2, linear model: the interaction of x and z where y = x^2 + noise")
    print(table_2().round(3).to_string())
    anova = interaudit.audit(
        draw(np.random.default_rng(1), "x^2", 5000, share=1 / 2),
        "y ~ I(x > 0) * I(z > 0)",
        checks=[],
    ).interactions[0]
    print(
        f"\nTable 2, ANOVA: F = {anova.reported.f_statistic:.1f} (published 69.03), verdict "
        f"{anova.verdict}"
    )
    print("\nTable 3: mean t of the interaction")
    print(table_3().round(3).to_string())
