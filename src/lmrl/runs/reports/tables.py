"""Results as tables for people, on a page, in a terminal or in a dashboard."""

from collections.abc import Mapping
from typing import Any

from rich import box
from rich.table import Table as TerminalTable

from lmrl.metrics.report import Figures, Table
from lmrl.runs.console import results as console
from lmrl.runs.console import spelled_out

LONGEST_CELL = 400
STAGE_TITLES = {"warm_start": "After the warm start", "test": "Test", "val": "Validation"}
_DETAILS = ("_low", "_high", "_stderr", "signature")


def is_detail(name: str) -> bool:
    """Whether a figure only qualifies another."""
    return name.endswith(_DETAILS)


def figure_table(stages: Mapping[str, Figures]) -> Table:
    """The figures of the last stage, beside those of the earlier ones, each with its interval or standard error."""
    names = [name for name in list(stages.values())[-1] if not is_detail(name)]
    rows: list[Any] = [[name, *(" ".join(figure(own, name)).strip() for own in stages.values())] for name in names]
    return Table("Held-out results", ["", *(STAGE_TITLES[stage] for stage in stages)], rows)


def figure(figures: Figures, name: str) -> tuple[str, str]:
    """A figure, and its uncertainty if it has one."""
    digits = 3 if name.startswith("reward") or name.endswith(("loss", "perplexity")) else 1
    value, low, high, error, _ = (number(figures.get(name + detail, ""), digits) for detail in ("", *_DETAILS))
    return value, f"± {error}" if error else f"({low} to {high})" if low else ""


def number(value: float | str, digits: int = 1) -> str:
    if not isinstance(value, float):
        return spelled_out(str(value))
    return f"{value:.{digits}f}" if abs(value) < 1e9 else f"{value:.3g}"


def show_table(table: Table, digits: int = 1, prose: bool = False) -> None:
    """On standard output."""
    lines = box.HORIZONTALS if prose else box.SIMPLE_HEAD
    shown = TerminalTable(title=table.title, title_justify="left", box=lines, show_lines=prose)
    for place, name in enumerate(table.header):
        words = name.replace("/", " ")  # A long heading wraps between its words, and never within one.
        least = max(map(len, words.split()), default=0)
        shown.add_column(words, justify="left" if prose or not place else "right", overflow="fold", min_width=least)
    for row in table.rows:
        shown.add_row(*(number(cell, digits).strip()[:LONGEST_CELL] for cell in row))
    console.print(shown, crop=False)
