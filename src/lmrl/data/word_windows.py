"""A stream of words as the rows of a split. Each word is labelled in exactly one of them."""

from collections.abc import Iterable, Sequence

import numpy as np

from lmrl.data.cache import mapped_pairs
from lmrl.models.pieces import Window, Windowing


class Rotating:
    """For training: windows side by side, from a new offset in each epoch.

    The stream is a ring. What comes before the offset follows the tail, so every epoch has the same number of windows.
    """

    def __init__(self, pieces: Iterable[Sequence[int]], size: int, seed: int) -> None:
        self._ids, self._words = mapped_pairs((token, n) for n, word in enumerate(pieces) for token in word).T
        self._size, self._offsets = size, np.random.default_rng(seed).permutation(min(size, len(self._ids)))

    def lengths(self, epoch: int) -> np.ndarray:
        """Each window's other tokens, and its words. Shape: (windows, 2)."""
        edges = np.append(np.arange(0, len(self._ids), self._size), len(self._ids))
        words = np.diff(self._words_before(edges + self._offset(epoch)))
        return np.stack([np.diff(edges) - words, words], axis=1)

    def window(self, index: int, epoch: int) -> tuple[Window, np.ndarray]:
        """The window, and the numbers of the words that it labels."""
        start, total = index * self._size, len(self._ids)
        edges = np.arange(start, min(start + self._size, total) + 1) + self._offset(epoch)
        places, ends = edges[:-1] % total, np.flatnonzero(np.diff(self._words_before(edges)))
        return Window(self._ids[places].tolist(), ends.tolist()), self._words[places[ends]]

    def _words_before(self, places: np.ndarray) -> np.ndarray:
        """How many words have ended before each of these places, which may lie on a second lap of the ring."""
        laps, places = np.divmod(places, len(self._ids))
        return self._words[places] + laps * (int(self._words[-1]) + 1)

    def _offset(self, epoch: int) -> int:
        return int(self._offsets[epoch % len(self._offsets)])


class Overlapping:
    """For evaluation: the windows that `punctuate` would read, were the split one line."""

    def __init__(self, pieces: Iterable[Sequence[int]], windowing: Windowing) -> None:
        self._windows = list(windowing.overlapping(pieces))
        self._first_words = np.cumsum([0, *(len(window.ends) for window in self._windows)])

    def lengths(self, epoch: int) -> np.ndarray:
        return np.array([(len(ids) - len(ends), len(ends)) for ids, ends in self._windows])

    def window(self, index: int, epoch: int) -> tuple[Window, np.ndarray]:
        return self._windows[index], np.arange(*self._first_words[index : index + 2])
