"""Texts and their classes, from the columns of a table."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
from datasets import Dataset

from lmrl.data.cache import as_columns, cached_table, chunks, digest
from lmrl.data.columns import cell, normalize
from lmrl.data.examples import Examples
from lmrl.data.module import TextDataModule
from lmrl.data.samples.bundled import load_sample
from lmrl.data.sources import open_path
from lmrl.errors import UserError, require, suggest

log = logging.getLogger(__name__)

TEXT_COLUMNS = ("text", "sentence", "completion")
_HEAD = 1000
_SET_APART = re.compile(r" [.,!?](?!\S)")


class Labelled(NamedTuple):
    text: str
    label: str
    place: str
    """Where it comes from, for messages."""
    tokens: Sequence[int] | None = None
    """Of a sample, which was written as tokens."""


_SCHEMA = pa.schema(zip(Labelled._fields, (pa.string(), pa.string(), pa.string(), pa.list_(pa.int32())), strict=True))


def labelled_table(key: str, rows: Iterable[Labelled], row_size: float = 0) -> Dataset:
    """The rows on disk, under a key that stands for all of their content."""
    return cached_table(key, _SCHEMA, (as_columns(chunk, _SCHEMA) for chunk in chunks(rows, row_size)), "Labelling")


@dataclass(frozen=True)
class Labelling:
    """The keys of `data.*` that say how texts get their labels."""

    text_column: str | None = None
    label_column: str | None = None
    detokenize: bool | None = None
    """By default, if most texts have a space before a mark."""
    threshold: float | None = None
    """Of the reward, where that labels the generator's samples."""

    def read(self, source: TextDataModule, whole_as: str | None, only: str | None) -> dict[str, Dataset]:
        """Load the source. In bare pairs, the sources are one class and the targets another."""
        text, label = self._columns(source)
        source.prompt_column, source.completion_column = ("" if label else "source"), text
        source.load(whole_as, only)
        detokenize = self.detokenize
        if detokenize is None:
            detokenize = _are_tokenised(next(iter(source.examples.values())), pairs=label is None)
        if detokenize:
            log.info("The texts are detokenised, `It 's good .` to `It's good.` To keep them: data.detokenize=false.")
        tables = {}
        for split, examples in source.examples.items():
            origin = f"{source.path or source.sample} ({split})"
            rows, whole = _labelled(examples, origin, label), examples.whole.data
            key = digest(examples.fingerprint, origin, label, detokenize)
            tables[split] = labelled_table(key, _detokenised(rows) if detokenize else rows, whole.nbytes / len(whole))
        return tables

    def _columns(self, source: TextDataModule) -> tuple[str, str | None]:
        """Of the text and the label, going by the first rows."""
        text, label = (name and normalize(name) for name in (self.text_column, self.label_column))
        if source.path:
            first = next(iter(open_path(source.path, source.subset, None, [n for n in (text, label) if n]).values()))
            head = [row for _, row in islice(first.rows(), _HEAD)]
        else:
            head = load_sample(str(source.sample)).rows["train"]
        names, origin = list(dict.fromkeys(name for row in head for name in row)), source.path or source.sample
        if not (text or label) and sorted(names) == ["source", "target"]:
            targets = {str(row.get("target")) for row in head}
            require(2 * len(targets) > len(head), f"The targets of {origin} are labels. Set data.label_column=target.")
            return "target", None
        label = label or "label"
        if label.partition(".")[0] not in names:
            raise UserError(
                f"{origin} has no column '{label}' (data.label_column). {suggest(label, names)} "
                "Prompts without labels need a reward=, to label the generator's samples."
            )
        others = [name for name in names if name != label]
        text = text or next((name for name in TEXT_COLUMNS if name in others), others[0] if len(others) == 1 else "")
        require(text.partition(".")[0] in others, f"Set data.text_column to the text of {origin}: {', '.join(others)}.")
        return text, label


def _labelled(examples: Examples, origin: str, column: str | None) -> Iterator[Labelled]:
    for line, row, source, texts in examples.stream("place", "row", "input", "references"):
        place = f"{origin}, {line}"
        label = _class_name(cell(json.loads(row), column), f"{place}: '{column}'") if column else "target"
        if column is None:
            yield Labelled(source, "source", place)
        yield from (Labelled(text, label, place) for text in texts)


def _are_tokenised(examples: Examples, pairs: bool) -> bool:
    texts = (text for source, own in examples.stream("input", "references") for text in [source] * pairs + own)
    return sum(1 if _SET_APART.search(text) else -1 for text in texts) > 0


def _detokenised(rows: Iterable[Labelled]) -> Iterator[Labelled]:
    from nltk.tokenize.treebank import TreebankWordDetokenizer  # It is slow to import.

    join = TreebankWordDetokenizer().detokenize
    for text, label, place, _ in rows:
        yield Labelled(join(text.split(" "), convert_parentheses=True), label, place)


def _class_name(value: object, where: str) -> str:
    """`1`, `1.0` and `"1"` are one class. A code such as `007` stays as it is."""
    name = json.dumps(value) if isinstance(value, bool) else str(value).strip()
    mistake = f"{where} should hold a class's name or number, not {value!r:.60}."
    require(isinstance(value, str | int | float) and name, mistake)
    if name.isdigit():
        return name
    try:
        number = Decimal(name)
    except InvalidOperation:
        return name
    require(number.is_finite() and abs(number.adjusted()) < 100, mistake)
    require(number == int(number), f"{where} holds the score {name}. Turn scores into classes.")
    return str(int(number))
