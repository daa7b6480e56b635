"""Prompts waiting to be decoded: read ahead a little, started by length, and handed back in input order."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from lmrl.decoding.rows import Completion, Request, Row
from lmrl.models.cache import Cache

MOST_ROWS = 128
READ_AHEAD = 128


class Queue:
    """Each item of `requests` is one prompt's: several where it has more samples than a batch has rows."""

    def __init__(self, requests: Iterable[list[Request]], cache: Cache, num_beams: int, batch_tokens: int) -> None:
        self._unread = iter(requests)
        self._cache, self._num_beams, self._batch_tokens = cache, num_beams, batch_tokens
        self._waiting: list[Request] = []
        self._in_order: deque[list[Request]] = deque()

    def admit(self, rows: Sequence[Row]) -> list[Row]:
        """First rows for as many waiting prompts as fit beside these, even if all fork and run to their limits."""
        if rows and not self._cache.ragged:
            return []
        requests = list({row.request for row in rows})
        admitted: list[Row] = []
        while self._waiting or self._read_ahead():
            requests.append(request := self._waiting[-1])
            full = not self._fit(requests)
            if (full and (rows or admitted)) or (admitted and not self._may_share(request, admitted[0].request)):
                break
            admitted.append(Row(self._waiting.pop(), list(request.samples)))
        return admitted

    def finished(self) -> Iterator[list[Completion]]:
        """The completions of each prompt that is done, and has none unfinished before it."""
        while self._in_order and all(request.done for request in self._in_order[0]):
            yield [request.completions[sample] for request in self._in_order.popleft() for sample in request.samples]

    def _fit(self, requests: list[Request]) -> bool:
        rows = sum(map(self._most_rows, requests))
        if self._cache.shares_prompts:
            tokens = len(requests) * max(len(r.prompt) for r in requests) + rows * max(r.limit for r in requests)
        else:
            tokens = rows * max(len(r.prompt) + r.limit for r in requests)
        return rows <= MOST_ROWS and tokens <= self._batch_tokens

    def _may_share(self, one: Request, other: Request) -> bool:
        """Rows that move in step need one limit, or the padding of the shorter would take it past the context."""
        lengths_fit = self._cache.mixes_lengths or len(one.prompt) == len(other.prompt)
        return lengths_fit and (self._cache.ragged or one.limit == other.limit)

    def _most_rows(self, request: Request) -> int:
        return max(self._num_beams, len(request.samples) - len(request.completions))

    def _read_ahead(self) -> bool:
        window = list(islice(self._unread, READ_AHEAD))
        self._in_order += window
        self._waiting = [request for requests in reversed(window) for request in requests]
        self._waiting.sort(key=lambda request: len(request.prompt))
        return bool(window)
