"""Prompts, predictions and references, as `lmrl.generate` and `lmrl.score` read them: a line or a row for each."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lmrl.data.columns import COMPLETION_COLUMNS, PROMPT_COLUMNS, Row, as_text, cell, normalize
from lmrl.data.readers import is_table, read_placed_rows, read_plain_lines
from lmrl.errors import UserError, require

PROMPTS = (*PROMPT_COLUMNS, "text")
_ANSWERS = (*(name for name in COMPLETION_COLUMNS if not name.startswith("reference")), "text")
PREDICTIONS = ("samples", "prediction", "hypothesis", *_ANSWERS)
REFERENCES = ("references", "reference", *_ANSWERS)
"""The usual columns of each, the preferred first: a run's `predictions.jsonl` holds all three."""


class Extent(NamedTuple):
    rows: int
    last_filled: int  # the number of the last row that is not blank


def read_texts(
    path: Path | None, usual: Sequence[str], column: str | None, key: str
) -> Iterator[tuple[list[str], Row]]:
    """The texts of each line or row, and the row itself. A cell may list several. `key` is what sets `column`."""
    if path is None or not is_table(path):
        require(not column, f"{key}={column} names a column, but {path or 'standard input'} is read as plain lines.")
        yield from (([line], {}) for line in read_plain_lines(path))
        return
    name = column and normalize(column)
    for place, row in read_placed_rows(path, [name] if name else []):
        name = name or next((name for name in usual if name in row), None)
        if name is None or (name not in row and cell(row, name) is None):
            wanted = f"no column '{name}'" if name else f"none of the usual columns ({', '.join(usual[:4])}, ...)"
            raise UserError(f"{path}, {place}: there is {wanted}. The columns are: {', '.join(row)}. Set {key}=.")
        value = cell(row, name)
        try:
            texts = [as_text(text, name, True) for text in (value if value and isinstance(value, list) else [value])]
            "".join(texts).encode()  # JSON can spell half a surrogate pair, which is not text
        except (UserError, UnicodeEncodeError) as error:
            raise UserError(f"{path}, {place}: {error}") from None
        yield texts, row


def with_prompts(rows: Iterable[tuple[list[str], Row]]) -> tuple[list[list[str]], list[str]]:
    """From `read_texts`: the texts, and the prompts of the rows that have one."""
    texts, prompts = [], []
    for own, row in rows:
        texts.append(own)
        prompts += [str(row[name]) for name in PROMPT_COLUMNS if name in row][:1]
    return texts, prompts


def paired(
    samples: list[list[str]], references: list[list[str]], predicted: Path, referred: Path
) -> tuple[list[list[str]], list[list[str]]]:
    """The predictions and references of two files, less the rows that are empty in both."""
    filled = [[any(map(str.strip, texts)) for texts in side] for side in (samples, references)]
    require(
        line_up([extent(side) for side in filled]),
        f"{predicted} has {len(samples)} predictions and {referred} has {len(references)} references. "
        "They must match. A text file has one on each line, so put texts of several lines in JSON Lines.",
    )
    kept = [row for row, sides in enumerate(zip(*filled, strict=False)) if any(sides)]
    require(kept, f"{predicted} and {referred} hold no examples.")
    return [samples[row] for row in kept], [references[row] for row in kept]


def extent(filled: Iterable[bool]) -> Extent:
    """Of a file, given whether each of its rows holds anything."""
    rows = last_filled = 0
    for rows, is_filled in enumerate(filled, 1):
        last_filled = rows if is_filled else last_filled
    return Extent(rows, last_filled)


def line_up(extents: Collection[Extent]) -> bool:
    """Whether files are of one length, as they stand or without the blank lines at their ends."""
    return any(len(set(lengths)) == 1 for lengths in zip(*extents, strict=True))
