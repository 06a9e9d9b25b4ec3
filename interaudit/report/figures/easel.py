"""The look of every figure, and its way into a page as inline SVG."""

import io
import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter

from interaudit.report.words.figures import Legend
from interaudit.support.arrays import Array
from interaudit.support.process import quietly
from interaudit.text.phrases import visible

# Okabe and Ito's colors, each with its own marker and dash.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#8C6D00", "#56B4E9")
MARKERS = ("o", "s", "^", "D", "v", "P")
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (7, 2)))
INK, GRAY = "#1c2430", "#6b7480"
WIDTH = 4.2
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # journals refuse the default Type 3 fonts
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GRAY,
    "xtick.color": GRAY,
    "ytick.color": GRAY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
}


@dataclass(frozen=True)
class Picture:
    legend: Legend
    svg: str
    # Kept only for saving it as a file.
    figure: Figure | None


def short(text: object, most: int = 28) -> str:
    shown = visible(text)
    return shown if len(shown) <= most else f"{shown[: most - 1]}…"


def shortened(texts: Sequence[str], most: int) -> list[str]:
    """Short labels that still differ: by their beginnings, else their ends, else a number."""
    shown = list(map(visible, texts))
    head = (most - 1) // 3
    cut = [
        [short(text, most) for text in shown],
        [t if len(t) <= most else f"{t[:head]}…{t[head + 1 - most :]}" for t in shown],
    ]
    numbered = [f"{number} {short(text, max(most - 3, 2))}" for number, text in enumerate(shown, 1)]
    return next((labels for labels in cut if len(set(labels)) == len(labels)), numbered)


def label_positions(axes: Axes, ticks: Sequence[str]) -> None:
    width = max(4, 48 // len(ticks))
    wrapped = ["\n".join(textwrap.wrap(text, width)) for text in shortened(ticks, 2 * width - 2)]
    fitting = all(text.count("\n") < 2 for text in wrapped)
    axes.set_xticks(range(len(ticks)), wrapped if fitting else shortened(ticks, width))
    axes.set_xlim(-0.5, len(ticks) - 0.5)


class _WholeLabels(Formatter):
    """Each tick carries its whole value. A multiplier in the corner gets overprinted."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:.3g}"

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        step = abs(values[1] - values[0]) if len(values) > 1 else 1
        values = [0.0 if abs(value) < 1e-9 * step else value for value in values]
        for digits in range(2, 12):
            rounded = [float(f"{value:.{digits}g}") for value in values]
            if all(abs(a - b) <= 0.01 * step for a, b in zip(rounded, values, strict=True)):
                break
        plain = [np.format_float_positional(value, trim="-") for value in rounded]
        if max(map(len, plain), default=0) > 7:
            plain = [
                np.format_float_scientific(v, trim="-", exp_digits=1) if v else "0" for v in rounded
            ]
        return [text.replace("e+", "e").replace("-", "−") for text in plain]


class Easel:
    """Makes one page's figures, giving the elements of each their own ids."""

    def __init__(self, name: str, keeps_figures: bool) -> None:
        self._name, self._keeps_figures, self._numbers = name, keeps_figures, count()

    def axes(
        self, height: float = 2.9, left: float = 0.7, top: float = 0.1, bottom: float = 0.58
    ) -> Axes:
        """Margins are fixed, in inches: automatic layout would double the drawing time."""
        axes = Figure((WIDTH, height)).add_axes(
            (left / WIDTH, bottom / height, 1 - (left + 0.15) / WIDTH, 1 - (bottom + top) / height)
        )
        axes.locator_params(nbins=5)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(_WholeLabels())
        return axes

    def finish(self, axes: Axes, legend: Legend) -> Picture:
        figure = axes.get_figure(root=True)
        assert figure is not None
        with matplotlib.rc_context({"svg.hashsalt": f"{self._name}-{next(self._numbers)}"}):
            figure.savefig(
                buffer := io.StringIO(),
                format="svg",
                metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")),
            )
        svg = buffer.getvalue()
        svg = svg[svg.index("<svg") :]
        svg = re.sub(
            r'<g id="[^"]*"', "<g", re.sub(r"<style.*?</style>", "", svg, count=1, flags=re.DOTALL)
        )
        svg = re.sub(
            r'<svg [^>]*?(viewBox="[^"]*")[^>]*>', r'<svg \1 aria-hidden="true">', svg, count=1
        )
        svg = re.sub(
            r"<[^>]*>", lambda tag: re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag[0])), svg
        )
        svg = re.sub(r"font-family: 'DejaVu Sans'[^;\"]*;? ?", "", svg)
        return Picture(legend, re.sub(r">\s+<", "><", svg), figure if self._keeps_figures else None)


def band(axes: Axes, x: Array, fitted: Array, low: Array, high: Array) -> None:
    axes.fill_between(x, low, high, color=COLORS[0], alpha=0.18, linewidth=0)
    axes.plot(x, fitted, color=COLORS[0], linewidth=1.8)


@contextmanager
def easel(name: str = "figure", keeps_figures: bool = False) -> Iterator[Easel]:
    """Draw with our style, whatever the user's own settings are."""
    defaults: dict[Any, Any] = {
        key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"
    }
    # It warns of missing glyphs, but the reader's browser supplies the fonts.
    with quietly(), matplotlib.rc_context({**defaults, **STYLE}):
        yield Easel(name, keeps_figures)
