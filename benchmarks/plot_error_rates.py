"""Draws docs/error-rates.png from the tables in benchmarks/error-rates.md."""

import re
from pathlib import Path

import numpy as np
from error_rates import CLAIMS
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

HERE = Path(__file__).parent
USUAL, AUDIT = "#8a8a8a", "#0072b2"


def tables():
    """Each table's rows of cells, without its header and the scenarios' names."""
    blocks = (HERE / "error-rates.md").read_text(encoding="utf-8").split("\n\n")
    return [
        [line.split("|")[2:-1] for line in block.splitlines()[2:]]
        for block in blocks
        if block.startswith("|")
    ]


def claims(verdicts):
    shares = re.findall(r"([a-z][a-z ]*) ([\d.]+)%", verdicts)
    return sum(float(share) for name, share in shares if name.replace(" ", "_") in CLAIMS) / 100


def main():
    tests, verdicts, causes, false, _, true, clean = tables()
    curves = [(test[0], claims(found[0])) for test, found in zip(tests, verdicts, strict=True)]
    groups = {
        "No interaction:\ncurves and hard designs": curves,
        "No interaction:\nother causes": [row[:2] for row in causes + false],
        "A true,\nwell-powered interaction": [row[:2] for row in true + clean],
    }
    figure = Figure((7.5, 3.6), layout="constrained")
    axes, rng = figure.subplots(), np.random.default_rng(0)
    for place, rows in enumerate(groups.values()):
        for rates, shift, color, marker, name in zip(
            np.array(rows, dtype=float).T,
            (-0.17, 0.17),
            (USUAL, AUDIT),
            "xo",
            ("The usual test", "The audit's verdict"),
            strict=True,
        ):
            heights = place + shift + rng.uniform(-0.1, 0.1, len(rates))
            label = name if place == 0 else None
            axes.scatter(rates, heights, 16, color, marker=marker, alpha=0.7, label=label)
    axes.axvline(0.05, color="black", linewidth=0.8, linestyle=":")
    axes.set_yticks(range(len(groups)), [f"{name} ({len(rows)})" for name, rows in groups.items()])
    axes.set(xlabel="Data sets in which an interaction is claimed", ylim=(2.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(HERE.parent / "docs" / "error-rates.png", dpi=150)


if __name__ == "__main__":
    main()
