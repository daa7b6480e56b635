"""A stream of words with their labels, held on disk as numbers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np

from lmrl.data.cache import mapped_pairs

_AT_ONCE = 2**16


@dataclass(frozen=True, eq=False)
class Words:
    numbers: np.ndarray
    """Each word's place in `vocabulary`, and its label's in `names`. Shape: (words, 2)."""
    vocabulary: Sequence[str]
    names: Sequence[str]

    @classmethod
    def of(cls, pairs: Iterable[tuple[str, str]]) -> "Words":
        vocabulary, names = defaultdict[str, int](count().__next__), defaultdict[str, int](count().__next__)
        numbers = mapped_pairs((vocabulary[text], names[label]) for text, label in pairs)
        return cls(numbers, list(vocabulary), list(names))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, part: slice | np.ndarray) -> "Words":
        return Words(self.numbers[part], self.vocabulary, self.names)

    @property
    def texts(self) -> Iterator[str]:
        return map(self.vocabulary.__getitem__, self._column(0))

    @property
    def labels(self) -> Iterator[str]:
        return map(self.names.__getitem__, self._column(1))

    def _column(self, column: int) -> Iterator[int]:
        parts = (self.numbers[start : start + _AT_ONCE, column] for start in range(0, len(self), _AT_ONCE))
        return chain.from_iterable(part.tolist() for part in parts)
