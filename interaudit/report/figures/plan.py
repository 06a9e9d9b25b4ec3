"""The figure of `interaudit plan`."""

from interaudit.planning.plan import Planned
from interaudit.report.figures.easel import COLORS, Easel, Picture
from interaudit.report.figures.term import density_axes
from interaudit.report.words import figures as words


def pool_figure(easel: Easel, planned: Planned) -> Picture:
    density, chosen = planned.picture
    axes = density_axes(easel, density, counted=chosen is None)
    if chosen is not None:
        axes.use_sticky_edges = False  # or dots at the rim are cut in half
        axes.scatter(
            chosen[:, 0], chosen[:, 1], s=12, color=COLORS[1], edgecolors="white", linewidths=0.4
        )
    return easel.finish(
        axes, words.picture(density.across.name, density.up.name, chosen is not None)
    )
