"""What keeps data out of memory: tables and arrays that are mapped from files in the cache of `datasets`."""

import hashlib
import json
import os
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TypeVar

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from datasets import Dataset
from datasets.table import MemoryMappedTable
from filelock import FileLock
from tqdm import tqdm

from lmrl.errors import require

T = TypeVar("T")
Columns = Mapping[str, Sequence[Any]]

_FORMAT = 1  # It is part of the fingerprints of stored runs. To leave old caches behind, rename their folder instead.
_BYTES_AT_ONCE, _ROWS_AT_ONCE, _NUMBERS_AT_ONCE = 4 * 2**20, 1000, 2**16
_QUIET_SECONDS = 5


def digest(*parts: object) -> str:
    """A short key that is the same for equal parts, in any process. An iterator counts as the list of its items."""
    key = hashlib.sha256(f"[{_FORMAT}".encode())
    for part in parts:
        if isinstance(part, Iterator):
            key.update(b", [")
            for number, chunk in enumerate(chunks(part)):
                key.update(b", " * bool(number) + json.dumps(chunk)[1:-1].encode())
            key.update(b"]")
        else:
            key.update(b", " + json.dumps(part, default=repr).encode())
    key.update(b"]")
    return key.hexdigest()[:16]


def chunks(rows: Iterable[T], row_size: float = 0) -> Iterator[list[T]]:
    """As many rows of this size, in bytes, as to work on together: a thousand sentences, but only a few books."""
    rows, count = iter(rows), min(max(int(_BYTES_AT_ONCE / (row_size or 1)), 1), _ROWS_AT_ONCE)
    while chunk := list(islice(rows, count)):
        yield chunk


def cached_table(key: str, schema: pa.Schema, batches: Iterable[Columns], doing: str) -> Dataset:
    """The table of this key. Only if the cache lacks it are the batches drawn, with a progress bar if that is slow."""
    path = _folder() / f"{key}.arrow"
    if not path.exists():
        with FileLock(path.with_suffix(".lock")):  # Of several ranks or jobs, one writes and the others wait.
            if not path.exists():
                _write(path, schema, batches, doing)
    return Dataset(MemoryMappedTable.from_file(str(path)), fingerprint=key)


def _write(path: Path, schema: pa.Schema, batches: Iterable[Columns], doing: str) -> None:
    draft = path.with_suffix(".partial")  # The next try writes over that of a killed job.
    bar = tqdm(desc=doing, unit=" rows", delay=_QUIET_SECONDS, leave=False, disable=None)
    try:
        with bar, draft.open("wb") as file, pa.ipc.new_stream(file, schema) as writer:
            for columns in batches:
                writer.write_batch(batch := pa.record_batch(dict(columns), schema))
                bar.update(len(batch))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def as_columns(rows: Sequence[tuple[Any, ...]], schema: pa.Schema) -> Columns:
    return dict(zip(schema.names, zip(*rows, strict=True), strict=True))


def batches_of(table: Dataset, *names: str, rows: np.ndarray | None = None) -> Iterator[list[list[Any]]]:
    """These columns of a whole table, in the batches that it was written in. `rows` keeps only some, in rising order.

    `Dataset.iter` would fetch a selection's rows one by one.
    """
    start = 0
    for stored in table.data.to_batches():
        batch, end = stored.select(names), start + len(stored)
        if rows is not None:
            batch = batch.take(rows[slice(*rows.searchsorted([start, end]))] - start)
        if len(batch):
            yield [values.to_pylist() for values in batch.columns]
        start = end


def rows_of(table: Dataset, *names: str, rows: np.ndarray | None = None) -> Iterator[tuple[Any, ...]]:
    """The same, row by row."""
    return (row for columns in batches_of(table, *names, rows=rows) for row in zip(*columns, strict=True))


def column(table: Dataset, name: str) -> np.ndarray:
    """A whole column of numbers."""
    return table.select_columns(name).with_format("arrow")[:][name].to_numpy()


def list_lengths(table: Dataset, name: str) -> np.ndarray:
    """Of each list in a column of a whole table."""
    return pc.list_value_length(table.data.column(name)).to_numpy().astype(np.int64)


def mapped_pairs(pairs: Iterable[tuple[int, int]]) -> np.ndarray:
    """The numbers in a file with no name, which goes when the array does. Shape: (pairs, 2)."""
    numbers = chain.from_iterable(pairs)
    with TemporaryFile(dir=_folder()) as file:
        while chunk := array("i", islice(numbers, _NUMBERS_AT_ONCE)):
            chunk.tofile(file)
        file.flush()
        return np.asarray(np.memmap(file, "i", "r") if file.tell() else array("i")).reshape(-1, 2)


def _folder() -> Path:
    folder = Path(datasets.config.HF_DATASETS_CACHE, "lmrl")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    require(os.access(folder, os.W_OK), f"Cannot write the data's cache, {folder}. Set HF_DATASETS_CACHE to move it.")
    return folder
