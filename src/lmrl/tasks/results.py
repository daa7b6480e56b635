"""What an evaluation comes to, and the loggers that can show it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from lmrl.metrics.report import Figures, Table


@dataclass(frozen=True)
class Results:
    figures: Figures
    tables: list[Table] = field(default_factory=list)
    predictions: list[dict[str, Any]] = field(default_factory=list)
    """The rows of `predictions.jsonl`, in input order."""


@runtime_checkable
class TableLogger(Protocol):
    def log_table(self, table: Table, step: int) -> None: ...


def sample_table(title: str, predictions: Sequence[Mapping[str, Any]], count: int) -> Table:
    """At most `count` evenly spaced rows of `predictions.jsonl`, less the columns that are empty in all of them."""
    count = min(count, len(predictions))
    rows = [predictions[place * len(predictions) // count] for place in range(count)]
    header = list(dict.fromkeys(name for row in rows for name, value in row.items() if value is not None))
    return Table(title, header, [[_cell(row.get(name)) for name in header] for row in rows])


def _cell(value: Any) -> str | float:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(f"[{place}] {text.strip()}" for place, text in enumerate(value, start=1))
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else value
