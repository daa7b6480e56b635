"""A run's final results, as files and as tables."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table

from lmrl.runs.console import results as console
from lmrl.runs.folder import RunFolder, replacing
from lmrl.tasks.evaluation import Record, Results

SAMPLES_SHOWN = 3
_TITLES = {"warm_start": "After the warm start", "test": "Test", "val": "Validation"}
_DETAILS = ("_low", "_high", "_stderr", "signature")


def flat_figures(results: Mapping[str, Results]) -> dict[str, float | str]:
    return {f"{stage}/{name}": value for stage, result in results.items() for name, value in result.figures.items()}


def write_results(folder: RunFolder, figures: Mapping[str, float | str], records: Sequence[Record]) -> None:
    folder.write_json("metrics.json", figures)
    if any(record.samples for record in records):
        rows = [_prediction(record) for record in records]
        lone = [name for name in ("references", "samples") if all(len(row[name]) == 1 for row in rows)]
        with replacing(folder.path / "predictions.jsonl") as draft, draft.open("w", encoding="utf-8") as file:
            for row in rows:  # Each has the same columns, or a reader would miss some of the references.
                file.write(json.dumps({name: row[name] for name in row if name not in lone}, ensure_ascii=False) + "\n")


def show_results(stages: Mapping[str, Results]) -> None:
    """Samples and breakdowns of the last stage, then the figures of all the stages side by side."""
    final = list(stages.values())[-1]
    decoded = [record for record in final.records if record.samples]
    if shown := decoded[:: len(decoded) // SAMPLES_SHOWN or 1][:SAMPLES_SHOWN]:
        texts = ([_prediction(record)[key] or "" for key in ("prompt", "completion", "reference")] for record in shown)
        rows = ([str(text).strip()[:400] for text in row] for row in texts)
        _show("Samples", ["Prompt", "Completion", "Reference"], rows, prose=True)
    for table in final.tables:
        _show(table.title, table.header, ([_number(value, 1) for value in row] for row in table.rows))
    names = [name for name in final.figures if not name.endswith(_DETAILS)]
    rows = ([name, *(_figure(result.figures, name) for result in stages.values())] for name in names)
    _show("Held-out results", ["", *(_TITLES[stage] for stage in stages)], rows)


def _prediction(record: Record) -> dict[str, Any]:
    references = record.columns.get("references") or [None]
    row = {"prompt": record.prompt, "reference": references[0], "completion": record.samples[0]}
    return row | {"references": references, "samples": record.samples}


def _figure(figures: Mapping[str, float | str], name: str) -> str:
    digits = 3 if name in ("reward", "loss", "perplexity") else 1
    value, low, high, error, _ = (_number(figures.get(name + detail, ""), digits) for detail in ("", *_DETAILS))
    return f"{value} ± {error}" if error else f"{value} ({low} to {high})" if low else value


def _number(value: float | str, digits: int) -> str:
    return f"{value:.{digits}f}" if isinstance(value, float) else str(value)


def _show(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], prose: bool = False) -> None:
    table = Table(
        title=title, title_justify="left", box=box.HORIZONTALS if prose else box.SIMPLE_HEAD, show_lines=prose
    )
    for number, name in enumerate(header):
        table.add_column(name, justify="left" if prose or not number else "right", overflow="fold")
    for row in rows:
        table.add_row(*row)
    console.print(table)
