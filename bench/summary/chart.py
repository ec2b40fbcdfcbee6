"""The chart: each line of the table as a bar from its peer's speed to its own, on a logarithmic scale."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
import matplotlib.ticker
from matplotlib.figure import Figure

from .entries import Entry

MET, MISSED, INK = "#2b6cb0", "#dd6b20", "#1a202c"


def draw(groups: Mapping[str, list[Entry]], path: Path) -> None:
    lines = [line for title, entries in groups.items() for line in (title, *entries)]
    figure = Figure(figsize=(9.5, 0.9 + 0.17 * len(lines)), layout="constrained")
    axes = figure.add_subplot(xscale="log", ylim=(len(lines), -1))
    for place, line in enumerate(lines):
        if isinstance(line, Entry):
            colour, ends = MISSED if line.is_missed else MET, (min(line.speeds), max(line.speeds))
            axes.hlines(place, min(1, ends[1]), max(1, ends[0]), color=colour, linewidth=5, alpha=0.25)
            axes.plot(ends, [place] * 2, "o-", color=colour, markersize=4)
            axes.plot([line.goal] * bool(line.goal), [place] * bool(line.goal), "|", color=INK, markersize=8)
    labels = [line if isinstance(line, str) else f"{line.work}  /  {line.peer}".replace("`", "") for line in lines]
    axes.set_yticks(range(len(lines)), labels, fontsize=7.5)
    for label, line in zip(axes.get_yticklabels(), lines, strict=True):
        label.set_fontweight("bold" if isinstance(line, str) else "normal")
    axes.xaxis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.tick_params(which="both", left=False, labelsize=7.5)
    axes.tick_params(axis="x", labeltop=True)
    axes.axvline(1, color=INK, linewidth=0.6, zorder=0)
    axes.grid(axis="x", alpha=0.25)
    axes.spines[:].set_visible(False)
    axes.set_xlabel("The peer's time over Ruda's. A tick is the goal, and orange misses it.", fontsize=8)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ruda"}):
        figure.savefig(path, metadata={"Date": None})
