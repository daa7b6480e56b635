"""The one decoding loop. It makes rollouts, evaluates, and serves `lmrl.generate`, for every kind of model."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import torch

from lmrl.decoding.beams import BeamSearch
from lmrl.decoding.branches import BranchSearch
from lmrl.decoding.drafts import Drafter
from lmrl.decoding.options import Decoding
from lmrl.decoding.processors import Processor, check_processors
from lmrl.decoding.queue import MOST_ROWS, Queue
from lmrl.decoding.rows import Completion, Request, Row
from lmrl.decoding.search import Logprobs
from lmrl.errors import require
from lmrl.models.cache import Feed
from lmrl.models.linear import packed
from lmrl.models.policy import Policy

BATCH_TOKENS = 20_000
"""The most that rows × (prompt + new tokens) may come to. An encoder's source counts once for all its rows."""
FREE_ROWS = 8
"""A pass costs about as much, whatever it holds, as this many more tokens in it would. A right guess saves that."""
LEAST_GUESSES = 0.5
"""For each row, on average. Fewer would save no pass, and yet make this one ragged."""


class Prompt(NamedTuple):
    ids: list[int]
    key: int
    """From `key_of(seed, ...)`. The same prompt with the same key gives the same samples in any batch."""
    place: int | None = None
    """In the whole input, where this call has only a part of it."""


def decode(
    policy: Policy,
    prompts: Iterable[Prompt],
    options: Decoding,
    *,
    processors: Sequence[Processor] = (),
    drafter: Drafter | None = None,
    logprobs: Logprobs = None,
    batch_tokens: int = BATCH_TOKENS,
    watch: Callable[[list[int]], None] | None = None,
) -> Iterator[list[Completion]]:
    """Yield each prompt's `num_samples` completions, in input order, as they are ready.

    `watch` is shown the first row's tokens after each step.
    """
    require(isinstance(processors, Sequence), "processors must be a list, even of one.")
    beams = options.num_beams > 1
    search = (BeamSearch if beams else BranchSearch)(options, policy.codec, processors, logprobs)
    cache = policy.cache()
    if beams or processors or not cache.ragged:  # A processor would take a guess for a token that was written.
        drafter = None
    samples = range(options.num_samples)
    shares = [samples] if beams else [samples[start : start + MOST_ROWS] for start in samples[::MOST_ROWS]]

    def requests() -> Iterator[list[Request]]:
        lengths = set()
        for number, (ids, key, place) in enumerate(prompts):
            if processors:
                lengths.add(len(policy.codec.lead(ids)))
                check_processors(processors, (number + 1) * max(options.num_samples, options.num_beams), len(lengths))
            limit, place = search.distribution.limit(ids), number if place is None else place
            yield [Request(ids, key, limit, share, number, place) for share in shares]

    queue = Queue(requests(), cache, options.num_beams, batch_tokens)
    rows: list[Row] = []
    with policy.without_dropout(), packed(policy):
        while rows := rows + queue.admit(rows):
            if drafter:
                _draft(drafter, rows)
            with torch.inference_mode():
                logits = cache.step([_feed(row) for row in rows])
                earlier, rows = rows, search.advance(rows, logits.float())
            if drafter:
                _teach(drafter, earlier, rows)
            if watch and rows:
                watch(rows[0].tokens)
            yield from queue.finished()


def _feed(row: Row) -> Feed:
    prompt, wanted = row.request.prompt, len(row.draft) + 1
    if row.parent is None:
        return Feed(None, 0, prompt + row.draft, wanted)
    return Feed(row.parent, len(prompt) + len(row.tokens) - 1, row.tokens[-1:] + row.draft, wanted)


def _draft(drafter: Drafter, rows: list[Row]) -> None:
    """The fuller the batch, the less a pass's fixed cost matters, and the surer a guess must be."""
    worthwhile = len(rows) / (len(rows) + FREE_ROWS)
    for row in rows:
        prompt = row.request.prompt
        if row.parent is None:
            drafter.learn(prompt, len(prompt), written=False)
        row.draft = drafter.propose(prompt + row.tokens, row.request.limit - len(row.tokens) - 1, worthwhile)
    if sum(len(row.draft) for row in rows) < LEAST_GUESSES * len(rows):
        for row in rows:
            row.draft = []


def _teach(drafter: Drafter, earlier: list[Row], rows: list[Row]) -> None:
    for row in rows:
        assert row.parent is not None
        drafter.learn(row.request.prompt + row.tokens, len(row.tokens) - len(earlier[row.parent].tokens))
