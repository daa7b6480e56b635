"""Words with the mark after each, from prose, from `word<TAB>label` lines, or from PaddleSpeech's spaced tokens."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

import regex

from lmrl.data.columns import Row, as_text, normalize
from lmrl.data.readers import extension, is_table, read_lines, read_placed_rows, read_plain_lines
from lmrl.errors import UserError, require
from lmrl.text.marks import NO_MARK, label_named, nearest
from lmrl.text.prose import CHINESE, words_across

log = logging.getLogger(__name__)

Format = Literal["auto", "prose", "labels", "tokens"]
Labelled = tuple[str, str]
"""A word, and the label of the mark after it."""

VOCABULARY_FILE = "punc_vocab"
TRUE_COLUMNS = ("reference_labels", "reference", "labels", "label", "text", "sentence", "target", "completion")
PREDICTED_COLUMNS = ("labels", "label", "completion", "prediction", "text")
_WORD_COLUMNS = ("word", "token", "words", "tokens")

_HEAD = 20  # the lines that tell the format
_LABELLED_LINE = regex.compile(r" *\S+(?: *\t *[^\s\p{Ll}\p{Lo}]+|\s+(?i:o|comma|period|question))\s*")
_HEADER = regex.compile(r'\s*\S+\s+"?(?i:labels?|tag)"?\s*')
_SPELLED_OUT = regex.compile(r"(?<=(?<!\S)[A-Za-z0-9]) +(?:(\.) +(?=\d))?(?=[A-Za-z0-9](?!\S))")
_LONE_PUNCTUATION = regex.compile(r"(?<!\S)[\p{P}⋯](?!\S)")


@dataclass(frozen=True)
class WordReader:
    format: Format = "auto"
    column: str | None = None
    """Of a table: the prose, or the labels beside a column of words."""
    key: str = "data.text_column"
    """The setting that names `column`, for messages."""
    usual: Sequence[str] = TRUE_COLUMNS

    def file(self, path: Path) -> Iterator[Labelled]:
        """The whole file is one stream of words: the end of a line is no mark."""
        tabbed = extension(path) == ".tsv" or not is_table(path)
        if tabbed and (self.format == "labels" or (self.format == "auto" and not self.column and _has_labels(path))):
            return _marks_joined(_labelled_lines(path))
        if is_table(path):
            return self.table(read_placed_rows(path, [normalize(self.column)] if self.column else ()), str(path))
        require(not self.column, f"{self.key}={self.column} names a column, but {path} is not a table.")
        marks = read_vocabulary(path.parent) if self.format != "prose" else {}
        require(
            marks or self.format != "tokens", f"{path} has no {VOCABULARY_FILE} beside it, with a mark on each line."
        )
        return from_prose(_as_prose(line, marks) if marks else line for line in read_plain_lines(path))

    def table(self, rows: Iterator[tuple[str, Row]], name: str) -> Iterator[Labelled]:
        """A column of prose, or a column of words and one of labels, whose cells may be lists."""
        first = next(rows)
        words = next((column for column in _WORD_COLUMNS if column in first[1]), None)
        usable = [column for column in self.usual if column in first[1] and (words or "label" not in column)]
        column = normalize(self.column) if self.column else next(iter(usable), None)
        require(
            column in first[1],
            f"{name} has no column of punctuated text{f' named {column!r}' if column else ''}. "
            f"The columns are: {', '.join(first[1])}. Set {self.key}=, or name two of them word and label.",
        )
        placed = ((f"{name}, {place}", row) for place, row in chain([first], rows))
        if words and "label" in str(column):
            return _marks_joined(pair for place, row in placed for pair in _pairs(row, words, str(column), place))
        return from_prose(text for place, row in placed for text in _texts(row, str(column), place))


def from_prose(lines: Iterable[str]) -> Iterator[Labelled]:
    return ((word.text, word.label) for word in words_across(lines))


def read_vocabulary(folder: Path) -> dict[str, str]:
    """The label of each mark in the folder's `punc_vocab`, if it has one."""
    path = folder / VOCABULARY_FILE
    lines = enumerate(read_lines(path) if path.is_file() else (), 1)
    return {line.strip(): _label(line, f"{path}, line {number}") for number, line in lines if line.strip()}


def stand_ins(labels: Sequence[str], counts: Mapping[str, int], name: str) -> dict[str, str]:
    """For each label that was counted in `name`, itself, or its stand-in if it is not among `labels`."""
    used = {label: nearest(label, labels) for label in counts}
    if changed := [f"{counts[label]:,} {label} as {used[label]}" for label in used if used[label] != label]:
        log.info("Counting the other marks of %s: %s.", name, ", ".join(changed))
    return used


def require_marks(found: Iterable[str], name: str) -> None:
    """Refuse a transcript where the true marks should be."""
    require(
        any(label != NO_MARK for label in found),
        f"{name} has none of the marks, so nothing can be learnt from it or scored against it. "
        "Give punctuated text. To add marks to a transcript, use lmrl punctuate.",
    )


def _has_labels(path: Path) -> bool:
    head = list(islice(filter(str.strip, read_lines(path)), _HEAD))
    return 2 * sum(bool(_LABELLED_LINE.fullmatch(line)) for line in head) > len(head)


def _labelled_lines(path: Path) -> Iterator[Labelled]:
    """IWSLT's files have no header, and a word may be a lone quote. If there is a header, a title may lie above it."""
    header = next((n for n, line in enumerate(islice(read_lines(path), _HEAD), 1) if _HEADER.fullmatch(line)), 0)
    known: dict[str, str] = {}
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip() or number == header or (number < header and not _LABELLED_LINE.fullmatch(line)):
            continue
        cells = line.rstrip().split("\t") if "\t" in line else line.split()
        if len(cells) != 2:
            raise UserError(f"{path}, line {number}: expected a word, a tab and a label, not {line!r:.60}.")
        word, label = _unquoted(cells[0].strip()), cells[1]
        if label not in known:
            known[label] = _label(_unquoted(label.strip()), f"{path}, line {number}")
        yield word, known[label]


def _unquoted(cell: str) -> str:
    """A spreadsheet may quote a cell."""
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _pairs(row: Row, words: str, labels: str, place: str) -> Iterator[Labelled]:
    texts, names = _texts(row, words, place), _texts(row, labels, place)
    require(len(texts) == len(names), f"{place}: there are {len(texts)} words and {len(names)} labels.")
    return ((text.strip(), _label(name, place)) for text, name in zip(texts, names, strict=True))


def _texts(row: Row, column: str, place: str) -> list[str]:
    cell: Any = row.get(column)
    texts = cell if isinstance(cell, list) else [cell]
    try:
        return [as_text(text, column, allow_blank=True) for text in texts]
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def _label(name: str, place: str) -> str:
    try:
        return label_named(name.strip())
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


def _as_prose(line: str, marks: Collection[str]) -> str:
    """Only the listed marks count. Amid Chinese, PaddleSpeech spells out words such as `C E O` and `3 . 5`."""
    joined = _SPELLED_OUT.sub(r"\1", line) if CHINESE.search(line) else line
    return _LONE_PUNCTUATION.sub(lambda token: token[0] if token[0] in marks else "", joined)


def _marks_joined(rows: Iterable[Labelled]) -> Iterator[Labelled]:
    """A mark with no word belongs to the word before it, unless that has its own."""
    word, label = "", NO_MARK
    for next_word, next_label in rows:
        if next_word:
            if word:
                yield word, label
            word, label = next_word, next_label
        elif label == NO_MARK:
            label = next_label
    if word:
        yield word, label
