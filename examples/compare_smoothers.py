"""The simulation of Failenschmid and colleagues, rerun through interaudit.shape.

Four processes with dynamic errors are simulated by Euler–Maruyama and measured with standard normal
noise. The design is the paper's: error variances of 0.5, 1 and 2, half or all of the period, and
1, 2 or 3 measurements per time step. The processes' parameters are ours.

    python compare_smoothers.py [REPLICATES PER CONDITION]

With 5 data sets in each condition and up to 80 basis functions, it gives these errors, and this
coverage of the 95% bands:

| Smoother | MSE | GCV | Coverage |
|---|---|---|---|
| Local linear | 0.45 | 1.64 | 0.81 |
| Gaussian process, Matérn | 0.46 | 1.66 | 0.84 |
| Local cubic | 0.48 | 1.66 | 0.82 |
| Thin-plate spline | 0.51 | 1.71 | 0.81 |
| P-spline (pyGAM) | 0.62 | 1.82 | 0.73 |
| Gaussian process, squared exponential | 0.63 | 1.77 | 0.71 |
| Polynomial | 1.19 | 2.38 | 0.54 |
| Fractional polynomial | 11.41 | 13.08 | 0.24 |
| Quadratic | 14.35 | 16.32 | 0.23 |

As in the paper, the spline beats the squared-exponential process, global polynomials come last, and
no smoother's bands reach their nominal coverage of a rough process. Unlike in the paper, local
regression does as well as the spline or better. The likely reason is the bandwidth: the paper uses
a plug-in rule, which it found to oversmooth, and GCV does not assume a smooth process. The paper
did not try the Matérn kernel, pyGAM or fractional polynomials.
"""

import itertools
import sys

import numpy as np
import pandas as pd

import interaudit

PERIOD, STEPS_PER_UNIT = 84, 30


def exponential(level, other):
    return 0.05 * (30 - level), 0


def logistic(level, other):
    return 0.12 * level * (1 - level / 30) if level > 0 else -0.12 * level, 0


def cusp(level, phase):
    """Two stable levels, near ±3, between which a slow cycle tips the process."""
    return -0.1 * level**3 + 0.9 * level + 2 * np.sin(phase), 2 * np.pi / 28


def oscillator(level, velocity):
    return velocity, -0.05 * level - 0.05 * velocity


PROCESSES = {
    "exponential": (exponential, 0),
    "logistic": (logistic, 3),
    "cusp": (cusp, -3),
    "oscillator": (oscillator, 15),
}


def simulate(rng, process, variance, share, frequency):
    drift, level = PROCESSES[process]
    other, path, step = 0.0, [], 1 / STEPS_PER_UNIT
    for shock in rng.normal(0, np.sqrt(variance * step), int(share * PERIOD * STEPS_PER_UNIT) + 1):
        path.append(level)
        rise, other_rise = drift(level, other)
        level, other = level + rise * step + shock, other + other_rise * step
    truth = np.array(path[:: STEPS_PER_UNIT // frequency])
    return pd.DataFrame(
        {
            "time": np.arange(len(truth)) / frequency,
            "truth": truth,
            "y": truth + rng.normal(size=len(truth)),
        }
    )


def compare(replicates, seed=1, conditions=None):
    rng, rows = np.random.default_rng(seed), []
    for condition in conditions or itertools.product(PROCESSES, (0.5, 1, 2), (0.5, 1), (1, 2, 3)):
        for _ in range(replicates):
            data = simulate(rng, *condition)
            # The paper advises as many basis functions as can be afforded.
            for curve in interaudit.shape(
                data, "y ~ time", "time", k=min(len(data) - 3, 80)
            ).shape.smoothers:
                truth = data.truth.to_numpy()
                covered = (truth >= curve.low) & (truth <= curve.high)
                error = np.mean((truth - curve.fitted) ** 2)
                rows.append(
                    {
                        "process": condition[0],
                        "smoother": curve.title,
                        "MSE": error,
                        "GCV": curve.gcv,
                        "coverage": covered.mean(),
                    }
                )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    results = compare(int(sys.argv[1]) if len(sys.argv) > 1 else 5)
    table = results.groupby("smoother")[["MSE", "GCV", "coverage"]].mean()
    print(
        table.join(results.pivot_table("MSE", "smoother", "process"))
        .sort_values("MSE")
        .round(2)
        .to_string()
    )
