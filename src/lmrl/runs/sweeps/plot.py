"""A sweep's plot: a figure against a key that was swept, or against another figure. Seeds are averaged."""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lmrl.runs.folder import replacing
from lmrl.runs.sweeps.ranking import Entry

SEED = "seed"
LOGARITHMIC_FROM = 10
MOST_LINES = 10
"""More than there are colours, as from a random search, are one cloud of points."""
MOST_TICKS = 8
LONGEST_LABEL = 32
_STYLE: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "grid.alpha": 0.3}

Lines = dict[str, dict[str, list[tuple[Any, float]]]]
"""For each line, and each value of the key that it runs along, the points of its seeds."""


def draw(entries: Sequence[Entry], x: str | None, y: str, title: str) -> Figure:
    """`x` is a swept key, a figure, or None for the first key. Each setting of the other keys is a line."""
    jobs = [({key.lstrip("+"): text for key, text in job.values.items()}, figures) for job, figures in entries]
    keys = sorted(jobs[0][0], key=lambda key: key == SEED) or ["job"]
    x = x or keys[0]
    along = x if x in keys else keys[0]
    lines: Lines = defaultdict(lambda: defaultdict(list))
    for values, figures in jobs:
        value = values.get(along, "0")
        if y in figures and (x == along or x in figures):
            others = ", ".join(f"{key}={_short(text)}" for key, text in values.items() if key not in (along, SEED))
            lines[others][value].append((value if x == along else figures[x], float(figures[y])))
    with rc_context(_STYLE):
        figure = Figure(figsize=(7.5, 4.5), dpi=150, layout="constrained")
        axes = figure.subplots()
        _draw_lines(axes, lines, along, trade_off=x != along)
        averaged = any(len(points) > 1 for line in lines.values() for points in line.values())
        axes.set(xlabel=x, ylabel=y)
        axes.set_title(title + " (means, and single seeds in faint)" * averaged, loc="left")
        axes.grid(True)
        if 1 < len(lines) <= MOST_LINES:
            figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as draft, rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The values are all in the CSV.
        figure.savefig(draft, format="png")


def _draw_lines(axes: Axes, lines: Lines, along: str, trade_off: bool) -> None:
    values = list(dict.fromkeys(value for line in lines.values() for value in line))
    numbers = _as_numbers(values)
    places = numbers or {value: float(place) for place, value in enumerate(values)}
    for count, (label, line) in enumerate(lines.items()):
        colour = f"C{count if len(lines) <= MOST_LINES else 0}"
        seeds = {
            value: [(across if trade_off else places[value], up) for across, up in line[value]]
            for value in sorted(line, key=places.__getitem__)
        }
        means = {value: tuple(map(fmean, zip(*points, strict=True))) for value, points in seeds.items()}
        axes.plot(*zip(*means.values(), strict=True), "o-" if numbers else "o", color=colour, label=label)
        xs, ys = zip(*(point for points in seeds.values() for point in points), strict=True)
        axes.scatter(xs, ys, s=14, color=colour, alpha=0.35)
        for value, (across, up) in means.items() if trade_off else ():
            text = f"{along.rpartition('.')[2]}={_short(value)}"
            axes.annotate(text, (across, up), (6, -10), textcoords="offset points", fontsize=8, color=colour)
    axes.margins(0.1)
    if trade_off:
        return
    if numbers and 0 < min(numbers.values()) * LOGARITHMIC_FROM <= max(numbers.values()):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    if not numbers or len(values) <= MOST_TICKS:
        slanted: Any = {"rotation": 20, "ha": "right"} if sum(len(_short(value)) for value in values) > 60 else {}
        axes.set_xticks(list(places.values()), [_short(value) for value in places], **slanted)


def _as_numbers(values: Sequence[str]) -> dict[str, float]:
    """Empty unless all of them are numbers."""
    try:
        numbers = {value: float(value) for value in values}
    except ValueError:
        return {}
    return numbers if all(map(math.isfinite, numbers.values())) else {}


def _short(text: str) -> str:
    """Paths differ at their ends."""
    return text if len(text) <= LONGEST_LABEL else "…" + text[1 - LONGEST_LABEL :]
