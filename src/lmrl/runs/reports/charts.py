"""The geometry of a line chart, which a template draws as SVG. Importing matplotlib would outlast a short run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

Point = tuple[float, float]

WIDTH, HEIGHT = 340, 190
LEFT, RIGHT, TOP, BOTTOM = 50, 326, 8, 166
MOST_POINTS = 150
"""A longer curve is drawn as the means of this many stretches, over a band from their lowest to their highest value."""
MOST_DOTS = 16
LOGARITHMIC_FROM = 100
"""The ratio of the highest value to the lowest from which an axis that may be logarithmic is."""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    start: float
    end: float
    logarithmic: bool = False

    def __call__(self, value: float) -> float:
        """Where a value lies in the picture."""
        own, low, high = (math.log10(each) if self.logarithmic else each for each in (value, self.low, self.high))
        return round(self.start + (own - low) / (high - low) * (self.end - self.start), 1)

    def ticks(self, whole: bool = False) -> list[tuple[float, str]]:
        """A few round values, each as its place and its label."""
        if self.logarithmic:
            powers = range(math.ceil(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
            values = [10.0**power for power in powers[:: math.ceil(len(powers) / 5)]]
        else:
            least = max((self.high - self.low) / 5, whole)
            gap = next(gap for lead in (1, 2, 5, 10) if (gap := lead * 10.0 ** math.floor(math.log10(least))) >= least)
            values = [count * gap for count in range(math.ceil(self.low / gap), math.floor(self.high / gap) + 1)]
        return [(self(value), f"{value:,.0f}" if whole else _label(value)) for value in values]


@dataclass(frozen=True)
class Curve:
    name: str
    last: float
    line: list[Point]
    band: list[Point]
    dots: list[Point]


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    curves: list[Curve]


def chart(series: Mapping[str, Sequence[Point]], steps: int, allow_logarithmic: bool = False) -> Chart:
    """Curves of finite values over the steps from 0 to `steps`."""
    values = [value for points in series.values() for _, value in points]
    low, high = min(values), max(values)
    if allow_logarithmic and 0 < low * LOGARITHMIC_FROM < high:
        y = Axis(low / 1.2, high * 1.2, BOTTOM, TOP, logarithmic=True)
    else:
        high = high if low or high else 1  # All zeros lie along the foot.
        margin = max((high - low) * 0.06, abs(high) * 1e-3)
        y = Axis(low - margin, high + margin, BOTTOM, TOP)
    x = Axis(0, steps, LEFT, RIGHT)
    return Chart(x, y, [_curve(name, points, x, y) for name, points in series.items()])


def _curve(name: str, points: Sequence[Point], x: Axis, y: Axis) -> Curve:
    size = math.ceil(len(points) / MOST_POINTS)
    line, lower, upper = [], [], []
    for start in range(0, len(points), size):
        steps, values = zip(*points[start : start + size], strict=True)
        middle = x(fmean(steps))
        line.append((middle, y(fmean(values))))
        lower.append((middle, y(min(values))))
        upper.append((middle, y(max(values))))
    band = lower + upper[::-1] if size > 1 else []
    return Curve(name, points[-1][1], line, band, line if len(points) <= MOST_DOTS else [])


def _label(value: float) -> str:
    return f"{value:.5g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")
