"""Longest common subsequences, with a whole row of the usual table held in the bits of one integer (Hyyrö 2004)."""

from collections.abc import Iterable, Sequence


class Indexed:
    """Words, to be compared with many others. In a row, bit i is 0 where word i lengthens the subsequence."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words, self._all = words, (1 << len(words)) - 1
        self._places = dict.fromkeys(words, 0)
        for place, word in enumerate(words):
            self._places[word] |= 1 << place

    def common_length(self, other: Iterable[str]) -> int:
        row = self._all
        for places in filter(None, map(self._places.get, other)):
            row = _next_row(row, places)
        return len(self.words) - (row & self._all).bit_count()

    def common_words(self, others: Iterable[Sequence[str]]) -> list[str]:
        """Its words that are in its longest common subsequence with any of the others."""
        chosen = 0
        for other in others:
            chosen |= self._common_places(other)
        return [word for place, word in enumerate(self.words) if chosen >> place & 1]

    def _common_places(self, other: Sequence[str]) -> int:
        """Of equally long subsequences, the one that rouge-score finds as it walks back through the table."""
        row, steps = self._all, []
        for word in other:
            if places := self._places.get(word, 0):
                row = _next_row(row, places)
            steps.append((places, row))
        chosen, left = 0, self._all
        for places, row in reversed(steps):
            if not (stops := (places | ~row) & left):  # The walk stops at a match, or where it would lose a word.
                break
            stop = 1 << stops.bit_length() - 1
            chosen |= stop & places
            left = stop - 1 if stop & places else 2 * stop - 1
        return chosen


def _next_row(row: int, places: int) -> int:
    matches = row & places
    return (row + matches) | (row - matches)
