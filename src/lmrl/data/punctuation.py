"""The DataModule of punctuation: `load`, then `tokenize`, then the loaders.

A split is one stream of words, and an example is a word. A row of a batch is a window of that stream.
"""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from pydantic import NonNegativeInt, PositiveInt, validate_call

from lmrl.data.base import StepDataModule
from lmrl.data.cache import digest
from lmrl.data.labelled_words import Format, WordReader, read_vocabulary, require_marks, stand_ins
from lmrl.data.sampler import Share, Totals
from lmrl.data.sources import Source, open_path, open_sample
from lmrl.data.splits import HELD_OUT_SHARE, to_hold_out
from lmrl.data.word_windows import Overlapping, Rotating
from lmrl.data.words import Words
from lmrl.errors import require
from lmrl.models.pieces import Pieces, Window, Windowing
from lmrl.text.marks import DEFAULT_MARKS, label_set

log = logging.getLogger(__name__)

HELD_OUT_WORDS = 50_000
_FEW_WORDS = 200  # So short a start of a file may have no mark by chance.


@dataclass(frozen=True)
class WordBatch:
    """One device's windows, which may be none. `totals.completion_tokens` counts the words of the whole step."""

    indices: list[int]
    windows: list[Window]
    targets: list[int]  # the label of each word that the windows label, as its place in `labels`
    totals: Totals

    def __len__(self) -> int:
        return len(self.indices)


class PunctuationDataModule(StepDataModule):
    """docs/punctuation.md describes each option."""

    splits: dict[str, Words]
    labels: list[str]
    eval_batch_size = 8

    @validate_call
    def __init__(
        self,
        *,
        path: str | None = None,
        sample: str | None = None,
        subset: str | None = None,
        format: Format = "auto",
        text_column: str | None = None,
        marks: str | Sequence[str] | None = None,
        batch_size: PositiveInt = 8,
        n_train: PositiveInt | None = None,
        n_val: NonNegativeInt | None = None,
        n_test: NonNegativeInt | None = None,
        seed: int = 0,
    ) -> None:
        super().__init__()
        require(path or sample, "There is no data. Set data.path to a file, a folder or a hub data set.")
        self.path, self.sample, self.subset, self.marks = path, sample, subset, marks
        self.reader, self.batch_size, self.seed = WordReader(format, text_column), batch_size, seed
        self.counts = {"train": n_train, "val": n_val, "test": n_test}

    def label_set(self, usual: Sequence[str] | None = None) -> list[str]:
        """By `marks`, or else by the data's `punc_vocab`, or else the `usual` ones."""
        local = Path(self.path).expanduser() if self.path else None
        listed = read_vocabulary(local if local.is_dir() else local.parent) if local and local.exists() else {}
        return label_set(self.marks if self.marks is not None else listed.values() or usual or DEFAULT_MARKS)

    def load(self, labels: Sequence[str], whole_as: str | None = None, only: str | None = None) -> None:
        """Read and check the data, or `only` one split. It needs no model, so mistakes show before one loads.

        Without a val split, the end of the training text is held out, unless `whole_as` names the split that it is.
        """
        self.labels = list(labels)
        sources = open_path(self.path, self.subset, whole_as) if self.path else open_sample(str(self.sample))
        missing = to_hold_out(sources)
        wanted = [name for name in (*sources, *missing) if only in (None, name) and self.counts[name] != 0]
        needed = only or "train"
        require(needed in wanted, f"{self.path or self.sample} has no {needed} split, or data.n_{needed} is 0.")
        found = _hold_out(self._read(sources["train"]), missing) if missing and {"train", *missing} & {*wanted} else {}
        self.splits = {
            name: found[name][: self.counts[name]] if name in found else self._read(sources[name], self.counts[name])
            for name in wanted
        }
        self.fingerprints = {name: digest(words.texts, words.labels) for name, words in self.splits.items()}
        log.info("Words: %s.", ", ".join(f"{len(words):,} {name}" for name, words in self.splits.items()))

    def tokenize(self, pieces: Pieces, windowing: Windowing) -> None:
        self._windows = {
            name: Rotating(pieces(words.texts), windowing.window, self.seed)
            if name == "train"
            else Overlapping(pieces(words.texts), windowing)
            for name, words in self.splits.items()
        }

    def lengths(self, split: str, epoch: int) -> np.ndarray:
        return self._windows[split].lengths(epoch)

    def batch(self, split: str, epoch: int, share: Share) -> WordBatch:
        rows = [self._windows[split].window(index, epoch) for index in share.indices]
        targets = [self.labels.index(label) for _, words in rows for label in self.splits[split][words].labels]
        return WordBatch(share.indices, [window for window, _ in rows], targets, share.totals)

    def _read(self, source: Source, count: int | None = None) -> Words:
        file = Path(source.name)
        pairs = self.reader.file(file) if file.is_file() else self.reader.table(source.rows(), source.name)
        words = Words.of(islice(pairs, count))
        require(words, f"{source.name} has no words.")
        used = stand_ins(self.labels, Counter(words.labels), source.name)
        if len(words) != count or count > _FEW_WORDS:
            require_marks(used.values(), source.name)
        return replace(words, names=[used[label] for label in words.names])


def _hold_out(train: Words, names: Sequence[str]) -> dict[str, Words]:
    """From the end, in one piece, since neighbouring words are each other's context."""
    require(len(train) > len(names), f"{len(train)} words are too few to train on.")
    size, held_out = min(max(round(len(train) * HELD_OUT_SHARE), 1), HELD_OUT_WORDS), {}
    for name in names:
        train, held_out[name] = train[:-size], train[-size:]
    return {"train": train, **held_out}
