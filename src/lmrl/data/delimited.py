"""CSV and TSV as spreadsheets save them: the delimiter and the header's line are found, and cells stay text."""

import csv
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from lmrl.data.columns import USUAL_COLUMNS, normalize
from lmrl.errors import UserError, require

_HEAD = 20  # the header is among this many first records

csv.field_size_limit(2**26)  # the default, 128 KiB, is less than a long document


def parse_delimited(
    lines: Callable[[], Iterable[str]], delimiters: str, name: str
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row below the header, after the number of its first line. `lines` starts the file afresh at each call."""
    quoted = delimiters != "\t" or _is_quoted(lines(), name)
    delimiter, start = _find_header(lines, delimiters, quoted, name)
    records = islice(_records(lines(), delimiter, quoted, name), start, None)
    number, header = next(records, (0, []))
    repeated = [column for column, count in Counter(map(normalize, header)).items() if column and count > 1]
    require(not repeated, f"{name}, line {number}: the header names {', '.join(repeated)} more than once.")
    for number, cells in records:
        if len(cells) < _width(header) or _width(cells) > len(header):
            raise UserError(
                f"{name}, line {number}: the row has {len(cells)} cells, but the header has {len(header)} "
                f"({', '.join(header)}). A cell that holds {delimiter!r} or a line break needs double quotes around it."
            )
        named = enumerate(zip(header, cells, strict=False), 1)
        yield number, {title.strip() or f"column_{i}": cell for i, (title, cell) in named if title.strip() or cell}


def _records(lines: Iterable[str], delimiter: str, quoted: bool, name: str) -> Iterator[tuple[int, list[str]]]:
    """The records that are not empty, each after the number of its first line."""
    ended = (line + "\n" for line in lines)
    reader = csv.reader(
        ended, delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE, strict=True
    )
    number = 1
    try:
        for cells in reader:
            if _width(cells):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise _MalformedError(
            f"{name}, line {number}: the row is malformed ({error}). "
            "Close every quote, double a quote inside a cell, and end lines with LF or CRLF."
        ) from None


class _MalformedError(UserError):
    """The file does not parse with this delimiter and quoting."""


def _width(cells: list[str]) -> int:
    """The number of cells, less the empty ones at the end."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)


def _is_quoted(lines: Iterable[str], name: str) -> bool:
    """Spreadsheets quote the cells of a TSV file. Scripts do not, and then a quote is part of the text."""
    try:
        deque(_records(lines, "\t", True, name), maxlen=0)
    except _MalformedError:
        return False
    return True


def _find_header(lines: Callable[[], Iterable[str]], delimiters: str, quoted: bool, name: str) -> tuple[str, int]:
    """The delimiter, and the number of title records above the header.

    The header is the record with the usual column names. Failing that, it is the first with several cells, under the
    delimiter that gives the most records of its width.
    """
    scores = {}
    for delimiter in delimiters:
        head: list[list[str]] = []
        with suppress(_MalformedError):
            head.extend(cells for _, cells in islice(_records(lines(), delimiter, quoted, name), _HEAD))
        widths = Counter(map(len, head))
        first_wide = next((cells for cells in head if sum(bool(cell.strip()) for cell in cells) > 1), None)
        for index, cells in enumerate(head):
            usual = len(USUAL_COLUMNS.intersection(map(normalize, cells)))
            scores[delimiter, index] = (min(usual, 2), widths[len(cells)] if cells is first_wide else 0)
    return max(scores, key=scores.__getitem__, default=(delimiters[0], 0))
