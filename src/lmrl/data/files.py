"""Prompts, predictions and references, as `lmrl.generate` and `lmrl.score` read them: a line or a row for each."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from lmrl.data.columns import COMPLETION_COLUMNS, PROMPT_COLUMNS, Row, normalize
from lmrl.data.readers import is_table, read_lines, read_placed_rows
from lmrl.errors import UserError, require

PROMPTS = (*PROMPT_COLUMNS, "text")
_ANSWERS = (*(name for name in COMPLETION_COLUMNS if not name.startswith("reference")), "text")
PREDICTIONS = ("samples", "prediction", "hypothesis", *_ANSWERS)
REFERENCES = ("references", "reference", *_ANSWERS)
"""The usual columns of each, the preferred first: a run's `predictions.jsonl` holds all three."""


def read_texts(
    path: Path | None, usual: Sequence[str], column: str | None, key: str
) -> Iterator[tuple[list[str], Row]]:
    """The texts of each line or row, and the row itself. A cell may list several. `key` is what sets `column`."""
    if path is None or not is_table(path):
        yield from (([line], {}) for line in read_lines(path))
        return
    name = column and normalize(column)
    for place, row in read_placed_rows(path):
        name = name or next((name for name in usual if name in row), None)
        if name is None or name not in row:
            wanted = f"no column '{name}'" if name else f"none of the usual columns ({', '.join(usual[:4])}, ...)"
            raise UserError(f"{path}, {place}: there is {wanted}. The columns are: {', '.join(row)}. Set {key}=.")
        texts = row[name] if isinstance(row[name], list) else [row[name]]
        are_text = texts and all(type(text) in (str, int, float) for text in texts)
        require(are_text, f"{path}, {place}: '{name}' should hold text, not {row[name]!r:.60}.")
        yield [str(text) for text in texts], row
