"""A source's rows as checked examples, in one Arrow table on disk that has the same fields for all data."""

import hashlib
import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np
import pyarrow as pa
from datasets import Dataset

from lmrl.data.cache import as_columns, cached_table, chunks, column, digest, rows_of
from lmrl.data.columns import ColumnChoice, Layout, cell
from lmrl.data.sources import Source
from lmrl.errors import UserError, require
from lmrl.text.template import fields, fill, rename

log = logging.getLogger(__name__)

_HEAD = 1000  # the columns are those of this many first rows
_SCHEMA = pa.schema(
    {
        "prompt": pa.string(),  # after prefix and template
        "input": pa.string(),  # as the file has it
        "references": pa.list_(pa.string()),
        "row": pa.string(),  # the data's own columns, as JSON, since their types may vary from row to row
        "place": pa.string(),
        "blank": pa.bool_(),
        "prompt_key": pa.int64(),  # rows that share either key stay in one split
        "group_key": pa.int64(),
    }
)
_as_json = json.JSONEncoder(default=str).encode


@dataclass(frozen=True)
class Examples:
    """Some examples, and how they were read."""

    whole: Dataset  # every row of the source
    name: str
    layout: Layout
    template: str  # in which the prompt column is `{prompt}`
    fingerprint: str  # of the content, the columns chosen and the rows kept
    rows: np.ndarray | None = None  # of `whole`, in rising order, where only some are kept

    @cached_property
    def table(self) -> Dataset:
        if self.rows is None:
            return self.whole
        return self.whole.select(self.rows, keep_in_memory=True, new_fingerprint=self.fingerprint)

    def select(self, rows: np.ndarray) -> "Examples":
        """Only these rows, which are in rising order."""
        if len(rows) == len(self.table):
            return self
        fingerprint = digest(self.fingerprint, hashlib.sha256(rows.astype("<i8").tobytes()).hexdigest())
        return replace(self, fingerprint=fingerprint, rows=rows if self.rows is None else self.rows[rows])

    def stream(self, *names: str) -> Iterator[tuple[Any, ...]]:
        """These fields of each example, in flat memory."""
        return rows_of(self.whole, *names, rows=self.rows)


def read_examples(source: Source, choice: ColumnChoice) -> Examples:
    """Read and check every row, unless the cache holds the same content read in the same way."""
    layout, row_size = _survey(source, choice)
    template = "{prompt}" if layout.prompt is None else rename(choice.template, layout.prompt, "prompt")
    require(
        layout.completion not in fields(template),
        f"data.template reads '{layout.completion}', the completion, so the prompt would hold its own answer.",
    )
    fingerprint = digest(source.content, layout)
    batches = (as_columns(rows, _SCHEMA) for rows in chunks(_examples(source, layout, template), row_size))
    table = cached_table(digest(fingerprint, template), _SCHEMA, batches, f"Reading {source.name}")
    if len(blank := np.flatnonzero(column(table, "blank"))):
        first = table[int(blank[0])]["place"]
        log.warning("%s: %d rows have a blank side, first on %s. They are kept.", source.name, len(blank), first)
    return Examples(table, source.name, layout, template, fingerprint)


def _survey(source: Source, choice: ColumnChoice) -> tuple[Layout, float]:
    """The layout that the first rows show, and their mean size."""
    head = [row for _, row in islice(source.rows(), _HEAD)]
    require(head, f"{source.name}: there are no rows.")
    try:
        return choice.layout(head), fmean(len(str(row)) for row in head)
    except UserError as error:
        raise UserError(f"{source.name}: {error}") from None


def _examples(source: Source, layout: Layout, template: str) -> Iterator[tuple[Any, ...]]:
    others = [name for name in fields(template) if name != "prompt"]
    count = 0
    for place, row in source.rows():
        if all(value is None or (isinstance(value, str) and not value.strip()) for value in row.values()):
            continue
        try:
            text, references = layout.read(row, source.allow_blank)
            prompt = fill(template, row | {name: cell(row, name) for name in others} | {"prompt": text})
            "".join([prompt, *references]).encode()  # JSON can spell half a surrogate pair, which is not text
        except (UserError, UnicodeEncodeError) as error:
            raise UserError(f"{source.name}, {place}: {error}") from None
        prompt_key = _key(references[0] if layout.kind == "text" else prompt)
        group = cell(row, layout.group) if layout.group else None
        count += 1
        blank = layout.kind == "pairs" and not (text.strip() and references[0].strip())
        group_key = prompt_key if group in (None, "") else _key(ascii(group))
        yield prompt, text, references, _as_json(row), place, blank, prompt_key, group_key
    require(count, f"{source.name}: every row is empty.")


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
