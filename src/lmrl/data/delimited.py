"""CSV and TSV as spreadsheets save them: the delimiter and the header's line are found, and cells stay text."""

import csv
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from lmrl.data.columns import USUAL_COLUMNS, normalize
from lmrl.errors import UserError, require

_HEAD = 20  # the header is among this many first records

csv.field_size_limit(2**26)  # the default, 128 KiB, is less than a long document


class _MalformedError(UserError):
    """The file does not parse with this delimiter and quoting."""


@dataclass(frozen=True)
class _Reading:
    """One way to parse a file."""

    lines: Callable[[], Iterable[str]]
    name: str
    delimiter: str
    quoted: bool = True
    spaced: bool = False  # a space after a delimiter is not part of the cell

    def records(self) -> Iterator[tuple[int, list[str]]]:
        """The records that are not empty, each after the number of its first line."""
        reader = csv.reader(
            (line + "\n" for line in self.lines()),
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=True,
        )
        number = 1
        try:
            for cells in reader:
                if _width(cells):
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error:
            raise _MalformedError(
                f"{self.name}, line {number}: the row is malformed. "
                "Close every quote, write a quote inside a quoted cell twice, and end lines with LF or CRLF."
            ) from None

    def head(self) -> list[list[str]]:
        """The first records, as far as they parse."""
        head: list[list[str]] = []
        with suppress(_MalformedError):
            head.extend(cells for _, cells in islice(self.records(), _HEAD))
        return head


def parse_delimited(
    lines: Callable[[], Iterable[str]], delimiters: str, name: str
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row below the header, after the number of its first line.

    `lines` starts the file afresh at each call. The first of `delimiters` is the one that the extension suggests.
    """
    reading, start = _find_header([_Reading(lines, name, mark, quoted=mark != "\t") for mark in delimiters])
    records = islice(_settle_quoting(reading).records(), start, None)
    number, header = next(records, (0, []))
    repeated = [column for column, count in Counter(map(normalize, header)).items() if column and count > 1]
    require(not repeated, f"{name}, line {number}: the header names {', '.join(repeated)} more than once.")
    for number, cells in records:
        if len(cells) < _width(header) or _width(cells) > len(header):
            raise UserError(
                f"{name}, line {number}: the row has {len(cells)} cells, but the header has {len(header)} "
                f"({', '.join(header)}). Put double quotes around a cell that holds {reading.delimiter!r} or a newline."
            )
        named = enumerate(zip(header, cells, strict=False), 1)
        yield number, {title.strip() or f"column_{i}": cell for i, (title, cell) in named if title.strip() or cell}


def _find_header(readings: list[_Reading]) -> tuple[_Reading, int]:
    """The reading that fits the file, and the number of title records above its header.

    The header is the record with the usual column names. Failing that, it is the first with several cells, under the
    delimiter that gives the most records of its width.
    """
    scores = {}
    for reading in readings:
        head = reading.head()
        widths = Counter(map(len, head))
        first_wide = next((cells for cells in head if sum(bool(cell.strip()) for cell in cells) > 1), None)
        for index, cells in enumerate(head):
            usual = len(USUAL_COLUMNS.intersection(normalize(cell.strip('"')) for cell in cells))
            spaced = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
            agreeing = widths[len(cells)] if cells is first_wide else 0
            scores[replace(reading, spaced=spaced), index] = (min(usual, 2), agreeing)
    return max(scores, key=scores.__getitem__, default=(readings[0], 0))


def _settle_quoting(reading: _Reading) -> _Reading:
    """Spreadsheets quote cells between tabs. Scripts do not, and then a quote is part of the text."""
    if not reading.quoted:
        with suppress(_MalformedError):
            quoted = replace(reading, quoted=True)
            deque(quoted.records(), maxlen=0)
            return quoted
    return reading


def _width(cells: list[str]) -> int:
    """The number of cells, less the empty ones at the end."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1].strip()), 0)
