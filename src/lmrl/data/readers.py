"""The one reader that every command shares: lines and rows, streamed from files as people save them."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, TextIO

from lmrl.data import limits
from lmrl.data.columns import Row, normalize_keys
from lmrl.data.delimited import is_header, parse_delimited
from lmrl.data.json_values import is_json_row, parse_json, parse_json_lines
from lmrl.errors import UserError, require

_BLOCK = 2**20
_UNDECODED = re.compile("[\udc80-\udcff\0]")  # what `surrogateescape` makes of a bad byte; NUL betrays UTF-16
_DELIMITERS = {".csv": ",;\t", ".tsv": "\t,;"}
_JSON_LINES = (".jsonl", ".ndjson")
_TABLES = (*_DELIMITERS, *_JSON_LINES, ".json", ".parquet")
_DOCUMENTS = (".xlsx", ".xls", ".ods", ".numbers", ".docx", ".doc", ".odt", ".rtf", ".pdf")
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".tgz", ".bz2", ".xz", ".zst")


def read_lines(path: Path | None, keep_ends: bool = False) -> Iterator[str]:
    """Each line of a UTF-8 file, or of standard input, by default without its end. Only LF and CRLF end a line."""
    name = path or "standard input"
    with _open(path) as file:
        for number, line in enumerate(iter(partial(file.readline, limits.MAX_LINE + 1), ""), 1):
            if len(line) > limits.MAX_LINE:
                raise UserError(f"{name}, line {number}: the line is longer than {limits.MAX_LINE:,} characters.")
            _check_decoded(line, name, number)
            if number == 1 and not line.endswith("\n") and "\r" in line.rstrip():
                raise UserError(f"{name} has only CR between its lines, which ends no line. Save it with LF or CRLF.")
            yield line if keep_ends else line[:-2] if line.endswith("\r\n") else line.removesuffix("\n")


def read_plain_lines(path: Path | None) -> Iterator[str]:
    """Lines that are each one text. Spreadsheets save tables as `.txt` too, and those must not pass for such lines."""
    for number, line in enumerate(read_lines(path), 1):
        if number == 1 and is_header(line):
            raise UserError(
                f"{path or 'standard input'}, line 1: {line!r:.60} is the header of a table, but would be read as "
                "text. Give the table as a file with the extension .csv or .tsv."
            )
        if number == 1 and is_json_row(line):
            raise UserError(
                f"{path or 'standard input'}, line 1: {line!r:.60} is a row of JSON Lines, but would be read as "
                "text. Give it as a file with the extension .jsonl."
            )
        yield line


def read_rows(path: Path) -> Iterator[Row]:
    """Each row of a table, under normalised column names. Any other file gives `{"text": line}` for every line."""
    return (row for _, row in read_placed_rows(path))


def read_placed_rows(path: Path, named: Collection[str] = ()) -> Iterator[tuple[str, Row]]:
    """The rows of `read_rows`, each after its place in the file, such as "line 3", for messages.

    `named` has the columns that the user chose, which tell a header from a title above it.
    """
    place, unit = None, "row" if extension(path) == ".parquet" else "line"
    for number, row in _numbered_rows(path, named):
        place = f"{unit} {number}"
        if not isinstance(row, dict):
            raise UserError(f'{path}, {place}: a row must be an object, such as {{"prompt": "..."}}, not {row!r:.60}.')
        try:
            normal = normalize_keys(row)
        except UserError as error:
            raise UserError(f"{path}, {place}: {error}") from None
        yield place, normal
    require(place, f"{path} is empty: it has no rows.")


def is_table(path: Path) -> bool:
    """Whether the file's extension promises named columns, rather than plain lines."""
    return extension(path) in _TABLES


def extension(path: Path) -> str:
    """The extension that gives the format, in lower case: `.csv` for `TRAIN.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def require_readable(path: Path) -> None:
    """Refuse a document or an archive, by its extension."""
    require(extension(path) not in _DOCUMENTS, f"{path} is not a text file. Save it as CSV, JSON Lines or plain text.")
    require(extension(path) not in _ARCHIVES, f"{path} is packed. Unpack it first: only gzip (.gz) is read as it is.")


def _numbered_rows(path: Path, named: Collection[str]) -> Iterator[tuple[int, Any]]:
    kind = extension(path)
    if kind in _DELIMITERS:
        return parse_delimited(partial(read_lines, path), _DELIMITERS[kind], str(path), named)
    if kind in _JSON_LINES:
        return parse_json_lines(read_lines(path), str(path))
    if kind == ".json":
        return parse_json(_blocks(path), str(path))
    if kind == ".parquet":
        return enumerate(_parquet_rows(path), 1)
    return enumerate(({"text": line} for line in read_plain_lines(path)), 1)


@contextmanager
def _open(path: Path | None) -> Iterator[TextIO]:
    """Text with its line ends as they are, and its bad bytes escaped so that their line can be named."""
    decode = partial(io.TextIOWrapper, encoding="utf-8-sig", errors="surrogateescape", newline="\n")
    if path is None:
        stream = decode(sys.stdin.buffer)
        try:
            yield stream
        finally:
            stream.detach()
        return
    require_readable(path)
    try:
        packed = path.suffix.lower() == ".gz"
        if packed and path.is_file():
            _check_unpacked_size(path, path.stat().st_size, path.stat().st_mtime_ns)
        with decode(gzip.GzipFile(path) if packed else path.open("rb")) as stream:
            yield stream
    except FileNotFoundError:
        raise UserError(f"{path}: no such file.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{path} cannot be read: {error}.") from error


@lru_cache
def _check_unpacked_size(path: Path, size: int, modified: int) -> None:
    """In a pass of its own, once for each state of the file, since unpacking is far quicker than parsing."""
    most = max(limits.MAX_GZIP_SIZE, limits.MAX_GZIP_RATIO * size)
    with gzip.GzipFile(path) as file:
        require(
            file.seek(most + 1) <= most,
            f"{path} unpacks to more than {most:,} bytes, over {limits.MAX_GZIP_RATIO} times its size. "
            "If that is as it should be, unpack it first.",
        )


def _check_decoded(text: str, name: object, first_line: int) -> None:
    if bad := _UNDECODED.search(text):
        line = first_line + text.count("\n", 0, bad.start())
        cause = "NUL, as in UTF-16 or binary data" if bad[0] == "\0" else "not UTF-8 text"
        raise UserError(f"{name}, line {line}: byte {ord(bad[0]) % 256:#04x} is {cause}. Save it as UTF-8 text.")


def _blocks(path: Path) -> Iterator[str]:
    """The text in pieces of one size, since a whole JSON array may be on one line."""
    line = 1
    with _open(path) as file:
        while block := file.read(_BLOCK):
            _check_decoded(block, path, line)
            line += block.count("\n")
            yield block


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow.parquet  # slow to import, and most commands never need it

    require(path.exists(), f"{path}: no such file.")
    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=_BLOCK, pre_buffer=False) as file:
            for batch in file.iter_batches(1024):
                yield from batch.to_pylist()
    except (OSError, UnicodeDecodeError, pyarrow.ArrowException) as error:
        raise UserError(f"{path} cannot be read as Parquet: {error}") from error
