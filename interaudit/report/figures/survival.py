"""Survival curves, with the numbers at risk below them."""

from typing import Any

from interaudit.auditing.survival_curves import SurvivalPanel
from interaudit.report.figures.easel import COLORS, DASHES, Easel, Picture, short, shortened
from interaudit.report.words import figures as words
from interaudit.support.limits import LEAST_IN_CELL

PLOT, ROW = 2.0, 0.15  # inches


def survival_figure(easel: Easel, panel: SurvivalPanel) -> Picture:
    below = 0.7 + ROW * len(panel.groups)
    axes = easel.axes(PLOT + 0.6 + below, left=1.15, top=0.6, bottom=below)
    axes.set(xlabel=short(panel.time), ylabel="Share without the event", ylim=(0, 1.02))
    axes.set_xlim(panel.times[0], panel.times[-1])
    ticks = [tick for tick in axes.get_xticks() if panel.times[0] <= tick <= panel.times[-1]]
    labels, place = shortened([own.label for own in panel.groups], 13), axes.get_xaxis_transform()
    axes.text(-0.08, -0.5 / PLOT, "At risk", transform=axes.transAxes, ha="right", fontsize=8)
    for row, (group, name) in enumerate(zip(panel.groups, labels, strict=True)):
        color, height = COLORS[row], -(0.5 + ROW * (row + 1)) / PLOT
        axes.step(
            panel.times, group.shares, where="post", label=f" {name}", c=color, ls=DASHES[row]
        )
        text: dict[str, Any] = {"color": color, "fontsize": 8}
        axes.text(-0.08, height, name, transform=axes.transAxes, ha="right", **text)
        for tick, count in zip(ticks, group.at_risk_at(ticks), strict=True):
            shown = f"{count:,.0f}" if count >= LEAST_IN_CELL else f"<{LEAST_IN_CELL}"
            axes.text(tick, height, shown, transform=place, ha="center", **text)
    axes.legend(title=short(panel.focal), ncols=3, loc="lower center", bbox_to_anchor=(0.4, 0.98))
    return easel.finish(axes, words.survival(panel))
